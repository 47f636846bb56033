"""BERT-PAIR (Gao et al. 2019): read each example and the query as one sequence.

That gives two logits, for "different" and "same". A relation scores its examples' mean "same", and
NOTA the least mean "different". The second sentence has no segment embedding of its own here.
With span pooling the logits come from comparing the two sentences' entities, and not from [CLS].
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from relsieve.modeling.dproto import prototypes
from relsieve.modeling.packing import batches_by_length, pad, unpad
from relsieve.modeling.rows import InputError, Pair

from .episodic import EpisodicConfig, Marked, Reader, choice_loss


class BertPairConfig(EpisodicConfig):
    model_type = "relsieve-pair"
    PAPER: ClassVar[dict[str, Any]] = EpisodicConfig.PAPER | {"pooling": "cls"}

    train_shots: int = 1
    train_queries: int = 11


class BertPair(Reader):
    config_class = BertPairConfig

    def build(self) -> None:
        if self.config.pooling == "pooler" or 2 * self.config.max_length > self.encoder.longest:
            raise InputError(
                f"pair needs spans or cls pooling, and max_length up to {self.encoder.longest // 2}"
            )
        self.match = nn.Linear(self.encoder.size * (1 + (self.config.pooling == "spans")), 2)

    def collate(self, pairs: list[Pair], marked: Marked, labels: Tensor) -> dict[str, Tensor]:
        rows, queries = labels.shape[1], self.config.train_queries
        episodes = (marked[first : first + rows] for first in range(0, len(marked), rows))
        joined = [ids for own in episodes for ids in _join(own[:-queries], own[-queries:])]
        return pad(joined) | {"labels": labels}

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor
    ) -> SequenceClassifierOutput:
        ways, asked = self.split_episode(labels)
        matches = self.matches(input_ids, attention_mask).view(asked.numel(), ways, -1, 2)
        logits = episode_logits(matches.mean(dim=2))
        return SequenceClassifierOutput(loss=choice_loss(logits, self.placed(asked)), logits=logits)

    def matches(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(n, length) joined sequences -> (n, 2)"""
        ids, lengths = unpad(input_ids, attention_mask)
        if self.config.pooling == "cls":
            firsts = np.cumsum(lengths) - lengths
            features = self.encoder.pool(ids, lengths, firsts, firsts + 1)
        else:
            means = self.encoder.pool(ids, lengths, *self.encoder.entity_ranges(ids))
            example, query = means.view(len(lengths), 2, -1).unbind(dim=1)
            features = torch.cat([example * query, (example - query).abs()], dim=1)
        logits: Tensor = self.match(features)
        return logits.float()

    def reader(
        self, relations: list[str], labels: Tensor, examples: Marked
    ) -> Callable[[Marked], Tensor]:
        def read(queries: Marked) -> Tensor:
            joined = _join(examples, queries)
            matches = torch.empty(len(joined), 2, device=self.device)
            for batch in batches_by_length([*map(len, joined)], self.encoder.batch_tokens):
                matches[batch] = self.matches(**pad([joined[n] for n in batch]))
            return episode_logits(prototypes(matches.view(len(queries), -1, 2), labels))

        return read


def episode_logits(means: Tensor) -> Tensor:
    """(Q, N, 2) mean logits of each relation's examples -> (Q, N + 1)"""
    return torch.cat([means[:, :, 1], means[:, :, 0].amin(dim=1, keepdim=True)], dim=1)


def _join(examples: Marked, queries: Marked) -> Marked:
    return [example + query[1:] for query in queries for example in examples]
