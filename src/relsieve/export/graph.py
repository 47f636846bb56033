"""Trace an encoder into the graph that `modeling.exported` runs."""

import logging
import warnings
from copy import deepcopy

import torch
from torch import Tensor, nn

from relsieve.modeling.encoder import PairEncoder
from relsieve.modeling.rows import InputError

from .int8 import Int8Linear

MAX_BYTES = 2**31 - 2**24  # an ONNX file is one protobuf message


class _EqualRows:
    """Attention within rows of one length, from the `asking` places of each or else from all."""

    def __init__(self, ids: Tensor, asking: Tensor | None = None):
        self.rows, length = ids.shape
        self.columns, self.asking = torch.arange(length), asking
        self.position = self.columns.repeat(self.rows)
        self.places = (
            None
            if asking is None
            else (asking + length * torch.arange(self.rows)[:, None]).flatten()
        )

    def select(self, values: Tensor) -> Tensor:
        return values if self.places is None else values.index_select(0, self.places)

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, dropout: float, window: int | None = None
    ) -> Tensor:
        heads, size = query.shape[1:]
        query, key, value = (
            p.reshape(self.rows, -1, heads, size).transpose(1, 2) for p in (query, key, value)
        )
        scores: Tensor = query @ key.mT * size**-0.5
        if window is not None:
            here = self.columns[None] if self.asking is None else self.asking
            scores = scores.masked_fill(
                ((here[:, :, None] - self.columns).abs() > window)[:, None], -1e9
            )
        return (scores.softmax(dim=-1) @ value).transpose(1, 2).reshape(-1, heads * size)


class _Traced(nn.Module):
    def __init__(self, encoder: PairEncoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, pooled: Tensor) -> Tensor:
        """(rows, length) ids and (rows, n) places in them -> (rows * n, hidden)"""
        return self.encoder.run(ids.flatten(), _EqualRows(ids), _EqualRows(ids, pooled))


def trace(encoder: PairEncoder, *, int8: bool) -> bytes:
    copy = deepcopy(encoder).cpu().float().eval()
    for parent in list(copy.backbone.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear):
                layer.__class__ = nn.Linear
                setattr(parent, name, Int8Linear(layer) if int8 else layer)
    if sum(tensor.nbytes for tensor in copy.state_dict().values()) > MAX_BYTES:
        raise InputError("this encoder is over 2 GB, which one ONNX file cannot hold")
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Traced(copy).eval(),
            (torch.ones(3, 11, dtype=torch.long), torch.arange(5).repeat(3, 1)),
            output_names=["states"],
            dynamic_shapes={"ids": (free, free), "pooled": (free, free)},
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    # The exporter notes each node's source file, and so the folders of this machine.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return bytes(program.model_proto.SerializeToString())
