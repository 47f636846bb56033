"""Novelty as the local outlier factor (Breunig et al. 2000) among stored training rows."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from relsieve.modeling.configuration import RelationConfig

from .classifier import Classifier, ClassifierConfig, Scorer

if TYPE_CHECKING:
    from sklearn.neighbors import LocalOutlierFactor

NEIGHBOURS, CONTAMINATION = 20, 0.05


class LofConfig(ClassifierConfig):
    """Without a rate, as in the paper recipe, the threshold rejects 5% of the training rows."""

    false_alarm_rate: float | None = RelationConfig.false_alarm_rate
    num_references: int = 0


class LofClassifier(Classifier):
    config: LofConfig
    references: Tensor  # (num_references, size) embeddings

    def build(self) -> None:
        super().build()
        self.register_buffer(
            "references", torch.zeros(self.config.num_references, self.encoder.size)
        )

    def features(self, embeddings: Tensor) -> Tensor:
        """The space in which density is measured."""
        return embeddings

    def fit(self, embeddings: Tensor, labels: Tensor) -> None:
        self.references, self.config.num_references = embeddings, len(embeddings)
        factor = np.quantile(-self._detector().negative_outlier_factor_, 1 - CONTAMINATION)
        self.threshold.fill_(factor / (1 + factor))

    def scorer(self) -> Scorer:
        detector = self._detector()

        def novelty(embeddings: Tensor) -> Tensor:
            factors = -detector.score_samples(self._points(embeddings))
            return embeddings.new_tensor(factors / (1 + factors))

        return novelty

    def _detector(self) -> LocalOutlierFactor:
        from sklearn.neighbors import LocalOutlierFactor

        points = np.unique(self._points(self.references), axis=0)  # copies are infinitely dense
        return LocalOutlierFactor(min(NEIGHBOURS, len(points) - 1), novelty=True).fit(points)

    @torch.no_grad()
    def _points(self, embeddings: Tensor) -> np.typing.NDArray[np.float64]:
        return self.features(embeddings).cpu().double().numpy()
