"""The `evaluate` command."""

import json
import logging
from pathlib import Path

from datasets import ClassLabel

from relsieve.datasets_scripts.loading import labelled_pairs, load_config, split_of
from relsieve.datasets_scripts.reading import read_rows
from relsieve.modeling.base import RelationModel
from relsieve.modeling.rows import NOVEL, InputError, parse_rows
from relsieve.modeling.saving import all_or_nothing
from relsieve.runtime import load_model, start_processes
from relsieve.settings import EvaluationSettings

from .metrics import Metrics
from .report import format_report
from .rows import evaluate_rows

logger = logging.getLogger(__name__)


def evaluate(settings: EvaluationSettings) -> Metrics:
    """Score a model, print the report and write `metrics.json`."""
    state = start_processes(settings.num_threads)
    model = load_model(settings.model_name_or_path)
    metrics = _measure(model, settings)
    metrics["false_alarm_rate"] = model.resolve_rate(settings.false_alarm_rate)
    metrics["processes"] = state.num_processes
    if state.is_main_process:
        print(format_report(metrics))
        source = Path(settings.model_name_or_path)
        folder = Path(settings.output_dir or (source if source.is_dir() else "."))
        with all_or_nothing(folder) as scratch:
            (scratch / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
        logger.info("Wrote %s.", folder / "metrics.json")
    state.wait_for_everyone()
    state.destroy_process_group()
    return metrics


def _measure(model: RelationModel, settings: EvaluationSettings) -> Metrics:
    if settings.test_file:
        pairs = parse_rows(read_rows(settings.test_file, labelled=True).to_list(), labelled=True)
        return evaluate_rows(model, pairs, settings.false_alarm_rate)
    dataset = load_config(str(settings.dataset_name), settings.dataset_config_name)
    splits = settings.split.split("+")
    label = split_of(dataset, splits[0]).features.get("label")
    names = set(label.names) if isinstance(label, ClassLabel) else set()
    if NOVEL in names and (different := names ^ {NOVEL, *model.config.relations}):
        raise InputError(
            f"the model and {settings.dataset_config_name} disagree on whether "
            f"{min(different)!r} is known; evaluate on the config that the model trained on"
        )
    pairs = [pair for split in splits for pair in labelled_pairs(dataset, split)]
    return evaluate_rows(model, pairs, settings.false_alarm_rate)
