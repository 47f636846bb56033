"""The papers' metrics, as fractions. One that the rows leave undefined is None."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relsieve.modeling.rows import NOVEL, InputError

Metrics = dict[str, Any]


def compute_metrics(
    references: ArrayLike, predictions: ArrayLike, novelty: ArrayLike | None = None
) -> Metrics:
    """Score predicted labels against true ones, in which novel relations are `<novel>`.

    The means of F1 run over the labels that occur on either side, as in scikit-learn.
    """
    truth, predicted = np.asarray(references, dtype=str), np.asarray(predictions, dtype=str)
    if not len(truth) or truth.shape != predicted.shape:
        raise InputError(f"cannot score {len(predicted)} predictions against {len(truth)} labels")
    table = per_relation(truth, predicted)
    known = [scores["f1"] for name, scores in table.items() if name != NOVEL]
    novel = truth == NOVEL
    ranked = novelty is not None and novel.any() and not novel.all()
    scores = np.asarray(novelty, dtype=float)
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "macro_f1": float(np.mean([scores["f1"] for scores in table.values()])),
        "known_f1": float(np.mean(known)) if known else None,
        "novel_f1": table[NOVEL]["f1"] if novel.any() else None,
        "auroc": auroc(scores[~novel], scores[novel]) if ranked else None,
        "fpr95": fpr95(scores[~novel], scores[novel]) if ranked else None,
        "false_alarms": None if novel.all() else float(np.mean(predicted[~novel] == NOVEL)),
        "per_relation": table,
    }


def per_relation(truth: NDArray[np.str_], predicted: NDArray[np.str_]) -> dict[str, Metrics]:
    """Precision, recall, F1 and the number of true rows, for each label."""
    names, ids = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true, said = np.split(ids, 2)
    counts = (
        np.bincount(x, minlength=len(names)).tolist() for x in (true, said, true[true == said])
    )
    return {
        name: {
            "precision": hits / max(claims, 1),
            "recall": hits / max(rows, 1),
            "f1": 2 * hits / (rows + claims),
            "rows": rows,
        }
        for name, rows, claims, hits in zip(names.tolist(), *counts, strict=True)
    }


def auroc(known: NDArray[np.float64], novel: NDArray[np.float64]) -> float:
    """The chance that a novel row scores above a known one, a tie counting half."""
    known = np.sort(known)
    below, not_above = known.searchsorted(novel, "left"), known.searchsorted(novel, "right")
    return float(np.mean(below + not_above) / (2 * len(known)))


def fpr95(known: NDArray[np.float64], novel: NDArray[np.float64]) -> float:
    """The share of known rows rejected by the highest threshold that finds 95% of novel ones."""
    threshold = np.sort(novel)[-math.ceil(len(novel) * 95 / 100)]
    return float(np.mean(known >= threshold))
