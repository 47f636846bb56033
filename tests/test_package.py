import pytest

from tests.helpers import python, run


def test_help_and_the_readers_import_no_torch():
    code = """
import contextlib, sys
from relsieve.cli import main
with contextlib.suppress(SystemExit):
    main(["train", "--help"])
print("after help:", {"torch", "transformers", "datasets", "evaluate"} & set(sys.modules))
from relsieve import read_rows
import relsieve.datasets_scripts.fewrel_nre
print("after readers:", {"torch", "transformers"} & set(sys.modules))
"""
    printed = python(code)
    assert "--output_dir" in printed
    assert "after help: set()\nafter readers: set()" in printed


def test_predicting_on_a_text_file_does_not_import_datasets(novel_dir, train_file, tmp_path):
    code = "import sys, relsieve.cli as c; print(c.main(sys.argv[1:]), 'datasets' in sys.modules)"
    assert python(code, "predict", novel_dir, train_file, "--output", tmp_path / "o") == "0 False\n"


def test_the_root_script_does_not_hide_the_evaluate_library():
    assert "evaluate.module.Metric" in python("import evaluate; print(evaluate.Metric)")


@pytest.mark.pretrained
def test_the_demo_names_known_rows_and_finds_novel_ones(capsys):
    assert run("demo") == 0
    lines = capsys.readouterr().out.splitlines()
    assert next(line for line in lines if "Blade Runner" in line).startswith("director")
    assert next(line for line in lines if "baht" in line).startswith("<novel>")
