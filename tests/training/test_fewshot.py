import pytest
import torch

from relsieve import BertForDProto, InputError
from relsieve.training import TrainingSettings
from relsieve.training.fewshot import FewShotTask
from tests.helpers import VERBS, flags, launch_two, make_rows, run, write_jsonl


@pytest.fixture
def task(tmp_path, fewshot_flags):
    def make(rows=None, **change):
        if rows:
            change |= {
                "train_file": write_jsonl(tmp_path / "t.jsonl", rows),
                "validation_file": None,
            }
        return FewShotTask(TrainingSettings(output_dir=tmp_path, **fewshot_flags | change))

    return make


def test_relations_are_held_out_of_a_file(task):
    train, held_out = ({p.relation for p in part} for part in task(make_rows(VERBS, 5)).data)
    assert (len(train), len(held_out), train & held_out) == (13, 3, set())


def test_too_few_relations_are_refused(task):
    with pytest.raises(InputError, match="needs 4 relations"):
        task(make_rows(VERBS[:3], 5))


def test_the_paper_trains_on_two_episodes_with_nota_queries(task):
    made = task(recipe="paper")
    labels = torch.stack([made.rows(n)[1] for n in range(200)])
    assert labels.shape == (200, 2, 28)
    assert (labels[:, :, :25] == torch.arange(25) // 5).all()
    assert (labels[:, :, 25:] == -1).float().mean() == pytest.approx(0.3, abs=0.04)


def test_scarce_and_uneven_rows_train(tmp_path, encoder):
    rows = [
        r for n, verb in enumerate(VERBS[:6]) for r in make_rows([verb], [1, 2, 2, 3, 9, 30][n])
    ]
    options = {"task": "fewshot", "model_name_or_path": encoder, "output_dir": tmp_path / "out"}
    assert run("train", train_file=write_jsonl(tmp_path / "t.jsonl", rows), **options) == 0
    model = BertForDProto.from_pretrained(tmp_path / "out")
    assert model.quantiles.isfinite().all()
    assert model.predict(rows[:1], support=rows)[0]["label"] == VERBS[0]


def test_two_processes_train_from_the_episodes_dataset(tmp_path, encoder, nota_dir):
    data = {"dataset_name": nota_dir, "dataset_config_name": "5way-5shot-random-nota30"}
    options = {"task": "fewshot", "model_name_or_path": encoder, "max_steps": 4}
    done = launch_two("train.py", *flags(output_dir=tmp_path, **data, **options))
    assert done.returncode == 0, done.stderr
    record = BertForDProto.from_pretrained(tmp_path).config.training
    assert (record["processes"], record["relations"], record["held-out relations"]) == (2, 8, 2)
