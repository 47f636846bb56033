"""The metrics as a module of the `evaluate` library. `evaluate.load` takes this file's path."""

from typing import Any

import datasets
import evaluate

from relsieve.evaluation.metrics import compute_metrics


class NovelRelationMetric(evaluate.Metric):  # type: ignore[misc]
    """Give `predictions` and `references` as label names, and each row's `novelty`."""

    def _info(self) -> Any:
        labels = {"predictions": datasets.Value("string"), "references": datasets.Value("string")}
        return evaluate.MetricInfo(
            description="Accuracy, F1 and ranking metrics for novel relation detection.",
            citation="",
            inputs_description="Novel relations are labelled <novel> in the references.",
            features=datasets.Features(**labels, novelty=datasets.Value("float64")),
        )

    def _compute(
        self, predictions: list[str], references: list[str], novelty: list[float]
    ) -> dict[str, Any]:
        return compute_metrics(references, predictions, novelty)
