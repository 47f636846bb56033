"""Lay rows end to end, so that the encoder computes no padding.

Everything but attention works token by token, on one flat (tokens, hidden) tensor. For attention
alone, the tokens are gathered into lanes as wide as the longest row, several rows to a lane.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

Indices = NDArray[np.int64]
# cuDNN's kernel is compiled anew for each shape, and packed batches seldom repeat one.
_GPU_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """A copy for which the host does not wait until the GPU is idle."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


@dataclass
class Lanes:
    """Some of a batch's tokens, arranged for attention."""

    tokens: Tensor  # (n,) their places in the flat batch
    gather: Tensor  # (lanes, width) which of the n fills each slot; spare slots repeat one
    scatter: Tensor  # (n,) the slot of each, in the flattened lanes
    spare: Tensor  # (lanes, width) true for the slots that only fill a lane up

    @classmethod
    def of(cls, tokens: Indices, lane: Indices, device: torch.device) -> Lanes:
        """Arrange `tokens`, where `lane` gives the lane of every token of the batch."""
        order = np.argsort(lane[tokens], kind="stable")
        counts = np.bincount(lane[tokens])
        columns = np.arange(counts.max())
        spare = columns >= counts[:, None]
        gather = order[(counts.cumsum() - counts)[:, None] + np.where(spare, 0, columns)]
        scatter = np.empty_like(order)
        scatter[order] = np.flatnonzero(~spare)
        return cls(*(to_device(a, device) for a in (tokens, gather, scatter, spare)))

    def fill(self, values: Tensor) -> Tensor:
        """(n, ...) -> (lanes, width, ...)"""
        return values.index_select(0, self.gather.flatten()).view(
            *self.gather.shape, *values.shape[1:]
        )

    def look_up(self, values: Tensor) -> Tensor:
        """(all tokens,) -> (lanes, width)"""
        return values[self.tokens][self.gather]


class Attention:
    """Fused attention from some tokens to all the tokens of their own rows."""

    def __init__(self, queries: Lanes, keys: Lanes, row: Tensor, position: Tensor):
        self.queries, self.keys, self.position = queries, keys, position
        key_row = keys.look_up(row).masked_fill(keys.spare, -1)
        self.mask = (queries.look_up(row)[:, :, None] == key_row[:, None, :])[:, None]

    def select(self, values: Tensor) -> Tensor:
        """Keep the querying tokens' part of (all tokens, ...)."""
        return values if self.queries is self.keys else values.index_select(0, self.queries.tokens)

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, dropout: float, window: int | None = None
    ) -> Tensor:
        """(queries, heads, size) and twice (all tokens, heads, size) -> (queries, hidden)"""
        mask = self.mask
        if window is not None:
            here, there = self.queries.look_up(self.position), self.keys.look_up(self.position)
            mask = mask & ((here[:, :, None] - there[:, None, :]).abs() <= window)[:, None]
        parts = self.queries.fill(query), self.keys.fill(key), self.keys.fill(value)
        # On a CPU, attention is several times slower in half precision than in single.
        with sdpa_kernel(_GPU_KERNELS) if mask.is_cuda else torch.autocast("cpu", enabled=False):
            query, key, value = ((p.float() if p.is_cpu else p).transpose(1, 2) for p in parts)
            mixed = scaled_dot_product_attention(query, key, value, mask, dropout)
        mixed = mixed.to(parts[0].dtype)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self.queries.scatter)


def plan_attention(
    lengths: Indices, pooled: Indices, device: torch.device
) -> tuple[Attention, Attention]:
    """Attention for the inner layers, and for the last, where only the `pooled` tokens ask."""
    row = np.repeat(np.arange(len(lengths)), lengths)
    everything = np.arange(len(row))
    position = everything - (lengths.cumsum() - lengths)[row]
    lane = _assign_lanes(lengths)[row]
    keys = Lanes.of(everything, lane, device)
    places = to_device(row, device), to_device(position, device)
    return Attention(keys, keys, *places), Attention(Lanes.of(pooled, lane, device), keys, *places)


def _assign_lanes(lengths: Indices) -> Indices:
    """Open each lane with the longest row left, and top it up with the shortest."""
    waiting, width = np.argsort(lengths).tolist(), lengths.max()
    lanes, lane, shortest = np.empty_like(lengths), 0, 0
    while shortest < len(waiting):
        longest = waiting.pop()
        lanes[longest], free = lane, width - lengths[longest]
        while shortest < len(waiting) and lengths[waiting[shortest]] <= free:
            lanes[waiting[shortest]] = lane
            free -= lengths[waiting[shortest]]
            shortest += 1
        lane += 1
    return lanes


def batches_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Indices of rows, longest first, in batches of at most `max_tokens` (or of one row)."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if batch and tokens + lengths[index] > max_tokens:
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += lengths[index]
    if batch:
        yield batch


def unpad(input_ids: Tensor, attention_mask: Tensor) -> tuple[Indices, Indices]:
    """The ids of a padded batch, end to end, and its rows' lengths."""
    real = attention_mask.cpu().numpy().astype(bool)
    return input_ids.cpu().numpy()[real], real.sum(1)


def pad(marked: Sequence[Sequence[int]]) -> dict[str, Tensor]:
    """Rows of ids as the `input_ids` and `attention_mask` of a transformers model."""
    lengths = np.array([len(row) for row in marked], dtype=np.int64)
    real = np.arange(lengths.max(initial=0)) < lengths[:, None]
    ids = np.zeros(real.shape, dtype=np.int64)
    ids[real] = list(chain.from_iterable(marked))
    return {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(real).long()}
