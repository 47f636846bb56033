import csv
import json

import pytest
from datasets import ClassLabel, Dataset, load_dataset

from relsieve import NOVEL
from tests.helpers import NAMES, SHARED, needs_shared, run
from tests.stand_ins import TACRED_COUNTS, as_on_the_hub, write_tacred


def build(source, folder):
    return run("build", "tacred-nre", source=source, output_dir=folder)


def assert_table_1(folder):
    for seed in range(6):
        dataset = load_dataset(str(folder), f"novel20-seed{seed}")
        sizes = {"train": 2880, "validation": 960, "test": 1200, "validation_novel": 240}
        assert dataset.num_rows == sizes
        names = dataset["test"].features["label"].names
        assert (len(names), names[-1], list(dataset["test"]["label"]).count(16)) == (17, NOVEL, 240)
        assert "no_relation" in names
    for row in dataset["test"]:
        for entity in (row["head"], row["tail"]):
            assert set(row["text"][entity["start"] : entity["end"]].split(" ")) <= set(NAMES)
        assert (row["head"]["type"], "(" in row["text"]) == ("PERSON", True)


@needs_shared
def test_a_stand_in_with_the_real_label_counts_matches_table_1(tmp_path):
    lines = (SHARED / "data" / "tacred_label_counts.tsv").read_text().splitlines()[2:]
    counts = {row[0]: [*map(int, row[1:4])] for row in csv.reader(lines, delimiter="\t")}
    assert build(write_tacred(tmp_path, counts), tmp_path / "built") == 0
    assert_table_1(tmp_path / "built")


def test_the_hubs_layout_gives_the_same_files(tacred_source, tmp_path, capsys):
    for ours, theirs in (("train", "train"), ("dev", "validation"), ("test", "test")):
        records = json.loads((tacred_source / f"{ours}.json").read_text())
        dataset = Dataset.from_list([*map(as_on_the_hub, reversed(records))])
        dataset = dataset.cast_column("relation", ClassLabel(names=sorted(TACRED_COUNTS)))
        dataset.to_parquet(tmp_path / "hub" / f"{theirs}-00000-of-00001.parquet")
        dataset.to_json(tmp_path / "numbers" / f"{theirs}.jsonl")
    assert build(tacred_source, tmp_path / "one") == build(tmp_path / "hub", tmp_path / "two") == 0
    assert_table_1(tmp_path / "two")
    assert (tmp_path / "one/README.md").read_text() == (tmp_path / "two/README.md").read_text()
    assert build(tmp_path / "numbers", tmp_path / "three") == 2
    assert "to_parquet" in capsys.readouterr().err


@pytest.mark.parametrize(("counts", "message"), [(None, "train.json"), ({"a": (9, 9, 9)}, "has 0")])
def test_a_source_that_is_not_tacred_is_refused(tmp_path, capsys, counts, message):
    assert build(write_tacred(tmp_path, counts) if counts else tmp_path, tmp_path / "built") == 2
    assert message in capsys.readouterr().err
    assert build(None, tmp_path / "built") == 2
    assert "needs --source" in capsys.readouterr().err
