import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

from relsieve import NOVEL, BertForDProto
from relsieve.datasets_scripts.episodes import Pool, Shape
from relsieve.evaluation.episodes import batch_macro_f1, evaluate_episodes
from relsieve.modeling.rows import parse_rows
from tests.helpers import UNSEEN, VERBS, make_rows, run, write_jsonl


def scored(folder, **options):
    assert run("evaluate", output_dir=folder, **options) == 0
    return json.loads((folder / "metrics.json").read_text())


@pytest.mark.parametrize(
    ("folder", "names"), [("fewshot_dir", None), ("fewshot_dir", 0.0), ("dproto_paper_dir", None)]
)
def test_batched_episodes_equal_predict(request, folder, names):
    model = BertForDProto.from_pretrained(request.getfixturevalue(folder))
    model.config.name_agreement, model.named_quantiles = names, model.quantiles + 0.3
    pairs, shape = parse_rows(make_rows(VERBS[9:], 10), labelled=True), Shape(3, 3, "fixed", 50)
    episodes, right = Pool(pairs).draw(shape, 30, 0), []
    for support, queries, labels in zip(*episodes, strict=True):
        answers = model.predict([pairs[n] for n in queries], support=[pairs[n] for n in support])
        for n, label, answer in zip(queries, labels, answers, strict=True):
            right.append(answer["label"] == (NOVEL if label == 3 else pairs[n].relation))
    metrics = evaluate_episodes(model, pairs, {shape: episodes}, None)[str(shape)]
    assert metrics["accuracy"] == pytest.approx(np.mean(right))


def test_batch_f1_equals_scikit_learn():
    truth, said = np.random.default_rng(0).integers(6, size=(2, 41, 3))
    expected = [
        f1_score(truth[n : n + 2].ravel(), said[n : n + 2].ravel(), average="macro")
        for n in range(0, 41, 2)
    ]
    assert batch_macro_f1(truth, said, 6) == pytest.approx(np.mean(expected))


def test_several_configs_encode_each_row_once(tmp_path, fewshot_dir, nota_dir, monkeypatch):
    embed, counts = BertForDProto.embed, []
    monkeypatch.setattr(BertForDProto, "embed", lambda m, r: counts.append(len(r)) or embed(m, r))
    names = [f"5way-5shot-random-nota{rate}" for rate in (15, 30, 50)]
    data = {"dataset_name": nota_dir, "dataset_config_name": ",".join(names)}
    metrics = scored(tmp_path, model_name_or_path=fewshot_dir, **data)
    episodes, _ = counts  # the second is for the map
    assert episodes <= 120
    assert metrics["accuracy"] == pytest.approx(
        np.mean([metrics["configs"][n]["accuracy"] for n in names])
    )


def test_the_joint_form_is_there_for_the_paper(tmp_path, dproto_paper_dir, nota_dir):
    options = {"dataset_name": nota_dir, "dataset_config_name": "5way-5shot-fixed-nota50"}
    options["model_name_or_path"] = dproto_paper_dir
    assert (
        scored(tmp_path, **options)["auroc"]
        != scored(tmp_path, joint_plof=True, **options)["auroc"]
    )


def test_a_file_is_scored_in_episodes_or_against_examples(tmp_path, fewshot_dir, novel_dir):
    rows = write_jsonl(tmp_path / "test.jsonl", make_rows(VERBS[10:], 10))
    examples = write_jsonl(tmp_path / "examples.jsonl", make_rows(UNSEEN, 5, seed=1))
    options = {"model_name_or_path": fewshot_dir, "test_file": rows}
    assert scored(tmp_path, **options)["episodes"] == 5000
    assert scored(tmp_path, support=examples, **options)["novel_relations"] == sorted(VERBS[10:12])
    assert run("evaluate", episodes="9way-1shot-fixed-nota50", **options) == 2
    options["model_name_or_path"] = novel_dir
    assert run("evaluate", episodes="2way-1shot-fixed-nota50", **options) == 2
