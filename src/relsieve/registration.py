"""Make the Auto classes and `pipeline` know our models, once the program imports transformers.

Importing it here would cost every command seconds, `--help` included.
"""

import sys
from collections.abc import Callable
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def _register_models() -> None:
    from transformers import AutoConfig, AutoModel

    from .baselines.catalogue import MODELS

    for model in MODELS.values():
        AutoConfig.register(model.config_class.model_type, model.config_class, exist_ok=True)
        AutoModel.register(model.config_class, model, exist_ok=True)


def _register_pipelines() -> None:
    from transformers import AutoModel
    from transformers.pipelines import PIPELINE_REGISTRY

    from .modeling.configuration import DProtoConfig, NovelRelationConfig
    from .modeling.pipelines import RelationPipeline

    for config in (NovelRelationConfig, DProtoConfig):
        PIPELINE_REGISTRY.register_pipeline(config.TASK, RelationPipeline, pt_model=AutoModel)


class _AfterImport(MetaPathFinder):
    """Runs each action after its module's import, but never while one of ours is half imported."""

    def __init__(self, actions: dict[str, Callable[[], None]]):
        self.actions, self.finding, self.depth = actions, False, 0

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        watched = name in self.actions or name.startswith(
            ("relsieve.modeling.", "relsieve.baselines.")
        )
        if self.finding or not watched:
            return None
        self.finding = True
        try:
            spec = find_spec(name)
        finally:
            self.finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                self.depth += 1
                try:
                    execute(module)
                finally:
                    self.depth -= 1
                self.act()

            spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec

    def act(self) -> None:
        if self.depth == 0:
            self.depth += 1
            try:
                for name in [name for name in self.actions if name in sys.modules]:
                    self.actions.pop(name)()
            finally:
                self.depth -= 1


def register() -> None:
    hook = _AfterImport(
        {"transformers": _register_models, "transformers.pipelines": _register_pipelines}
    )
    sys.meta_path.insert(0, hook)
    hook.act()
