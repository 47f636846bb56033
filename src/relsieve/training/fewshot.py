"""The task of `BertForDProto`: whitening, and thresholds from held-out relations."""

from collections.abc import Callable

import torch
from torch import Tensor

from relsieve.datasets_scripts.episodes import Pool, Shape
from relsieve.evaluation.episodes import episode_batches
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.support import SupportScorer
from relsieve.modeling.thresholds import LEVELS
from relsieve.modeling.whitening import fit_whitening
from relsieve.runtime import embed_together
from relsieve.settings import TrainingSettings

from .data import capped
from .episodes import MIN_RELATIONS, SHOTS, EpisodeTask, known_shape
from .task import Task

WAYS = (1, 2, 3, 5, 10)
WHITENING_ROWS = 4000
QUERIES = 3000  # known queries behind each validation score and each shape's quantiles


class FewShotTask(EpisodeTask):
    model: BertForDProto

    def __init__(self, settings: TrainingSettings):
        super().__init__(settings)
        self.model = self.start_on(BertForDProto)
        self.background = capped(self.train, WHITENING_ROWS, settings.seed)

    def validate(self) -> float | None:
        """Accuracy without NOTA, which needs no threshold."""
        if not self.selection:
            return None
        pool = Pool(self.selection)
        embeddings = self.model.project(embed_together(self.model, self.selection))
        _, right = self._score(embeddings, pool, known_shape(pool))
        return float(right.float().mean())

    def calibrate(self, fit: Callable[[Task], object]) -> None:
        model, config, pool = self.model, self.model.config, Pool(self.held_out)
        if config.whitening is not None:
            background = embed_together(model, self.background)
            model.whitening = fit_whitening(background, config.whitening)
        embeddings = model.project(embed_together(model, self.held_out))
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
