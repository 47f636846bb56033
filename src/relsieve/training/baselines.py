"""The baselines' tasks. They train as our own methods do, and differ in how they calibrate."""

import logging
from collections.abc import Callable

import numpy as np
import torch

from relsieve.baselines.classifier import Classifier
from relsieve.baselines.episodic import Episodic, Reader
from relsieve.datasets_scripts.episodes import Ids, Pool
from relsieve.datasets_scripts.loading import labelled_pairs, load_config
from relsieve.evaluation.episodes import judge_episodes
from relsieve.evaluation.metrics import compute_metrics
from relsieve.modeling.configuration import RelationConfig
from relsieve.modeling.predictor import Verdicts, answer
from relsieve.modeling.rows import NOVEL, InputError, Pair, relations_of
from relsieve.runtime import embed_together
from relsieve.settings import TrainingSettings

from .data import read_labelled, sample
from .episodes import EpisodeTask, known_shape
from .rows import RowTask, check_enough, split
from .task import Task

logger = logging.getLogger(__name__)
THRESHOLDS_TRIED = 100
EPISODES, READER_EPISODES, STARTING_ROWS = 600, 40, 10


class ClassifierTask(RowTask):
    model: Classifier

    def __init__(self, settings: TrainingSettings, kind: type[Classifier]):
        super().__init__(settings)
        self.data = train, selection, calibration = split(
            *read_labelled(settings)[:2], settings.seed
        )
        self.model = self.start_on(kind, train, selection)
        self.held_out = calibration or []
        self.novel = _novel_rows(settings) if kind.SEES_NOVEL else []
        if kind.SEES_NOVEL and not self.novel and self.model.config.false_alarm_rate is None:
            logger.info("There is no validation_novel split, so a false alarm rate decides.")
            self.model.config.false_alarm_rate = RelationConfig.false_alarm_rate
        check_enough(len(self.held_out), self.model.resolve_rate(None))
        self.summary |= {"calibration rows": len(self.held_out)}
        self.summary |= {"novel validation rows": len(self.novel)} if self.novel else {}

    @torch.no_grad()
    def calibrate(self, fit: Callable[[Task], object]) -> None:
        model = self.model
        kept = sample(self.train, max(model.config.references_per_relation, 1), self.settings.seed)
        model.fit(embed_together(model, kept), model.placed(self.labels(kept)))
        known = self.held_out + (self.selection if self.novel else [])
        answers = answer(model.judge(None, 0), embed_together(model, known + self.novel))
        novelty = np.array([each["novelty"] for each in answers])
        model.calibrate(torch.from_numpy(novelty[: len(self.held_out)]))
        if self.novel:
            truth = [str(pair.relation) for pair in known] + [NOVEL] * len(self.novel)
            closest = np.array([each["closest"] for each in answers])
            tried = np.quantile(novelty, np.linspace(0, 1, THRESHOLDS_TRIED))
            f1 = [
                compute_metrics(truth, np.where(novelty > t, NOVEL, closest))["macro_f1"]
                for t in tried
            ]
            model.threshold.fill_(tried[np.argmax(f1)])


def _novel_rows(settings: TrainingSettings) -> list[Pair]:
    if settings.dataset_name is None:
        return []
    dataset = load_config(settings.dataset_name, settings.dataset_config_name)
    return (
        labelled_pairs(dataset, "validation_novel", settings.columns)
        if "validation_novel" in dataset
        else []
    )


class EpisodicTask(EpisodeTask):
    model: Episodic

    def __init__(self, settings: TrainingSettings, kind: type[Episodic]):
        super().__init__(settings)
        self.model = self.start_on(kind)
        if not self.model.config.train_queries:
            raise InputError(f"{settings.method} trains on queries, so train_queries cannot be 0")
        if settings.num_train_epochs != 0:
            some = sample(self.train, STARTING_ROWS, settings.seed)
            labels = torch.tensor([*map(relations_of(some).index, (str(p.relation) for p in some))])
            self.model.prepare(self.model.encode(some), labels)

    def validate(self) -> float | None:
        if not self.selection:
            return None
        verdicts, truth = self._judge(self.selection)
        return float(np.mean(verdicts.closest.cpu().numpy() == truth))

    def calibrate(self, fit: Callable[[Task], object]) -> None:
        self.model.calibrate(self._judge(self.held_out)[0].novelty)

    def _judge(self, pairs: list[Pair]) -> tuple[Verdicts, Ids]:
        """The verdicts on episodes without NOTA, and their true labels."""
        pool = Pool(pairs)
        shape = known_shape(pool)
        count = READER_EPISODES if isinstance(self.model, Reader) else EPISODES
        episodes = pool.draw(shape, count, self.settings.seed)
        return judge_episodes(self.model, pairs, {shape: episodes}, 0)[shape], episodes.labels
