"""Fit the screen that spares `extract` most of its passes, on a trained and frozen encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from relsieve.modeling.conformal import conformal_threshold, rows_needed
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.screen import Screen, Sentence, glimpses

LOST = 0.02  # the share of related pairs that the screen may rule out
MAX_PAIRS = 40_000
STEPS, BATCH, LEARNING_RATE, DECAY, DROPOUT = 600, 256, 2e-3, 0.1, 0.3

Contrasted = Sequence[tuple[Sentence, list[bool]]]


def fit_screen(model: BertForNovelRelation, train: Contrasted, held_out: Contrasted) -> None:
    """Give the model a screen, unless there are too few rows to vouch for one."""
    if sum(sum(related) for _, related in held_out) < rows_needed(LOST):
        return
    taught, checked = _features(model, train), _features(model, held_out)
    if not taught or not checked or taught[-1].all() or checked[-1].sum() < rows_needed(LOST):
        return
    screen = Screen(model.encoder.hidden).to(model.device)
    torch.nn.init.zeros_(screen.distances.weight)
    optimizer = torch.optim.AdamW(screen.parameters(), LEARNING_RATE, weight_decay=DECAY)
    for step in range(STEPS):
        rows = torch.randint(len(taught[0]), (BATCH,), device=model.device)
        means, distance, backward, related = (part[rows] for part in taught)
        scores = screen(dropout(means, DROPOUT), distance, backward)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        binary_cross_entropy_with_logits(scores, related.float()).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        doubts = -screen(*checked[:3])[checked[-1]]
    screen.threshold = -conformal_threshold(doubts.sort().values, LOST)
    model.screen, model.config.screened = screen, True


def _features(model: BertForNovelRelation, sentences: Contrasted) -> list[Tensor]:
    """The screen's three inputs and whether each pair is related, for the first sentences."""
    kept = []
    related: list[bool] = []
    for sentence, labels in sentences:
        if len(related) < MAX_PAIRS:
            kept.append(sentence)
            related += labels
    truth = torch.tensor(related, device=model.device)
    seen = [(*g[1:], truth[g.places]) for g in glimpses(model.encoder, model.mark, kept)]
    return [torch.cat(parts) for parts in zip(*seen, strict=True)]
