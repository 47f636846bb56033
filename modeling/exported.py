"""An encoder that is an ONNX graph. Marking, pooling and scoring stay as they are."""

import math
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .encoder import PairEncoder
from .packing import Indices
from .rows import InputError

GRAPH = "encoder.onnx"
BATCH_TOKENS, PART_TOKENS = 8192, 256


class OnnxEncoder(PairEncoder):
    """Runs rows of one length together, without padding.

    So a row's arithmetic is the same in any batch, to the last bit. It has to be: in int8 a
    difference in rounding can tip a value to the next level, and grow from there.
    """

    graph: bytes

    def _build(self) -> None:
        """The graph holds the weights, and `load` brings it."""

    @property
    def batch_tokens(self) -> int:
        return BATCH_TOKENS

    def load(self, graph: bytes) -> None:
        self.graph, self.threads = graph, torch.get_num_threads()
        self.sessions = {self.threads: _session(graph, self.threads)}

    def states(self, ids: Indices, lengths: Indices, pooled: Indices) -> Tensor:
        wanted = np.zeros(len(ids), dtype=bool)
        wanted[pooled] = True
        states = np.empty((len(pooled), self.hidden), dtype=np.float32)
        parts = _parts(lengths)
        # A thread to each part is faster than all of them on every operation, given enough parts.
        threads = 1 if len(parts) >= 2 * self.threads else self.threads
        if threads not in self.sessions:
            self.sessions[threads] = _session(self.graph, threads)

        def run(tokens: Indices) -> None:
            # Each row's pooled places first, and then others to even the rows out.
            most = max(2, wanted[tokens].sum(axis=1).max())
            places = np.argsort(~wanted[tokens], axis=1, kind="stable")[:, :most]
            (found,) = self.sessions[threads].run(None, {"ids": ids[tokens], "pooled": places})
            asked = np.take_along_axis(tokens, places, axis=1).ravel()
            states[pooled.searchsorted(asked[wanted[asked]])] = found[wanted[asked]]

        with ThreadPoolExecutor(self.threads) as workers:
            list((map if threads == self.threads else workers.map)(run, parts))
        return torch.from_numpy(states).to(self.markers.weight.device)


def _parts(lengths: Indices) -> list[Indices]:
    """The (rows, length) places of a flat batch's rows of one length, the largest part first."""
    starts, parts = lengths.cumsum() - lengths, []
    for length in np.unique(lengths):
        tokens = starts[lengths == length, None] + np.arange(length)
        parts += np.array_split(tokens, min(len(tokens), math.ceil(tokens.size / PART_TOKENS)))
    return sorted(parts, key=np.size, reverse=True)


def _session(graph: bytes, threads: int) -> Any:
    try:
        runtime = import_module("onnxruntime")  # a plain import would bind every saved model
    except ImportError:
        raise InputError("an exported model needs onnxruntime: pip install onnxruntime") from None
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch needs the cores
    try:
        return runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # it has many kinds, with no common base
        raise InputError(f"{GRAPH} is damaged ({error}); export the model again") from None
