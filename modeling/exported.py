"""An encoder that is an ONNX graph. Marking, pooling and scoring stay as they are."""

from importlib import import_module

import numpy as np
import torch
from torch import Tensor

from .encoder import PairEncoder
from .packing import Indices
from .rows import InputError

GRAPH = "encoder.onnx"


class OnnxEncoder(PairEncoder):
    """Runs rows of one length together, without padding.

    So a row's arithmetic is the same in any batch, to the last bit. It has to be: in int8 a
    difference in rounding can tip a value to the next level, and grow from there.
    """

    graph: bytes

    def _build(self) -> None:
        """The graph holds the weights, and `load` brings it."""

    def load(self, graph: bytes) -> None:
        try:
            runtime = import_module("onnxruntime")  # a plain import would bind every saved model
        except ImportError:
            raise InputError(
                "an exported model needs onnxruntime: pip install onnxruntime"
            ) from None
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry(
            "session.force_spinning_stop", "1"
        )  # torch needs the cores next
        try:
            self.session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # it has many kinds, with no common base
            raise InputError(f"{GRAPH} is damaged ({error}); export the model again") from None
        self.graph = graph

    def states(self, ids: Indices, lengths: Indices, pooled: Indices) -> Tensor:
        starts, wanted = lengths.cumsum() - lengths, np.zeros(len(ids), dtype=bool)
        wanted[pooled] = True
        states = np.empty((len(pooled), self.hidden), dtype=np.float32)
        for length in np.unique(lengths):
            tokens = starts[lengths == length, None] + np.arange(length)
            # Each row's pooled places first, and then others to even the rows out.
            places = np.argsort(~wanted[tokens], axis=1, kind="stable")[
                :, : max(2, wanted[tokens].sum(axis=1).max())
            ]
            (found,) = self.session.run(None, {"ids": ids[tokens], "pooled": places})
            asked = np.take_along_axis(tokens, places, axis=1).ravel()
            states[pooled.searchsorted(asked[wanted[asked]])] = found[wanted[asked]]
        return torch.from_numpy(states).to(self.markers.weight.device)
