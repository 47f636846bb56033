"""SEG (Yan et al. 2020): features as a mixture of Gaussians, and then the local outlier factor.

Each relation is a Gaussian of unit covariance. The loss classifies with the row's own distance
enlarged by a margin, and adds the row's negative log likelihood. The means are free parameters
here; the paper derives them from the labels' names.
"""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from relsieve.modeling.dproto import squared_distances

from .lof import LofClassifier, LofConfig

MEAN_SPREAD = 0.4


class SegConfig(LofConfig):
    model_type = "relsieve-seg"

    feature_size: int = 64
    margin: float = 1.0
    likelihood_weight: float = 0.5


class Seg(LofClassifier):
    config_class = SegConfig
    config: SegConfig

    def build(self) -> None:
        super().build()
        size = self.config.feature_size
        self.projection = nn.Linear(self.encoder.size, size)
        self.classifier = nn.Linear(size, len(self.config.relations), bias=False)  # the means

    def initialise(self) -> None:
        """Means that start together stay so, since the likelihood draws every row to them."""
        nn.init.normal_(self.classifier.weight, std=MEAN_SPREAD)

    def features(self, embeddings: Tensor) -> Tensor:
        features: Tensor = self.projection(embeddings)
        return features

    def known_logits(self, embeddings: Tensor) -> Tensor:
        return (
            -squared_distances(self.features(embeddings)[None], self.classifier.weight[None])[0] / 2
        )

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        own = logits * one_hot(labels, logits.shape[1])
        likelihood = -own.sum(dim=1).mean()
        classification = cross_entropy(logits + self.config.margin * own, labels)
        return classification + self.config.likelihood_weight * likelihood
