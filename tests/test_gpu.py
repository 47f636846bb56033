"""What only a GPU can show. CI has none, so run these by hand after a change to training."""

import pytest
import torch

from relsieve import BertForDProto, BertForNovelRelation
from relsieve.settings import TrainingSettings
from relsieve.training.loop import Loop
from relsieve.training.run import make_accelerator, make_task
from tests.helpers import KNOWN, make_rows, run, train_until_a_checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ROWS = make_rows(KNOWN, 25, seed=4)


def accuracy(answers):
    return sum(a["closest"] == row["relation"] for a, row in zip(answers, ROWS, strict=True)) / 100


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_resumes_and_learns(tmp_path, novel_flags, capsys, precision):
    options = novel_flags | {"output_dir": tmp_path, "mixed_precision": precision}
    train_until_a_checkpoint(**options)
    assert run("train", **options) == 0
    assert "Resuming at step 70" in capsys.readouterr().err
    model = BertForNovelRelation.from_pretrained(tmp_path)
    assert model.config.training["mixed_precision"] == precision
    assert accuracy(model.predict(ROWS)) > 0.9


@pytest.mark.parametrize("task", ["novel", "fewshot"])
def test_the_host_never_waits_inside_a_step(tmp_path, request, task):
    settings = TrainingSettings(output_dir=tmp_path, **request.getfixturevalue(f"{task}_flags"))
    accelerator = make_accelerator(settings)
    loop = Loop(make_task(settings), accelerator, log=False)
    loop.step(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = loop.step(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.is_cuda
    assert loss.isfinite()


@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-3), (True, 0.1)])
@pytest.mark.parametrize("task", ["novel", "fewshot"])
def test_a_gpu_answers_as_a_cpu_does(request, task, half, tolerance):
    kind = BertForNovelRelation if task == "novel" else BertForDProto
    model = kind.from_pretrained(request.getfixturevalue(f"{task}_dir"))
    support = make_rows(KNOWN, 5) if task == "fewshot" else None
    expected = model.predict(ROWS, support=support)
    model.cuda().encoder.to(torch.bfloat16 if half else torch.float32)
    for one, other in zip(model.predict(ROWS, support=support), expected, strict=True):
        assert one["novelty"] == pytest.approx(other["novelty"], abs=tolerance)
        assert half or one["closest"] == other["closest"]
