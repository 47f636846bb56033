"""The `evaluate` command."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from datasets import ClassLabel
from torch.nn.functional import normalize

from relsieve.baselines.episodic import Reader
from relsieve.datasets_scripts.episodes import Episodes, Pool, Shape
from relsieve.datasets_scripts.loading import (
    episodes_of,
    labelled_pairs,
    load_config,
    sentences_of,
    split_of,
)
from relsieve.datasets_scripts.reading import read_pairs, read_support
from relsieve.modeling.base import RelationModel
from relsieve.modeling.configuration import EpisodeConfig
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.predictor import Predictor
from relsieve.modeling.rows import NOVEL, InputError, Pair
from relsieve.modeling.saving import all_or_nothing
from relsieve.runtime import load_predictor, start_processes
from relsieve.settings import EvaluationSettings

from .episodes import evaluate_episodes
from .metrics import Metrics
from .report import HEADLINES, format_report
from .results import record, result
from .rows import evaluate_rows

logger = logging.getLogger(__name__)
DRAWN_EPISODES, DEFAULT_EPISODES = 5000, "5way-5shot-random-nota30"


def evaluate(settings: EvaluationSettings) -> Metrics:
    """Score a model, print the report and write `metrics.json`."""
    state = start_processes(settings.num_threads)
    model = load_predictor(settings.model_name_or_path)
    rate = model.resolve_rate(settings.false_alarm_rate)
    metrics = _on_file(model, settings) if settings.test_file else _on_dataset(model, settings)
    metrics |= {"false_alarm_rate": rate, "processes": state.num_processes}
    scores = metrics.pop("scores")
    if state.is_main_process:
        print(format_report(metrics))
        source = Path(settings.model_name_or_path)
        folder = Path(settings.output_dir or (source if source.is_dir() else "."))
        with all_or_nothing(folder) as scratch:
            (scratch / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
            if settings.output_dir:
                _write_plots(model, scores, scratch)
            if folder.resolve() == source.resolve() and not (
                settings.support or settings.joint_plof or settings.max_episodes
            ):
                parts = metrics.get("configs") or {
                    settings.episodes or settings.dataset_config_name: metrics
                }
                results = [result(settings, c, settings.split, rate, m) for c, m in parts.items()]
                record(model.config, results, folder, scratch)
        logger.info("Wrote %s.", folder / "metrics.json")
    state.wait_for_everyone()
    state.destroy_process_group()
    return metrics


def _write_plots(model: Predictor, scores: dict[str, Any], folder: Path) -> None:
    from relsieve.maps import flatten

    from . import plots

    rows, points = scores.pop("rows"), []
    if isinstance(model, RelationModel) and not isinstance(model, Reader):
        points = (
            flatten(normalize(model.encode(rows)).cpu().numpy()).astype(float).round(3).tolist()
        )
    scores |= {"points": points, "labels": [row.relation for row in rows]}
    (folder / "scores.json").write_text(json.dumps(scores))
    for name, draw in plots.SCORE_PLOTS.items():
        plots.save(folder / f"{name}.png", draw, {type(model).__name__: scores})


def _on_file(model: Predictor, settings: EvaluationSettings) -> Metrics:
    return _on_pairs(model, read_pairs(settings.test_file, settings.columns), settings)


def _on_dataset(model: Predictor, settings: EvaluationSettings) -> Metrics:
    name, config = str(settings.dataset_name), settings.dataset_config_name
    first, *others = config.split(",") if config else [None]
    dataset = load_config(name, first)
    if sentences := sentences_of(name, dataset):
        pairs = labelled_pairs(sentences, settings.split)
        configs = {
            Shape.parse(str(each)): episodes_of(load_config(name, each), settings.split)
            for each in (first, *others)
        }
        return _on_episodes(model, pairs, configs, settings)
    if others:
        raise InputError("only configs of episodes can be evaluated together")

    splits = settings.split.split("+")
    label = split_of(dataset, splits[0]).features.get("label")
    if model.config.relations and isinstance(label, ClassLabel):
        different = set(label.names) ^ {NOVEL, *model.config.relations}
        if NOVEL in label.names and different:
            raise InputError(
                f"the model and {config} disagree on whether {min(different)!r} is known; "
                "evaluate on the config that the model trained on"
            )
    return _on_pairs(
        model, [p for s in splits for p in labelled_pairs(dataset, s, settings.columns)], settings
    )


def _on_pairs(model: Predictor, pairs: list[Pair], settings: EvaluationSettings) -> Metrics:
    """Score the rows as they are or, where there are no examples to go by, in drawn episodes."""
    support = read_support(settings.support, settings.columns)
    saved = isinstance(model, BertForDProto) and model.config.support_relations
    lacking = isinstance(model.config, EpisodeConfig) and not (support or saved)
    if not (settings.episodes or lacking):
        return evaluate_rows(model, pairs, support, settings.false_alarm_rate)
    pairs = sorted(pairs)
    pool, names = Pool(pairs), (settings.episodes or DEFAULT_EPISODES).split(",")
    try:
        configs = {shape: pool.draw(shape, DRAWN_EPISODES, 0) for shape in map(Shape.parse, names)}
    except InputError as error:
        raise InputError(f"{error}; choose others with --episodes, or give --support") from None
    return _on_episodes(model, pairs, configs, settings)


def _on_episodes(
    model: Predictor,
    pairs: Sequence[Pair],
    configs: Mapping[Shape, Episodes],
    settings: EvaluationSettings,
) -> Metrics:
    if not isinstance(model.config, EpisodeConfig) or settings.support:
        raise InputError("episodes bring their own examples, and need a model of --task fewshot")
    rate, joint = settings.false_alarm_rate, settings.joint_plof
    first = {
        shape: Episodes(*(ids[: settings.max_episodes] for ids in own))
        for shape, own in configs.items()
    }
    results = evaluate_episodes(model, pairs, first, rate, joint=joint)
    if len(results) == 1:
        return next(iter(results.values()))
    columns = {name: [metrics[name] for metrics in results.values()] for name in HEADLINES}
    means = {name: None if None in row else float(np.mean(row)) for name, row in columns.items()}
    scores = [metrics.pop("scores") for metrics in results.values()]
    return means | {"configs": results, "scores": scores[0]}
