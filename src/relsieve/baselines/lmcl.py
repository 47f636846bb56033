"""LMCL (Lin and Xu 2019): the large margin cosine loss, and then the local outlier factor."""

from torch import Tensor
from torch.nn.functional import cross_entropy, linear, normalize, one_hot

from .lof import LofClassifier, LofConfig


class LmclConfig(LofConfig):
    model_type = "relsieve-lmcl"

    scale: float = 30.0
    margin: float = 0.35


class Lmcl(LofClassifier):
    config_class = LmclConfig
    config: LmclConfig

    def build(self) -> None:
        super().build()
        self.classifier.register_parameter("bias", None)

    def features(self, embeddings: Tensor) -> Tensor:
        return normalize(embeddings)

    def known_logits(self, embeddings: Tensor) -> Tensor:
        cosines = linear(self.features(embeddings), normalize(self.classifier.weight))
        return self.config.scale * cosines.float()

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        handicap = self.config.scale * self.config.margin * one_hot(labels, logits.shape[1])
        return cross_entropy(logits - handicap, labels)
