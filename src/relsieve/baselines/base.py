"""What all baselines share: a threshold of their own, or else one for a false alarm rate."""

from typing import ClassVar

import torch
from torch import Tensor

from relsieve.modeling.base import RelationModel
from relsieve.modeling.configuration import RelationConfig
from relsieve.modeling.conformal import conformal_threshold
from relsieve.modeling.predictor import Verdicts

Scores = tuple[Tensor, Tensor]  # (..., relations) logits, and (...) novelty from 0 to 1


class BaselineConfig(RelationConfig):
    """`num_calibration` is the number of stored scores of held-out known rows."""

    false_alarm_rate: float | None = None
    num_calibration: int = 0


class Baseline(RelationModel):
    config: BaselineConfig
    SHIPS_CODE = False
    THRESHOLD: ClassVar[float] = 0.5  # the novelty above which the method itself rejects
    threshold: Tensor  # ()
    calibration: Tensor  # (num_calibration,) sorted

    def __init__(self, config: BaselineConfig):
        super().__init__(config)
        self.register_buffer("threshold", torch.tensor(self.THRESHOLD))
        self.register_buffer("calibration", torch.zeros(config.num_calibration))
        self.build()
        self.post_init()  # type: ignore[no-untyped-call]
        self.initialise()

    def build(self) -> None:
        """Add the method's own weights and buffers."""

    def initialise(self) -> None:
        """Start those weights for which transformers' small random values will not do."""

    def calibrate(self, novelty: Tensor) -> None:
        """Keep the novelty of held-out known rows, for calls that name a false alarm rate."""
        self.calibration = novelty.flatten().float().sort().values.to(self.device)
        self.config.num_calibration = len(self.calibration)

    def limit(self, false_alarm_rate: float | None) -> Tensor:
        rate = self.resolve_rate(false_alarm_rate)
        return self.threshold if rate is None else conformal_threshold(self.calibration, rate)


def verdicts(scores: Scores, limit: Tensor) -> Verdicts:
    logits, novelty = scores
    score, closest = logits.softmax(dim=-1).max(dim=-1)
    return Verdicts(closest, score, novelty, novelty > limit)


def squashed(margin: Tensor) -> Tensor:
    """Any number as a novelty, with 0 at one half. Unlike a sigmoid it keeps large ones apart."""
    return (1 + margin / (1 + margin.abs())) / 2
