"""Evaluate a few-shot model on episodes, encoding each distinct row once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from relsieve.baselines.episodic import PrototypeBaseline
from relsieve.datasets_scripts.episodes import Episodes, Ids, Shape
from relsieve.modeling.few_shot import BertForDProto, EpisodeRule
from relsieve.modeling.predictor import Predictor, Verdicts
from relsieve.modeling.rows import NOVEL, InputError, Pair
from relsieve.runtime import embed_together

from .metrics import Metrics, compute_metrics, per_relation
from .scores import score_sample

_ROWS_AT_ONCE = 3000
_PAPER_BATCH = 2  # episodes


class Batch(NamedTuple):
    support: Tensor  # (E, S, d)
    labels: Tensor  # (S,)
    names: Tensor | None  # (E, N, d)
    queries: Tensor  # (E, Q, d)
    truth: Tensor  # (E, Q)


def names_of_rows(model: BertForDProto, pairs: Sequence[Pair]) -> Tensor | None:
    """The projected name of each row's relation, unless the model ignores names. -> (rows, d)"""
    relations, which = np.unique([str(pair.relation) for pair in pairs], return_inverse=True)
    names = model.encode_names(relations.tolist())
    return None if names is None else names[which]


def episode_batches(
    embeddings: Tensor, names: Tensor | None, episodes: Episodes, shape: Shape
) -> Iterator[Batch]:
    """The episodes index the rows of `embeddings` and of `names`."""
    labels = torch.arange(shape.ways, device=embeddings.device).repeat_interleave(shape.shots)
    size = max(1, _ROWS_AT_ONCE // (len(labels) + episodes.queries.shape[1]))
    parts = (torch.tensor(ids, device=embeddings.device).split(size) for ids in episodes)
    for support, queries, truth in zip(*parts, strict=True):
        own = None if names is None else names[support[:, :: shape.shots]]
        yield Batch(embeddings[support], labels, own, embeddings[queries], truth)


@torch.no_grad()
def judge_episodes(
    model: Predictor,
    pairs: Sequence[Pair],
    configs: Mapping[Shape, Episodes],
    rate: float | None,
    *,
    joint: bool = False,
) -> dict[Shape, Verdicts]:
    """The (E, Q) verdicts on each config's episodes, all of which index `pairs`."""
    if joint and not isinstance(model, BertForDProto):
        raise InputError("--joint_plof goes with the method dproto")
    if not isinstance(model, BertForDProto | PrototypeBaseline):
        return {shape: _read(model, pairs, own, shape, rate) for shape, own in configs.items()}
    drawn = np.concatenate([ids.ravel() for e in configs.values() for ids in e[:2]])
    used = np.unique(drawn).tolist()
    embeddings = torch.zeros(len(pairs), model.encoder.size, device=model.device)
    embeddings[used] = model.project(embed_together(model, [pairs[row] for row in used]))
    names = names_of_rows(model, pairs) if isinstance(model, BertForDProto) else None

    def decide(batch: Batch) -> Verdicts:
        if isinstance(model, PrototypeBaseline):
            return model.rule(batch.support, batch.labels, rate)(batch.queries)
        rule = EpisodeRule(model, batch.support, batch.labels, rate, batch.names)
        return rule(batch.queries, joint=joint)

    return {
        shape: _joined(map(decide, episode_batches(embeddings, names, episodes, shape)))
        for shape, episodes in configs.items()
    }


def _read(
    model: Predictor, pairs: Sequence[Pair], episodes: Episodes, shape: Shape, rate: float | None
) -> Verdicts:
    """For the methods that read an episode's examples and queries together."""
    verdicts = []
    for support, queries in zip(
        tqdm(episodes.support, unit="episode"), episodes.queries, strict=True
    ):
        examples = [pairs[row] for row in support]
        judge = model.judge(examples, rate)
        names = [example.relation for example in examples[:: shape.shots]]
        places = torch.tensor([names.index(name) for name in judge.relations])
        closest, *rest = (
            part.cpu()[None] for part in judge(model.represent([pairs[row] for row in queries]))
        )
        verdicts.append(Verdicts(places[closest], *rest))
    return _joined(verdicts)


def _joined(parts: Iterable[Verdicts]) -> Verdicts:
    return Verdicts(*map(torch.cat, zip(*parts, strict=True)))


def evaluate_episodes(
    model: Predictor,
    pairs: Sequence[Pair],
    configs: Mapping[Shape, Episodes],
    rate: float | None,
    *,
    joint: bool = False,
) -> dict[str, Metrics]:
    """The metrics of each config's episodes."""
    relations, results = np.array([pair.relation for pair in pairs]), {}
    for shape, verdicts in judge_episodes(model, pairs, configs, rate, joint=joint).items():
        episodes = configs[shape]
        said = verdicts.closest.masked_fill(verdicts.novel, shape.ways).cpu().numpy()
        novelty = verdicts.novelty.cpu().numpy()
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
            "accuracy_interval": float(
                1.96 * (said == episodes.labels).mean(axis=1).std() / len(said) ** 0.5
            ),
            "batch_macro_f1": batch_macro_f1(episodes.labels, said, shape.ways + 1),
            "per_relation": per_relation(truth, named),
            "scores": score_sample(
                episodes.labels == shape.ways, novelty, pairs, set(names[0, :-1])
            ),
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
