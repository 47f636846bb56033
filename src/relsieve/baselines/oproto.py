"""O-Proto (Tan et al. 2019): cosine similarity to prototypes, with a threshold for NOTA.

Beside the usual loss, two hinges push a NOTA query's best cosine below one margin, and a known
query's own cosine above another.
"""

from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from .base import Scores
from .episodic import EpisodicConfig, PrototypeBaseline

NOTA_MARGIN, KNOWN_MARGIN, SCALE, LEAST_COSINE = 0.4, 0.8, 10.0, 0.6


class OProtoConfig(EpisodicConfig):
    model_type = "relsieve-oproto"


class OProto(PrototypeBaseline):
    config_class = OProtoConfig
    THRESHOLD = (1 - LEAST_COSINE) / 2

    def logits(self, centres: Tensor, queries: Tensor) -> Tensor:
        return SCALE * normalize(queries, dim=-1) @ normalize(centres, dim=-1).mT

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits, labels, ways = logits.flatten(0, 1), labels.flatten(), logits.shape[2]
        known, places = labels < ways, labels.clamp(max=ways - 1)
        own = logits.gather(1, places[:, None])[:, 0] / SCALE
        inside = cross_entropy(logits, places, reduction="none") + (KNOWN_MARGIN - own).relu()
        outside = (logits.amax(dim=1) / SCALE - NOTA_MARGIN).relu()
        return _mean(inside, known) + _mean(outside, ~known)

    def scores(self, logits: Tensor) -> Scores:
        return logits, ((1 - logits.amax(dim=-1) / SCALE) / 2).clamp(0, 1)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
