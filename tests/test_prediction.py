import io
import json
import sys

import pytest

from relsieve import BertForNovelRelation, read_rows, streaming
from tests.datasets_scripts.writers import write_table
from tests.helpers import (
    KNOWN,
    UNSEEN,
    assert_same_predictions,
    launch_two,
    make_rows,
    read_jsonl,
    run,
    write_jsonl,
)

ROWS = [row | {"id": n} for n, row in enumerate(make_rows(KNOWN + UNSEEN, 7, seed=1))]
KEYS = ("label", "closest", "score", "novelty")


def answers(rows):
    return [{key: row[key] for key in KEYS} for row in rows]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 10)
    return write_jsonl(tmp_path / "in.jsonl", ROWS), tmp_path / "out.jsonl"


@pytest.fixture
def interrupted(novel_dir, files, monkeypatch):
    """A run that was stopped in its third chunk, and the sizes of the chunks answered since."""
    predict_with, sizes = BertForNovelRelation.predict_with, []

    def stopping(model, judge, rows):
        sizes.append(len(rows))
        if len(sizes) == 3 and not stopped:
            raise KeyboardInterrupt
        return predict_with(model, judge, rows)

    monkeypatch.setattr(BertForNovelRelation, "predict_with", stopping)
    write_jsonl(files[0], [{"text": "bad"}, *ROWS])
    files[1].write_text("an earlier result")
    stopped = False
    stopped = run("predict", novel_dir, files[0], output=files[1]) == 130
    assert stopped
    assert files[1].read_text() == "an earlier result"
    sizes.clear()
    return sizes


def test_rows_come_back_in_order_with_their_predictions(novel_dir, novel_model, files):
    assert run("predict", novel_dir, files[0], output=files[1], false_alarm_rate=0.3) == 0
    written = read_jsonl(files[1])
    assert [{k: v for k, v in row.items() if k not in KEYS} for row in written] == ROWS
    assert_same_predictions(answers(written), novel_model.predict(ROWS, false_alarm_rate=0.3))
    assert sorted(path.name for path in files[1].parent.iterdir()) == ["in.jsonl", "out.jsonl"]
    assert len(read_rows(files[1])) == len(ROWS)


def test_a_table_on_standard_input_with_examples(fewshot_dir, files, monkeypatch, capfd):
    text = "Line;head;tail;Label;label\nalra hired bone;alra;bone;=1+1;007\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run("predict", fewshot_dir, "-", support=files[0], columns="text=Line") == 0
    row = json.loads(capfd.readouterr().out)
    assert (row["closest"], row["Label"], row["input_label"]) == ("hired", "=1+1", "007")


def test_bad_rows_keep_their_place(novel_dir, novel_model, files, capsys):
    lines = [
        json.dumps(row).encode() for row in (ROWS[0] | {"x": float("nan"), "error": 1}, ROWS[1])
    ]
    files[0].write_bytes(b"\n".join([lines[0], b"{oops", b'{"text": "caf\xe9"}', lines[1]]))
    assert run("predict", novel_dir, files[0], output=files[1]) == 2
    first, broken, undecoded, last = read_jsonl(files[1])
    assert_same_predictions(answers([first, last]), novel_model.predict(ROWS[:2]))
    assert (first["x"], first["input_error"], "error" in first) == (None, 1, False)
    assert (broken["input"], broken["error"][:8], undecoded["error"][:9]) == (
        "{oops",
        "not JSON",
        "not UTF-8",
    )
    assert "in.jsonl (2 rows answered): 2 bad rows\n  line 2" in capsys.readouterr().err


def test_an_interrupted_run_goes_on(novel_dir, novel_model, files, interrupted, capsys):
    with files[1].with_suffix(".jsonl.partial").open("a") as partial:
        partial.write('{"half a li')
    assert run("predict", novel_dir, files[0], output=files[1]) == 2
    assert "1 bad row" in capsys.readouterr().err
    assert sum(interrupted) == len(ROWS) + 1 - 20
    assert_same_predictions(answers(read_jsonl(files[1])[1:]), novel_model.predict(ROWS))


@pytest.mark.usefixtures("interrupted")
def test_another_run_is_never_joined_to_an_unfinished_one(novel_dir, files, capsys):
    assert run("predict", novel_dir, files[0], output=files[1], false_alarm_rate=0.5) == 2
    assert "differs in its model" in capsys.readouterr().err
    write_jsonl(files[0], ROWS[::-1])
    assert run("predict", novel_dir, files[0], output=files[1]) == 2
    assert "differs in its input" in capsys.readouterr().err
    files[1].with_suffix(".jsonl.partial").unlink()
    assert run("predict", novel_dir, files[0], output=files[1]) == 0
    assert [row["id"] for row in read_jsonl(files[1])] == list(range(len(ROWS)))[::-1]


def test_the_output_cannot_be_an_input(novel_dir, files, tmp_path, capsys):
    files[1].symlink_to(files[0])
    other = write_table(tmp_path / "other.csv", [["text", "head", "tail"], ["a b", "a", "b"]])
    assert run("predict", novel_dir, files[0], output=files[1]) == 2
    assert run("predict", novel_dir, other, support=files[0], output=files[0]) == 2
    assert capsys.readouterr().err.count("would replace the input") == 2
    assert run("predict", novel_dir, files[0], output=other) == 2
    assert read_jsonl(files[0]) == ROWS


def test_two_processes_share_the_rows(novel_dir, novel_model, files):
    write_jsonl(files[0], ROWS[:-1])
    done = launch_two("-m", "relsieve", "predict", novel_dir, files[0], "--output", files[1])
    assert done.returncode == 0, done.stderr
    assert "with 2 process(es)" in done.stderr
    assert_same_predictions(answers(read_jsonl(files[1])), novel_model.predict(ROWS[:-1]))
