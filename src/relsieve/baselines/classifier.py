"""Baselines with trained relations. Each changes the logits, the loss or the novelty of this."""

from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers.modeling_outputs import SequenceClassifierOutput

from relsieve.modeling.configuration import NovelRelationConfig
from relsieve.modeling.predictor import Judge, JudgeOf
from relsieve.modeling.rows import InputError, Rows

from .base import Baseline, BaselineConfig, verdicts

Scorer = Callable[[Tensor], Tensor]  # (rows, size) embeddings -> (rows,) novelty


class ClassifierConfig(BaselineConfig):
    """`references_per_relation` is the most training rows of a relation that a scorer is fit on."""

    TASK: ClassVar[str] = NovelRelationConfig.TASK
    PAPER: ClassVar[dict[str, Any]] = BaselineConfig.PAPER | {
        "pooling": "cls",
        "references_per_relation": 500,
    }

    references_per_relation: int = 100


class Classifier(Baseline):
    config: ClassifierConfig
    SEES_NOVEL: ClassVar[bool] = False  # whether rows of novel relations set the threshold

    def build(self) -> None:
        self.classifier = nn.Linear(self.encoder.size, len(self.config.relations))

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None
    ) -> SequenceClassifierOutput:
        embeddings = self.encoder(input_ids, attention_mask)
        logits = self.known_logits(embeddings)
        loss = None if labels is None else self.loss(logits, self.placed(labels))
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=(embeddings,))

    def known_logits(self, embeddings: Tensor) -> Tensor:
        logits: Tensor = self.classifier(embeddings)
        return logits.float()

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels)

    def fit(self, embeddings: Tensor, labels: Tensor) -> None:
        """Learn what the scorer needs from training rows, once training is over."""

    def scorer(self) -> Scorer:
        raise NotImplementedError

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        if support is not None:
            raise InputError("this baseline takes no examples; the default methods do")
        novelty, limit = self.scorer(), self.limit(false_alarm_rate)
        return JudgeOf(
            self.config.relations,
            lambda rows: verdicts((self.known_logits(rows), novelty(rows)), limit),
        )
