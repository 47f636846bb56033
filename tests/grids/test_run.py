import json
import re
import shutil

import pytest

from relsieve.grids.grid import read_grid
from relsieve.settings import GridSettings
from tests.helpers import ROOT, run

GRID = """
title = "Tiny <grid>"
task = "novel"
dataset_name = "unused"
seeds = [1, 2]
columns = { "20%" = "novel20-seed{seed}" }
flags = { max_steps = 4 }

[runs]
Closed = { method = "closed" }
MSP = { method = "msp", shares = "Closed", note = "Sees novel rows." }
Ours = { count = 32 }

[[tables]]
title = "Methods"
runs = ["Closed", "MSP", "Ours"]
plots = ["histograms", "boxes", "false-alarms", "tsne", "time", "count"]
"""


@pytest.fixture
def grid(tmp_path, encoder, nre_dir):
    def run_it(text=GRID, *more, **options):
        (tmp_path / "grid.toml").write_text(text)
        options = {"model_name_or_path": encoder, "dataset_name": nre_dir} | options
        return run("grid", tmp_path / "grid.toml", *more, output_dir=tmp_path / "out", **options)

    return run_it


def test_a_grid_resumes_and_writes_means_spreads_and_plots(grid, tmp_path, capsys):
    out = tmp_path / "out"
    assert grid(GRID, "--only", "MSP", jobs=2) == 0
    assert "| Ours | not run |" in (out / "README.md").read_text()
    kept = out / "runs/closed/novel20-seed1.1/metrics.json"
    written = kept.stat().st_mtime_ns
    shutil.rmtree(out / "runs/msp/novel20-seed2.2")
    assert grid() == 0
    assert "3 of 6 runs to go" in capsys.readouterr().err
    assert kept.stat().st_mtime_ns == written

    page, results = (out / "README.md").read_text(), json.loads((out / "results.json").read_text())
    first, second = (100 * own["accuracy"] for own in results["metrics"]["MSP"]["20%"])
    assert f"| MSP (1) | {(first + second) / 2:.1f} ± {abs(first - second) / 2**0.5:.1f} |" in page
    assert "1. Sees novel rows." in page
    assert "<grid>" not in page
    pictures = re.findall(r"\]\((.*png)\)", page)
    assert len(pictures) == 6
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in pictures)
    assert {path.stem for path in kept.parent.glob("*.png")} == {
        "histograms",
        "boxes",
        "false-alarms",
        "tsne",
    }

    assert grid(GRID.replace("max_steps = 4", "max_steps = 5")) == 2
    assert "was run with another max_steps" in capsys.readouterr().err


def test_a_few_shot_model_serves_every_column(grid, tmp_path, nota_dir):
    text = """
    title = "Episodes"
    task = "fewshot"
    dataset_name = "unused"
    seeds = [5]
    columns = { "15%" = "5way-1shot-fixed-nota15", "50%" = "5way-1shot-fixed-nota50" }
    runs.Paper = { recipe = "paper", max_steps = 2, max_episodes = 20 }
    runs.LOF = { recipe = "paper", shares = "Paper", config_overrides = "base_score=none" }
    tables = [{ title = "All", runs = ["Paper", "LOF"], plots = ["boxes", "tsne"] }]
    """
    assert grid(text, dataset_name=nota_dir) == 0
    results = json.loads((tmp_path / "out/results.json").read_text())["metrics"]
    assert [results[run]["50%"][0]["episodes"] for run in ("Paper", "LOF")] == [20, 300]
    assert results["LOF"]["15%"][0]["accuracy"] != results["LOF"]["50%"][0]["accuracy"]
    assert re.search(r"\| Paper \| [\d.]+ \[\d+, \d+\]", (tmp_path / "out/README.md").read_text())


def test_a_folder_of_the_users_is_left_alone(grid, tmp_path):
    (tmp_path / "out/runs").mkdir(parents=True)
    (tmp_path / "out/README.md").write_text("mine")
    assert grid() == 2
    assert (tmp_path / "out/README.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_steps", "max_stpes", "no setting 'max_stpes'"),
        ('shares = "Closed"', 'shares = "MSP"', "no trained run 'MSP'"),
        ('"tsne"', '"pie"', "no plot 'pie'"),
        ('"closed"', '"open"', "--method for novel"),
        ("[runs]", "[runs", "is not a grid"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(grid, tmp_path, capsys, old, new, message):
    assert grid(GRID.replace(old, new)) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "path", sorted((ROOT / "benchmarks/grids").glob("*.toml")), ids=lambda p: p.stem
)
def test_each_run_of_a_shipped_grid_is_in_a_table(path, tmp_path):
    grid, _ = read_grid(GridSettings(file=path, output_dir=tmp_path))
    assert {run for table in grid.tables for run in table.runs} == set(grid.runs)
