"""A whole run: check the folder, read the data, train, calibrate and save."""

import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.tracking import get_available_trackers
from accelerate.utils import set_seed

from relsieve.baselines.catalogue import MODELS
from relsieve.baselines.chat import Chat, ChatConfig
from relsieve.baselines.classifier import Classifier
from relsieve.baselines.episodic import Episodic
from relsieve.datasets_scripts.seeding import digest
from relsieve.evaluation.results import result
from relsieve.modeling.predictor import Predictor
from relsieve.modeling.rows import InputError
from relsieve.publishing import destination, push
from relsieve.runtime import loading, quiet_transformers, start_processes
from relsieve.settings import TrainingSettings

from .baselines import ClassifierTask, EpisodicTask
from .checkpoint import Checkpoint
from .fewshot import FewShotTask
from .loop import Loop
from .novel import NovelTask
from .task import Task

logger = logging.getLogger(__name__)


def train(settings: TrainingSettings) -> Predictor:
    """Train a model, or resume an unfinished run, and save it to `settings.output_dir`."""
    checkpoint, overwrite = Checkpoint(settings.output_dir), settings.overwrite_output_dir
    checkpoint.check(None, overwrite=overwrite)
    if settings.method == "chat":
        return _save_chat(settings)
    accelerator = make_accelerator(settings)
    set_seed(settings.seed)
    task = make_task(settings)
    loop = Loop(task, accelerator)
    described = _describe(task, loop)
    identity = described | {
        "data": digest(task.data, task.summary),
        "model_name_or_path": settings.model_name_or_path,
        "teacher": settings.teacher,
        "model settings": digest(task.model.config.to_json_string()),
    }
    checkpoint.check(identity, overwrite=overwrite)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        if settings.push_to_hub:
            destination(settings, settings.output_dir, "model").prepare()
        checkpoint.begin(identity, overwrite=overwrite)
    accelerator.wait_for_everyone()

    sizes = ", ".join(f"{count:,} {name}" for name, count in task.summary.items())
    logger.info("%s; %d process(es) on %s.", sizes, accelerator.num_processes, accelerator.device)
    accelerator.init_trackers("relsieve", described)
    progress = loop.run(checkpoint)
    del loop  # the optimiser's state is twice the size of the model
    logger.info("Calibrating.")
    task.calibrate(lambda rehearsal: Loop(rehearsal, accelerator, log=False).run(None))

    outcome = {"processes": accelerator.num_processes, "steps taken": progress.step}
    if progress.best_score is not None:
        outcome |= {"best step": progress.best_step}
        metrics = {"validation_accuracy": progress.best_score}
        task.model.config.results = [
            result(settings, settings.dataset_config_name, "validation", None, metrics)
        ]
    task.model.config.training = task.summary | described | outcome
    if accelerator.is_main_process:
        with quiet_transformers():
            task.model.save_pretrained(settings.output_dir)
        checkpoint.remove()
    accelerator.wait_for_everyone()
    accelerator.end_training()
    logger.info("Saved the model to %s.", settings.output_dir)
    if settings.push_to_hub and accelerator.is_main_process:
        push(settings.output_dir, settings)
    return task.model


def make_task(settings: TrainingSettings) -> Task:
    kind = MODELS[str(settings.method)]
    if issubclass(kind, Classifier):
        return ClassifierTask(settings, kind)
    if issubclass(kind, Episodic):
        return EpisodicTask(settings, kind)
    return NovelTask(settings) if settings.task == "novel" else FewShotTask(settings)


def _save_chat(settings: TrainingSettings) -> Chat:
    if settings.push_to_hub or settings.teacher or settings.false_alarm_rate is not None:
        raise InputError(
            "chat is not trained: it takes no --teacher, --false_alarm_rate or --push_to_hub"
        )
    name = settings.model_name_or_path
    chat = Chat(ChatConfig(chat_model=str(Path(name).resolve()) if Path(name).exists() else name))
    with loading(name):
        chat.ask  # noqa: B018 (it loads the model, and so checks it)
    chat.save_pretrained(settings.output_dir)
    logger.info("Saved the model to %s.", settings.output_dir)
    return chat


def make_accelerator(settings: TrainingSettings) -> Accelerator:
    trackers = settings.report_to.split(",") if settings.report_to else []
    available = [str(tracker) for tracker in get_available_trackers()]
    if missing := sorted(set(trackers) - {"none", *available}):
        raise InputError(f"--report_to {missing[0]}: no such tracker is installed")
    precision = settings.mixed_precision
    if start_processes(settings.num_threads).device.type != "cuda":
        if precision == "fp16":
            raise InputError("--mixed_precision fp16 needs a GPU")
        precision = "no" if precision == "auto" else precision  # most CPUs are slower in bf16
    elif precision == "auto":
        precision = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        if precision == "no":
            precision = (
                "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
            )
    AcceleratorState._reset_state()  # or an earlier run in this process would fix the precision
    accelerator = Accelerator(
        mixed_precision=precision,
        log_with=[name for name in trackers if name != "none"] or None,
        project_dir=settings.output_dir / "logs",
    )
    accelerator.gradient_accumulation_steps = 1  # the loop accumulates for itself
    return accelerator


def _describe(task: Task, loop: Loop) -> dict[str, Any]:
    """The settings that decide the weights, without anything of the user's data or paths."""
    settings = task.settings
    described = asdict(task.recipe) | {
        "max_steps": loop.total,
        "eval_steps": loop.validation_interval,
        "batches a step": loop.batches,
        "weight_decay": settings.weight_decay,
        "mixed_precision": loop.accelerator.mixed_precision,
        "method": settings.method,
        "distilled": bool(settings.teacher) or None,
        "seed": settings.seed,
    }
    for superseded in ("num_train_epochs", "min_steps", "scale_with_width"):
        del described[superseded]
    return {key: value for key, value in described.items() if value is not None}
