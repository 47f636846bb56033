"""Evaluate a model on labelled rows."""

from collections.abc import Sequence
from functools import partial

from relsieve.modeling.predictor import Predictor
from relsieve.modeling.rows import NOVEL, Pair, respelled
from relsieve.runtime import together

from .metrics import Metrics, compute_metrics
from .scores import score_sample


def evaluate_rows(
    model: Predictor, pairs: Sequence[Pair], support: Sequence[Pair] | None, rate: float | None
) -> Metrics:
    """A row counts as novel when its relation is none that the model or the examples know."""
    judge = model.judge(support, rate)
    pairs = respelled(pairs, judge.relations)
    predictions = together(partial(model.predict_with, judge), pairs)
    novelty = [prediction["novelty"] for prediction in predictions]
    novel = {str(pair.relation) for pair in pairs}.difference(judge.relations)
    metrics = compute_metrics(
        [NOVEL if pair.relation in novel else str(pair.relation) for pair in pairs],
        [prediction["label"] for prediction in predictions],
        novelty,
    )
    scores = score_sample(
        [p.relation in novel for p in pairs], novelty, pairs, set(judge.relations)
    )
    return {"rows": len(pairs), **metrics, "novel_relations": sorted(novel), "scores": scores}
