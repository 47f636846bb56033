"""What the training loop needs from a method, and what the methods share."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from relsieve.modeling.base import RelationModel
from relsieve.modeling.conformal import check_rate
from relsieve.modeling.rows import InputError
from relsieve.runtime import loading
from relsieve.settings import TrainingSettings

Model = TypeVar("Model", bound=RelationModel)
_REFERENCE_WIDTH = 384


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to optimise. The flags of the same names override these."""

    learning_rate: float
    per_device_train_batch_size: int
    num_train_epochs: float
    early_stopping_patience: int
    max_grad_norm: float = 1.0
    max_steps: int | None = None
    eval_steps: int | None = None
    warmup_steps: int | None = None  # None is a tenth of the steps
    min_steps: int = 1  # so that a small file is trained for long enough
    keep_pretrained: float = 0.0  # how far the encoder is moved back to its start, at the end
    new_learning_rate: float | None = None  # for the markers and the head
    scale_with_width: bool = False  # whether `learning_rate` is meant for a width of 384


class Task(ABC):
    """A model with its data: the batches to train it on, a validation score and a last step."""

    RECIPES: ClassVar[dict[str, Recipe]]
    model: RelationModel
    recipe: Recipe
    epoch_batches: float  # batches in one pass over the training rows
    data: object  # the rows, which a resumed run must match
    summary: dict[str, Any]  # sizes, for the log and the card

    def __init__(self, settings: TrainingSettings):
        self.settings = settings

    @abstractmethod
    def batch(self, index: int) -> dict[str, Tensor]:
        """The arguments of `forward` for a batch. They depend on `index` and the seed alone."""

    @abstractmethod
    def validate(self) -> float | None:
        """The model's accuracy on validation data, or None where there is too little of it."""

    @abstractmethod
    def calibrate(self, fit: Callable[["Task"], object]) -> None:
        """Set the trained model's thresholds. `fit` trains another task, should that help."""

    def start(self, kind: type[Model], **config: Any) -> Model:
        """Make the model to train, and settle the recipe for it."""
        settings = self.settings
        config |= _parse_overrides(settings.config_overrides, kind)
        if settings.false_alarm_rate is not None:
            config["false_alarm_rate"] = check_rate(settings.false_alarm_rate)
        with loading(settings.model_name_or_path):
            model = kind.from_encoder(settings.model_name_or_path, recipe=settings.recipe, **config)

        recipe = self.RECIPES[settings.recipe]
        if recipe.scale_with_width:
            ratio = min(1.0, _REFERENCE_WIDTH / model.encoder.backbone.config.hidden_size)
            recipe = replace(recipe, learning_rate=recipe.learning_rate * ratio**2)
        if settings.num_train_epochs is not None:
            recipe = replace(recipe, min_steps=1, max_steps=None)
        given = {f.name: getattr(settings, f.name, None) for f in fields(recipe)}
        self.recipe = replace(recipe, **{k: v for k, v in given.items() if v is not None})
        return model

    def steps(self, batches_per_step: int) -> tuple[int, int]:
        """The optimiser steps of the whole run, and those between two validations."""
        recipe, epoch = self.recipe, self.epoch_batches / batches_per_step
        total = recipe.max_steps or max(
            math.ceil(recipe.num_train_epochs * epoch), recipe.min_steps
        )
        return total, recipe.eval_steps or math.ceil(max(epoch, total / 30))


def _parse_overrides(text: str | None, kind: type[RelationModel]) -> dict[str, Any]:
    """`name=value,...` as config settings, each checked against its declared type."""
    types = kind.config_class.adjustable()
    overrides = {}
    for item in text.split(",") if text else []:
        name, _, written = (part.strip() for part in item.partition("="))
        if name not in types:
            raise InputError(f"--config_overrides: no setting {name!r}; choose {', '.join(types)}")
        try:
            value = json.loads({"none": "null"}.get(written.lower(), written.lower()))
        except ValueError:
            value = written
        if type(value) is int and isinstance(0.0, types[name]):
            value = float(value)
        if not isinstance(value, types[name]) or (isinstance(value, int | float) and value < 0):
            raise InputError(f"--config_overrides: {written!r} is not a value that {name} can take")
        overrides[name] = value
    return overrides
