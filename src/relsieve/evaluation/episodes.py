"""Evaluate a few-shot model on episodes, encoding each distinct row once."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from relsieve.datasets_scripts.episodes import Episodes, Ids, Shape
from relsieve.modeling.few_shot import BertForDProto, EpisodeRule
from relsieve.modeling.rows import NOVEL, Pair
from relsieve.runtime import embed_together

from .metrics import Metrics, compute_metrics, per_relation

_ROWS_AT_ONCE = 3000
_PAPER_BATCH = 2  # episodes


def episode_batches(
    embeddings: Tensor, episodes: Episodes, shape: Shape
) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """(E, S, d) examples, their (S,) labels, (E, Q, d) queries and their (E, Q) labels."""
    labels = torch.arange(shape.ways, device=embeddings.device).repeat_interleave(shape.shots)
    size = max(1, _ROWS_AT_ONCE // (len(labels) + episodes.queries.shape[1]))
    parts = (torch.tensor(ids, device=embeddings.device).split(size) for ids in episodes)
    for support, queries, truth in zip(*parts, strict=True):
        yield embeddings[support], labels, embeddings[queries], truth


@torch.no_grad()
def evaluate_episodes(
    model: BertForDProto,
    pairs: Sequence[Pair],
    configs: Mapping[Shape, Episodes],
    rate: float | None,
    *,
    joint: bool = False,
) -> dict[str, Metrics]:
    """The metrics of each config's episodes, all of which index `pairs`."""
    used = np.unique(np.concatenate([ids.ravel() for e in configs.values() for ids in e[:2]]))
    embeddings = torch.zeros(len(pairs), model.encoder.size, device=model.device)
    encoded = embed_together(model, model.mark([pairs[row] for row in used.tolist()]))
    embeddings[used] = model.project(encoded)
    relations = np.array([pair.relation for pair in pairs])

    results = {}
    for shape, episodes in configs.items():
        verdicts = [
            EpisodeRule(model, support, labels, rate)(queries, joint=joint)
            for support, labels, queries, _ in episode_batches(embeddings, episodes, shape)
        ]
        said = (
            torch.cat([v.closest.masked_fill(v.novel, shape.ways) for v in verdicts]).cpu().numpy()
        )
        novelty = torch.cat([v.novelty for v in verdicts]).cpu().numpy()
        # As in the paper, the classes are the N places in the support and NOTA.
        places = np.array([*map(str, range(shape.ways)), NOVEL])
        metrics = compute_metrics(
            places[episodes.labels].ravel(), places[said].ravel(), novelty.ravel()
        )
        names = np.hstack(
            [relations[episodes.support[:, :: shape.shots]], np.full((len(said), 1), NOVEL)]
        )
        truth, named = (
            np.take_along_axis(names, ids, 1).ravel() for ids in (episodes.labels, said)
        )
        results[str(shape)] = {
            "episodes": len(said),
            **metrics,
            "batch_macro_f1": batch_macro_f1(episodes.labels, said, shape.ways + 1),
            "per_relation": per_relation(truth, named),
        }
    return results


def batch_macro_f1(truth: Ids, said: Ids, classes: int) -> float:
    """Macro F1 within each batch of two episodes, then averaged: the F1 of D-Proto's tables."""
    offsets = np.arange(len(truth))[:, None] // _PAPER_BATCH * classes
    true, claimed, hits = (
        np.bincount(ids.ravel(), minlength=offsets.max() + classes).reshape(-1, classes)
        for ids in (truth + offsets, said + offsets, (truth + offsets)[truth == said])
    )
    f1 = 2 * hits / np.maximum(true + claimed, 1)
    return float(np.mean(f1.sum(axis=1) / (true + claimed > 0).sum(axis=1)))
