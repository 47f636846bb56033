"""Evaluate a model on labelled rows."""

from collections.abc import Sequence

from relsieve.modeling.base import RelationModel, answer
from relsieve.modeling.rows import NOVEL, Pair, respelled
from relsieve.runtime import embed_together

from .metrics import Metrics, compute_metrics


def evaluate_rows(
    model: RelationModel, pairs: Sequence[Pair], support: Sequence[Pair] | None, rate: float | None
) -> Metrics:
    """A row counts as novel when its relation is none that the model or the examples know."""
    judge = model.judge(support, rate)
    pairs = respelled(pairs, judge.relations)
    predictions = answer(judge, embed_together(model, model.mark(pairs)))
    novel = {str(pair.relation) for pair in pairs}.difference(judge.relations)
    metrics = compute_metrics(
        [NOVEL if pair.relation in novel else str(pair.relation) for pair in pairs],
        [prediction["label"] for prediction in predictions],
        [prediction["novelty"] for prediction in predictions],
    )
    return {"rows": len(pairs), **metrics, "novel_relations": sorted(novel)}
