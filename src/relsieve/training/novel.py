"""The task of `BertForNovelRelation`: batches with decoys, and a conformal threshold."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from accelerate.utils import set_seed
from torch import Tensor

from relsieve.datasets_scripts.entities import Annotations
from relsieve.datasets_scripts.seeding import shuffled
from relsieve.datasets_scripts.splitting import cross_folds
from relsieve.modeling.configuration import NovelRelationConfig
from relsieve.modeling.novel_relation import BertForNovelRelation, Evidence
from relsieve.modeling.predictor import JUDGED
from relsieve.modeling.rows import NO_RELATION, InputError, Pair, no_relation_among, relations_of
from relsieve.runtime import embed_together
from relsieve.settings import TrainingSettings

from .data import capped, read_labelled, sample
from .negatives import Sentences
from .rows import MAX_SELECTION_ROWS, RowTask, Split, check_enough, split
from .screening import fit_screen
from .task import Task

logger = logging.getLogger(__name__)

FEW_ROWS, FOLDS = 2000, 5  # below that many, all rows train, and cross-fitting calibrates
RARE_ROWS = 2
UNRELATED_PER_ROW = 4  # the most unlabelled pairs that train, for each labelled row
HARD_SHARE = 0.8
MISMATCHED_ROWS = 3000  # an epoch needs about so many, so fewer rows get a greater share
REFERENCES, MIN_REFERENCES = 2000, 30  # in all, since each prediction reads them; and a relation
SCREEN_SENTENCES = 2000


class NovelTask(RowTask):
    model: BertForNovelRelation

    def __init__(self, settings: TrainingSettings, fold: tuple[Split, Annotations] | None = None):
        """With a `fold`, a rehearsal: the same run on some of the rows, to score the others."""
        super().__init__(settings)
        self.data, self.annotations = fold or _read(settings)
        given, selection, calibration = self.data
        self.sentences = Sentences(
            [*given, *selection, *(calibration or [])], self.annotations.entities
        )
        self.no_relation = no_relation_among(relations_of(given))
        train = given + self._unrelated(given)
        listed = len(train) > len(given)
        self.model = self.start_on(
            BertForNovelRelation,
            train,
            selection + self._unrelated(selection) * listed,
            entity_types=sorted(self.annotations.types) or None,
            type_pairs=self.annotations.type_pairs(relations_of(given)),
            **self._suited(given, listed),
        )
        self.folds = cross_folds(given, FOLDS, settings.seed) if calibration is None else []
        scored = len(calibration or []) + sum(len(held_out) for _, held_out in self.folds)
        if fold is None:
            check_enough(scored, self.model.resolve_rate(None))
            _name_rare_relations(given)
        # So few steps would otherwise be spent on finding the relations' centres.
        if len(given) < FEW_ROWS and settings.num_train_epochs != 0:
            pairs, labels = self._with_decoys(
                self._some(train), np.random.default_rng(settings.seed)
            )
            self.model.imprint(self.model.represent(pairs), labels)
        self.summary |= {
            **({"of them unlabelled pairs": len(train) - len(given)} if listed else {}),
            **({"folds": FOLDS} if self.folds else {"selection rows": len(selection)}),
            "calibration rows": scored,
        }

    def _suited(self, given: list[Pair], listed: bool) -> dict[str, float]:
        """The default recipe's settings that depend on the rows."""
        relations, usual = relations_of(given), NovelRelationConfig
        if self.settings.recipe != "default":
            return {}
        each = max(REFERENCES // len(relations), MIN_REFERENCES)
        suited = {
            "references_per_relation": min(each, usual.references_per_relation),
            "mismatched_share": min(max(MISMATCHED_ROWS / len(given), usual.mismatched_share), 1.0),
        }
        # Real unrelated pairs make the guessed ones needless, and would compete with them.
        if listed or self.no_relation in relations:
            suited["mismatched_share"] = 0.0
        return suited | ({"shared_markers": False, "reversed_share": 0.0} if listed else {})

    def _unrelated(self, pairs: list[Pair]) -> list[Pair]:
        """Those that their types do not give away come first, since they teach the most."""
        unrelated = self.sentences.unrelated(pairs, self.no_relation)
        seed, count = self.settings.seed, UNRELATED_PER_ROW * len(pairs)
        hard = sample(
            [*filter(self.annotations.could_be_related, unrelated)], round(HARD_SHARE * count), seed
        )
        return hard + sample(sorted(set(unrelated).difference(hard)), count - len(hard), seed)

    def rows(self, index: int) -> tuple[list[Pair], Tensor]:
        rng = np.random.default_rng([self.settings.seed, index, 1])
        return self._with_decoys(super().rows(index)[0], rng)

    def _with_decoys(
        self, pairs: list[Pair], rng: np.random.Generator
    ) -> tuple[list[Pair], Tensor]:
        """Add some other pairs of the rows' sentences."""
        model = self.model
        count = round(model.config.mismatched_share * len(pairs)) if model.guesses_unrelated else 0
        others = self.sentences.mismatched(pairs, count, rng)
        labels = self.labels(pairs).tolist() + [model.mismatched_label] * len(others)
        return pairs + others, torch.tensor(labels)

    def calibrate(self, fit: Callable[[Task], object]) -> None:
        self._keep_references()
        train, selection, calibration = self.data
        if self.folds:
            levels, folds = self._levels(), [fold for fold in self.folds if fold[1]]
            scored = zip(*(self._rehearse(*fold, fit, levels) for fold in folds), strict=True)
            evidence, unrelated = map(Evidence.join, scored)
            labels = self.labels([pair for _, held_out in folds for pair in held_out])
            self.model.calibrate(evidence, evidence, labels)
        else:
            typical = self._evidence(selection or train[:MAX_SELECTION_ROWS])
            self.model.calibrate(typical, self._evidence(calibration or []))
            unrelated = self._evidence(self._unrelated(calibration or [])[:MAX_SELECTION_ROWS])
        if len(unrelated.logits) and self.no_relation in self.ids:
            self.model.widen(self.ids[self.no_relation], unrelated)
        if self.settings.recipe == "default":
            self._fit_screen(*(self.folds[0] if self.folds else (train, calibration or [])))

    def _fit_screen(self, train: list[Pair], held_out: list[Pair]) -> None:
        set_seed(self.settings.seed)
        texts = shuffled({pair.text for pair in train}, "screen")[:SCREEN_SENTENCES]
        related = [pair for pair in held_out if pair.relation != self.no_relation]
        fit_screen(
            self.model,
            [self.sentences.contrasted(text, self.no_relation) for text in texts],
            capped(related, SCREEN_SENTENCES, self.settings.seed) if related else [],
        )

    def _rehearse(
        self, kept: list[Pair], held_out: list[Pair], fit: Callable[[Task], object], levels: Tensor
    ) -> tuple[Evidence, Evidence]:
        """The evidence on rows, and on their unlabelled pairs, from a run without them."""
        logger.info("Training again without %d rows, to score them.", len(held_out))
        set_seed(self.settings.seed)
        rehearsal = NovelTask(self.settings, ((kept, [], held_out), self.annotations))
        fit(rehearsal)
        rehearsal._keep_references()
        logits, signals = rehearsal._evidence(held_out + self._unrelated(held_out))
        # It lacks no_relation if only held-out sentences list their entities.
        own = [self.ids[name] for name in rehearsal.model.config.relations]
        # Two runs score even their own training rows a little differently; take that out.
        signals += (levels[own] - rehearsal._levels())[logits.argmax(dim=1)]
        full = logits.new_full((len(logits), len(levels)), -torch.inf)
        full[:, own] = logits
        rows = len(held_out)
        return Evidence(full[:rows], signals[:rows]), Evidence(full[rows:], signals[rows:])

    def _levels(self) -> Tensor:
        """The median signals of each relation's stored training rows. (k, signals)"""
        model = self.model
        signals, labels = model.evidence(model.references).signals, model.reference_labels
        return torch.stack([signals[labels == n].median(dim=0).values for n in labels.unique()])

    def _some(self, pairs: list[Pair]) -> list[Pair]:
        return sample(pairs, max(self.model.config.references_per_relation, 1), self.settings.seed)

    def _keep_references(self) -> None:
        kept = self._some(self.train)
        self.model.set_references(embed_together(self.model, kept), self.labels(kept))

    def _evidence(self, pairs: list[Pair]) -> Evidence:
        embeddings = embed_together(self.model, pairs)
        return Evidence.join(map(self.model.evidence, embeddings.split(JUDGED)))


def _read(settings: TrainingSettings) -> tuple[Split, Annotations]:
    train, validation, annotations = read_labelled(settings, entities=True)
    if validation is None and _few(train, annotations):
        if settings.num_train_epochs == 0:
            raise InputError(
                "cross-fitting has to train; to calibrate alone, give --validation_file"
            )
        return (sorted(train), [], None), annotations
    return split(train, validation, settings.seed), annotations


def _few(train: list[Pair], annotations: Annotations) -> bool:
    """Unlabelled pairs make a run long, but only labelled rows can set the threshold."""
    if not FEW_ROWS / (1 + UNRELATED_PER_ROW) <= len(train) < FEW_ROWS:
        return len(train) < FEW_ROWS
    unrelated = Sentences(train, annotations.entities).unrelated(train, NO_RELATION)
    return len(train) + len(unrelated) < FEW_ROWS


def _name_rare_relations(train: list[Pair]) -> None:
    counts = Counter(str(pair.relation) for pair in set(train))
    if rare := [f"{name!r} ({n})" for name, n in sorted(counts.items()) if n <= RARE_ROWS]:
        logger.warning("Kept, but with too few rows to learn well: %s.", ", ".join(rare))
