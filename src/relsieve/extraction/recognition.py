"""Find entities with any token-classification model."""

from typing import Any

import torch
from transformers import AutoConfig, pipeline

from relsieve.datasets_scripts.entities import Entity
from relsieve.modeling.linear import speed_up
from relsieve.modeling.rows import InputError, Span
from relsieve.runtime import loading

_CPU_BATCH, _GPU_BATCH, _OVERLAP = 16, 128, 32


class Recogniser:
    def __init__(self, name: str, device: torch.device):
        with loading(name):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            if not any("TokenClassification" in kind for kind in config.architectures or []):
                raise InputError("it is no token-classification model")
            # A word takes the tag of its first piece, so no entity is half a word.
            self.find: Any = pipeline(
                "token-classification",
                name,
                aggregation_strategy="first",
                device=device,
                trust_remote_code=False,
            )
        speed_up(self.find.model)
        tokenizer: Any = self.find.tokenizer
        tokenizer.model_max_length = min(
            tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512)
        )
        self.batch = _CPU_BATCH if device.type == "cpu" else _GPU_BATCH
        tags = set(config.id2label.values()) - {"O"}
        self.types = sorted({tag[2:] if tag.startswith(("B-", "I-")) else tag for tag in tags})

    def __call__(self, sentences: list[str]) -> list[list[Entity]]:
        distinct = sorted(set(sentences), key=lambda sentence: (len(sentence), sentence))
        found = dict(
            zip(distinct, self.find(distinct, batch_size=self.batch, stride=_OVERLAP), strict=True)
        )
        return [_entities(sentence, found[sentence]) for sentence in sentences]


def _entities(sentence: str, groups: list[dict[str, Any]]) -> list[Entity]:
    entities = []
    for group in groups:
        written = sentence[group["start"] : group["end"]]
        start = int(group["end"]) - len(written.lstrip())
        if written.strip():
            entities.append(
                Entity(Span(start, start + len(written.strip())), group["entity_group"])
            )
    return sorted(entities)
