"""A closed-set classifier: softmax over the known relations, and nothing is ever novel."""

from .classifier import Classifier, ClassifierConfig, Scorer


class ClosedSetConfig(ClassifierConfig):
    model_type = "relsieve-closed"


class ClosedSet(Classifier):
    config_class = ClosedSetConfig

    def scorer(self) -> Scorer:
        return lambda embeddings: embeddings.new_zeros(len(embeddings))
