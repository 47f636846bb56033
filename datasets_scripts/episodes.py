"""Draw N-way K-shot episodes with none-of-the-above (NOTA) queries."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relsieve.modeling.rows import InputError, Pair

from .seeding import digest

Ids = NDArray[np.int64]
SENTENCES = "sentences"  # the config that holds the rows which episodes refer to
RANDOM_QUERIES = 3  # an episode, as in the D-Proto authors' program


@dataclass(frozen=True)
class Shape:
    """An episode config, such as 5way-5shot-random-nota30."""

    ways: int
    shots: int
    sampling: str
    nota_percent: int

    def __post_init__(self) -> None:
        if self.ways < 1 or self.shots < 1 or not 0 <= self.nota_percent < 100:
            raise InputError("episodes need at least 1 way and 1 shot, and under 100% NOTA")

    def __str__(self) -> str:
        return f"{self.ways}way-{self.shots}shot-{self.sampling}-nota{self.nota_percent}"

    @classmethod
    def parse(cls, name: str) -> Shape:
        if not (found := re.fullmatch(r"(\d+)way-(\d+)shot-(fixed|random)-nota(\d+)", name)):
            raise InputError(f"episodes are named like 5way-5shot-random-nota30, not {name!r}")
        return cls(int(found[1]), int(found[2]), found[3], int(found[4]))

    @property
    def fixed_nota_queries(self) -> int:
        """Beside one known query a relation. At 5 ways, 15, 30 and 50% are 1, 2 and 5."""
        wanted = self.ways * self.nota_percent / (100 - self.nota_percent)
        return max(round(wanted), min(self.nota_percent, 1))


class Episodes(NamedTuple):
    """Indices into a pool of rows. The support is K rows of the first relation, and so on."""

    support: Ids  # (E, N * K)
    queries: Ids  # (E, Q)
    labels: Ids  # (E, Q) the place of each query's relation in the support, or N for NOTA


class _Random:
    """Uniform numbers from a hash, which no library upgrade can change."""

    def __init__(self, *seed: object):
        self.seed, self.calls = digest(*seed), count()

    def __call__(self, *shape: int) -> NDArray[np.float64]:
        stream = hashlib.shake_256(f"{self.seed}/{next(self.calls)}".encode())
        words = np.frombuffer(stream.digest(4 * int(np.prod(shape))), dtype="<u4")
        return words.reshape(shape).astype(np.float64) / 2**32

    def below(self, limits: Ids) -> Ids:
        return (self(*limits.shape) * limits).astype(np.int64)


class Pool:
    """Labelled rows to draw from. A row that is repeated, under any label, counts once."""

    def __init__(self, pairs: Sequence[Pair]):
        first = {pair[:3]: n for n, pair in reversed(list(enumerate(pairs)))}
        members: dict[str, list[int]] = {}
        for n in sorted(first.values()):
            members.setdefault(str(pairs[n].relation), []).append(n)
        self.members = [np.array(members[name]) for name in sorted(members)]

    def relations_with(self, rows: int) -> int:
        """How many relations have at least this many rows."""
        return sum(len(members) >= rows for members in self.members)

    def draw(self, shape: Shape, episodes: int, seed: object) -> Episodes:
        """No row stands twice in an episode. Relations with too few rows for that take no part."""
        ways, shots, random = shape.ways, shape.shots, _Random(str(shape), seed)
        if shape.sampling == "fixed":
            pattern = np.minimum(np.arange(ways + shape.fixed_nota_queries), ways)
            labels = np.tile(pattern, (episodes, 1))
            needed = max(shots + 1, shape.fixed_nota_queries)
        else:
            known = random.below(np.full((episodes, RANDOM_QUERIES), ways))
            labels = np.where(random(*known.shape) < shape.nota_percent / 100, ways, known)
            needed = shots + RANDOM_QUERIES
        usable = [members for members in self.members if len(members) >= needed]
        if len(usable) < (relations := ways + bool(shape.nota_percent)):
            raise InputError(
                f"{shape} episodes need {relations} relations of {needed} different rows or more, "
                f"and there are {len(usable)}"
            )

        order = random(episodes, len(usable)).argsort(axis=1, kind="stable")
        outside = ways + random.below(np.full(labels.shape, len(usable) - ways))
        asked = np.take_along_axis(order, np.where(labels == ways, outside, labels), axis=1)
        slots = np.hstack([order[:, :ways].repeat(shots, axis=1), asked])
        sizes = np.array([len(members) for members in usable])
        places = _distinct((sizes.cumsum() - sizes)[slots], sizes[slots], random)
        rows = np.concatenate(usable)[places]
        return Episodes(rows[:, : ways * shots], rows[:, ways * shots :], labels)


def _distinct(starts: Ids, sizes: Ids, random: _Random) -> Ids:
    """A number from each range, all different within a row: repeats are drawn again."""
    picks = starts + random.below(sizes)
    pending = np.arange(len(picks))
    while len(pending):
        order = picks[pending].argsort(axis=1, kind="stable")
        ranked = np.take_along_axis(picks[pending], order, axis=1)
        which, rank = np.nonzero(ranked[:, 1:] == ranked[:, :-1])
        again = pending[which], order[which, rank + 1]
        picks[again] = starts[again] + random.below(sizes[again])
        pending = np.unique(again[0])
    return picks
