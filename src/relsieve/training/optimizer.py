"""The optimiser and its schedule."""

import re
from collections import defaultdict

from torch import nn
from torch.optim import AdamW

from relsieve.modeling.base import RelationModel

from .task import Recipe


def make_optimizer(model: RelationModel, recipe: Recipe, weight_decay: float) -> AdamW:
    """Fused AdamW, with a group for each peak learning rate and weight decay."""
    backbone = model.encoder.backbone
    backbone.get_input_embeddings().requires_grad_(model.config.train_word_embeddings)
    layers = backbone.config.num_hidden_layers
    groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad:
            continue
        if not name.startswith("encoder.backbone."):
            rate = recipe.new_learning_rate or recipe.learning_rate
        elif layer := re.search(r"\.layers?\.(\d+)\.", name):
            rate = recipe.learning_rate * recipe.layer_decay ** (layers - 1 - int(layer[1]))
        else:
            rate = recipe.learning_rate * recipe.layer_decay ** (layers * (".embeddings." in name))
        groups[rate, weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return AdamW(
        [
            {"params": parameters, "lr": rate, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), parameters in groups.items()
        ],
        fused=True,
    )


def schedule(step: int, total: int, warmup: int | None) -> float:
    """The share of the peak learning rate at a step: straight up, then straight down."""
    warmup = total // 10 if warmup is None else warmup
    return (step + 1) / warmup if step < warmup else (total - step) / (total - warmup)
