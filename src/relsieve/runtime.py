"""Devices, threads and processes, and loading models for the commands."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch
import transformers
from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env
from safetensors import SafetensorError
from torch import Tensor
from transformers import PreTrainedConfig

from .baselines.catalogue import MODELS
from .baselines.chat import Chat, ChatConfig
from .modeling.base import RelationModel
from .modeling.predictor import Predictor
from .modeling.rows import InputError, Pair
from .modeling.saving import finish_save


def start_processes(num_threads: int | None) -> PartialState:
    """Join the other processes, if any, and take a fair share of the machine's cores."""
    state = PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))
    # `accelerate launch` leaves each process one thread unless it is told otherwise.
    throttled = "ACCELERATE_DYNAMO_BACKEND" in os.environ and os.getenv("OMP_NUM_THREADS") == "1"
    if num_threads is None and throttled and state.device.type == "cpu":
        cores = psutil.cpu_count(logical=False) or 1
        if hasattr(os, "sched_getaffinity"):
            cores = min(cores, len(os.sched_getaffinity(0)))
        num_threads = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    if num_threads is not None:
        torch.set_num_threads(num_threads)
    if not state.is_main_process:
        logging.getLogger("relsieve").setLevel(logging.ERROR)
    return state


def start_alone(num_threads: int | None) -> None:
    if start_processes(num_threads).num_processes > 1:
        raise InputError("this command takes one process; run it without `accelerate launch`")


def together[Result](
    work: Callable[[list[Pair]], Iterable[Result]], pairs: Sequence[Pair]
) -> list[Result]:
    """Share rows out among the processes. Each of them gets all the results, in order."""
    state = PartialState()
    shares = gather_object([work(list(pairs[state.process_index :: state.num_processes]))])
    return [shares[n % len(shares)][n // len(shares)] for n in range(len(pairs))]


def embed_together(model: RelationModel, pairs: Sequence[Pair]) -> Tensor:
    """The pair embeddings, from all the processes."""
    if PartialState().num_processes == 1 or not pairs:
        return model.encode(pairs)
    return torch.stack(together(lambda own: model.encode(own).cpu(), pairs)).to(model.device)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hold back the progress bars and weight reports that transformers prints on loading."""
    logs = transformers.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load a model quietly, and report a failure as bad input that names it."""
    try:
        with quiet_transformers():
            yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load {name}: {error}") from None


def model_type(name: str) -> str:
    with loading(name):
        finish_save(Path(name))
        return str(PreTrainedConfig.get_config_dict(name)[0].get("model_type"))


def load_predictor(name: str, *, bf16: bool = False) -> Predictor:
    """A trained model of any method, on this process's device."""
    kind = model_type(name)
    with loading(name):
        if kind == ChatConfig.model_type:
            chat = Chat.from_pretrained(name)
            chat.ask  # noqa: B018 (it loads the language model)
            return chat
        classes = {model.config_class.model_type: model for model in MODELS.values()}
        # For anything else, a class that will refuse it with a reason.
        model = classes.get(kind, MODELS["m3s"]).from_pretrained(name)
    if model.config.exported and bf16:
        raise InputError("an exported model has its own precision; leave --bf16 out")
    if not model.config.exported:
        model.to(PartialState().device)
    if bf16:
        model.encoder.bfloat16()
    return model


def load_model(name: str, *, bf16: bool = False) -> RelationModel:
    """A trained model that has an encoder."""
    if not isinstance(model := load_predictor(name, bf16=bf16), RelationModel):
        raise InputError(f"{name} is a chat model, which can only predict and be evaluated")
    return model
