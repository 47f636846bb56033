"""The real clients against a Hub on loopback. Loading happens in new processes, with no cache."""

import json
import shlex
import shutil

import pytest

from relsieve import InputError
from relsieve.training.loop import Loop
from tests.helpers import (
    KNOWN,
    UNSEEN,
    assert_same_predictions,
    flags,
    launch_two,
    make_rows,
    python,
    run,
)
from tests.hub_server import READ_TOKEN, Repo

ROWS, EXAMPLES = make_rows(KNOWN + UNSEEN, 3, seed=1), make_rows(UNSEEN, 3, seed=2)
MODEL = ("model", "tester/model")

WITHOUT_RELSIEVE = """
import json, sys
sys.modules["relsieve"] = None
from transformers import AutoModel, pipeline
rows, examples = json.loads(sys.argv[1])
answers = []
for repo, task, options in [
    ("tester/novel", "novel-relation-detection", {}),
    ("tester/fewshot", "few-shot-relation-classification", {"support": examples}),
]:
    model = AutoModel.from_pretrained(repo, trust_remote_code=True)
    assert type(model).__module__.startswith("transformers_modules")
    answers.append(model.predict(rows, **options))
    answers.append(pipeline(task, model=repo, trust_remote_code=True)(rows, **options))
    model.save_pretrained("again")
    answers.append(pipeline(task, model="again", trust_remote_code=True)(rows, **options))
print(json.dumps(answers))
"""

LOAD_DATASETS = """
import json, sys, datasets
datasets.config.USE_PARQUET_EXPORT = False
for name, config in json.loads(sys.argv[1]).items():
    local = datasets.load_dataset(name, config, split="test").to_list()
    assert datasets.load_dataset(f"tester/{name}", config, split="test").to_list() == local
    streamed = datasets.load_dataset(f"tester/{name}", config, split="test", streaming=True)
    assert list(streamed) == local
    print(len(local))
"""


@pytest.fixture
def train_flags(novel_flags, tmp_path):
    return novel_flags | {"max_steps": 2, "output_dir": tmp_path / "model", "push_to_hub": True}


def test_both_models_come_back_without_relsieve(hub, novel_model, fewshot_model, tmp_path):
    novel_model.push_to_hub("tester/novel")
    fewshot_model.push_to_hub("fewshot")
    answers = json.loads(python(WITHOUT_RELSIEVE, json.dumps([ROWS, EXAMPLES]), cwd=tmp_path))
    expected = [novel_model.predict(ROWS)] * 3 + [fewshot_model.predict(ROWS, support=EXAMPLES)] * 3
    for theirs, ours in zip(answers, expected, strict=True):
        assert_same_predictions(theirs, ours)


def test_with_relsieve_no_remote_code_runs(hub, novel_model, tmp_path):
    novel_model.push_to_hub("tester/model")
    hub.repos[MODEL].files = {k: v for k, v in hub.repos[MODEL].files.items() if k[-3:] != ".py"}
    code = """
import json, sys, relsieve
from transformers import AutoModel, pipeline
assert type(AutoModel.from_pretrained("tester/model")) is relsieve.BertForNovelRelation
model = relsieve.BertForNovelRelation.from_pretrained("tester/model")
rows = json.loads(sys.argv[1])
print(json.dumps([model.predict(rows), pipeline("novel-relation-detection", "tester/model")(rows)]))
"""
    for answers in json.loads(python(code, json.dumps(ROWS), cwd=tmp_path)):
        assert_same_predictions(answers, novel_model.predict(ROWS))


def test_training_pushes_one_private_commit_of_the_model_alone(hub, train_flags, train_file):
    folder = train_flags["output_dir"]
    folder.mkdir()
    shutil.copy(train_file, folder / "secret.json")
    assert run("train", **train_flags, overwrite_output_dir=True, report_to="tensorboard") == 0
    repo = hub.repos[MODEL]
    assert (repo.private, repo.commits) == (True, 1)
    assert {name for name in repo.files if not name.endswith(".py")} == {
        "README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json",
    }  # fmt: skip
    everything = b"".join(repo.files.values())
    assert b'model="tester/model"' in repo.files["README.md"]
    assert str(train_file.parent.parent).encode() not in everything
    assert not any(row["text"].encode() in everything for row in make_rows(KNOWN, 600))


def test_of_two_processes_one_pushes(hub, train_flags):
    done = launch_two("train.py", *flags(**train_flags))
    assert done.returncode == 0, done.stderr
    assert hub.repos[MODEL].commits == 1


def test_a_public_repository_needs_consent(hub, novel_model, tmp_path):
    hub.repos[MODEL] = Repo(private=False)
    with pytest.raises(InputError, match="is public"):
        novel_model.push_to_hub("tester/model")
    with pytest.raises(InputError, match="is public"):
        novel_model.save_pretrained(tmp_path / "model", push_to_hub=True)
    assert not hub.repos[MODEL].files
    novel_model.push_to_hub("tester/model", private=False)
    novel_model.push_to_hub("tester/new", private=False)
    assert hub.repos[MODEL].commits == 1
    assert not hub.repos["model", "tester/new"].private


