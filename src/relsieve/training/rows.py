"""What the methods for trained relations share: the split, shuffled batches and validation."""

import logging
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from relsieve.datasets_scripts.splitting import hold_out
from relsieve.modeling.base import RelationModel
from relsieve.modeling.conformal import rows_needed
from relsieve.modeling.packing import Indices
from relsieve.modeling.rows import NOVEL, InputError, Pair, relations_of
from relsieve.runtime import embed_together

from .task import Recipe, Task

logger = logging.getLogger(__name__)

VALIDATION_SHARE, MAX_VALIDATION_ROWS = 0.2, 6000
# Fewer rows than the minimum would choose a checkpoint by luck, so they all calibrate instead.
MIN_SELECTION_ROWS, MAX_SELECTION_ROWS = 200, 2000

# The rows that train, that choose the checkpoint, and that set the threshold (None to cross-fit).
Split = tuple[list[Pair], list[Pair], list[Pair] | None]


class RowTask(Task):
    RECIPES: ClassVar[dict[str, Recipe]] = {
        "default": Recipe(
            learning_rate=2e-4,
            scale_with_width=True,
            new_learning_rate=2e-3,
            per_device_train_batch_size=32,
            num_train_epochs=4,
            min_steps=40,
            early_stopping_patience=5,
        ),
        "paper": Recipe(
            learning_rate=1e-5,
            per_device_train_batch_size=32,
            num_train_epochs=10,
            early_stopping_patience=3,
        ),
    }
    data: Split

    def start_on[Model: RelationModel](
        self, kind: type[Model], train: list[Pair], selection: list[Pair], **config: object
    ) -> Model:
        """Make a model of the relations in `train`, and get ready to draw its batches."""
        relations = relations_of(train)
        if len(relations) < 2:
            raise InputError(f"every row is {relations[0]!r}; training needs two relations or more")
        self.ids = ids = {name: n for n, name in enumerate([*relations, NOVEL])}
        model = self.start(
            kind, label2id=ids, id2label={n: name for name, n in ids.items()}, **config
        )
        self.train, self.selection = train, selection
        self.batch_size = min(self.recipe.per_device_train_batch_size, len(train))
        self.epoch_batches = len(train) / self.batch_size
        self.summary = {"relations": len(relations), "training rows": len(train)}
        return model

    def rows(self, index: int) -> tuple[list[Pair], Tensor]:
        places = range(index * self.batch_size, (index + 1) * self.batch_size)
        size, seed = len(self.train), self.settings.seed
        pairs = [self.train[_order(size, seed, place // size)[place % size]] for place in places]
        return pairs, self.labels(pairs)

    @torch.no_grad()
    def validate(self) -> float | None:
        if not self.selection:
            return None
        logits = self.model.known_logits(embed_together(self.model, self.selection))
        return float((logits.argmax(dim=1).cpu() == self.labels(self.selection)).float().mean())

    def labels(self, pairs: list[Pair]) -> Tensor:
        return torch.tensor([self.ids[str(pair.relation)] for pair in pairs])


@lru_cache(maxsize=2)
def _order(size: int, seed: int, epoch: int) -> Indices:
    return np.random.default_rng([seed, epoch]).permutation(size)


def split(train: list[Pair], validation: list[Pair] | None, seed: int) -> Split:
    if validation is None:
        share = min(VALIDATION_SHARE, MAX_VALIDATION_ROWS / len(train))
        train, validation = hold_out(train, share, seed)
    relations, trained = {pair.relation for pair in train}, set(train)
    usable = [pair for pair in validation if pair.relation in relations and pair not in trained]
    if len(usable) < len(validation):
        logger.info(
            "Left out %d validation rows that also stand in training, or whose relation does not.",
            len(validation) - len(usable),
        )
    if len(usable) < 2 * MIN_SELECTION_ROWS:
        return train, [], usable
    share = min(0.5, MAX_SELECTION_ROWS / len(usable))
    calibration, selection = hold_out(usable, share, ["selection", seed])
    return train, selection, calibration


def check_enough(rows: int, rate: float | None) -> None:
    if rows < (needed := max(1, rows_needed(rate or 0))):
        raise InputError(
            f"false_alarm_rate={rate} needs {needed} held-out rows to calibrate on, and there are "
            f"{rows}; give more different sentences, in --validation_file if there is one"
        )
