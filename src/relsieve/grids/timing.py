"""The two times of the M3S paper's figure 7."""

import time
from collections.abc import Callable
from dataclasses import replace

import torch

from relsieve.datasets_scripts.loading import labelled_pairs, load_config
from relsieve.runtime import load_model
from relsieve.settings import EvaluationSettings, TrainingSettings
from relsieve.training.loop import Loop
from relsieve.training.run import make_accelerator, make_task

WARM_UP, STEPS = 5, 20


def time_cell(training: TrainingSettings, evaluation: EvaluationSettings) -> dict[str, float]:
    """Seconds for an epoch, going by a few steps, and for the test rows where there are such."""
    if training.method == "chat":
        return {}
    accelerator = make_accelerator(replace(training, report_to=None))
    loop = Loop(make_task(training), accelerator, log=False)
    for step in range(WARM_UP):
        loop.step(step)
    taken = _seconds(lambda: [loop.step(WARM_UP + step) for step in range(STEPS)])
    times = {"Seconds an epoch": taken / STEPS * loop.task.epoch_batches / loop.batches}
    if training.task == "novel":
        model = load_model(evaluation.model_name_or_path)
        dataset = load_config(str(evaluation.dataset_name), evaluation.dataset_config_name)
        pairs = labelled_pairs(dataset, evaluation.split.partition("+")[0])
        model.encode(pairs[:100])
        times["Seconds for the test rows"] = _seconds(lambda: model.predict(pairs))
    return times


def _seconds(work: Callable[[], object]) -> float:
    def now() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    start = now()
    work()
    return now() - start
