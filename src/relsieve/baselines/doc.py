"""DOC (Shu et al. 2017): one sigmoid for each relation, against all the others.

A row is novel when no sigmoid reaches its relation's threshold. That lies three standard
deviations below 1, for the relation's training rows mirrored about 1, and never below one half.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from .classifier import Classifier, ClassifierConfig, Scorer

DEVIATIONS = 3


class DocConfig(ClassifierConfig):
    model_type = "relsieve-doc"


class Doc(Classifier):
    config_class = DocConfig
    thresholds: Tensor  # (k,)

    def build(self) -> None:
        super().build()
        self.register_buffer("thresholds", torch.full((len(self.config.relations),), 0.5))

    def initialise(self) -> None:
        """Each sigmoid starts at its relation's share, or the first steps would only lower it."""
        nn.init.constant_(self.classifier.bias, -math.log(max(len(self.thresholds) - 1, 1)))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        targets = one_hot(labels, logits.shape[1]).float()
        return binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(labels)

    def fit(self, embeddings: Tensor, labels: Tensor) -> None:
        members = one_hot(labels, len(self.thresholds))
        shortfalls = (1 - self.known_logits(embeddings).sigmoid()) * members
        spread = (shortfalls.square().sum(dim=0) / members.sum(dim=0)).sqrt()
        self.thresholds = (1 - DEVIATIONS * spread).clamp(min=0.5)

    def scorer(self) -> Scorer:
        def novelty(embeddings: Tensor) -> Tensor:
            excess = self.known_logits(embeddings).sigmoid() - self.thresholds
            return (1 - excess.amax(dim=1)) / 2

        return novelty
