import copy
import pickle

import pytest
import torch

from tests.helpers import UNSEEN, VERBS, assert_same_predictions, make_rows

EXAMPLES, ROWS = make_rows(UNSEEN[:3], 4, seed=1), make_rows(VERBS, 4, seed=2)


@pytest.fixture(params=["novel_model", "fewshot_model"])
def model(request):
    return request.getfixturevalue(request.param)


def test_the_same_examples_are_encoded_once(model):
    sizes = []
    model.encoder.register_forward_hook(lambda *call: sizes.append(len(call[-1])))
    first = model.predict(ROWS[:1], support=EXAMPLES)
    assert model.predict(ROWS[:1], support=copy.deepcopy(EXAMPLES)) == first
    assert sizes == [len(EXAMPLES), 1, 1]


@pytest.mark.parametrize("changed", ["examples", "weights", "rate"])
def test_kept_examples_never_outlive_a_change(model, changed):
    examples = copy.deepcopy(EXAMPLES)
    before = model.predict(ROWS, support=examples)
    if changed == "examples":
        examples[0]["relation"] = examples[-1]["relation"]
    elif changed == "weights":
        model.encoder.markers.weight.data += torch.randn_like(model.encoder.markers.weight)
    else:
        model.config.false_alarm_rate = 0.9
    after = model.predict(ROWS, support=examples)
    assert after != before
    assert_same_predictions(after, model.predict_with(model.judge(examples, None), ROWS))


def test_replacing_one_saved_example_changes_the_answers(fewshot_model):
    answers = []
    for last in make_rows(UNSEEN[2:3], 2, seed=7):
        fewshot_model.set_support([*EXAMPLES, last])
        answers.append(fewshot_model.predict(ROWS))
    assert answers[0] != answers[1]


def test_a_used_model_can_go_to_another_process(model):
    expected = model.predict(ROWS, support=EXAMPLES)
    assert pickle.loads(pickle.dumps(model)).predict(ROWS, support=EXAMPLES) == expected
