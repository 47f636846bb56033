"""Relations given as examples, beside those that a model was trained on."""

from typing import NamedTuple

import torch
from torch import Tensor

from .configuration import DProtoConfig
from .dproto import squared_distances
from .support import Support, SupportScorer
from .whitening import fit_whitening, whiten

# Set on held-out relations. Distances are squared, and in units of a relation's variance.
RIDGE = 10.0
REACH = 0.6  # an added relation takes the rows this near its prototype,
RIVAL_SHARE = 0.5  # plus this share of their distance from the nearest trained relation
PRIOR_ROWS, PRIOR_WIDTH = 4, 1.2  # the trained relations' say in that variance, and how it scales
SHARPNESS = 8.0


class Claims(NamedTuple):
    closest: Tensor  # the nearest added relation
    score: Tensor
    nearer: Tensor  # whether that is nearer than every trained one
    doubt: Tensor  # below 0.5 where the row is within its reach


class AddedRelations:
    """Scores rows against the prototypes of the examples and of the stored training rows."""

    def __init__(self, trained: Support, examples: Support):
        self.relations = list(dict.fromkeys(trained.relations + examples.relations))
        self.trained = len(trained.relations)
        # Examples of a trained relation make a second prototype for it.
        ids = [self.relations.index(name) for name in examples.relations]
        self.ids = examples.labels.new_tensor(ids)
        self.whitening = fit_whitening(trained.embeddings, RIDGE)
        points = whiten(torch.cat([trained.embeddings, examples.embeddings]), self.whitening)
        labels = torch.cat([trained.labels, examples.labels + self.trained])
        self.scorer = SupportScorer(DProtoConfig(), points[None], labels)
        self.examples = points[None, len(trained.labels) :]
        self.labels = labels[len(trained.labels) :]

        scatter = (points - self.scorer.prototypes[0, labels]).square().sum(dim=1)
        old, new = scatter.split([len(trained.labels), len(examples.labels)])
        prior = PRIOR_WIDTH * old.sum() / max(len(old) - self.trained, 1)
        variance = (new.sum() + PRIOR_ROWS * prior) / (len(new) - len(ids) + PRIOR_ROWS)
        self.variance = variance.clamp(min=1e-3)

    def __call__(self, embeddings: Tensor) -> Claims:
        queries = whiten(embeddings, self.whitening)[None]
        # The mean of K rows lies 1 / K further from every query than their relation's centre.
        distances = self.scorer.distances(queries)[0] / self.variance - 1 / self.scorer.shots
        # A row much like an example belongs with it, however far that lies from its prototype.
        direct = squared_distances(queries, self.examples)[0] / self.variance
        distances.scatter_reduce_(1, self.labels.expand_as(direct), direct.to(distances), "amin")
        rival = distances[:, : self.trained].amin(dim=1)
        nearest, place = distances[:, self.trained :].min(dim=1)
        shares = (-SHARPNESS * distances).softmax(dim=1)
        excess = nearest - RIVAL_SHARE * rival - REACH
        return Claims(
            self.ids[place],
            shares.gather(1, self.trained + place[:, None])[:, 0].float(),
            nearest < rival,
            (SHARPNESS * excess).sigmoid().float(),
        )
