"""The task of `BertForDProto`: whitening, and thresholds from held-out relations."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from relsieve.datasets_scripts.episodes import Pool, Shape
from relsieve.evaluation.episodes import episode_batches, names_of_rows
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.names import agreement
from relsieve.modeling.support import SupportScorer
from relsieve.modeling.thresholds import LEVELS
from relsieve.modeling.whitening import fit_whitening
from relsieve.runtime import embed_together
from relsieve.settings import TrainingSettings

from .data import capped
from .episodes import MIN_RELATIONS, SHOTS, EpisodeTask, known_shape
from .task import Task

logger = logging.getLogger(__name__)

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
        _, right = self._score(embeddings, None, pool, known_shape(pool))
        return float(right.float().mean())

    def calibrate(self, fit: Callable[[Task], object]) -> None:
        model, config, pool = self.model, self.model.config, Pool(self.held_out)
        if config.whitening is not None:
            background = embed_together(model, self.background)
            model.whitening = fit_whitening(background, config.whitening)
        embeddings = model.project(embed_together(model, self.held_out))
        variances = [
            embeddings[rows.tolist()].var(dim=0).sum() for rows in pool.members if len(rows) > 1
        ]
        model.within_variance = torch.stack(variances).mean()

        # Every shape in the grid must be drawn from the same relations, or they would not compare.
        enough = max(MIN_RELATIONS, pool.relations_with(2) // 2)
        shots = [k for k in SHOTS if pool.relations_with(k + 1) >= enough]
        pool.members = [rows for rows in pool.members if len(rows) > shots[-1]]
        ways = [n for n in WAYS if n <= len(pool.members)]
        levels = torch.linspace(0, 1, LEVELS, device=model.device)

        def table(names: Tensor | None) -> Tensor:
            shapes = (Shape(n, k, "fixed", 0) for n in ways for k in shots)
            rows = [self._score(embeddings, names, pool, s)[0].quantile(levels) for s in shapes]
            return torch.stack(rows).view(len(ways), len(shots), LEVELS)

        model.quantiles = table(None)
        if (names := self._telling_names(embeddings, pool)) is not None:
            model.named_quantiles = table(names)
        config.calibrated_ways, config.calibrated_shots = ways, shots

    def _telling_names(self, embeddings: Tensor, pool: Pool) -> Tensor | None:
        """Those of the held-out rows. Codes would set wrong thresholds for real names."""
        model, least = self.model, self.model.config.name_agreement
        if least is None or (names := names_of_rows(model, self.held_out)) is None:
            return None
        own, centres = (
            torch.stack([part[rows.tolist()].mean(dim=0) for rows in pool.members])
            for part in (names, embeddings)
        )
        if agreement(own[None], centres[None]) >= least:
            return names
        logger.info("The held-out relations' names say too little, so the model will ignore names.")
        model.config.name_agreement = None
        del model.named_quantiles
        return None

    def _score(
        self, embeddings: Tensor, names: Tensor | None, pool: Pool, shape: Shape
    ) -> tuple[Tensor, Tensor]:
        """Known queries' log NOTA scores, and whether their nearest prototype is the right one."""
        episodes = pool.draw(shape, QUERIES // shape.ways, self.settings.seed)
        scores, right = [], []
        for support, labels, own, queries, truth in episode_batches(
            embeddings, names, episodes, shape
        ):
            scorer = SupportScorer(self.model.config, support, labels)
            if own is not None:
                scorer.add_names(own, own.new_ones(len(own)))
            distances = scorer.distances(queries)
            scores.append(scorer.log_scores(queries, distances).float())
            right.append(distances.argmin(dim=2) == truth)
        return torch.cat(scores).flatten(), torch.cat(right).flatten()
