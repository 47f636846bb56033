"""Examples given at run time, and D-Proto's scores of queries against them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from .configuration import DProtoConfig
from .dproto import base_score, degenerative_prototypes, nota_score, prototypes, squared_distances
from .marking import Marker
from .plof import Neighbourhoods, joint_plof
from .rows import MAX_EXAMPLES, InputError, Pair, Rows, parse_rows, relations_of, respelled

MAX_PLOF_POINTS = 10_000
_MAX_NEIGHBOURS = 20


class Support(NamedTuple):
    relations: list[str]
    labels: Tensor  # (S,) indices into `relations`
    embeddings: Tensor  # (S, size)


def parse_examples(rows: Rows, limit: int = MAX_EXAMPLES) -> list[Pair]:
    if not (pairs := parse_rows(rows, labelled=True, source="support", limit=limit)):
        raise InputError("support is empty; give at least one row with its relation")
    return pairs


def mark_examples(
    rows: Rows, mark: Marker, known: Sequence[str] = ()
) -> tuple[list[str], Tensor, list[list[int]]]:
    """The examples' relations, labels and marked ids: in a fixed order, and without repeats."""
    pairs = respelled(parse_examples(rows), known)
    relations = relations_of(pairs)
    ids = {name: n for n, name in enumerate(relations)}
    distinct = sorted(
        {(ids[str(p.relation)], *marked) for p, marked in zip(pairs, mark(pairs), strict=True)}
    )
    return relations, torch.tensor([row[0] for row in distinct]), [[*row[1:]] for row in distinct]


def log_score(score: Tensor) -> Tensor:
    """The floor keeps it steady for a query that equals its prototype."""
    return (score + 1e-3).log()


def _precise(values: Tensor) -> Tensor:
    """Double precision, where the device has it: small distances are differences of large sums."""
    return values.float() if values.device.type == "mps" else values.double()


class SupportScorer:
    """Scores queries against (E, S, d) examples, whose (S,) labels all the episodes share."""

    def __init__(self, config: DProtoConfig, support: Tensor, labels: Tensor):
        self.config, self.support, self.labels = config, _precise(support), labels
        self.counted = self.shots = labels.bincount()  # the former with any names
        self.prototypes = prototypes(self.support, labels)
        self.neighbourhoods = None
        if config.use_plof:
            k = min(int(self.shots.median()), _MAX_NEIGHBOURS)  # the paper's k is K
            self.neighbourhoods = Neighbourhoods(self._plof_points(), k)

    def add_names(self, names: Tensor, used: Tensor) -> None:
        """Count (E, N, d) names as one more example each, in the (E,) episodes that are `used`."""
        self.counted = self.shots + (used := used[:, None, None])
        self.prototypes = self.prototypes + (used / self.counted).mT * (names - self.prototypes)

    def _plof_points(self) -> Tensor:
        config, points = self.config, [self.support]
        pairs = (
            int((self.shots * (self.shots - 1)).sum()) // 2 * bool(config.second_degenerative_share)
        )
        if 2 * len(self.labels) + pairs > MAX_PLOF_POINTS:
            raise InputError(
                f"PLOF takes up to {MAX_PLOF_POINTS:,} examples and prototypes; "
                "give fewer examples, or use a model of the default recipe"
            )
        if config.use_prototypes:
            # A lone example is its own prototype, and a second copy would be infinitely dense.
            points.append(self.prototypes[:, self.shots > 1])
        if config.use_degenerative_prototypes:
            points.append(degenerative_prototypes(self.support, self.labels))
        if share := config.second_degenerative_share:
            points.append(degenerative_prototypes(self.support, self.labels, 2, min(share, 1)))
        return torch.cat(points, dim=1)

    def distances(self, queries: Tensor) -> Tensor:
        """Squared distances to the prototypes. (E, Q, d) -> (E, Q, N)"""
        return squared_distances(_precise(queries), self.prototypes)

    def log_scores(self, queries: Tensor, distances: Tensor, *, joint: bool = False) -> Tensor:
        """The logarithm of the NOTA score. (E, Q, d) and their `distances` -> (E, Q)"""
        score = self._base(distances)
        if (known := self.neighbourhoods) is not None:
            queries = _precise(queries)
            plof = joint_plof(known.points, queries, known.k) if joint else known.plof(queries)
            score = nota_score(plof, score)
        return log_score(score)

    def left_out_log_scores(self) -> Tensor:
        """The base score of each example that has a fellow, against all the others. (E, n)"""
        distances = squared_distances(self.support, self.prototypes)
        # Taking an example out of its prototype moves that K / (K - 1) times as far from it.
        stretch = (self.counted / (self.counted - 1).clamp(min=1)).square()
        distances = torch.where(one_hot(self.labels).bool(), distances * stretch, distances)
        return log_score(self._base(distances[:, self.shots[self.labels] > 1]))

    def _base(self, distances: Tensor) -> Tensor:
        if self.config.base_score == "none":
            return torch.ones_like(distances[:, :, 0])
        # With one relation equation 8 is always 1, so its numerator has to do.
        if self.config.base_score == "nearest" or distances.shape[2] == 1:
            return distances.amin(dim=2)
        return base_score(distances)
