import pytest

from relsieve import InputError
from relsieve.training import TrainingSettings
from relsieve.training.novel import NovelTask
from tests.helpers import KNOWN, UNSEEN, make_rows, write_jsonl


@pytest.fixture
def task(tmp_path, novel_flags):
    return lambda **change: NovelTask(TrainingSettings(output_dir=tmp_path, **novel_flags | change))


def test_training_selection_and_calibration_share_no_sentence(task):
    train, selection, calibration = ({pair.text for pair in part} for part in task().data)
    assert min(len(selection), len(calibration)) > 200
    assert len(train | selection | calibration) == len(train) + len(selection) + len(calibration)


def test_novel_and_trained_rows_never_calibrate(task, tmp_path):
    fresh = [row | {"text": row["text"] + " !"} for row in make_rows(KNOWN, 5, seed=7)]
    rows = fresh + make_rows(UNSEEN, 5) + make_rows(KNOWN[:1], 5)
    _, _, calibration = task(validation_file=write_jsonl(tmp_path / "v.jsonl", rows)).data
    assert [pair.text for pair in calibration] == [row["text"] for row in fresh]


def test_an_epoch_holds_every_row_once_in_batches_of_mixed_length(task):
    made = task(per_device_train_batch_size=1)
    epoch = [made.rows(n)[0][0] for n in range(len(made.train))]
    assert sorted(epoch) == sorted(made.train)
    assert len(made.collate(*task().rows(0))["attention_mask"].sum(1).unique()) > 4


def test_the_paper_recipe_has_the_published_settings(task):
    recipe = task(recipe="paper", learning_rate=None).recipe
    assert (recipe.learning_rate, recipe.per_device_train_batch_size) == (1e-5, 32)


def test_one_relation_is_refused(task, tmp_path):
    with pytest.raises(InputError, match="two relations or more"):
        task(train_file=write_jsonl(tmp_path / "t.jsonl", make_rows(KNOWN[:1], 50)))
