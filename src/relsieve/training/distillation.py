"""Teach a small encoder to see rows as a larger, trained one does."""

import torch
from torch import Tensor
from torch.nn.functional import kl_div, mse_loss, normalize

from relsieve.baselines.base import Baseline
from relsieve.modeling.base import RelationModel
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.rows import InputError, Pair
from relsieve.runtime import load_model

SOFTENING = 2.0
LABEL_WEIGHT, LOGIT_WEIGHT, SIMILARITY_WEIGHT = 1.0, 0.3, 20.0
_REMEMBERED = 200_000  # embeddings


class Teacher:
    """Its soft labels pass on which relation a row has. They do not say how far the row lies from
    all relations, which is what novelty ranks by, so the student also matches the logits as they
    are, and the similarities among a batch's rows."""

    def __init__(self, name: str, student: RelationModel):
        self.model, self.student = load_model(name), student
        self.known: dict[Pair, Tensor] = {}
        if isinstance(student, Baseline):
            raise InputError("--teacher goes with the default methods, and not with a baseline")
        if type(self.model) is not type(student):
            raise InputError(
                f"the teacher is a {type(self.model).__name__} and the student a "
                f"{type(student).__name__}; give the --task that trained the teacher"
            )
        if different := set(self.model.config.relations) ^ set(student.config.relations):
            raise InputError(
                f"the teacher and the training rows disagree on whether {min(different)!r} is "
                "known; train the student on the teacher's relations"
            )

    def loss(self, pairs: list[Pair], embeddings: Tensor) -> Tensor:
        """How far the student's (n, size) embeddings of these rows are from the teacher's view."""
        taught = self._embed(pairs)
        own, wanted = (unit @ unit.T for unit in map(normalize, (embeddings, taught)))
        loss = SIMILARITY_WEIGHT * mse_loss(own, wanted)
        if isinstance(self.model, BertForNovelRelation) and isinstance(
            self.student, BertForNovelRelation
        ):
            own = self.student.class_logits(embeddings)
            wanted = self.model.class_logits(taught).detach()
            shared = min(own.shape[1], wanted.shape[1])  # only one of them may have decoys
            own, wanted = own[:, :shared], wanted[:, :shared]
            soft = [(logits / SOFTENING).log_softmax(dim=1) for logits in (own, wanted)]
            labels = kl_div(soft[0], soft[1], reduction="batchmean", log_target=True) * SOFTENING**2
            loss = loss + LABEL_WEIGHT * labels + LOGIT_WEIGHT * mse_loss(own, wanted)
        return loss

    def _embed(self, pairs: list[Pair]) -> Tensor:
        if len(self.known) > _REMEMBERED:
            self.known.clear()
        new = [pair for pair in pairs if pair not in self.known]
        self.known.update(zip(new, self.model.represent(new), strict=True))
        return torch.stack([self.known[pair] for pair in pairs])
