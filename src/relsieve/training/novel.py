"""The task of `BertForNovelRelation`: shuffled batches, and a conformal threshold."""

import logging
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from relsieve.datasets_scripts.splitting import hold_out
from relsieve.modeling.conformal import rows_needed
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.packing import Indices, pad
from relsieve.modeling.rows import NOVEL, InputError, Pair, relations_of
from relsieve.runtime import embed_together
from relsieve.settings import TrainingSettings

from .data import sample, training_pairs
from .task import Recipe, Task

logger = logging.getLogger(__name__)

VALIDATION_SHARE, MAX_VALIDATION_ROWS = 0.2, 6000
# Fewer rows than the minimum would choose a checkpoint by luck, so they all calibrate instead.
MIN_SELECTION_ROWS, MAX_SELECTION_ROWS = 200, 2000


class NovelTask(Task):
    RECIPES: ClassVar[dict[str, Recipe]] = {
        "default": Recipe(
            learning_rate=2e-4,
            scale_with_width=True,
            new_learning_rate=2e-3,
            per_device_train_batch_size=32,
            num_train_epochs=3,
            min_steps=60,
            early_stopping_patience=5,
        ),
        "paper": Recipe(
            learning_rate=1e-5,
            per_device_train_batch_size=32,
            num_train_epochs=10,
            early_stopping_patience=3,
        ),
    }
    model: BertForNovelRelation
    data: tuple[list[Pair], list[Pair], list[Pair]]

    def __init__(self, settings: TrainingSettings):
        super().__init__(settings)
        train, selection, calibration = _split(*training_pairs(settings), settings.seed)
        relations = relations_of(train)
        if len(relations) < 2:
            raise InputError(f"every row is {relations[0]!r}; training needs two relations or more")
        self.ids = ids = {name: n for n, name in enumerate([*relations, NOVEL])}
        self.model = self.start(
            BertForNovelRelation, label2id=ids, id2label={n: name for name, n in ids.items()}
        )
        rate = self.model.resolve_rate(None)
        needed = max(1, rows_needed(rate or 0))
        if len(calibration) < needed:
            raise InputError(
                f"false_alarm_rate={rate} needs {needed} held-out rows to calibrate on, and there "
                f"are {len(calibration)}; give that many in --validation_file, or about "
                f"{round(needed / VALIDATION_SHARE)} different sentences in all"
            )

        self.data = train, selection, calibration
        self.train, self.selection, self.calibration = map(self.model.mark, self.data)
        self.labels, self.selection_labels = self._labels(train), self._labels(selection)
        self.batch_size = min(self.recipe.per_device_train_batch_size, len(train))
        self.epoch_batches = len(train) / self.batch_size
        self.summary = {
            "relations": len(relations),
            "training rows": len(train),
            "selection rows": len(selection),
            "calibration rows": len(calibration),
        }

    def batch(self, index: int) -> dict[str, Tensor]:
        places = range(index * self.batch_size, (index + 1) * self.batch_size)
        size, seed = len(self.train), self.settings.seed
        rows = [int(_order(size, seed, place // size)[place % size]) for place in places]
        return pad([self.train[row] for row in rows]) | {"labels": self.labels[rows]}

    def validate(self) -> float | None:
        if not self.selection:
            return None
        logits = self.model.known_logits(embed_together(self.model, self.selection))
        return float((logits.argmax(dim=1).cpu() == self.selection_labels).float().mean())

    def calibrate(self) -> None:
        model, config = self.model, self.model.config
        kept = sample(self.data[0], max(config.references_per_relation, 1), self.settings.seed)
        references, typical, held_out = (
            embed_together(model, rows)
            for rows in (
                model.mark(kept),
                self.selection or self.train[:MAX_SELECTION_ROWS],
                self.calibration,
            )
        )
        model.calibrate(references, self._labels(kept), typical, held_out)

    def _labels(self, pairs: list[Pair]) -> Tensor:
        return torch.tensor([self.ids[str(pair.relation)] for pair in pairs])


@lru_cache(maxsize=2)
def _order(size: int, seed: int, epoch: int) -> Indices:
    return np.random.default_rng([seed, epoch]).permutation(size)


def _split(
    train: list[Pair], validation: list[Pair] | None, seed: int
) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """The rows that train, those that choose the checkpoint, and those that set the threshold."""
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
