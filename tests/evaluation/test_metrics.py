import evaluate
import numpy as np
import pytest
from sklearn import metrics as sk

from relsieve.evaluation import metric
from relsieve.evaluation.metrics import compute_metrics


@pytest.mark.parametrize("seed", range(5))
def test_metrics_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(["a", "b", "never said", "<novel>"], 200 + seed * 7)
    said = rng.choice(["a", "b", "never true", "<novel>"], len(truth))
    novel = truth == "<novel>"
    novelty = (rng.random(len(truth)) + 0.3 * novel).round(1)  # with many ties
    ours = compute_metrics(truth, said, novelty)

    known = ["a", "b", "never said", "never true"]
    false, true, _ = sk.roc_curve(novel, novelty, drop_intermediate=False)
    table = ours.pop("per_relation")
    assert ours == pytest.approx(
        {
            "accuracy": sk.accuracy_score(truth, said),
            "macro_f1": sk.f1_score(truth, said, average="macro"),
            "known_f1": sk.f1_score(truth, said, labels=known, average="macro"),
            "novel_f1": sk.f1_score(novel, said == "<novel>"),
            "auroc": sk.roc_auc_score(novel, novelty),
            "fpr95": false[np.argmax(true >= 0.95)],
            "false_alarms": 1 - sk.recall_score(~novel, said != "<novel>"),
        }
    )
    expected = sk.precision_recall_fscore_support(
        truth, said, labels=list(table), average=None, zero_division=0
    )
    np.testing.assert_allclose(
        [list(row.values()) for row in table.values()], np.transpose(expected)
    )


def test_undefined_metrics_are_none():
    ours = compute_metrics(["a", "b"], ["a", "<novel>"], [0.1, 0.9])
    assert (ours["novel_f1"], ours["auroc"], ours["fpr95"]) == (None, None, None)
    assert compute_metrics(["<novel>"], ["<novel>"], [0.1])["known_f1"] is None


def test_the_evaluate_module_gives_the_same(tmp_path):
    inputs = {
        "references": ["a", "b", "<novel>"],
        "predictions": ["a", "<novel>", "<novel>"],
        "novelty": [0.1, 0.9, 0.8],
    }
    for module in (
        metric.NovelRelationMetric(cache_dir=tmp_path),
        evaluate.load(metric.__file__, cache_dir=tmp_path),
    ):
        assert module.compute(**inputs) == compute_metrics(**inputs)
