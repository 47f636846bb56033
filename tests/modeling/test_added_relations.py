import pytest

from relsieve import NOVEL, BertForNovelRelation
from tests.helpers import KNOWN, UNSEEN, assert_same_predictions, make_rows, run

EXAMPLES = make_rows(UNSEEN[:2], 5, seed=3)


@pytest.fixture(scope="module")
def novel_model(tmp_path_factory, novel_flags, fewshot_dir):
    """Started from the few-shot model: four relations alone teach a random encoder too little."""
    folder = tmp_path_factory.mktemp("from-base")
    options = {"model_name_or_path": fewshot_dir, "learning_rate": 1e-4, "max_steps": 20}
    assert run("train", output_dir=folder, **novel_flags | options) == 0
    return BertForNovelRelation.from_pretrained(folder)


def share_right(rows, predictions):
    return sum(r["relation"] == p["label"] for r, p in zip(rows, predictions, strict=True)) / len(
        rows
    )


def test_examples_add_their_relations_and_leave_the_trained_ones(novel_model):
    known, added = make_rows(KNOWN, 50, seed=1), make_rows(UNSEEN[:2], 50, seed=1)
    assert share_right(added, novel_model.predict(added, support=EXAMPLES)) > 0.5
    before = share_right(known, novel_model.predict(known))
    assert share_right(known, novel_model.predict(known, support=EXAMPLES)) > before - 0.02
    others = novel_model.predict(make_rows(UNSEEN[2:], 50, seed=1), support=EXAMPLES)
    assert sum(p["label"] == NOVEL for p in others) > 50


@pytest.mark.parametrize("examples", [EXAMPLES, EXAMPLES[:1], EXAMPLES[:6]])
def test_order_repeats_and_other_rows_change_nothing(novel_model, examples):
    rows = make_rows(KNOWN + UNSEEN, 2, seed=1) + examples
    together = novel_model.predict(rows, support=examples)
    alone = [novel_model.predict([row], support=examples[::-1] * 2)[0] for row in rows]
    assert_same_predictions(together, alone)
    assert together[-1]["label"] == examples[-1]["relation"]
    assert all(0 <= p[key] <= 1 for p in together for key in ("score", "novelty"))


def test_examples_of_a_trained_relation_extend_it(novel_model):
    examples = [row | {"relation": KNOWN[0].upper()} for row in EXAMPLES[:5]]
    assert novel_model.judge(examples, None).relations == sorted(KNOWN)
    assert {p["label"] for p in novel_model.predict(examples, support=examples)} == {KNOWN[0]}
