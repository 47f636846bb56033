"""The task of `BertForNovelRelation`: shuffled batches, and a conformal threshold."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from accelerate.utils import set_seed
from torch import Tensor

from relsieve.datasets_scripts.splitting import cross_folds, hold_out
from relsieve.modeling.conformal import rows_needed
from relsieve.modeling.novel_relation import BertForNovelRelation, Evidence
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
FEW_ROWS, FOLDS = 2000, 5  # below that many, all rows train, and cross-fitting calibrates
RARE_ROWS = 2

# The rows that train, that choose the checkpoint, and that set the threshold (None to cross-fit).
Split = tuple[list[Pair], list[Pair], list[Pair] | None]


class NovelTask(Task):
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
    model: BertForNovelRelation
    data: Split

    def __init__(self, settings: TrainingSettings, fold: Split | None = None):
        """With a `fold`, a rehearsal: the same run on some of the rows, to score the others."""
        super().__init__(settings)
        self.data = fold or _split(*training_pairs(settings), settings.seed)
        train, selection, calibration = self.data
        relations = relations_of(train)
        if len(relations) < 2:
            raise InputError(f"every row is {relations[0]!r}; training needs two relations or more")
        self.ids = ids = {name: n for n, name in enumerate([*relations, NOVEL])}
        self.model = self.start(
            BertForNovelRelation, label2id=ids, id2label={n: name for name, n in ids.items()}
        )
        self.folds = cross_folds(train, FOLDS, settings.seed) if calibration is None else []
        scored = len(calibration or []) + sum(len(held_out) for _, held_out in self.folds)
        if fold is None:
            _check_enough(scored, self.model.resolve_rate(None))
            _name_rare_relations(train)

        self.train, self.selection = self.model.mark(train), self.model.mark(selection)
        self.labels, self.selection_labels = self._labels(train), self._labels(selection)
        if len(train) < FEW_ROWS:  # so few steps would be spent on finding the relations' centres
            self.model.imprint(self.model.embed(self.train), self.labels)
        self.batch_size = min(self.recipe.per_device_train_batch_size, len(train))
        self.epoch_batches = len(train) / self.batch_size
        self.summary = {
            "relations": len(relations),
            "training rows": len(train),
            **({"folds": FOLDS} if self.folds else {"selection rows": len(selection)}),
            "calibration rows": scored,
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

    def calibrate(self, fit: Callable[[Task], object]) -> None:
        self._keep_references()
        if self.folds:
            evidence = Evidence.join(self._rehearse(*fold, fit) for fold in self.folds if fold[1])
            labels = self._labels([pair for _, held_out in self.folds for pair in held_out])
            self.model.calibrate(evidence, evidence, labels)
        else:
            train, selection, calibration = self.data
            typical = self._evidence(selection or train[:MAX_SELECTION_ROWS])
            self.model.calibrate(typical, self._evidence(calibration or []))

    def _rehearse(
        self, kept: list[Pair], held_out: list[Pair], fit: Callable[[Task], object]
    ) -> Evidence:
        """The evidence on rows from a model like this one that has not trained on them."""
        logger.info("Training again without %d rows, to score them.", len(held_out))
        set_seed(self.settings.seed)
        rehearsal = NovelTask(self.settings, (kept, [], held_out))
        fit(rehearsal)
        rehearsal._keep_references()
        logits, signals = rehearsal._evidence(held_out)
        # Two runs score even their own training rows a little differently; take that out.
        return Evidence(
            logits, signals + (self._levels() - rehearsal._levels())[logits.argmax(dim=1)]
        )

    def _levels(self) -> Tensor:
        """The median signals of each relation's stored training rows. (k, signals)"""
        signals, labels = (
            self.model.evidence(self.model.references).signals,
            self.model.reference_labels,
        )
        return torch.stack([signals[labels == n].median(dim=0).values for n in labels.unique()])

    def _keep_references(self) -> None:
        model, each = self.model, max(self.model.config.references_per_relation, 1)
        kept = sample(self.data[0], each, self.settings.seed)
        model.set_references(embed_together(model, model.mark(kept)), self._labels(kept))

    def _evidence(self, pairs: list[Pair]) -> Evidence:
        embeddings = embed_together(self.model, self.model.mark(pairs))
        return Evidence.join(map(self.model.evidence, embeddings.split(512)))

    def _labels(self, pairs: list[Pair]) -> Tensor:
        return torch.tensor([self.ids[str(pair.relation)] for pair in pairs])


@lru_cache(maxsize=2)
def _order(size: int, seed: int, epoch: int) -> Indices:
    return np.random.default_rng([seed, epoch]).permutation(size)


def _split(train: list[Pair], validation: list[Pair] | None, seed: int) -> Split:
    if validation is None and len(train) < FEW_ROWS:
        return sorted(train), [], None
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


def _check_enough(rows: int, rate: float | None) -> None:
    if rows < (needed := max(1, rows_needed(rate or 0))):
        raise InputError(
            f"false_alarm_rate={rate} needs {needed} held-out rows to calibrate on, and there are "
            f"{rows}; give more different sentences, in --validation_file if there is one"
        )


def _name_rare_relations(train: list[Pair]) -> None:
    counts = Counter(str(pair.relation) for pair in set(train))
    if rare := [f"{name!r} ({n})" for name, n in sorted(counts.items()) if n <= RARE_ROWS]:
        logger.warning("Kept, but with too few rows to learn well: %s.", ", ".join(rare))
