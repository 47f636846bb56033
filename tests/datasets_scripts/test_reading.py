import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relsieve import InputError, read_rows
from relsieve.datasets_scripts import json_files
from relsieve.datasets_scripts.reading import read_pairs, stream_rows
from relsieve.modeling.marking import Marker
from relsieve.modeling.rows import MAX_TEXT, parse_rows
from tests.datasets_scripts.writers import WRITERS, write_text
from tests.helpers import KNOWN, make_rows, tiny_tokenizer, write_jsonl

ROWS = make_rows(KNOWN, 3)
TOKENIZER = tiny_tokenizer()
MARK = Marker(TOKENIZER, len(TOKENIZER), 256)


@st.composite
def any_rows(draw, characters):
    text = st.text(characters | st.sampled_from(',;"\t\n |'), max_size=12)
    entity = text.map(str.strip).filter(bool)
    rows = []
    for _ in range(draw(st.integers(1, 2))):
        before, first, between, second, after = (
            draw(s) for s in (text, entity, text, entity, text)
        )
        starts = len(before), len(before + first + between)
        spans = [
            {"start": a, "end": a + len(e)} for a, e in zip(starts, (first, second), strict=True)
        ]
        head, tail = draw(st.permutations(spans))
        whole = before + first + between + second + after
        rows.append({"text": whole, "head": head, "tail": tail, "relation": "NA"})
    return rows


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=60)
@given(data=st.data())
def test_offsets_survive_every_format_and_the_marking(tmp_path_factory, name, data):
    banned = ["Cs", "Cc", "Cn"] if name.endswith("xlsx") else ["Cs"]  # XML cannot hold these
    rows = data.draw(any_rows(st.characters(exclude_categories=banned)))
    path = WRITERS[name](tmp_path_factory.getbasetemp() / name, rows)
    pairs = parse_rows(read_rows(path), labelled=True)
    assert pairs == parse_rows(rows, labelled=True)
    for (text, head, _, _), ids in zip(pairs, MARK(pairs), strict=True):
        inside = ids[ids.index(len(TOKENIZER)) + 1 : ids.index(len(TOKENIZER) + 1)]
        alone = TOKENIZER(text[slice(*head)], add_special_tokens=False, split_special_tokens=True)
        assert [n for n in inside if n < len(TOKENIZER)] == alone["input_ids"]


@pytest.mark.parametrize("name", WRITERS)
@given(at=st.floats(0, 1), cut=st.sampled_from([0, 1, 9, 10**6]), noise=st.binary(max_size=4))
def test_a_damaged_file_gives_rows_or_our_error(tmp_path_factory, name, at, cut, noise):
    path = WRITERS[name](tmp_path_factory.getbasetemp() / name, ROWS)
    content = path.read_bytes()
    place = int(at * len(content))
    path.write_bytes(content[:place] + noise + content[place + cut :])
    with suppress(InputError):
        assert 1 <= len(parse_rows(read_rows(path))) <= len(ROWS) + 1


def test_a_json_array_is_read_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "_BLOCK", 7)
    text = json.dumps([row | {"score": -1.5e-7, "ok": False} for row in ROWS], indent=1)
    assert read_pairs(write_text(tmp_path / "a.json", text)) == parse_rows(ROWS, labelled=True)
    with pytest.raises(InputError, match="where the file ends"):
        read_rows(write_text(tmp_path / "a.json", text[:-1]))


def test_extra_columns_pass_through_and_entities_get_offsets(tmp_path):
    row = {"id": "007", "Text": "Alien by Scott", "head": "Alien", "tail": "Scott", "more": [1]}
    assert read_rows(write_jsonl(tmp_path / "a.jsonl", [row]))[0] == {
        "id": "007",
        "text": "Alien by Scott",
        "head": {"start": 0, "end": 5, "text": "Alien"},
        "tail": {"start": 9, "end": 14, "text": "Scott"},
        "more": [1],
    }


def test_bad_rows_keep_their_place_and_are_all_counted(tmp_path):
    lines = [json.dumps(ROWS[0]).encode(), b'{"text": "caf\xe9"}', b"", b"{oops", *[b"[1]"] * 6]
    path = tmp_path / "a.jsonl"
    path.write_bytes(b"\n".join(lines))
    assert [bool(entry.pair) for entry in stream_rows(path)] == [True] + [False] * 8
    with pytest.raises(InputError, match=r"(?s)a.jsonl: 8 bad.*2: not UTF-8.*4: not JSON.*3 more"):
        read_rows(path)


def test_relations_that_differ_in_case_are_one(tmp_path):
    rows = [ROWS[0] | {"relation": name} for name in ("Born in", "born in ", "Born in", "BORN  IN")]
    assert read_rows(write_jsonl(tmp_path / "a.jsonl", rows)).unique("relation") == ["Born in"]


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"start": 4, "end": 15}, "inclusive"),
        ({"start": 5, "end": 16}, "count from 1"),
        ({"start": 1, "end": 3}, "token offsets"),
        ({"start": 1, "end": 2}, "token offsets"),
        ({"start": 6, "end": 18}, "bytes"),
    ],
)
def test_offsets_that_disagree_with_the_text_are_diagnosed(tmp_path, head, message):
    row = {
        "text": "Été Blade Runner by Scott",
        "head": head | {"text": "Blade Runner"},
        "tail": "by",
    }
    with pytest.raises(InputError, match=message):
        read_rows(write_jsonl(tmp_path / "a.jsonl", [row]))


def test_wrong_offsets_are_caught_without_the_entities_text(tmp_path):
    inclusive = [r | {k: r[k] | {"end": r[k]["end"] - 1} for k in ("head", "tail")} for r in ROWS]
    with pytest.raises(InputError, match="inclusive"):
        read_rows(write_jsonl(tmp_path / "a.jsonl", inclusive))
    words = [r | {"head": {"start": 0, "end": 1}, "tail": {"start": 2, "end": 3}} for r in ROWS]
    with pytest.raises(InputError, match="count words"):
        read_rows(write_jsonl(tmp_path / "a.jsonl", words))


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.parquet"])
@pytest.mark.parametrize("size", [MAX_TEXT, 20 * MAX_TEXT])
def test_a_row_past_the_limit_is_refused(tmp_path, name, size):
    long = ROWS[0] | {"text": ROWS[0]["text"] + " x" * size}
    entries = list(stream_rows(WRITERS[name](tmp_path / name, [long, ROWS[1]])))
    assert f"the limit is {MAX_TEXT:,}" in entries[0].problem
    assert entries[1].pair


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "holds no rows"),
        ("a.csv", b"text,head,tail\n", "holds no rows"),
        ("a.csv", "text,head,tail\n".encode("utf-16"), "not UTF-8"),
        ("a.xls", b"x", "save it as xlsx"),
        ("a.xlsx", b"text,head,tail", "not what its name says"),
        ("a.jsonl", None, "No such file"),
    ],
)
def test_an_unusable_file_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_rows(tmp_path / name)


def test_decomposed_accents_never_shift_an_entity(tmp_path):
    row = {"text": "Ame\u0301lie by Jeunet", "head": "Am\u00e9lie", "tail": "Jeunet"}
    assert parse_rows(read_rows(write_jsonl(tmp_path / "a.jsonl", [row])))[0].head == (0, 7)
    for head in ({"start": 0, "end": 6}, {"start": 0, "end": 6, "text": row["head"]}):
        with pytest.raises(InputError, match="NFC"):
            read_rows(write_jsonl(tmp_path / "a.jsonl", [row | {"head": head}]))
