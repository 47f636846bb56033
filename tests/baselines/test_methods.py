import json

import pytest
from transformers import AutoModel

from relsieve import NOVEL, InputError
from relsieve.baselines.catalogue import MODELS
from relsieve.runtime import load_model
from relsieve.settings import METHODS
from relsieve.training import TrainingSettings, train
from tests.helpers import (
    KNOWN,
    UNMASKED,
    UNSEEN,
    VERBS,
    assert_same_predictions,
    make_rows,
    python,
    run,
    write_jsonl,
)


def metrics_of(folder, **options):
    assert run("evaluate", model_name_or_path=folder, **options) == 0
    return json.loads((folder / "metrics.json").read_text())


def test_every_method_has_a_model():
    assert {*MODELS, "chat"} == {method for own in METHODS.values() for method in own}


def test_a_baseline_can_be_the_first_import():
    assert "Msp" in python("from relsieve.baselines.msp import Msp; print(Msp)")


@pytest.mark.parametrize("method", METHODS["novel"][1:])
def test_a_classifier_trains_reloads_and_beats_chance(tmp_path, novel_flags, method):
    flags = novel_flags | {"config_overrides": UNMASKED, "max_steps": 200, "method": method}
    model = train(TrainingSettings(output_dir=tmp_path / "m", **flags))
    rows = make_rows(KNOWN + UNSEEN[:1], 100, seed=5)
    assert_same_predictions(
        model.predict(rows), AutoModel.from_pretrained(tmp_path / "m").predict(rows)
    )
    assert not list((tmp_path / "m").glob("*.py"))
    test = write_jsonl(tmp_path / "test.jsonl", rows)
    assert metrics_of(tmp_path / "m", test_file=test)["known_f1"] > 0.7
    rejected = metrics_of(tmp_path / "m", test_file=test, false_alarm_rate=0.3)["false_alarms"]
    assert rejected == 0 if method == "closed" else 0.1 < rejected < 0.4
    with pytest.raises(InputError, match="takes no examples"):
        model.predict(rows, support=rows)


@pytest.mark.parametrize("method", METHODS["fewshot"][1:-1])
def test_a_few_shot_method_trains_reloads_and_beats_chance(
    tmp_path, fewshot_flags, fewshot_dir, method
):
    # From random weights, reading two things at once takes longer to learn.
    longer = {"max_steps": 400, "eval_steps": 400}
    start = {"pair": longer | {"model_name_or_path": str(fewshot_dir)}, "mcmn": longer}.get(
        method, {}
    )
    flags = fewshot_flags | start | {"config_overrides": UNMASKED}
    model = train(TrainingSettings(output_dir=tmp_path / "m", method=method, **flags))
    rows, examples = make_rows(VERBS[:8], 12, seed=5), make_rows(VERBS[:5], 3, seed=6)
    answers = model.predict(rows, support=examples)
    again = load_model(str(tmp_path / "m")).predict(rows[:20], support=examples[::-1])
    assert_same_predictions(answers[:20], again)
    test = write_jsonl(tmp_path / "test.jsonl", rows)
    metrics = metrics_of(tmp_path / "m", test_file=test, max_episodes=40)
    assert metrics["episodes"] == 40
    assert metrics["accuracy"] - metrics["accuracy_interval"] > 0.4
    with pytest.raises(InputError, match="needs examples"):
        model.predict(rows)


def test_msp_shares_an_encoder_and_sets_its_threshold_on_novel_rows(
    tmp_path, encoder, nre_dir, capsys
):
    data = {"task": "novel", "dataset_name": nre_dir, "dataset_config_name": "novel20-seed1"}
    assert (
        run(
            "train",
            method="closed",
            model_name_or_path=encoder,
            learning_rate=3e-3,
            max_steps=150,
            output_dir=tmp_path / "closed",
            **data,
        )
        == 0
    )
    shared = data | {"model_name_or_path": tmp_path / "closed", "num_train_epochs": 0}
    assert run("train", method="msp", output_dir=tmp_path / "msp", **shared) == 0
    closed, msp = (load_model(str(tmp_path / name)) for name in ("closed", "msp"))
    rows = make_rows(VERBS, 10, seed=3)
    assert [p["score"] for p in msp.predict(rows)] == [p["score"] for p in closed.predict(rows)]
    assert msp.config.false_alarm_rate is None
    assert msp.config.training["novel validation rows"] == 12
    novel = [
        p["label"] == NOVEL
        for row, p in zip(rows, msp.predict(rows), strict=True)
        if row["relation"] not in msp.config.relations
    ]
    assert sum(novel) > len(novel) / 3
    assert "Rows of the novel relations set" in (tmp_path / "msp/README.md").read_text()
    assert run("train", method="seg", output_dir=tmp_path / "seg", **shared) == 2
    assert "has to be trained" in capsys.readouterr().err
