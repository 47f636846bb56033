"""MCMN (Liu et al. 2022): the relations stand before the sentence, as a multiple-choice question.

The answer is the choice whose state lies nearest to the entities'. Before it answers, a copy of
the encoder is tuned on the examples. A relation's description is its name, and NOTA's is "others".
The paper's pre-training on triples and paraphrases is left out, since that corpus is not public,
and plain episodic training stands in for its Reptile.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import SequenceClassifierOutput

from relsieve.modeling.encoder import PairEncoder
from relsieve.modeling.packing import batches_by_length, pad, unpad
from relsieve.modeling.rows import InputError, Pair

from .episodic import EpisodicConfig, Marked, Reader, choice_loss

NOTA_NAME = "others"


class McmnConfig(EpisodicConfig):
    """`adaptation_steps` and `adaptation_rate` are those of Adam on the examples."""

    model_type = "relsieve-mcmn"
    PAPER: ClassVar[dict[str, Any]] = EpisodicConfig.PAPER | {"pooling": "cls"}

    word_masking: float = 0.0  # it would hide the choices too
    train_shots: int = 1
    train_queries: int = 51
    adaptation_steps: int = 2
    adaptation_rate: float = 2e-5


class Mcmn(Reader):
    config_class = McmnConfig
    config: McmnConfig

    def prompt(self, relations: list[str]) -> list[int]:
        """Each choice opens with [CLS], which no text can spell."""
        named = self.mark.locate([(name, []) for name in [*relations, NOTA_NAME]])
        ids = [token for name, _ in named for token in name[:-1]]
        if len(ids) > (room := self.encoder.longest - self.config.max_length):
            raise InputError(f"the relations' names take {len(ids)} tokens, and mcmn has {room}")
        return ids

    def collate(self, pairs: list[Pair], marked: Marked, labels: Tensor) -> dict[str, Tensor]:
        ways, _ = self.split_episode(labels)
        rows = labels.shape[1]
        shots = self.config.train_shots
        asked = []
        for first in range(0, len(pairs), rows):
            names = [str(pair.relation) for pair in pairs[first : first + ways * shots : shots]]
            asked += self._ask(self.prompt(names), marked[first : first + rows])
        return pad(asked) | {"labels": labels.masked_fill(labels < 0, ways)}

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor
    ) -> SequenceClassifierOutput:
        logits = self.choices(self.encoder, input_ids, attention_mask)
        return SequenceClassifierOutput(
            loss=choice_loss(logits, self.placed(labels)), logits=logits
        )

    def choices(self, encoder: PairEncoder, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Minus the distance from the mean of the two entities to each choice. -> (n, N + 1)"""
        ids, lengths = unpad(input_ids, attention_mask)
        marks = np.flatnonzero(ids == self.mark.cls_id)
        starts, ends = encoder.entity_ranges(ids)
        stops = np.flatnonzero(np.isin(ids, (self.mark.cls_id, self.mark.sep_id)))
        # The paper reads a choice at its mark. Span pooling takes in its name too.
        last = stops[stops.searchsorted(marks) + 1] if self.config.pooling == "spans" else marks + 1
        means = encoder.pool(ids, lengths, np.r_[starts, marks], np.r_[ends, last]).float()
        entities, choices = (
            p.view(len(lengths), -1, encoder.hidden) for p in means.split([len(starts), len(marks)])
        )
        distances: Tensor = torch.linalg.vector_norm(
            choices - entities.mean(dim=1, keepdim=True), dim=2
        )
        return -distances

    def reader(
        self, relations: list[str], labels: Tensor, examples: Marked
    ) -> Callable[[Marked], Tensor]:
        prompt, encoder = self.prompt(relations), deepcopy(self.encoder).eval()
        encoder.backbone.get_input_embeddings().requires_grad_(False)
        optimizer = torch.optim.Adam(encoder.parameters(), self.config.adaptation_rate, fused=True)

        def batches(rows: Marked) -> list[tuple[list[int], dict[str, Tensor]]]:
            asked = self._ask(prompt, rows)
            places = batches_by_length([*map(len, asked)], encoder.batch_tokens)
            return [(batch, pad([asked[n] for n in batch])) for batch in places]

        with torch.enable_grad():
            for _ in range(self.config.adaptation_steps):
                for batch, inputs in batches(examples):
                    loss = choice_loss(self.choices(encoder, **inputs), labels[batch])
                    (loss * len(batch) / len(examples)).backward()
                optimizer.step()
                optimizer.zero_grad()

        def read(queries: Marked) -> Tensor:
            logits = torch.empty(len(queries), len(relations) + 1, device=self.device)
            for batch, inputs in batches(queries):
                logits[batch] = self.choices(encoder, **inputs)
            return logits

        return read

    def _ask(self, prompt: list[int], rows: Marked) -> Marked:
        return [[*prompt, self.mark.sep_id, *row[1:]] for row in rows]
