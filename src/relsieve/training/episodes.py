"""What the few-shot methods share: held-out relations, and episodes drawn on the way."""

import logging
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from relsieve.datasets_scripts.episodes import Ids, Pool, Shape
from relsieve.datasets_scripts.seeding import shuffled
from relsieve.modeling.base import RelationModel
from relsieve.modeling.configuration import EpisodeConfig
from relsieve.modeling.dproto import NOTA
from relsieve.modeling.rows import InputError, Pair, relations_of

from .data import capped, read_labelled
from .task import Recipe, Task

logger = logging.getLogger(__name__)

HELD_OUT_SHARE, MIN_RELATIONS = 0.2, 2  # on each side of the split
SHOTS = (1, 2, 3, 5, 10, 20)
SELECTION_ROWS, CALIBRATION_ROWS = 1200, 3600


class EpisodeTask(Task):
    RECIPES: ClassVar[dict[str, Recipe]] = {
        "default": Recipe(
            learning_rate=2e-4,
            scale_with_width=True,
            new_learning_rate=2e-3,
            per_device_train_batch_size=1,
            num_train_epochs=1,
            keep_pretrained=0.3,
            min_steps=30,
            early_stopping_patience=5,
        ),
        "paper": Recipe(
            learning_rate=2e-5,
            per_device_train_batch_size=2,
            num_train_epochs=1,
            max_steps=30_000,
            eval_steps=1000,
            warmup_steps=300,
            max_grad_norm=10,
            early_stopping_patience=6,
        ),
    }

    def start_on[Model: RelationModel](self, kind: type[Model]) -> Model:
        """Read the rows, make a model, and get ready to draw its episodes."""
        seed = self.settings.seed
        self.data = self.train, held_out = _split(*read_labelled(self.settings)[:2], seed)
        model = self.start(kind)
        self.shape = config = cast(EpisodeConfig, model.config)
        if (
            config.train_ways < 2
            or config.train_shots < 1
            or config.train_shots + config.train_queries < 2
        ):
            raise InputError("a training episode needs two ways, and two rows of a relation")

        self.members = Pool(self.train).members
        selection = capped(held_out, SELECTION_ROWS, seed, least=max(SHOTS) + 1)
        self.selection = selection if len(selection) >= SELECTION_ROWS // 4 else []
        self.held_out = capped(held_out, CALIBRATION_ROWS, seed, least=max(SHOTS) + 1)
        # One relation stays outside each episode, to draw the NOTA queries from.
        self.ways = min(config.train_ways, len(self.members) - (config.train_queries > 0))
        rows = self.ways * config.train_shots + config.train_queries
        self.epoch_batches = len(self.train) / rows / self.recipe.per_device_train_batch_size
        self.summary = {
            "relations": len(self.members),
            "training rows": len(self.train),
            "held-out relations": len(relations_of(held_out)),
            "calibration rows": len(self.held_out),
        }
        return model

    def rows(self, index: int) -> tuple[list[Pair], Tensor]:
        rng = np.random.default_rng([self.settings.seed, index])
        episodes = [self._episode(rng) for _ in range(self.recipe.per_device_train_batch_size)]
        rows, labels = (np.stack(part) for part in zip(*episodes, strict=True))
        return [self.train[row] for row in rows.flat], torch.from_numpy(labels)

    def _episode(self, rng: np.random.Generator) -> tuple[Ids, Ids]:
        """Random sampling. Unlike a test episode, it repeats the rows of a relation with few."""
        config, ways = self.shape, self.ways
        relations = rng.permutation(len(self.members))
        queries = [
            rng.integers(ways, len(relations)) if nota else rng.integers(ways)
            for nota in rng.random(config.train_queries) < config.train_nota_rate
        ]
        slots = np.array([*np.arange(ways).repeat(config.train_shots), *queries])
        rows = np.empty_like(slots)
        for slot, count in zip(*np.unique(slots, return_counts=True), strict=True):
            members = self.members[relations[slot]]
            drawn = rng.choice(members, min(int(count), len(members)), replace=False)
            rows[slots == slot] = np.resize(drawn, count)
        return rows, np.where(slots < ways, slots, NOTA)


def known_shape(pool: Pool) -> Shape:
    """Episodes without NOTA, of up to 5 ways and 5 shots."""
    shots = max(k for k in SHOTS if k <= 5 and pool.relations_with(k + 1) >= MIN_RELATIONS)
    return Shape(min(5, pool.relations_with(shots + 1)), shots, "fixed", 0)


def _split(
    train: list[Pair], validation: list[Pair] | None, seed: int
) -> tuple[list[Pair], list[Pair]]:
    """The rows that train, and those of other relations that select and calibrate."""
    trained = set(relations_of(train))
    unseen = [pair for pair in validation or [] if pair.relation not in trained]
    if len(trained) >= MIN_RELATIONS and Pool(unseen).relations_with(2) >= MIN_RELATIONS:
        return train, unseen

    pairs = train + (validation or [])
    candidates = [str(pairs[rows[0]].relation) for rows in Pool(pairs).members if len(rows) > 1]
    if len(candidates) < 2 * MIN_RELATIONS:
        raise InputError(
            f"few-shot training holds relations out to set its thresholds, so it needs "
            f"{2 * MIN_RELATIONS} relations of two rows or more, and there are {len(candidates)}; "
            "use --task novel, or give these rows as examples to a trained few-shot model"
        )
    count = max(MIN_RELATIONS, round(HELD_OUT_SHARE * len(candidates)))
    held_out = shuffled(candidates, "held-out relations", seed)[:count]
    logger.info("Holding out these relations: %s.", ", ".join(map(repr, held_out)))
    return (
        [pair for pair in pairs if pair.relation not in held_out],
        [pair for pair in pairs if pair.relation in held_out],
    )
