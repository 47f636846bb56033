"""SEG-SF (Yan et al. 2020): SEG with a plain softmax classifier in place of its Gaussians."""

from .lof import LofClassifier, LofConfig


class SegSoftmaxConfig(LofConfig):
    model_type = "relsieve-seg-sf"


class SegSoftmax(LofClassifier):
    config_class = SegSoftmaxConfig
