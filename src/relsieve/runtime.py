"""Devices, threads and processes, and loading models for the commands."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil
import torch
import transformers
from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env
from safetensors import SafetensorError
from torch import Tensor
from transformers import PreTrainedConfig

from .modeling.base import RelationModel
from .modeling.configuration import DProtoConfig
from .modeling.few_shot import BertForDProto
from .modeling.novel_relation import BertForNovelRelation
from .modeling.rows import InputError


def start_processes(num_threads: int | None) -> PartialState:
    """Join the other processes, if any, and take a fair share of the machine's cores."""
    # Packed batches seldom repeat a shape, so oneDNN's large caches only cost memory: gigabytes.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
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


def embed_together(model: RelationModel, marked: Sequence[Sequence[int]]) -> Tensor:
    """Embed rows with all the processes. Each of them gets the whole result."""
    state = PartialState()
    own = model.embed(marked[state.process_index :: state.num_processes])
    if state.num_processes == 1:
        return own
    embeddings = own.new_empty(len(marked), own.shape[1])
    for rank, part in enumerate(gather_object([own.cpu()])):
        embeddings[rank :: state.num_processes] = part.to(own.device)
    return embeddings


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


def model_class(name: str) -> type[RelationModel]:
    """The class of a saved model. For anything else, a class that will refuse it with a reason."""
    config, _ = PreTrainedConfig.get_config_dict(name)
    return (
        BertForDProto
        if config.get("model_type") == DProtoConfig.model_type
        else BertForNovelRelation
    )


def load_model(name: str) -> RelationModel:
    """A trained model, on this process's device."""
    with loading(name):
        model = model_class(name).from_pretrained(name)
    model.to(PartialState().device)
    return model
