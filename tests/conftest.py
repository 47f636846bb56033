import re
import shutil
import time
from types import SimpleNamespace

import datasets
import pytest
import torch
from hypothesis import settings

from relsieve import BertForDProto, BertForNovelRelation
from tests.helpers import (
    KNOWN,
    UNMASKED,
    VERBS,
    make_crowded,
    make_rows,
    run,
    save_tiny_encoder,
    write_fewrel,
    write_jsonl,
)
from tests.hub_server import Hub
from tests.stand_ins import write_semeval, write_tacred

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
NO_WAITING = SimpleNamespace(**vars(time) | {"sleep": lambda _: None})  # between retries
torch.set_num_threads(1)  # tiny models gain nothing from more


@pytest.fixture(scope="session", autouse=True)
def _own_datasets_cache(tmp_path_factory):
    datasets.config.HF_DATASETS_CACHE = tmp_path_factory.mktemp("datasets-cache")
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.config.USE_PARQUET_EXPORT = False


@pytest.fixture(scope="session")
def _hub_server():
    with Hub() as server:
        yield server


@pytest.fixture
def hub(_hub_server, monkeypatch, tmp_path):
    """An empty Hub on loopback, which this process's clients talk to with a write token."""
    _hub_server.reset()
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", _hub_server.url)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr("huggingface_hub.utils._http.time", NO_WAITING)
    for name, value in _hub_server.environment(tmp_path / "hf-home").items():
        monkeypatch.setenv(name, str(value))
    return _hub_server


@pytest.fixture(scope="session")
def tacred_source(tmp_path_factory):
    return write_tacred(tmp_path_factory.mktemp("tacred"))


@pytest.fixture(scope="session")
def semeval_source(tmp_path_factory):
    return write_semeval(tmp_path_factory.mktemp("semeval"))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def train_file(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("rows") / "train.jsonl", make_rows(KNOWN, 600))


@pytest.fixture(scope="session")
def novel_flags(encoder, train_file):
    return {
        "task": "novel",
        "model_name_or_path": encoder,
        "train_file": train_file,
        "learning_rate": 3e-3,
        "max_steps": 120,
        "config_overrides": f"{UNMASKED},m3s_weight=1,neighbour_weight=1",
    }


@pytest.fixture(scope="session")
def novel_dir(tmp_path_factory, novel_flags):
    folder = tmp_path_factory.mktemp("novel")
    assert run("train", output_dir=folder, **novel_flags) == 0
    return folder


@pytest.fixture
def novel_model(novel_dir):
    return BertForNovelRelation.from_pretrained(novel_dir)


@pytest.fixture(scope="session")
def fewrel_source(tmp_path_factory):
    parts = {"train_wiki": VERBS[:10], "val_wiki": VERBS[10:]}
    return write_fewrel(tmp_path_factory.mktemp("fewrel"), parts | {"val_pubmed": VERBS[10:]})


@pytest.fixture(scope="session")
def nre_dir(tmp_path_factory, fewrel_source):
    folder = tmp_path_factory.mktemp("built") / "fewrel-nre"
    assert run("build", "fewrel-nre", source=fewrel_source, output_dir=folder) == 0
    return folder


@pytest.fixture(scope="session")
def nota_dir(tmp_path_factory, fewrel_source):
    folder = tmp_path_factory.mktemp("built") / "fewrel-nota"
    assert run("build", "fewrel-nota", source=fewrel_source, output_dir=folder, episodes=300) == 0
    return folder


@pytest.fixture(scope="session")
def fewshot_flags(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("fewshot-rows")
    return {
        "task": "fewshot",
        "model_name_or_path": encoder,
        "train_file": write_jsonl(folder / "train.jsonl", make_rows(VERBS[:8], 60)),
        "validation_file": write_jsonl(folder / "validation.jsonl", make_rows(VERBS[8:12], 80)),
        "learning_rate": 3e-3,
        "max_steps": 150,
        "eval_steps": 75,
        "keep_pretrained": 0,  # the tiny encoder starts from random weights
        "config_overrides": f"{UNMASKED},name_agreement=none",  # to it, names mean nothing
    }


@pytest.fixture(scope="session")
def fewshot_dir(tmp_path_factory, fewshot_flags):
    folder = tmp_path_factory.mktemp("fewshot")
    assert run("train", output_dir=folder, **fewshot_flags) == 0
    return folder


@pytest.fixture(scope="session")
def dproto_paper_dir(tmp_path_factory, fewshot_flags):
    folder = tmp_path_factory.mktemp("dproto-paper")
    assert run("train", output_dir=folder, recipe="paper", warmup_steps=10, **fewshot_flags) == 0
    return folder


@pytest.fixture
def fewshot_model(fewshot_dir):
    return BertForDProto.from_pretrained(fewshot_dir)


@pytest.fixture(scope="session")
def listed_dir(tmp_path_factory, novel_flags):
    """A model trained on rows that list their sentences' entities, with types."""
    folder = tmp_path_factory.mktemp("listed")
    rows = write_jsonl(folder / "train.jsonl", make_crowded(KNOWN, 250))
    assert (
        run(
            "train", output_dir=folder / "m", **novel_flags | {"train_file": rows, "max_steps": 500}
        )
        == 0
    )
    return folder / "m"


@pytest.fixture(scope="session")
def _browser():
    from playwright.sync_api import sync_playwright

    found = next(
        filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None
    )
    if found is None:
        pytest.skip("needs Chromium or Chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def page(_browser):
    """A browser tab that reaches only files and loopback, and notes what else it was asked for."""
    with _browser.new_context(viewport={"width": 1300, "height": 900}) as context:
        tab = context.new_page()
        tab.errors, tab.refused = [], []
        tab.on("pageerror", lambda error: tab.errors.append(error))
        outside = re.compile(r"^https?://(?!127\.0\.0\.1:)")
        context.route(outside, lambda route: (tab.refused.append(route.request.url), route.abort()))
        yield tab
