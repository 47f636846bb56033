import shutil

import pytest
import torch

from relsieve import NOVEL, BertForDProto, BertForNovelRelation, InputError, extract
from relsieve.export.graph import trace
from relsieve.modeling.exported import OnnxEncoder
from relsieve.runtime import load_model
from tests.helpers import (
    KNOWN,
    ROOT,
    VERBS,
    assert_same_predictions,
    make_crowded,
    make_rows,
    python,
    read_jsonl,
    run,
    save_tiny_encoder,
    write_jsonl,
)

ROWS = make_rows(VERBS, 10, seed=3)


@pytest.fixture(scope="module")
def int8_dir(tmp_path_factory, listed_dir):
    folder = tmp_path_factory.mktemp("int8")
    assert run("export", listed_dir, output_dir=folder, int8=True) == 0
    return folder


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "modernbert"])
def test_the_graph_equals_the_encoder(tmp_path, kind):
    model = BertForDProto.from_encoder(save_tiny_encoder(tmp_path, kind), max_length=64)
    graph = OnnxEncoder(model.config)
    graph.load(trace(model.encoder, int8=False))
    for rows in (ROWS, ROWS[:1]):
        assert torch.allclose(graph(**model.tokenize(rows)), model.encode(rows), atol=1e-5)


def test_a_single_precision_export_predicts_as_its_model_even_without_relsieve(
    tmp_path, novel_dir, novel_model
):
    assert run("export", novel_dir, output_dir=tmp_path / "m") == 0
    exported = BertForNovelRelation.from_pretrained(tmp_path / "m")
    assert_same_predictions(exported.predict(ROWS), novel_model.predict(ROWS))
    assert str(ROOT).encode() not in (tmp_path / "m/encoder.onnx").read_bytes()
    code = f"""
import sys; sys.modules["relsieve"] = None
from transformers import AutoModel
model = AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
print(model.predict([{ROWS[0]}])[0]["closest"])
"""
    assert (
        python(code, tmp_path / "m", cwd=tmp_path, HF_HOME=tmp_path / "home").strip() == "directed"
    )


def test_in_int8_no_row_changes_another(int8_dir):
    model = load_model(str(int8_dir))
    rows = [*ROWS, {"text": "9 ! " * 80 + "x y", "head": "x", "tail": "y"}]
    assert_same_predictions(model.predict(rows), [model.predict([row])[0] for row in rows])


def test_threads_that_share_the_rows_out_change_no_answer(int8_dir, monkeypatch):
    alone = load_model(str(int8_dir)).encode(ROWS)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    model = load_model(str(int8_dir))
    assert torch.allclose(model.encode(ROWS[:1]), alone[:1], atol=1e-6)
    assert torch.allclose(model.encode(ROWS), alone, atol=1e-6)
    assert set(model.encoder.sessions) == {1, 2}


def test_an_int8_folder_works_wherever_a_model_does(int8_dir, listed_dir, tmp_path):
    rows = make_crowded(KNOWN, 150, seed=8)
    source = write_jsonl(tmp_path / "rows.jsonl", rows)
    assert run("predict", int8_dir, source, output=tmp_path / "out.jsonl") == 0
    labels = [row["label"] for row in read_jsonl(tmp_path / "out.jsonl")]
    before = [p["label"] for p in load_model(str(listed_dir)).predict(rows)]
    assert abs(labels.count(NOVEL) - before.count(NOVEL)) < 0.03 * len(rows)
    assert sum(map(str.__eq__, labels, before, strict=True)) > 0.9 * len(rows)
    assert run("discover", int8_dir, source, output_dir=tmp_path / "found") == 0
    assert run("evaluate", model_name_or_path=int8_dir, test_file=source) == 0
    load_model(str(int8_dir)).save_pretrained(tmp_path / "again")
    assert len(extract(load_model(str(tmp_path / "again")), rows[:40])) > 25


def test_a_few_shot_model_is_recalibrated_on_the_users_rows(tmp_path, fewshot_dir, fewshot_model):
    rows = write_jsonl(tmp_path / "rows.jsonl", make_rows(VERBS[8:12], 60, seed=4))
    assert (
        run("export", fewshot_dir, output_dir=tmp_path / "m", int8=True, calibration_file=rows) == 0
    )
    exported, examples = load_model(str(tmp_path / "m")), make_rows(VERBS[:8], 5)
    assert 0 < (exported.quantiles - fewshot_model.quantiles).abs().max() < 0.2
    first, second = (
        [p["label"] for p in m.predict(ROWS, support=examples)] for m in (exported, fewshot_model)
    )
    assert sum(map(str.__eq__, first, second, strict=True)) > 0.95 * len(ROWS)


def test_what_cannot_be_exported_trained_or_loaded_is_refused(
    int8_dir, listed_dir, novel_flags, tmp_path, capsys
):
    assert run("export", listed_dir, output_dir=listed_dir, overwrite_output_dir=True) == 2
    assert run("export", listed_dir, output_dir=int8_dir) == 2
    assert run("export", int8_dir, output_dir=tmp_path / "twice") == 2
    assert (
        run("train", output_dir=tmp_path / "m", **novel_flags | {"model_name_or_path": int8_dir})
        == 2
    )
    errors = capsys.readouterr().err
    assert all(
        cause in errors
        for cause in ("replace the model", "not empty", "or an export", "cannot be trained")
    )
    (shutil.copytree(int8_dir, tmp_path / "cut") / "encoder.onnx").write_bytes(b"half")
    with pytest.raises(InputError, match="is damaged"):
        load_model(str(tmp_path / "cut"))
