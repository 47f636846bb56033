import json
from itertools import count

import pytest

from relsieve import NOVEL, BertForNovelRelation, Extractor, InputError, extract, read_rows
from relsieve.datasets_scripts.entities import listed_entities
from relsieve.extraction.recognition import Recogniser
from tests.helpers import (
    KNOWN,
    NAMES,
    UNSEEN,
    make_crowded,
    make_rows,
    read_jsonl,
    run,
    write_jsonl,
)


@pytest.fixture
def model(listed_dir):
    return BertForNovelRelation.from_pretrained(listed_dir)


def documents(rows, typed=True):
    return [
        {
            "text": r["text"],
            "entities": [e | {"type": e["type"] if typed else None} for e in r["entities"]],
        }
        for r in rows
    ]


def precision_and_recall(triples, rows):
    found = {(t["document"], t["head"]["start"], t["tail"]["start"], t["label"]) for t in triples}
    true = {(n, r["head"]["start"], r["tail"]["start"], r["relation"]) for n, r in enumerate(rows)}
    return len(found & true) / len(triples), len(found & true) / len(true)


def test_unlabelled_pairs_are_learned_as_no_relation_apart_from_novel(model):
    rows = make_crowded(KNOWN, 20, seed=4)
    labels = [p["label"] for p in model.predict([r | {"tail": r["entities"][3]} for r in rows])]
    assert labels.count("no_relation") > 0.85 * len(labels)
    precision, recall = precision_and_recall(extract(model, documents(rows, typed=False)), rows)
    assert precision > 0.9
    assert recall > 0.7


def test_positive_rows_alone_train_a_precise_model(tmp_path, novel_flags):
    positive = [
        {key: row[key] for key in row if key != "entities"} for row in make_crowded(KNOWN, 550)
    ]
    flags = novel_flags | {
        "train_file": write_jsonl(tmp_path / "t.jsonl", positive),
        "max_steps": 500,
    }
    assert run("train", output_dir=tmp_path / "m", **flags) == 0
    model = BertForNovelRelation.from_pretrained(tmp_path / "m")
    rows = make_crowded(KNOWN, 20, seed=4)
    assert model.config.relations == sorted(KNOWN)
    precision, recall = precision_and_recall(extract(model, documents(rows, typed=False)), rows)
    assert precision > 0.8  # one ordered pair in twelve is related
    assert recall > 0.5


def test_the_screen_and_the_types_spare_most_passes(model, monkeypatch):
    rows, passes = make_crowded(KNOWN, 20, seed=4), []
    represent = model.represent
    monkeypatch.setattr(
        model, "represent", lambda pairs: passes.append(len(pairs)) or represent(pairs)
    )
    extractor = Extractor(model)
    screened = extractor(documents(rows, typed=False))
    extractor.screen = None
    whole = extractor(documents(rows, typed=False))
    extractor(documents(rows))
    assert passes[0] < 5 * len(rows)
    assert passes[1:] == [12 * len(rows), 3 * len(rows)]
    assert precision_and_recall(screened, rows)[1] > precision_and_recall(whole, rows)[1] - 0.08


def test_two_entities_give_one_triple_at_most_and_novel_ones_on_request(fewshot_model):
    rows = make_rows(KNOWN + UNSEEN, 10, seed=2)
    given = [{"text": row["text"], "entities": [row["head"], row["tail"]]} for row in rows]
    examples = make_rows(KNOWN, 5)
    known = extract(fewshot_model, given, support=iter(examples))
    assert {t["label"] for t in known} <= set(KNOWN)
    both = extract(fewshot_model, given, support=examples, keep_novel=True)
    assert [t["document"] for t in both] == list(range(len(rows)))
    assert sum(t["head"]["start"] < t["tail"]["start"] for t in both if t["label"] == NOVEL) > 30
    assert (
        [t["document"] for t in both if t["label"] != NOVEL] == [t["document"] for t in known] != []
    )


def test_the_types_of_examples_limit_their_relations(fewshot_model):
    examples, rows = make_crowded(KNOWN, 5), make_crowded(KNOWN, 5, seed=4)
    triples = extract(fewshot_model, documents(rows), support=examples, false_alarm_rate=0)
    assert [(t["head"]["type"], t["tail"]["type"]) for t in triples] == [("Peop", "Org")] * 60


