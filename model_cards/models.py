"""A model's card, from what its config records."""

import re
import shutil
from pathlib import Path
from typing import Any

from relsieve.modeling.configuration import DProtoConfig, NovelRelationConfig, RelationConfig

from .rendering import is_ours, render

UNNAMED = "path/or/repo"
_RATE_FREE = ("auroc", "fpr95", "validation_accuracy")


def write_card(config: RelationConfig, folder: Path, earlier: Path, repo_id: str | None) -> None:
    """Write `README.md` into the folder: the `earlier` card if it is the user's, or else ours."""
    if earlier.is_file() and not is_ours(earlier, "model"):
        shutil.copyfile(earlier, folder / "README.md")
    else:
        (folder / "README.md").write_text(model_card(config, repo_id), encoding="utf-8")


def model_card(config: RelationConfig, repo_id: str | None = None) -> str:
    name = repo_id if repo_id and re.fullmatch(r"[\w./-]+", repo_id) else UNNAMED
    results = config.results or []
    metadata: dict[str, Any] = {
        "library_name": "transformers",
        "tags": ["relsieve", "relation-extraction", config.TASK],
    }
    if config.base_model:
        metadata["base_model"] = config.base_model
    if results:
        title = config.model_type if name == UNNAMED else name.rpartition("/")[2]
        metadata["model-index"] = [
            {"name": title, "results": [_indexed(r, config) for r in results]}
        ]
    return render(
        config.model_type.removeprefix("relsieve-")
        if isinstance(config, NovelRelationConfig | DProtoConfig)
        else "baseline",
        "model",
        metadata,
        config=config,
        name=name,
        results=results,
        settings={key: getattr(config, key) for key in config.adjustable()},
    )


def _indexed(result: dict[str, Any], config: RelationConfig) -> dict[str, Any]:
    dataset = {"name": result["dataset"], "type": result["dataset"], "split": result["split"]}
    rate = result["false_alarm_rate"]
    return {
        "task": {"type": "text-classification", "name": config.TASK},
        "dataset": dataset | ({"config": result["config"]} if result["config"] else {}),
        "metrics": [
            {"type": name, "value": round(value, 4)}
            | ({} if rate is None or name in _RATE_FREE else {"args": {"false_alarm_rate": rate}})
            for name, value in result["metrics"].items()
        ],
    }
