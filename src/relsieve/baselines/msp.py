"""MSP (Hendrycks and Gimpel 2017): a row is novel when its top softmax probability is low."""

from .classifier import Classifier, ClassifierConfig, Scorer


class MspConfig(ClassifierConfig):
    model_type = "relsieve-msp"


class Msp(Classifier):
    config_class = MspConfig
    SEES_NOVEL = True

    def scorer(self) -> Scorer:
        return lambda embeddings: 1 - self.known_logits(embeddings).softmax(dim=1).amax(dim=1)
