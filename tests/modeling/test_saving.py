import errno
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from relsieve import BertForNovelRelation, InputError
from tests.helpers import KNOWN, assert_same_predictions, make_rows

ROWS = make_rows(KNOWN, 3, seed=1)


@pytest.fixture
def folder(tmp_path, novel_dir):
    return shutil.copytree(novel_dir, tmp_path / "model")


def recalibrated(model):
    embeddings = model.encode(make_rows(KNOWN, 10, seed=5))
    model.set_references(embeddings[::2], torch.arange(20) // 5)
    model.calibrate(model.evidence(embeddings), model.evidence(embeddings[20:]))
    return model


def test_a_save_has_a_format_version_and_no_pickle(novel_dir):
    assert json.loads((novel_dir / "config.json").read_text())["format_version"] == 3
    assert {path.suffix for path in novel_dir.iterdir()} <= {".json", ".safetensors", ".md", ".py"}


def test_a_full_disk_leaves_the_earlier_save(folder, novel_model, monkeypatch):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(novel_model.tokenizer, "save_pretrained", full)
    with pytest.raises(OSError, match="No space"):
        recalibrated(novel_model).save_pretrained(folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("moved", range(4))
def test_a_kill_between_two_files_loads_as_the_new_model(folder, novel_model, monkeypatch, moved):
    replace, calls = Path.replace, iter(range(100))

    def dying(path, target):
        if next(calls) == moved:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            recalibrated(novel_model).save_pretrained(folder)
    loaded = BertForNovelRelation.from_pretrained(folder)
    assert_same_predictions(loaded.predict(ROWS), novel_model.predict(ROWS))


def test_a_plain_encoder_is_refused(encoder):
    with pytest.raises(InputError, match="plain bert model"):
        BertForNovelRelation.from_pretrained(encoder)


def test_a_newer_format_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 4}))
    with pytest.raises(InputError, match="upgrade relsieve"):
        BertForNovelRelation.from_pretrained(folder)


def test_a_missing_tensor_is_refused(folder):
    tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    del tensors["references"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(InputError, match="such as references"):
        BertForNovelRelation.from_pretrained(folder)


def test_a_missing_tokenizer_is_refused(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match="tokenizer"):
        BertForNovelRelation.from_pretrained(folder)
