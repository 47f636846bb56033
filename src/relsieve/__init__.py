"""Name the relation between two entities in a sentence, and say when it is a new one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .modeling.rows import NOVEL, InputError
from .registration import register

if TYPE_CHECKING:
    from .datasets_scripts.reading import read_rows
    from .discovery.run import discover
    from .extraction.extractor import Extractor, extract
    from .modeling.configuration import DProtoConfig, NovelRelationConfig
    from .modeling.few_shot import BertForDProto
    from .modeling.novel_relation import BertForNovelRelation

__all__ = [
    "NOVEL",
    "BertForDProto",
    "BertForNovelRelation",
    "DProtoConfig",
    "Extractor",
    "InputError",
    "NovelRelationConfig",
    "discover",
    "extract",
    "read_rows",
]

# Loaded on first use, because importing torch and transformers takes seconds.
_HOMES = {
    "BertForDProto": ".modeling.few_shot",
    "DProtoConfig": ".modeling.configuration",
    "BertForNovelRelation": ".modeling.novel_relation",
    "NovelRelationConfig": ".modeling.configuration",
    "Extractor": ".extraction.extractor",
    "extract": ".extraction.extractor",
    "discover": ".discovery.run",
    "read_rows": ".datasets_scripts.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


register()
