"""Fit the screen that spares `extract` most of its passes, on a trained and frozen encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from relsieve.modeling.conformal import conformal_threshold
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.predictor import answer
from relsieve.modeling.rows import Pair
from relsieve.modeling.screen import Screen, Sentence, glimpses

LOST = 0.02  # the share of the model's true triples that the screen may rule out
MIN_FOUND = 100  # held-out ones, to set that threshold on
MAX_PAIRS = 40_000
STEPS, BATCH, LEARNING_RATE, DECAY, DROPOUT = 600, 256, 2e-3, 0.1, 0.3

Contrasted = Sequence[tuple[Sentence, list[bool]]]


def fit_screen(model: BertForNovelRelation, train: Contrasted, held_out: list[Pair]) -> None:
    """Give the model a screen, unless there are too few related rows held out to vouch for one."""
    embeddings = model.encode(held_out)
    answers = answer(model.judge(None, model.resolve_rate(None) or 0), embeddings)
    sure = (model.relatedness(embeddings) >= model.confidence).tolist()
    found = [
        (Sentence(pair.text, (pair.head, pair.tail), [(0, 1)]), [True])
        for pair, given, related in zip(held_out, answers, sure, strict=True)
        if related and given["label"] == pair.relation
    ]
    if not (checked := _features(model, found)) or len(checked[0]) < MIN_FOUND:
        return
    if not (taught := _features(model, train)) or taught[-1].all():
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
        doubts = -screen(*checked[:3])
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