@pytest.mark.parametrize(
    ("options", "existing", "message"),
    [
        ({"hub_token": "hf_wrong"}, None, "write token"),
        ({"hub_token": READ_TOKEN}, Repo(private=True), "write token"),
        ({"hub_model_id": "not a/valid/name"}, None, "does not accept"),
        ({}, Repo(private=False), "--hub_public_repo"),
    ],
)
def test_a_bad_destination_stops_before_training(
    hub, train_flags, monkeypatch, capsys, options, existing, message
):
    if existing:
        hub.repos[MODEL] = existing
    monkeypatch.delattr(Loop, "run")
    assert run("train", **train_flags, **options) == 2
    assert message in capsys.readouterr().err
    assert not train_flags["output_dir"].exists()


def test_a_repository_made_public_during_training_gets_nothing(hub, train_flags, monkeypatch):
    monkeypatch.setattr(Loop, "_validate", lambda _: setattr(hub.repos[MODEL], "private", False))
    assert run("train", **train_flags) == 2
    assert not hub.repos[MODEL].files
    assert (train_flags["output_dir"] / "model.safetensors").exists()


@pytest.mark.parametrize(
    "faults", [{"commit": 500}, {"put": 503}, {"put": "cut"}, {"commit": "cut"}]
)
def test_a_failed_upload_prints_a_command_that_mends_it(hub, train_flags, capsys, tmp_path, faults):
    hub.faults = faults
    options = {"output_dir": tmp_path / "my $model", "hub_model_id": "tester/model"}
    assert run("train", **train_flags | options, hub_token="hf_write") == 1
    printed = capsys.readouterr().err
    assert "hf_write" not in printed
    assert not hub.repos[MODEL].files
    hub.faults = {}
    assert run(*shlex.split(printed.splitlines()[-1])[1:]) == 0
    saved = (options["output_dir"] / "model.safetensors").read_bytes()
    assert hub.repos[MODEL].files["model.safetensors"] == saved


def test_a_failed_upload_from_python_says_how_to_retry(hub, novel_model):
    hub.faults = {"commit": 500}
    with pytest.raises(OSError, match=r"try again: model.push_to_hub\('tester/model'"):
        novel_model.push_to_hub("tester/model")


def test_the_users_own_card_is_pushed(hub, novel_dir, tmp_path):
    folder = shutil.copytree(novel_dir, tmp_path / "model")
    (folder / "README.md").write_text("Mine.")
    assert run("push", folder) == 0
    assert hub.repos[MODEL].files["README.md"] == b"Mine."


def test_all_four_datasets_come_back(hub, fewrel_source, tacred_source, semeval_source, tmp_path):
    sources = {"fewrel": fewrel_source, "tacred": tacred_source, "semeval": semeval_source}
    configs = {f"{name}-nre": "novel20-seed1" for name in sources}
    configs["fewrel-nota"] = "5way-5shot-random-nota30"
    for name in configs:
        options = {"source": sources[name.split("-")[0]], "output_dir": tmp_path / name, "seeds": 1}
        options["episodes"] = 50 if name == "fewrel-nota" else None
        assert run("build", name, **options, push_to_hub=True) == 0
    assert [(repo.private, repo.commits) for repo in hub.repos.values()] == [(True, 1)] * 4
    assert python(LOAD_DATASETS, json.dumps(configs), cwd=tmp_path).split() == [
        "64",
        "1200",
        "55",
        "50",
    ]


def test_a_second_push_removes_our_stale_files_only(hub, semeval_source, tmp_path):
    repo = hub.repos["dataset", "tester/data"] = Repo(True, {"notes.parquet": b"theirs"})
    for seed in (1, 2):
        options = {"source": semeval_source, "output_dir": tmp_path / "data", "seeds": seed}
        assert run("build", "semeval-nre", **options, push_to_hub=True) == 0
    assert set(repo.files) == {"notes.parquet", *(p.name for p in (tmp_path / "data").iterdir())}


@pytest.mark.parametrize(("exists", "asks"), [(False, True), (True, True), (True, None)])
def test_tacred_never_reaches_a_public_repository(
    hub, tacred_source, tmp_path, capsys, exists, asks
):
    if exists:
        hub.repos["dataset", "tester/data"] = Repo(private=False)
    options = {"source": tacred_source, "output_dir": tmp_path / "data", "seeds": 1}
    assert run("build", "tacred-nre", **options, push_to_hub=True, hub_public_repo=asks) == 2
    assert run("build", "tacred-nre", **options) == 0
    (tmp_path / "data" / "README.md").write_text("An edited card.")
    assert run("push", tmp_path / "data", hub_public_repo=asks) == 2
    assert capsys.readouterr().err.count("licensed") == 2
    assert [repo.files for repo in hub.repos.values()] == [{}] * exists
    assert not hub.blobs
