import json

import pytest
from datasets import ClassLabel, Dataset

from relsieve import InputError, read_rows
from relsieve.datasets_scripts.reading import read_pairs
from tests.datasets_scripts.writers import write_text
from tests.helpers import SHARED, needs_shared, write_jsonl

TOKENS = ["Blade", "Runner", " ", "(", "by", "Ridley", "Scott", ")"]
EXPECTED = [("Blade Runner ( by Ridley Scott )", (0, 12), (18, 30), "director")]
LABEL = {"relation": "director"}
FEWREL = {
    "tokens": TOKENS,
    "h": ["blade runner", "Q1", [[0, 1]]],
    "t": ["ridley scott", "Q2", [[5, 6]]],
}
HUB_FEWREL = LABEL | {
    "tokens": TOKENS,
    "head": {"text": "blade runner", "type": "Q1", "indices": [[0, 1]]},
    "tail": {"text": "ridley scott", "type": "Q2", "indices": [[5, 6]]},
}
OPENNRE = LABEL | {
    "token": TOKENS,
    "h": {"name": "blade runner", "pos": [0, 2]},
    "t": {"pos": [5, 7]},
}
TACRED = LABEL | {"token": [*TOKENS[:3], "-LRB-", *TOKENS[4:7], "-RRB-"], "subj_type": "FILM"}
TACRED |= {"subj_start": 0, "subj_end": 1, "obj_start": 5, "obj_end": 6}
HUB_TACRED = TACRED | {"token": TOKENS, "subj_end": 2, "obj_end": 7}
SPERT = {
    "tokens": TOKENS,
    "entities": [{"type": "Peop", "start": 5, "end": 7}, {"type": "Film", "start": 0, "end": 2}],
    "relations": [{"type": "director", "head": 1, "tail": 0}],
}
TAGGED = "<e1>Blade Runner</e1> ( by<e2> Ridley Scott</e2> )"


@pytest.mark.parametrize(
    "content",
    [{"director": [FEWREL]}, HUB_FEWREL, OPENNRE, [TACRED], [SPERT], LABEL | {"sentence": TAGGED}],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_each_layout_gives_the_same_row(tmp_path, content, indent):
    assert (
        read_pairs(write_text(tmp_path / "a.json", json.dumps(content, indent=indent))) == EXPECTED
    )


@pytest.mark.parametrize("record", [HUB_TACRED, LABEL | {"sentence": TAGGED}, HUB_FEWREL])
def test_the_hubs_class_labels_are_read_by_name(tmp_path, record):
    dataset = Dataset.from_list([record]).cast_column(
        "relation", ClassLabel(names=["x", "director"])
    )
    dataset.to_parquet(tmp_path / "a.parquet")
    assert read_pairs(tmp_path / "a.parquet") == read_pairs(dataset) == EXPECTED
    assert read_rows(dataset)[0]["relation"] == "director"


def test_semevals_records_with_and_without_labels(tmp_path):
    text = f'1\t"{TAGGED}"\r\ndirector\r\nComment: <e1> "a"\r\n\r\n'
    assert read_pairs(write_text(tmp_path / "a.TXT", text * 2)) == EXPECTED * 2
    rows = read_rows(write_text(tmp_path / "a.txt", f'7\t"{TAGGED}"\n8\t"{TAGGED}"'))
    assert (list(rows["id"]), "relation" in rows.features) == ([7, 8], False)


def test_types_are_kept_and_wikidata_ids_are_not_types(tmp_path):
    records = [HUB_FEWREL, FEWREL, TACRED, SPERT]
    rows = [read_rows(write_jsonl(tmp_path / "a.jsonl", [record]))[0] for record in records]
    assert [row["head"].get("type") for row in rows] == [None, None, "FILM", "Film"]
    assert [row["head"].get("id") for row in rows] == ["Q1", "Q1", None, None]
    assert ["entities" in row for row in rows] == [False, False, False, True]
    assert rows[3]["entities"][0] == {"start": 18, "end": 30, "type": "Peop"}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([OPENNRE | {"h": {"name": "blade runner", "pos": [0, 1]}}], "inclusive"),
        ([OPENNRE | {"h": {"name": "blade runner", "pos": [0, 12]}}], "count characters"),
        ([OPENNRE | {"h": {"name": "blade runner"}}], "lacks a part"),
        ([SPERT | {"relations": [{"type": "a", "head": -1, "tail": 0}]}], "lacks a part"),
        ([{"text": "<e1>a</e1> <e2>b"}], "once"),
        ([HUB_TACRED] * 20, "cannot tell"),
    ],
)
def test_a_record_that_could_be_misread_is_refused(tmp_path, records, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_jsonl(tmp_path / "a.jsonl", records))


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "head"),
    [
        ("fewrel/val_wiki.json", 11_200, "Cape Girardeau Bridge"),
        ("wiki80/sample.txt", 400, "Southwest Georgia Regional Airport"),
        ("conll04/conll04_dev.json", 343, "John Wilkes Booth"),
        ("semeval2010/TEST_FILE_FULL.TXT", 2717, "audits"),
    ],
)
def test_the_real_files(name, count, head):
    pairs = read_pairs(SHARED / "data" / name)
    assert (len(pairs), pairs[0].text[slice(*pairs[0].head)]) == (count, head)
