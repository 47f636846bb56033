import json

from tests.helpers import KNOWN, UNSEEN, make_rows, run, write_jsonl


def test_a_test_file_is_scored(tmp_path, novel_dir, capsys):
    rows = write_jsonl(tmp_path / "test.jsonl", make_rows(KNOWN + UNSEEN[:1], 30, seed=3))
    options = {"model_name_or_path": novel_dir, "test_file": rows, "output_dir": tmp_path}
    assert run("evaluate", **options) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["novel_relations"] == UNSEEN[:1]
    assert metrics["per_relation"]["<novel>"]["rows"] == 30
    assert metrics["auroc"] > 0.9
    assert f"{100 * metrics['accuracy']:.2f}" in capsys.readouterr().out

    assert run("evaluate", false_alarm_rate=0, **options) == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["accuracy"] == 0.8


def test_a_benchmark_runs_end_to_end_on_its_own_config_only(tmp_path, encoder, nre_dir, capsys):
    data = {"dataset_name": nre_dir, "dataset_config_name": "novel20-seed1"}
    options = {"task": "novel", "model_name_or_path": encoder, "max_steps": 5}
    assert run("train", output_dir=tmp_path, **options, **data) == 0
    assert run("evaluate", model_name_or_path=tmp_path, **data) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["rows"], metrics["per_relation"]["<novel>"]["rows"]) == (64, 12)

    for config, message in (("novel20-seed2", "disagree"), ("novel21", "novel20-seed1")):
        data["dataset_config_name"] = config
        assert run("evaluate", model_name_or_path=tmp_path, **data) == 2
        assert message in capsys.readouterr().err
