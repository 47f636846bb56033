import pytest

from relsieve.datasets_scripts import fewrel
from tests.helpers import run
from tests.hub_server import Repo


@pytest.fixture
def official(hub, fewrel_source, monkeypatch, tmp_path):
    """FewRel's files, served on loopback."""
    files = {path.name: path.read_bytes() for path in fewrel_source.iterdir()}
    hub.repos["model", "made-up/fewrel"] = Repo(False, files)
    monkeypatch.setattr(fewrel, "OFFICIAL", f"{hub.url}/made-up/fewrel/resolve/main")
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    return files


def test_without_a_source_fewrel_is_downloaded_once(official, nre_dir, tmp_path):
    for name in ("first", "second"):
        assert run("build", "fewrel-nre", output_dir=tmp_path / name) == 0
        assert (tmp_path / name / "README.md").read_text() == (nre_dir / "README.md").read_text()
        official.clear()


@pytest.mark.parametrize("fault", [404, "cut", "a page"])
def test_a_failed_download_says_what_to_fetch_and_caches_nothing(
    hub, official, tmp_path, capsys, fault
):
    whole = dict(official)
    if fault == "a page":
        official["val_wiki.json"] = b"<html>Log in</html>"
    else:
        hub.faults["resolve"] = fault
    assert run("build", "fewrel-nre", output_dir=tmp_path / "built") == 2
    printed = capsys.readouterr().err
    assert f"{fewrel.OFFICIAL}/train_wiki.json" in printed
    assert "--source" in printed
    official.update(whole)
    hub.faults.clear()
    assert run("build", "fewrel-nre", output_dir=tmp_path / "built") == 0
