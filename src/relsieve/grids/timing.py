"""The two times of the M3S paper's figure 7."""

import math
from dataclasses import replace

from relsieve.clock import now
from relsieve.datasets_scripts.loading import labelled_pairs, load_config
from relsieve.runtime import load_model
from relsieve.settings import EvaluationSettings, TrainingSettings
from relsieve.training.loop import Loop
from relsieve.training.run import make_accelerator, make_task

# Steps to warm up, steps and rows to time. A GPU needs more of each to settle.
_AMOUNTS = {"cpu": (2, 10, 1000), "cuda": (5, 50, 20_000)}


def time_cell(training: TrainingSettings, evaluation: EvaluationSettings) -> dict[str, float]:
    """Seconds for an epoch and for the test rows, where there are such, going by a part of each."""
    if training.method == "chat":
        return {}
    accelerator = make_accelerator(replace(training, report_to=None))
    warm_up, steps, rows = _AMOUNTS.get(accelerator.device.type, _AMOUNTS["cuda"])
    loop = Loop(make_task(training), accelerator, log=False)
    for step in range(warm_up):
        loop.step(step)
    start = now()
    for step in range(steps):
        loop.step(warm_up + step)
    times = {"Seconds an epoch": (now() - start) / steps * loop.task.epoch_batches / loop.batches}
    if training.task == "novel":
        model = load_model(evaluation.model_name_or_path)
        dataset = load_config(str(evaluation.dataset_name), evaluation.dataset_config_name)
        pairs = labelled_pairs(dataset, evaluation.split.partition("+")[0])
        some, judge = pairs[:: math.ceil(len(pairs) / rows)], model.judge(None, None)
        model.encode(pairs[:100])
        start = now()
        model.predict_with(judge, some)
        times["Seconds for the test rows"] = (now() - start) * len(pairs) / len(some)
    return times
