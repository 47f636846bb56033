"""The optimiser and its schedule."""

from collections import defaultdict

from torch import nn
from torch.optim import AdamW

from relsieve.modeling.base import RelationModel

from .task import Recipe


def is_pretrained(name: str) -> bool:
    return name.startswith("encoder.backbone.")


def make_optimizer(model: RelationModel, recipe: Recipe, weight_decay: float) -> AdamW:
    """Fused AdamW, with a group for each peak learning rate and weight decay."""
    backbone = model.encoder.backbone
    backbone.get_input_embeddings().requires_grad_(model.config.train_word_embeddings)
    groups: dict[tuple[float, float], list[nn.Parameter]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        if not parameter.requires_grad:
            continue
        rate = recipe.learning_rate
        if not is_pretrained(name):
            rate = recipe.new_learning_rate or rate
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
