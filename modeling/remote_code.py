"""What a saved model needs beside its weights: the code that runs it without relsieve, a card."""

import json
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from transformers import PreTrainedModel
from transformers.dynamic_module_utils import custom_object_save

if TYPE_CHECKING:
    # transformers copies the files that the imports name, and nothing else names this one.
    from .pipelines import RelationPipeline  # noqa: F401


def write_code(model: PreTrainedModel, folder: Path) -> None:
    """Copy the model's source files, and point `config.json` at them."""
    custom_object_save(model, folder)
    path = folder / "config.json"
    pointers = {
        "auto_map": {"AutoConfig": _reference(model.config), "AutoModel": _reference(model)},
        "custom_pipelines": {
            model.config.TASK: {"impl": "pipelines.RelationPipeline", "pt": ["AutoModel"]}
        },
    }
    path.write_text(json.dumps(json.loads(path.read_bytes()) | pointers, indent=2) + "\n")


def write_card(model: PreTrainedModel, folder: Path, earlier: Path, repo_id: str | None) -> None:
    """Write the card, unless the `earlier` one is the user's own or relsieve is not installed."""
    if (__package__ or "").partition(".")[0] == "relsieve":
        cards = import_module("relsieve.model_cards.models")
        cards.write_card(model.config, folder, earlier, repo_id)


def _reference(instance: object) -> str:
    return f"{type(instance).__module__.rpartition('.')[2]}.{type(instance).__name__}"