def test_the_command_gives_rows_with_offsets_into_the_document(listed_dir, tmp_path, capsys):
    sentences = [row["text"].capitalize() + "." for row in make_crowded(KNOWN, 5, seed=4)]
    text = "😀 Title\r\n\r\n" + "\r\n\r\n".join(sentences)
    names = [word for word in {*text.replace(".", " ").split()} if word.lower() in NAMES]
    crowd = {"id": "crowd", "text": "a " * 41, "entities": ["a"]}
    source = write_jsonl(
        tmp_path / "in.jsonl", [crowd, {"id": "story", "text": text, "entities": names}]
    )
    assert run("extract", listed_dir, source, output=tmp_path / "out.jsonl", keep_novel=True) == 2
    assert (
        "'crowd', offset 0: 41 entities in one sentence, and the limit is 40"
        in capsys.readouterr().err
    )
    triples = read_jsonl(tmp_path / "out.jsonl")
    assert len(read_rows(tmp_path / "out.jsonl")) == len(triples) > 10
    for triple in triples:
        start, end = (triple["offset"] + triple["tail"][edge] for edge in ("start", "end"))
        assert (triple["document"], text[start:end]) == ("story", triple["tail"]["text"])
    assert run("extract", listed_dir, source, output=source) == 2


def test_an_interrupted_run_on_plain_text_resumes(listed_dir, tmp_path, monkeypatch, capsys):
    rows, calls = make_crowded(KNOWN, 5, seed=4), count()

    def find(sentences):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return [listed_entities(text, [n for n in NAMES if n in text]) for text in sentences]

    monkeypatch.setattr(Extractor, "recogniser", staticmethod(find))
    monkeypatch.setattr("relsieve.streaming.CHUNK_ROWS", 8)
    (source := tmp_path / "in.txt").write_text("\n\n".join(row["text"] for row in rows))
    statuses = [run("extract", listed_dir, source, output=tmp_path / name) for name in "aab"]
    assert statuses == [130, 0, 0]
    assert "Going on after 8 sentences" in capsys.readouterr().err
    assert read_jsonl(tmp_path / "a") == read_jsonl(tmp_path / "b") != []


def test_a_table_of_documents_reads_as_json_does(listed_dir, tmp_path, model):
    given = documents(make_crowded(KNOWN, 2, seed=4))
    lines = [f"{d['text']}\t{json.dumps(d['entities'])}\n" for d in given]
    (tmp_path / "in.tsv").write_text("My export\n\nBody\tEntities\n" + "".join(lines))
    assert (
        run("extract", listed_dir, tmp_path / "in.tsv", columns="text=Body", output=tmp_path / "o")
        == 0
    )
    assert (
        [t["head"] for t in read_jsonl(tmp_path / "o")]
        == [t["head"] for t in extract(model, given)]
        != []
    )


def test_unknown_types_and_a_model_that_finds_no_entities_are_refused(model, encoder):
    with pytest.raises(InputError, match="'Gene' match none"):
        extract(model, {"text": "a b", "entities": [{"text": "a", "type": "Gene"}, "b"]})
    with pytest.raises(InputError, match="no token-classification model"):
        extract(model, "Plain text.", ner_model=encoder)


@pytest.mark.pretrained
def test_plain_text_gets_its_entities_from_the_default_model(listed_dir, tmp_path, capsys):
    text = "😀 Nothing here.\r\n\r\nIngrid Oyelaran founded Siemens in Berlin."
    (tmp_path / "news.txt").write_bytes(text.encode())
    options = {"keep_novel": True, "false_alarm_rate": 0.9, "output": tmp_path / "out.jsonl"}
    assert run("extract", listed_dir, tmp_path / "news.txt", **options) == 0
    assert "Reading the entity type 'PER' as 'Peop'" in capsys.readouterr().err
    assert all(
        t["document"] == "news.txt" and t["offset"] == 19
        for t in read_jsonl(tmp_path / "out.jsonl")
    )
    filler = "the weather was fine and the trains ran on time, and " * 55  # past 512 tokens
    long = f"Ingrid Oyelaran said that {filler}she then joined Siemens in Berlin."
    (found,) = Recogniser(
        "dslim/bert-base-NER", BertForNovelRelation.from_pretrained(listed_dir).device
    )([long])
    assert [(long[slice(*span)], kind) for span, kind in found] == [
        ("Ingrid Oyelaran", "PER"),
        ("Siemens", "ORG"),
        ("Berlin", "LOC"),
    ]
