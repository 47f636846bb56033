from statistics import median

import pytest
import torch

from relsieve import NOVEL, BertForDProto, BertForNovelRelation, InputError
from tests.helpers import UNSEEN, VERBS, assert_same_predictions, make_rows

EXAMPLES = make_rows(UNSEEN[:3], 5, seed=1)
ROWS = make_rows(UNSEEN, 25, seed=2)


@pytest.fixture(params=["fewshot_dir", "dproto_paper_dir"])
def either(request):
    return BertForDProto.from_pretrained(request.getfixturevalue(request.param))


def share(rows, predictions, key, wanted=None):
    hits = [p[key] == (wanted or row["relation"]) for row, p in zip(rows, predictions, strict=True)]
    return sum(hits) / len(hits)


def test_new_relations_are_named_and_others_rejected(fewshot_model):
    fewshot_model.config.false_alarm_rate = 0.1
    predictions = fewshot_model.predict(ROWS, support=EXAMPLES)
    assert share(ROWS[:75], predictions[:75], "label") > 0.7
    others = make_rows(VERBS[:12], 10, seed=2)
    assert share(others, fewshot_model.predict(others, support=EXAMPLES), "label", NOVEL) > 0.6


def test_a_prediction_ignores_other_rows_and_the_order_and_repeats_of_examples(either):
    together = either.predict(ROWS + make_rows(UNSEEN[3:], 700), support=EXAMPLES)[: len(ROWS) : 5]
    assert_same_predictions(together, [either.predict([r], support=EXAMPLES)[0] for r in ROWS[::5]])
    assert_same_predictions(together, either.predict(ROWS[::5], support=EXAMPLES[::-1] * 3))


@pytest.mark.parametrize("counts", [[1], [6], [1, 1], [2, 2], [1, 1, 1], [1, 3, 40], [3] * 100])
def test_any_shape_of_examples_gives_sound_answers(either, counts):
    verbs = VERBS[:3] + [f"{a} {b}" for a in VERBS[4:] for b in VERBS[4:]]
    examples = [
        row for v, n in zip(verbs, counts, strict=False) for row in make_rows([v], n, seed=3)
    ]
    known, other = make_rows(verbs[: min(len(counts), 3)], 60, seed=4), make_rows(VERBS[3:4], 60)
    near, far = (either.predict(rows, support=examples) for rows in (known, other))
    assert all(0 <= p["score"] <= 1 and 0 <= p["novelty"] <= 1 for p in near + far)
    assert share(known, near, "label") > 0.6
    assert median(p["novelty"] for p in far) > median(p["novelty"] for p in near)
    if either.config.recipe == "default":
        assert share(other, far, "label", NOVEL) > 0.5


def test_an_example_is_its_own_relation(either):
    single = EXAMPLES[::5]
    assert share(single, either.predict(single, support=single), "label") == 1


def test_a_higher_rate_rejects_more(either):
    rejected = [
        share(ROWS, either.predict(ROWS, support=EXAMPLES, false_alarm_rate=rate), "label", NOVEL)
        for rate in (0, 0.1, 0.9)
    ]
    assert 0 == rejected[0] < rejected[1] < rejected[2]


def test_the_examples_correct_a_calibration_from_another_domain(fewshot_model):
    fewshot_model.quantiles -= 1  # as if the held-out relations had been far tighter
    examples, rows = make_rows(UNSEEN, 50, seed=5), make_rows(UNSEEN, 200, seed=6)

    def false_alarms():
        predictions = fewshot_model.predict(rows, support=examples, false_alarm_rate=0.2)
        return share(rows, predictions, "label", NOVEL)

    assert false_alarms() == pytest.approx(0.2, abs=0.09)
    fewshot_model.config.leave_one_out = None
    assert false_alarms() > 0.4


def test_saved_examples_answer_later_calls(either, tmp_path):
    expected = either.predict(ROWS, support=EXAMPLES)
    either.set_support(EXAMPLES)
    either.save_pretrained(tmp_path)
    loaded = BertForDProto.from_pretrained(tmp_path)
    assert_same_predictions(loaded.predict(ROWS), expected)
    assert {p["closest"] for p in loaded.predict(ROWS, support=EXAMPLES[:5])} == {UNSEEN[0]}
    loaded.set_support(None)
    with pytest.raises(InputError, match="needs examples"):
        loaded.predict(ROWS)


@pytest.mark.parametrize(
    ("support", "message"),
    [
        ([], "support is empty"),
        ([EXAMPLES[0] | {"relation": None}], "relation missing"),
        ([EXAMPLES[0] | {"relation": NOVEL}], "cannot be taught"),
        (EXAMPLES[:1] * 50_001, "more than 50,000"),
    ],
)
def test_bad_examples_are_refused(fewshot_model, support, message):
    with pytest.raises(InputError, match=message):
        fewshot_model.predict(ROWS, support=support)


def test_forward_reaches_every_weight(either):
    output = either.train()(
        **either.tokenize(ROWS[22:28]), labels=torch.tensor([0, 0, 0, 1, 1, -1])
    )
    output.loss.backward()
    assert output.logits.shape == (1, 6, 6)
    assert all(p.grad is not None for p in either.parameters())


def test_the_other_kind_of_model_is_refused(novel_dir, fewshot_dir):
    with pytest.raises(InputError, match="load it with BertForNovelRelation"):
        BertForDProto.from_pretrained(novel_dir)
    with pytest.raises(InputError, match="load it with BertForDProto"):
        BertForNovelRelation.from_pretrained(fewshot_dir)
