from datasets import load_dataset

from tests.helpers import SHARED, needs_shared, run


def test_relations_are_novel_in_both_directions(semeval_source, tmp_path):
    assert run("build", "semeval-nre", source=semeval_source, output_dir=tmp_path) == 0
    rare = "KindA-OtherA(e1,e2)"
    for count, seed in [(1, 0), (2, 1), (3, 2), (3, 3)]:
        dataset = load_dataset(str(tmp_path), f"novel{count}0-seed{seed}")
        known = set(dataset["train"]["relation"])
        novel = set(dataset["test"]["relation"]) - known
        assert (len(novel), len({name.split("(")[0] for name in novel})) == (2 * count, count)
        assert "Other" in known
        assert set(dataset["validation"]["relation"]) == known - {rare}
        ids = [number for split in dataset.values() for number in split["id"]]
        assert len(ids) == len(set(ids))


@needs_shared
def test_the_real_test_file_is_kept_whole(tmp_path):
    source = SHARED / "data" / "semeval2010"
    assert run("build", "semeval-nre", source=source, output_dir=tmp_path, seeds=1) == 0
    dataset = load_dataset(str(tmp_path), "novel20-seed1")
    assert len(dataset["test"]) == 2717
    assert len(dataset["test"].features["label"].names) == 19 - 4 + 1
    assert 980 < len(dataset["validation"]) + len(dataset["validation_novel"]) <= 1000
