import json

import numpy as np
import pytest

from relsieve import InputError
from relsieve.modeling.rows import parse_row
from relsieve.training import TrainingSettings
from relsieve.training.negatives import Sentences
from relsieve.training.novel import NovelTask
from tests.helpers import KNOWN, make_crowded, make_rows, write_jsonl


@pytest.fixture
def task(tmp_path, novel_flags):
    def make(rows):
        flags = novel_flags | {"train_file": write_jsonl(tmp_path / "t.jsonl", rows)}
        return NovelTask(TrainingSettings(output_dir=tmp_path, **flags))

    return make


def test_names_are_guessed_by_their_capitals_and_other_mentions_are_no_negatives():
    text = "Then Ng left St. Louis for Acme Corp, where Ng works."
    pair = parse_row({"text": text, "head": {"text": "Ng", "occurrence": 2}, "tail": "Acme Corp"})
    sentences = Sentences([pair], {})
    assert [text[slice(*span)] for span in sentences.spans(text)] == [
        "Then Ng",
        "St. Louis",
        "Acme Corp",
        "Ng",
    ]
    others = sentences.unlabelled(text, reverses=False)
    assert len(others) == 10
    assert not {(pair.head, pair.tail), (pair.tail, pair.head)} & set(others)


def test_only_rows_that_list_their_entities_teach_no_relation(task):
    made = task(make_crowded(KNOWN, 3) + make_rows(KNOWN, 10))
    unrelated = [pair for pair in made.train if pair.relation == "no_relation"]
    assert len(unrelated) == 12 * 11
    assert {pair.text for pair in unrelated} == {row["text"] for row in make_crowded(KNOWN, 3)}
    assert made.model.decoys is None
    assert made.model.config.type_pairs["wrote"] == [["Peop", "Org"], [None, None]]


def test_a_spert_sentence_without_relations_teaches_no_relation(task):
    entities = [{"start": n, "end": n + 1} for n in range(3)]
    made = task(
        [*make_rows(KNOWN, 10), {"tokens": ["a", "b", "c"], "entities": entities, "relations": []}]
    )
    assert [pair.text for pair in made.train if pair.relation == "no_relation"] == ["a b c"] * 6


def test_a_batch_gains_mismatched_rows_under_a_label_of_their_own(task):
    made = task(
        [{key: row[key] for key in row if key != "entities"} for row in make_crowded(KNOWN, 20)]
    )
    pairs, labels = made.rows(0)
    assert set(labels[32:].tolist()) == {8}
    assert 24 < len(pairs[32:]) <= 32
    assert not {pair[:3] for pair in pairs[32:]} & {pair[:3] for pair in made.train}


def test_sentences_that_name_nothing_else_are_joined_for_their_mismatched_pairs():
    pairs = [parse_row({"text": f"{a} met {b}.", "head": a, "tail": b}) for a, b in ("AB", "CD")]
    found = Sentences(pairs, {}).mismatched(pairs, 40, np.random.default_rng(0))
    assert {pair.text for pair in found} == {"A met B, C met D.", "C met D, A met B."}
    assert {(p.text[slice(*p.head)] in "AB") + (p.text[slice(*p.tail)] in "AB") for p in found} == {
        1
    }


def test_a_bad_entities_list_is_refused(task):
    rows = make_rows(KNOWN, 10)
    with pytest.raises(InputError, match=r"in `entities`, an entity 'nobody' is not in the text"):
        task([rows[0] | {"entities": json.dumps(["nobody"])}, *rows[1:]])
