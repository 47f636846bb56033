"""Measured metrics, as a model's config and card keep them."""

import json
from pathlib import Path
from typing import Any

from relsieve.model_cards.models import write_card
from relsieve.modeling.configuration import RelationConfig
from relsieve.settings import DatasetSettings

from .metrics import Metrics
from .report import HEADLINES

Result = dict[str, Any]
_KEYS = ("dataset", "config", "split", "false_alarm_rate")


def result(
    settings: DatasetSettings, config: str | None, split: str, rate: float | None, metrics: Metrics
) -> Result:
    """The card may be published, so it names no path and none of the user's files."""
    name = settings.dataset_name or "own-rows"
    dataset = Path(name).resolve().name if settings.dataset_name and Path(name).exists() else name
    kept = {key: metrics.get(key) for key in (*HEADLINES, "validation_accuracy")}
    return dict(zip(_KEYS, (dataset, config, split, rate), strict=True)) | {
        "metrics": {key: value for key, value in kept.items() if value is not None}
    }


def record(config: RelationConfig, results: list[Result], saved: Path, scratch: Path) -> None:
    """Write the config and card of the model in `saved` to `scratch`, with these results added."""
    latest = {tuple(map(r.get, _KEYS)): r for r in [*(config.results or []), *results]}
    config.results = list(latest.values())
    described = json.loads((saved / "config.json").read_bytes()) | {"results": config.results}
    (scratch / "config.json").write_text(json.dumps(described, indent=2) + "\n")
    write_card(config, scratch, saved / "README.md", None)
