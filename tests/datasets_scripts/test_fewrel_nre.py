import json
import shutil
from collections import Counter

import pytest
from datasets import get_dataset_config_names, load_dataset

from relsieve.datasets_scripts.seeding import digest
from tests.helpers import SHARED, VERBS, needs_shared, run, write_fewrel


def build(source, folder, seeds=1):
    assert run("build", "fewrel-nre", source=source, output_dir=folder, seeds=seeds) == 0
    return load_dataset(str(folder), "novel20-seed1")


def test_every_rate_and_seed_is_a_config(nre_dir):
    expected = {f"novel{rate}-seed{seed}" for rate in (10, 20, 30) for seed in range(6)}
    assert set(get_dataset_config_names(str(nre_dir))) == expected


def test_novel_relations_stay_out_of_training_and_share_one_label(nre_dir):
    dataset = load_dataset(str(nre_dir), "novel20-seed1")
    novel = set(dataset["validation_novel"]["relation"])
    assert len(novel) == 3
    assert not novel & {*dataset["train"]["relation"], *dataset["validation"]["relation"]}
    ids = [i for split in dataset.values() for i in split["id"]]
    assert len(ids) == len(set(ids))
    for split in dataset.values():
        names = split.features["label"].names
        assert names[-1] == "<novel>"
        for row in split:
            assert names[row["label"]] == (
                "<novel>" if row["relation"] in novel else row["relation"]
            )
            assert row["text"][row["head"]["end"] : row["tail"]["start"]] == f" {row['relation']} "


def test_seeds_share_the_rows_and_differ_in_what_is_novel(nre_dir):
    one, two = (load_dataset(str(nre_dir), f"novel20-seed{n}", split="test") for n in (1, 2))
    assert list(one["text"]) == list(two["text"])
    assert one.features["label"].names != two.features["label"].names


def test_the_order_of_the_source_changes_nothing(tmp_path, fewrel_source, nre_dir):
    source = shutil.copytree(fewrel_source, tmp_path / "source")
    records = json.loads((source / "train_wiki.json").read_text())
    backwards = {relation: rows[::-1] for relation, rows in reversed(records.items())}
    (source / "train_wiki.json").write_text(json.dumps(backwards))
    original = load_dataset(str(nre_dir), "novel20-seed1")
    for name, split in build(source, tmp_path / "out").items():
        assert split.to_list() == original[name].to_list()


def test_a_rebuilt_folder_serves_the_new_rows(tmp_path):
    for each in (10, 15):
        parts = {"train_wiki": VERBS[:6], "val_wiki": VERBS[6:10]}
        dataset = build(write_fewrel(tmp_path / "source", parts, each), tmp_path / "out")
        assert len(dataset["test"]) == 2 * each
        assert len(list((tmp_path / "out").glob("*.parquet"))) == 12


def test_other_files_are_never_overwritten(tmp_path, fewrel_source, capsys):
    (tmp_path / "README.md").write_text("mine")
    assert run("build", "fewrel-nre", source=fewrel_source, output_dir=tmp_path) == 2
    assert "holds other files" in capsys.readouterr().err
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_wrong_source_names_the_files(tmp_path, capsys):
    assert run("build", "fewrel-nre", source=tmp_path, output_dir=tmp_path / "out") == 2
    assert "train_wiki.json" in capsys.readouterr().err


@needs_shared
def test_real_fewrel_matches_table_1_and_is_the_same_everywhere(tmp_path):
    dataset = build(SHARED / "data/fewrel", tmp_path / "out")
    sizes = {"train": 26880, "validation": 8960, "test": 11200, "validation_novel": 2240}
    assert dataset.num_rows == sizes
    assert Counter(dataset["test"]["label"])[64] == 2240
    assert set(Counter(dataset["test"]["relation"]).values()) == {140}
    assert "director" in dataset["test"]["relation"]
    assert digest(dataset["test"].to_list())[:16] == "e5f07cac4f42c9a4"
    shared = set(dataset["train"]["text"])
    repeats = sum(text in shared for text in dataset["test"]["text"]) / 11200
    assert repeats == pytest.approx(0.03, abs=0.005)  # as the card says
