"""The one path from rows to predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypedDict

import torch
from torch import Tensor

from .configuration import RelationConfig
from .conformal import check_rate
from .rows import NOVEL, Pair, Rows, parse_rows

CHUNK = 4096  # rows that `predict` sorts by length and holds as embeddings at one time
JUDGED = 512  # rows compared with the stored embeddings at one time


class Prediction(TypedDict):
    label: str
    closest: str
    score: float
    novelty: float


class Verdicts(NamedTuple):
    """The parts of many predictions, as tensors of one shape."""

    closest: Tensor
    score: Tensor
    novelty: Tensor
    novel: Tensor

    def first(self) -> Verdicts:
        """Those of the first of several episodes."""
        return Verdicts(*(part[0] for part in self))


class Judge(Protocol):
    """Decides about rows, each on its own, from what its model's `represent` makes of them."""

    relations: list[str]

    def __call__(self, rows: Any, /) -> Verdicts: ...


@dataclass
class JudgeOf:
    """A judge made of a function."""

    relations: list[str]
    decide: Callable[[Any], Verdicts]

    def __call__(self, rows: Any, /) -> Verdicts:
        return self.decide(rows)


class Predictor:
    """Whatever names relations. A subclass supplies `represent` and `judge`."""

    config: RelationConfig

    def represent(self, pairs: list[Pair]) -> Any:
        """What a judge reads of the rows: for most models, their pair embeddings."""
        raise NotImplementedError

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        """Prepare to decide about rows, with these examples and at this rate."""
        raise NotImplementedError

    def ready_judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        """A `judge`, which may be that of an earlier call that asked for the same."""
        return self.judge(support, false_alarm_rate)

    def predict(
        self,
        rows: Rows,
        *,
        support: Rows | None = None,
        false_alarm_rate: float | None = None,
    ) -> list[Prediction]:
        """Name each row's relation, or call it `<novel>`.

        Args:
            rows: Dicts with text, head and tail, or a `Dataset` of them.
            support: Examples of relations: rows with `relation`.
            false_alarm_rate: The share of rows of known relations that may be called `<novel>`.
        """
        return self.predict_with(self.ready_judge(support, false_alarm_rate), rows)

    def predict_with(self, judge: Judge, rows: Rows) -> list[Prediction]:
        """`predict` with a `judge` that is prepared already, for many calls with one support."""
        pairs, predictions = parse_rows(rows), []
        for first in range(0, len(pairs), CHUNK):
            predictions += answer(judge, self.represent(pairs[first : first + CHUNK]))
        return predictions

    def resolve_rate(self, false_alarm_rate: float | None) -> float | None:
        """The rate asked for, or else the model's own. None stands for the paper's rule."""
        rate = self.config.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        return None if rate is None else check_rate(rate)


@torch.no_grad()
def answer(judge: Judge, represented: Any) -> list[Prediction]:
    """The predictions for rows that are represented already."""
    predictions: list[Prediction] = []
    for first in range(0, len(represented), JUDGED):
        verdicts = judge(represented[first : first + JUDGED])
        for index, score, novelty, novel in zip(*(v.tolist() for v in verdicts), strict=True):
            closest = judge.relations[index]
            label = NOVEL if novel else closest
            predictions.append(
                Prediction(label=label, closest=closest, score=score, novelty=novelty)
            )
    return predictions
