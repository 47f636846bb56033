import pytest
import torch
from datasets import Dataset

from relsieve import NOVEL, BertForNovelRelation, InputError
from tests.helpers import KNOWN, UNSEEN, assert_same_predictions, make_rows, run

LABELS = {"id2label": {0: "a", 1: "b", 2: NOVEL}}
ROWS = make_rows(KNOWN + UNSEEN, 10, seed=1)


def share_novel(predictions):
    return sum(p["label"] == NOVEL for p in predictions) / len(predictions)


def test_known_rows_are_named_and_unseen_ones_rejected(novel_model):
    predictions = novel_model.predict(ROWS)
    assert [p["closest"] for p in predictions[:40]] == [row["relation"] for row in ROWS[:40]]
    assert share_novel(predictions[40:]) > 0.8
    for prediction in predictions:
        assert list(prediction) == ["label", "closest", "score", "novelty"]
        assert 0 <= prediction["score"] <= 1
        assert 0 <= prediction["novelty"] <= 1


@pytest.mark.parametrize("rate", [0, 0.05, 0.2, 0.5])
def test_false_alarms_follow_the_rate(novel_model, rate):
    predictions = novel_model.predict(make_rows(KNOWN, 500, seed=2), false_alarm_rate=rate)
    rows = novel_model.config.num_calibration
    assert share_novel(predictions) == pytest.approx(
        rate, abs=3 * (rate * (1 - rate) / rows) ** 0.5
    )


def test_a_prediction_ignores_the_other_rows_and_the_container(novel_model):
    together = novel_model.predict(ROWS)
    assert_same_predictions(together, [novel_model.predict([row])[0] for row in ROWS])
    assert_same_predictions(together, novel_model.predict(reversed(ROWS))[::-1])
    assert_same_predictions(together, novel_model.predict(Dataset.from_list(ROWS)))
    assert novel_model.predict([]) == []


def test_a_known_row_the_other_way_round_is_a_decoy_and_so_novel(novel_model):
    rows = [row | {"head": row["tail"], "tail": row["head"]} for row in ROWS[:40]]
    relations = novel_model.config.relations
    assert novel_model.class_logits(novel_model.encode(rows)).argmax(dim=1).tolist() == [
        len(relations) + relations.index(row["relation"]) for row in rows
    ]
    assert share_novel(novel_model.predict(rows)) > 0.9


def test_references_are_capped(novel_model):
    assert len(novel_model.references) == len(KNOWN) * novel_model.config.references_per_relation


def test_an_untrained_model_refuses_to_predict(encoder):
    with pytest.raises(InputError, match="not calibrated"):
        BertForNovelRelation.from_encoder(encoder, **LABELS).predict(ROWS)


def test_encoding_is_free_of_dropout_and_keeps_the_mode(encoder):
    model = BertForNovelRelation.from_encoder(encoder, recipe="paper", **LABELS).train()
    assert torch.equal(model.encode(ROWS), model.encode(ROWS))
    assert model.training


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("labels", [[0, 1, 0, 1], [1, 1, 1, 1], [0]])
@pytest.mark.parametrize("half", [False, True])
def test_forward_gives_a_finite_loss_and_logits(encoder, recipe, labels, half):
    model = BertForNovelRelation.from_encoder(encoder, recipe=recipe, **LABELS).train()
    with torch.autocast("cpu", enabled=half):
        output = model(**model.tokenize(ROWS[: len(labels)]), labels=torch.tensor(labels))
    output.loss.backward()
    assert output.logits.shape == (len(labels), 3)
    assert all(p.grad.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize(
    ("settings", "pseudo_rows"),
    [
        ({}, 12),
        ({"convex_combination": False}, 8),
        ({"regional_replacement": False, "num_convex": 10}, 14),
        ({"irregular_replacement": False, "num_regional": 1}, 5),
        ({"num_irregular": 0}, 8),
    ],
)
def test_each_strategy_has_a_switch_and_a_count(encoder, settings, pseudo_rows):
    model = BertForNovelRelation.from_encoder(encoder, **LABELS, **settings)
    seen = []
    model.m3s_head.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    model(**model.tokenize(ROWS[:4]), labels=torch.tensor([0, 1, 0, 1]))
    assert seen[-1] == 4 + pseudo_rows


@pytest.mark.parametrize(("recipe", "reaches"), [("default", False), ("paper", True)])
def test_pseudo_rows_reach_the_encoder_only_in_the_paper_recipe(encoder, recipe, reaches):
    model = BertForNovelRelation.from_encoder(encoder, recipe=recipe, **LABELS).eval()
    gradients = []
    for count in (1, 50):
        model.config.num_convex = count
        loss = model(**model.tokenize(ROWS[:4]), labels=torch.tensor([0, 1, 0, 1])).loss
        gradients += torch.autograd.grad(loss, model.encoder.markers.weight)
    assert torch.allclose(*gradients) != reaches


def test_the_paper_recipe_decides_by_argmax_unless_given_a_rate(tmp_path, novel_flags):
    assert run("train", output_dir=tmp_path, recipe="paper", **novel_flags) == 0
    model = BertForNovelRelation.from_pretrained(tmp_path)
    assert (model.config.pooling, model.config.temperature) == ("cls", 0.1)
    best = model(**model.tokenize(ROWS)).logits.argmax(1).tolist()
    assert [p["label"] for p in model.predict(ROWS)] == [model.config.id2label[i] for i in best]
    known = make_rows(KNOWN, 100, seed=2)
    assert share_novel(model.predict(known, false_alarm_rate=0.5)) == pytest.approx(0.5, abs=0.12)
