import json
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from relsieve import BertForNovelRelation
from relsieve.training.novel import NovelTask
from tests.helpers import (
    BIN,
    KNOWN,
    UNSEEN,
    flags,
    launch_two,
    make_rows,
    run,
    train_until_a_checkpoint,
    write_jsonl,
)


def assert_same_weights(first, second, tolerance=0.0):
    one, other = (load_file(folder / "model.safetensors") for folder in (first, second))
    torch.testing.assert_close(one, other, atol=tolerance, rtol=tolerance)


def record(folder):
    return json.loads((folder / "config.json").read_text())["training"]


@pytest.fixture
def interrupted(tmp_path, novel_flags):
    train_until_a_checkpoint(output_dir=tmp_path / "run", **novel_flags)
    return tmp_path / "run"


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, novel_flags, capsys):
    options = novel_flags | {"recipe": "paper", "max_steps": 200, "num_threads": 1}
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    command = [BIN / "relsieve", "train", *flags(output_dir=killed, save_steps=7, **options)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (killed / "checkpoint/progress.json").exists():
            time.sleep(0.01)
        process.kill()
    assert not (killed / "model.safetensors").exists()

    assert run("train", output_dir=killed, **options) == 0
    assert "Resuming at step" in capsys.readouterr().err
    assert run("train", output_dir=whole, **options) == 0
    assert_same_weights(killed, whole)
    assert not (killed / "checkpoint").exists()


def test_resuming_keeps_the_best_checkpoint_too(interrupted, novel_flags, novel_dir):
    assert run("train", output_dir=interrupted, **novel_flags) == 0
    assert_same_weights(interrupted, novel_dir)
    assert record(interrupted) == record(novel_dir)


def test_other_data_or_settings_do_not_resume(interrupted, novel_flags, tmp_path, capsys):
    other = write_jsonl(tmp_path / "other.jsonl", make_rows(KNOWN, 600, seed=9))
    for change, named in [
        ({"learning_rate": 1e-3}, "learning_rate"),
        ({"train_file": other}, "data"),
        ({"config_overrides": "num_convex=1"}, "model settings"),
    ]:
        assert run("train", output_dir=interrupted, **novel_flags | change) == 2
        assert f"differs in {named}" in capsys.readouterr().err
    options = novel_flags | {"max_steps": 3, "overwrite_output_dir": True}
    assert run("train", output_dir=interrupted, **options) == 0
    assert record(interrupted)["steps taken"] == 3


def test_a_used_folder_is_refused_and_overwriting_spares_other_files(tmp_path, novel_flags, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    options = novel_flags | {"output_dir": tmp_path, "max_steps": 2}
    assert run("train", **options) == 2
    assert "--overwrite_output_dir" in capsys.readouterr().err
    assert run("train", overwrite_output_dir=True, **options) == 0
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_early_stopping_keeps_the_best_weights(tmp_path, novel_flags, monkeypatch):
    scores, seen = iter([0.5, 0.9, 0.6, 0.7, 1.0]), []

    def validate(task):
        seen.append(task.model.classifier.weight.detach().clone())
        return next(scores)

    monkeypatch.setattr(NovelTask, "validate", validate)
    options = {"eval_steps": 5, "early_stopping_patience": 2, "report_to": "tensorboard"}
    assert run("train", output_dir=tmp_path, **novel_flags | options) == 0
    assert (record(tmp_path)["steps taken"], record(tmp_path)["best step"]) == (20, 10)
    assert torch.equal(BertForNovelRelation.from_pretrained(tmp_path).classifier.weight, seen[1])
    logged = EventAccumulator(str(tmp_path / "logs/relsieve")).Reload()
    assert [event.step for event in logged.Scalars("validation_accuracy")] == [5, 10, 15, 20]


def test_two_processes_train_and_evaluate_as_one(tmp_path, novel_flags):
    one, two = tmp_path / "one", tmp_path / "two"
    options = novel_flags | {"max_steps": 20, "learning_rate": 1e-3, "eval_steps": 10}
    done = launch_two("train.py", *flags(output_dir=two, gradient_accumulation_steps=2, **options))
    assert done.returncode == 0, done.stderr
    assert run("train", output_dir=one, gradient_accumulation_steps=4, **options) == 0
    assert (record(one)["processes"], record(two)["processes"]) == (1, 2)
    assert_same_weights(one, two, 2e-3)

    rows = write_jsonl(tmp_path / "test.jsonl", make_rows(KNOWN + UNSEEN[:1], 21, seed=3))
    done = launch_two("evaluate.py", *flags(model_name_or_path=two, test_file=rows))
    assert done.returncode == 0, done.stderr
    assert run("evaluate", model_name_or_path=two, test_file=rows, output_dir=one) == 0
    alone, together = (json.loads((folder / "metrics.json").read_text()) for folder in (one, two))
    assert (alone.pop("processes"), together.pop("processes")) == (1, 2)
    assert alone == together


def test_bf16_trains(tmp_path, novel_flags):
    options = novel_flags | {"mixed_precision": "bf16"}
    assert run("train", output_dir=tmp_path, **options) == 0
    assert record(tmp_path)["mixed_precision"] == "bf16"
    assert (
        BertForNovelRelation.from_pretrained(tmp_path).config.results[0]["metrics"][
            "validation_accuracy"
        ]
        > 0.9
    )


def test_a_cpu_trains_in_fp32(novel_dir):
    assert (record(novel_dir)["mixed_precision"] == "no") != torch.cuda.is_available()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_steps": 0}, "--max_steps must be at least 1"),
        ({"train_file": None}, "either --dataset_name or --train_file"),
        ({"train_file": "nowhere.jsonl"}, "nowhere.jsonl"),
        ({"model_name_or_path": "/nowhere/at/all"}, "cannot load /nowhere/at/all"),
        ({"method": "svm"}, "--method for novel"),
        ({"config_overrides": "colour=red"}, "no setting 'colour'"),
        ({"config_overrides": "num_convex=many"}, "'many' is not a value"),
        ({"false_alarm_rate": 5}, "share"),
        ({"false_alarm_rate": 0.0001}, "9999"),
        ({"report_to": "nothing"}, "no such tracker"),
        ({"learning_rate": 1e30}, "the loss is nan"),
    ],
)
def test_bad_settings_exit_with_a_message(tmp_path, novel_flags, capsys, change, message):
    assert run("train", output_dir=tmp_path, **novel_flags | change) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model.safetensors").exists()
