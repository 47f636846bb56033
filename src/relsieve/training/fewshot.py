"""The task of `BertForDProto`: episodes drawn on the way, thresholds from held-out relations."""

import logging
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from relsieve.datasets_scripts.episodes import Ids, Pool, Shape
from relsieve.datasets_scripts.seeding import shuffled
from relsieve.evaluation.episodes import episode_batches
from relsieve.modeling.dproto import NOTA
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.packing import pad
from relsieve.modeling.rows import InputError, Pair, relations_of
from relsieve.modeling.support import SupportScorer
from relsieve.modeling.thresholds import LEVELS
from relsieve.modeling.whitening import fit_whitening
from relsieve.runtime import embed_together
from relsieve.settings import TrainingSettings

from .data import capped, training_pairs
from .task import Recipe, Task

logger = logging.getLogger(__name__)

HELD_OUT_SHARE, MIN_RELATIONS = 0.2, 2  # on each side of the split
WAYS, SHOTS = (1, 2, 3, 5, 10), (1, 2, 3, 5, 10, 20)
SELECTION_ROWS, CALIBRATION_ROWS, WHITENING_ROWS = 1200, 3600, 4000
QUERIES = 3000  # known queries behind each validation score and each shape's quantiles


class FewShotTask(Task):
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
    model: BertForDProto

    def __init__(self, settings: TrainingSettings):
        super().__init__(settings)
        self.data = train, held_out = _split(*training_pairs(settings), settings.seed)
        self.model = self.start(BertForDProto)
        config = self.model.config
        if (
            config.train_ways < 2
            or config.train_shots < 1
            or config.train_shots + config.train_queries < 2
        ):
            raise InputError("a training episode needs two ways, and two rows of a relation")

        self.train, self.members = self.model.mark(train), Pool(train).members
        self.selection = capped(held_out, SELECTION_ROWS, settings.seed, least=max(SHOTS) + 1)
        self.held_out = capped(held_out, CALIBRATION_ROWS, settings.seed, least=max(SHOTS) + 1)
        self.background = capped(train, WHITENING_ROWS, settings.seed)
        # One relation stays outside each episode, to draw the NOTA queries from.
        self.ways = min(config.train_ways, len(self.members) - (config.train_queries > 0))
        rows = self.ways * config.train_shots + config.train_queries
        self.epoch_batches = len(train) / rows / self.recipe.per_device_train_batch_size
        self.summary = {
            "relations": len(self.members),
            "training rows": len(train),
            "held-out relations": len(relations_of(held_out)),
            "calibration rows": len(self.held_out),
        }

    def batch(self, index: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self.settings.seed, index])
        episodes = [self._episode(rng) for _ in range(self.recipe.per_device_train_batch_size)]
        rows, labels = (np.stack(part) for part in zip(*episodes, strict=True))
        return pad([self.train[row] for row in rows.flat]) | {"labels": torch.from_numpy(labels)}

    def _episode(self, rng: np.random.Generator) -> tuple[Ids, Ids]:
        """Random sampling. Unlike a test episode, it repeats the rows of a relation with few."""
        config, ways = self.model.config, self.ways
        relations = rng.permutation(len(self.members))
        queries = [
            rng.integers(ways, len(relations)) if nota else rng.integers(ways)
            for nota in rng.random(config.train_queries) < config.train_nota_rate
        ]
        slots = np.array([*np.arange(ways).repeat(config.train_shots), *queries])
        rows = np.empty_like(slots)
        for slot, count in zip(*np.unique(slots, return_counts=True), strict=True):
            members = self.members[relations[slot]]
            drawn = rng.choice(members, min(count, len(members)), replace=False)
            rows[slots == slot] = np.resize(drawn, count)
        return rows, np.where(slots < ways, slots, NOTA)

    def validate(self) -> float | None:
        """Accuracy without NOTA, which needs no threshold, on up to 5 ways and 5 shots."""
        if len(self.selection) < SELECTION_ROWS // 4:
            return None
        pool = Pool(self.selection)
        shots = max(k for k in SHOTS if k <= 5 and pool.relations_with(k + 1) >= MIN_RELATIONS)
        embeddings = self.model.project(embed_together(self.model, self.model.mark(self.selection)))
        ways = min(5, pool.relations_with(shots + 1))
        _, right = self._score(embeddings, pool, Shape(ways, shots, "fixed", 0))
        return float(right.float().mean())

    def calibrate(self, fit: Callable[[Task], object]) -> None:
        model, config, pool = self.model, self.model.config, Pool(self.held_out)
        if config.whitening is not None:
            background = embed_together(model, model.mark(self.background))
            model.whitening = fit_whitening(background, config.whitening)
        embeddings = model.project(embed_together(model, model.mark(self.held_out)))
        variances = [embeddings[rows].var(dim=0).sum() for rows in pool.members if len(rows) > 1]
        model.within_variance = torch.stack(variances).mean()

        # Every shape in the grid must be drawn from the same relations, or they would not compare.
        enough = max(MIN_RELATIONS, pool.relations_with(2) // 2)
        shots = [k for k in SHOTS if pool.relations_with(k + 1) >= enough]
        pool.members = [rows for rows in pool.members if len(rows) > shots[-1]]
        ways = [n for n in WAYS if n <= len(pool.members)]
        levels = torch.linspace(0, 1, LEVELS, device=model.device)
        quantiles = [
            self._score(embeddings, pool, Shape(n, k, "fixed", 0))[0].quantile(levels)
            for n in ways
            for k in shots
        ]
        model.quantiles = torch.stack(quantiles).view(len(ways), len(shots), LEVELS)
        config.calibrated_ways, config.calibrated_shots = ways, shots

    def _score(self, embeddings: Tensor, pool: Pool, shape: Shape) -> tuple[Tensor, Tensor]:
        """Known queries' log NOTA scores, and whether their nearest prototype is the right one."""
        episodes = pool.draw(shape, QUERIES // shape.ways, self.settings.seed)
        scores, right = [], []
        for support, labels, queries, truth in episode_batches(embeddings, episodes, shape):
            scorer = SupportScorer(self.model.config, support, labels)
            distances = scorer.distances(queries)
            scores.append(scorer.log_scores(queries, distances).float())
            right.append(distances.argmin(dim=2) == truth)
        return torch.cat(scores).flatten(), torch.cat(right).flatten()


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
