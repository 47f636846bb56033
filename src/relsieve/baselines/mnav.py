"""MNAV (Sabo et al. 2021): NOTA is a class of several learned vectors, of which the nearest counts.

Similarity is the dot product. Each vector starts as the mean of one training relation's rows.
"""

import torch
from torch import Tensor, nn

from relsieve.modeling.dproto import prototypes

from .episodic import EpisodicConfig, PrototypeBaseline


class MnavConfig(EpisodicConfig):
    model_type = "relsieve-mnav"

    nota_vectors: int = 20


class Mnav(PrototypeBaseline):
    config_class = MnavConfig
    config: MnavConfig

    def build(self) -> None:
        self.nota = nn.Linear(self.encoder.size, self.config.nota_vectors, bias=False)

    @torch.no_grad()
    def prepare(self, embeddings: Tensor, labels: Tensor) -> None:
        means = prototypes(embeddings[None], labels)[0]
        chosen = torch.randperm(len(means))[torch.arange(self.config.nota_vectors) % len(means)]
        self.nota.weight.copy_(means[chosen])

    def logits(self, centres: Tensor, queries: Tensor) -> Tensor:
        # These are large, and half precision would lose their differences.
        with torch.autocast(queries.device.type, enabled=False):
            nota = self.nota(queries).amax(dim=-1, keepdim=True)
            return torch.cat([queries @ centres.mT, nota], dim=-1)
