"""What the training loop needs from a method, and what the methods share."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from torch import Tensor, nn

from relsieve.modeling.base import RelationModel
from relsieve.modeling.conformal import check_rate
from relsieve.modeling.rows import InputError, Pair
from relsieve.runtime import loading
from relsieve.settings import TrainingSettings

from .distillation import Teacher
from .masking import mask_words

_REFERENCE_WIDTH = 384
_REMEMBERED = 200_000  # marked rows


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
    min_steps: int = 0  # so that a small file is trained for long enough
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
        self.teacher: Teacher | None = None
        self._marked: dict[Pair, list[int]] = {}

    @abstractmethod
    def rows(self, index: int) -> tuple[list[Pair], Tensor]:
        """A batch's rows and labels. They depend on `index` and the seed alone."""

    def collate(self, pairs: list[Pair], labels: Tensor) -> dict[str, Tensor]:
        """The arguments of `forward`. Each row is tokenised once."""
        if len(self._marked) > _REMEMBERED:
            self._marked.clear()
        new = [pair for pair in pairs if pair not in self._marked]
        self._marked.update(zip(new, self.model.mark(new), strict=True))
        return self.model.collate(pairs, [self._marked[pair] for pair in pairs], labels)

    def loss(self, model: nn.Module, index: int) -> Tensor:
        """The loss on a batch. `model` is the task's own, as Accelerate has wrapped it."""
        pairs, labels = self.rows(index)
        batch = self.collate(pairs, labels)
        output = model(**batch | {"input_ids": mask_words(self.model, batch["input_ids"])})
        loss: Tensor = output.loss
        return loss + self.teacher.loss(pairs, output.hidden_states[0]) if self.teacher else loss

    @abstractmethod
    def validate(self) -> float | None:
        """The model's accuracy on validation data, or None where there is too little of it."""

    @abstractmethod
    def calibrate(self, fit: Callable[[Task], object]) -> None:
        """Set the trained model's thresholds. `fit` trains another task, should that help."""

    def start[Model: RelationModel](self, kind: type[Model], **config: Any) -> Model:
        """Make the model to train, and settle the recipe for it."""
        settings = self.settings
        config |= _parse_overrides(settings.config_overrides, kind)
        if settings.false_alarm_rate is not None:
            config["false_alarm_rate"] = check_rate(settings.false_alarm_rate)
        name, untrained = settings.model_name_or_path, settings.num_train_epochs == 0
        with loading(name):
            model = kind.from_encoder(name, recipe=settings.recipe, whole=untrained, **config)
        if settings.teacher:
            self.teacher = Teacher(settings.teacher, model)

        recipe = self.RECIPES[settings.recipe]
        if recipe.scale_with_width:
            ratio = min(1.0, _REFERENCE_WIDTH / model.encoder.hidden)
            recipe = replace(recipe, learning_rate=recipe.learning_rate * ratio**2)
        if settings.num_train_epochs is not None:
            recipe = replace(recipe, min_steps=0, max_steps=None)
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
        if value is None and types[name] is str:
            value = written.lower()
        if type(value) is int and isinstance(0.0, types[name]):
            value = float(value)
        if not isinstance(value, types[name]) or (isinstance(value, int | float) and value < 0):
            raise InputError(f"--config_overrides: {written!r} is not a value that {name} can take")
        if name.endswith("_masking") and value > 1:
            raise InputError(f"--config_overrides: {name} is a chance, from 0 to 1")
        overrides[name] = value
    return overrides
