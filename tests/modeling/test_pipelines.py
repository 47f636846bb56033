import pytest
from datasets import Dataset
from transformers import AutoConfig, AutoModel, pipeline

from relsieve import BertForDProto, BertForNovelRelation, InputError
from tests.helpers import KNOWN, UNSEEN, assert_same_predictions, make_rows, python

NOVEL_TASK, FEW_SHOT_TASK = "novel-relation-detection", "few-shot-relation-classification"
ROWS, EXAMPLES = make_rows(KNOWN + UNSEEN, 3, seed=1), make_rows(UNSEEN, 3, seed=2)


@pytest.mark.parametrize("few_shot", [False, True])
def test_every_kind_of_input_gives_what_predict_does(novel_dir, fewshot_dir, few_shot):
    task, folder = (FEW_SHOT_TASK, fewshot_dir) if few_shot else (NOVEL_TASK, novel_dir)
    options = {"false_alarm_rate": 0.3} | ({"support": EXAMPLES} if few_shot else {})
    expected = AutoModel.from_pretrained(folder).predict(ROWS, **options)
    classify = pipeline(task, model=folder)
    dataset = Dataset.from_list(ROWS)
    for rows in (ROWS, tuple(ROWS), dataset, dataset.to_iterable_dataset(), (row for row in ROWS)):
        assert_same_predictions(list(classify(rows, **options, batch_size=8)), expected)
    assert_same_predictions([classify(ROWS[0], **options)], expected[:1])
    assert_same_predictions(pipeline(task, model=folder, **options)(ROWS), expected)
    assert classify([], **options) == []


def test_an_endless_generator_is_read_lazily(novel_model):
    classify = pipeline(NOVEL_TASK, model=novel_model)
    assert next(classify(iter(lambda: ROWS[0], None)))["closest"] == ROWS[0]["relation"]


def test_bad_input_is_named(novel_model):
    classify = pipeline(NOVEL_TASK, model=novel_model)
    with pytest.raises(InputError, match="not a str"):
        classify("a sentence")
    with pytest.raises(InputError, match="no option suport"):
        classify(ROWS, suport=EXAMPLES)


def test_the_wrong_kind_of_model_is_refused(encoder, novel_dir, fewshot_dir):
    for task, folder, message in [
        (NOVEL_TASK, encoder, "relsieve train"),
        (NOVEL_TASK, fewshot_dir, FEW_SHOT_TASK),
        (FEW_SHOT_TASK, novel_dir, NOVEL_TASK),
    ]:
        with pytest.raises(InputError, match=message):
            pipeline(task, model=folder)
    with pytest.raises(InputError, match="BertForNovelRelation"):
        BertForDProto.from_pretrained(novel_dir)
    with pytest.raises(InputError, match="bert config"):
        BertForNovelRelation.from_pretrained(encoder, config=AutoConfig.from_pretrained(encoder))


@pytest.mark.parametrize(
    "imports",
    [
        "from transformers import pipeline; import relsieve",
        "from relsieve import BertForDProto",
        "import relsieve.modeling.pipelines",
    ],
)
def test_the_models_are_registered_whatever_is_imported_first(novel_dir, imports):
    code = f"""{imports}
import sys, transformers
print(type(transformers.pipeline("{NOVEL_TASK}", model=sys.argv[1]).model).__module__)"""
    assert python(code, novel_dir).strip() == "relsieve.modeling.novel_relation"
