"""GDA (Xu et al. 2020): novelty is the Mahalanobis distance to the nearest relation's mean.

The relations share one covariance, which gets a small ridge so that it can be inverted.
"""

import torch
from torch import Tensor

from relsieve.modeling.dproto import prototypes, squared_distances

from .classifier import Classifier, ClassifierConfig, Scorer

RIDGE = 1e-3  # in mean variances


class GdaConfig(ClassifierConfig):
    model_type = "relsieve-gda"


class Gda(Classifier):
    config_class = GdaConfig
    SEES_NOVEL = True
    means: Tensor  # (k, size)
    whitening: Tensor  # (size, size) a square root of the inverse covariance

    def build(self) -> None:
        super().build()
        self.register_buffer("means", torch.zeros(len(self.config.relations), self.encoder.size))
        self.register_buffer("whitening", torch.zeros(self.encoder.size, self.encoder.size))

    def fit(self, embeddings: Tensor, labels: Tensor) -> None:
        self.means = prototypes(embeddings[None], labels)[0]
        residuals = (embeddings - self.means[labels]).cpu().double()
        variances, directions = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        ridged = variances.clamp(min=0) + RIDGE * variances.mean() + 1e-12
        self.whitening = (directions / ridged.sqrt()).to(embeddings).contiguous()

    def scorer(self) -> Scorer:
        centre = self.means.mean(dim=0)
        means = ((self.means - centre) @ self.whitening)[None]

        def novelty(embeddings: Tensor) -> Tensor:
            points = ((embeddings - centre) @ self.whitening)[None]
            squared = squared_distances(points, means)[0].amin(dim=1)
            return squared / (squared + self.encoder.size)  # one half for a typical training row

        return novelty
