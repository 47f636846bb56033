"""Split-conformal thresholds: the promise behind `false_alarm_rate`."""

import math
from numbers import Real

from torch import Tensor

from .rows import InputError

_SLACK = 1e-9  # so that 0.1 * 10 counts as 1 however it rounds
_TIE = 1e-4  # a row equal to a calibration row is accepted, however its batch rounds


def check_rate(rate: object) -> float:
    if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 <= float(rate) < 1:
        raise InputError(f"false_alarm_rate is a share from 0 to below 1, such as 0.05, not {rate}")
    return float(rate)


def rows_needed(rate: float) -> int:
    """The fewest calibration rows that can keep the promise at `rate`."""
    return math.ceil(1 / rate - _SLACK) - 1 if rate else 0


def conformal_threshold(scores: Tensor, rate: float) -> Tensor:
    """The score that a new known row exceeds with probability at most `rate`.

    `scores` are the sorted scores of n known rows that chose nothing about the model. A new row
    is as likely to take any of the n + 1 ranks among them, and the top `rate` of those reject it.
    """
    if not rate:
        return scores.new_tensor(math.inf)
    if len(scores) < rows_needed(rate):
        raise InputError(
            f"false_alarm_rate={rate} needs at least {rows_needed(rate):,} calibration rows, and "
            f"this model has {len(scores):,}; ask for a higher rate, or train on more rows"
        )
    return scores[-min(math.floor(rate * (len(scores) + 1) + _SLACK), len(scores))] + _TIE
