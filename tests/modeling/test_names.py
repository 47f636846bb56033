import pytest
import torch

from relsieve import NOVEL, BertForDProto
from relsieve.modeling.names import agreement, name_pairs
from relsieve.modeling.rows import parse_rows
from tests.helpers import UNMASKED, UNSEEN, VERBS, assert_same_predictions, make_rows, run

SHOWN = VERBS[:4]
EXAMPLES, ROWS = make_rows(SHOWN, 1, seed=1), make_rows(VERBS[:8], 20, seed=2)


def train_told(meaning, folder, flags, monkeypatch):
    """The tiny encoder knows no English, so each name is replaced by a row of what it means."""
    monkeypatch.setattr(
        "relsieve.modeling.few_shot.name_pairs",
        lambda names: parse_rows([make_rows([meaning(name)], 1, seed=9)[0] for name in names]),
    )
    assert run("train", output_dir=folder, **flags | {"config_overrides": UNMASKED}) == 0
    return BertForDProto.from_pretrained(folder)


@pytest.fixture
def model(tmp_path, fewshot_flags, monkeypatch):
    return train_told(str, tmp_path, fewshot_flags, monkeypatch)


def test_names_are_read_as_plain_words():
    names = ["per:date_of_birth", "OrgBased_In", "Cause-Effect(e1,e2)", "東京", "?"]
    assert [pair.text for pair in name_pairs(names)] == [
        "per date of birth",
        "Org Based In",
        "Cause Effect e1 e2",
        "東京",
        "?",
    ]


@pytest.mark.parametrize("ways", [1, 2, 5])
def test_agreement_is_own_similarity_less_the_mean_of_the_others(ways):
    names, centres = torch.randn(2, 3, ways, 8)
    products, own = names @ centres.mT, torch.eye(ways, dtype=torch.bool)
    others = products[:, ~own].mean(dim=1) if ways > 1 else 0
    torch.testing.assert_close(agreement(names, centres), products[:, own].mean(dim=1) - others)


def test_names_correct_examples_that_mislead(model):
    # Each relation has one right example, and one of the next relation's rows.
    wrong = [row | {"relation": SHOWN[n - 1]} for n, row in enumerate(make_rows(SHOWN, 1, seed=3))]
    examples, rows = EXAMPLES + wrong, ROWS[:80]

    def accuracy():
        answers = model.predict(rows, support=examples)
        return sum(a["closest"] == r["relation"] for a, r in zip(answers, rows, strict=True)) / 80

    with_names = accuracy()
    model.config.name_agreement = None
    assert with_names > 0.9 > 0.75 > accuracy()


def test_names_that_the_examples_do_not_bear_out_change_nothing(model):
    examples = [row | {"relation": SHOWN[n - 1]} for n, row in enumerate(EXAMPLES)]
    answers = model.predict(ROWS, support=examples)
    model.config.name_agreement = None
    assert_same_predictions(answers, model.predict(ROWS, support=examples))


def test_named_examples_have_thresholds_of_their_own(model):
    assert not torch.allclose(model.named_quantiles, model.quantiles)
    model.named_quantiles -= 20
    assert {answer["label"] for answer in model.predict(ROWS, support=EXAMPLES)} == {NOVEL}


@pytest.mark.parametrize("verbs", [VERBS[:4], UNSEEN])
def test_the_false_alarm_rate_holds_with_names(model, verbs):
    examples, rows = make_rows(verbs, 30, seed=5), make_rows(verbs, 200, seed=6)
    answers = model.predict(rows, support=examples, false_alarm_rate=0.2)
    assert sum(a["label"] == NOVEL for a in answers) / len(rows) == pytest.approx(0.2, abs=0.1)


def test_a_model_that_was_trained_on_codes_ignores_names(tmp_path, fewshot_flags, monkeypatch):
    model = train_told(lambda _: "x", tmp_path, fewshot_flags, monkeypatch)
    assert model.encode_names(SHOWN) is None
