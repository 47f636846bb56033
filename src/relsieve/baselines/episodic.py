"""Few-shot baselines. Some compare embeddings with prototypes, and some read whole episodes.

E counts episodes, S their examples, N their relations and Q their queries. A training episode's
rows are its examples, relation by relation, and then its queries.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers.modeling_outputs import SequenceClassifierOutput

from relsieve.modeling.configuration import EpisodeConfig
from relsieve.modeling.dproto import NOTA, prototypes
from relsieve.modeling.predictor import Judge, JudgeOf, Verdicts
from relsieve.modeling.rows import InputError, Pair, Rows
from relsieve.modeling.support import mark_examples

from .base import Baseline, BaselineConfig, Scores, squashed, verdicts

Marked = list[list[int]]


class EpisodicConfig(BaselineConfig, EpisodeConfig):
    PAPER: ClassVar[dict[str, Any]] = EpisodeConfig.PAPER

    # Each method's default episode encodes about 56 sequences, as D-Proto's does.
    word_masking: float = EpisodeConfig.word_masking
    entity_masking: float = EpisodeConfig.entity_masking
    train_ways: int = 5
    train_shots: int = 5
    train_queries: int = 31


class Episodic(Baseline):
    config: EpisodicConfig

    def prepare(self, embeddings: Tensor, labels: Tensor) -> None:
        """Set the weights that start from training rows."""

    def split_episode(self, labels: Tensor) -> tuple[int, Tensor]:
        """(E, S + Q) labels -> N, and the queries' (E, Q) labels with N for NOTA."""
        size = labels.shape[1] - self.config.train_queries
        ways, asked = size // self.config.train_shots, labels[:, size:]
        return ways, asked.masked_fill(asked == NOTA, ways)


class PrototypeBaseline(Episodic):
    def logits(self, centres: Tensor, queries: Tensor) -> Tensor:
        """(E, N, d) prototypes and (E, Q, d) queries -> (E, Q, N), or N + 1 with NOTA's."""
        raise NotImplementedError

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return choice_loss(logits, labels)

    def scores(self, logits: Tensor) -> Scores:
        return choice_scores(logits)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor
    ) -> SequenceClassifierOutput:
        embeddings = self.encoder(input_ids, attention_mask)
        ways, asked = self.split_episode(labels)
        rows, size = embeddings.view(*labels.shape, -1), ways * self.config.train_shots
        logits = self.logits(rows[:, :size].unflatten(1, (ways, -1)).mean(dim=2), rows[:, size:])
        loss = self.loss(logits.float(), self.placed(asked))
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=(embeddings,))

    def project(self, embeddings: Tensor) -> Tensor:
        return embeddings

    def rule(
        self, support: Tensor, labels: Tensor, rate: float | None
    ) -> Callable[[Tensor], Verdicts]:
        """Decide about (E, Q, d) queries, given (E, S, d) examples and their (S,) labels."""
        centres, limit = prototypes(support, labels), self.limit(rate)
        return lambda queries: verdicts(self.scores(self.logits(centres, queries)), limit)

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        relations, labels, embeddings = self.encode_support(needed(support))
        rule = self.rule(embeddings[None], labels, false_alarm_rate)
        return JudgeOf(relations, lambda rows: rule(rows[None]).first())


class Reader(Episodic):
    def represent(self, pairs: list[Pair]) -> Marked:
        return self.mark(pairs)

    def reader(
        self, relations: list[str], labels: Tensor, examples: Marked
    ) -> Callable[[Marked], Tensor]:
        """A function from Q marked queries to (Q, N + 1) logits, NOTA's last."""
        raise NotImplementedError

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        relations, labels, examples = mark_examples(needed(support), self.mark)
        read = self.reader(relations, self.placed(labels), examples)
        limit = self.limit(false_alarm_rate)

        def decide(queries: Marked) -> Verdicts:
            with self.evaluating():
                return verdicts(choice_scores(read(queries)), limit)

        return JudgeOf(relations, decide)


def needed(support: Rows | None) -> Rows:
    if support is None:
        raise InputError("a few-shot model needs examples: give support (rows with their relation)")
    return support


def choice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """For methods to which NOTA is one more class. (..., N + 1) and (...) -> ()"""
    return cross_entropy(logits.flatten(0, -2).float(), labels.flatten())


def choice_scores(logits: Tensor) -> Scores:
    known = logits[..., :-1].float()
    return known, squashed(logits[..., -1] - torch.amax(known, dim=-1))
