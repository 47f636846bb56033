"""Rule out most of a sentence's pairs from one pass over it, without markers.

A marked pass reads one ordered pair, so 8 entities cost 56. The screen reads the plain sentence
once, and a small network scores every pair from the means of its two entities and of what lies
between them. Only the pairs that might be related then get a pass of their own.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .encoder import PairEncoder
from .marking import Marker
from .packing import Indices, batches_by_length, to_device
from .rows import Span

_WIDTH, _DISTANCES = 128, 24


class Sentence(NamedTuple):
    text: str
    spans: Sequence[Span]
    pairs: Sequence[tuple[int, int]]  # (head, tail), as places in `spans`


class Glimpse(NamedTuple):
    """What the screen knows of n ordered pairs."""

    places: Indices  # (n,) among all the sentences' pairs
    means: Tensor  # (n, 3 * hidden) of the earlier entity, the stretch between, and the later one
    distance: Tensor  # (n,) that stretch's length, in steps of a third of an octave
    backward: Tensor  # (n,) 1 where the head is the later entity


class Screen(nn.Module):
    threshold: Tensor  # () pairs that score below it are ruled out

    def __init__(self, hidden: int):
        super().__init__()
        self.read = nn.Linear(3 * hidden, _WIDTH)
        self.distances = nn.Embedding(_DISTANCES, _WIDTH)
        self.score = nn.Sequential(nn.GELU(), nn.Linear(_WIDTH, 2))
        self.register_buffer("threshold", torch.zeros(()))

    def forward(self, means: Tensor, distance: Tensor, backward: Tensor) -> Tensor:
        """The log odds that each pair of a `Glimpse` is related. -> (n,)"""
        both: Tensor = self.score(self.read(means.to(self.threshold)) + self.distances(distance))
        return both.gather(1, backward[:, None])[:, 0]


@torch.no_grad()
def glimpses(
    encoder: PairEncoder, mark: Marker, sentences: Sequence[Sentence], least: int = 1
) -> list[Glimpse]:
    """One for each batch of the sentences that have at `least` so many pairs, and fit whole."""
    wanted = [n for n, sentence in enumerate(sentences) if len(sentence.pairs) >= least]
    located = dict(zip(wanted, mark.locate([sentences[n][:2] for n in wanted]), strict=True))
    firsts = np.cumsum([0, *(len(sentence.pairs) for sentence in sentences)])
    readable = [n for n, (ids, _) in located.items() if len(ids) <= mark.room]
    seen = []
    for batch in batches_by_length([len(located[n][0]) for n in readable], encoder.batch_tokens):
        chosen = [readable[n] for n in batch]
        lengths = np.array([len(located[n][0]) for n in chosen])
        # (pairs, head and tail, start and end), in the flat batch
        edges = np.concatenate(
            [
                np.array(located[n][1])[np.array(sentences[n].pairs)] + offset
                for n, offset in zip(chosen, lengths.cumsum() - lengths, strict=True)
            ]
        )
        backward = edges[:, 0, 0] > edges[:, 1, 0]
        earlier, later = np.where(backward[:, None, None], edges[:, ::-1], edges).transpose(1, 0, 2)
        between = np.stack([np.minimum(earlier[:, 1] - 1, later[:, 0]), later[:, 0] + 1], axis=1)
        ranges, which = np.unique(
            np.hstack([earlier, between, later]).reshape(-1, 2), axis=0, return_inverse=True
        )
        ids = np.fromiter(chain.from_iterable(located[n][0] for n in chosen), np.int64)
        means = encoder.pool(ids, lengths, ranges[:, 0], ranges[:, 1])
        distance = (
            (3 * np.log2(between[:, 1] - between[:, 0])).astype(np.int64).clip(max=_DISTANCES - 1)
        )
        seen.append(
            Glimpse(
                np.concatenate([np.arange(firsts[n], firsts[n + 1]) for n in chosen]),
                means[to_device(which.ravel(), means.device)].view(len(edges), -1),
                *(to_device(part, means.device) for part in (distance, backward.astype(np.int64))),
            )
        )
    return seen
