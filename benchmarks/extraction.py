"""Score `extract` on CoNLL04 in SpERT's layout, over all the pairs of each sentence."""

import argparse
import json
from functools import partial
from itertools import permutations
from pathlib import Path

from stopwatch import time_calls

from relsieve import BertForNovelRelation, Extractor
from relsieve.datasets_scripts.layouts import spert_sentence

CROWDED = 6  # entities


def read(path):
    """Each sentence with its entities, and the true triples."""
    documents, truth = [], set()
    for number, record in enumerate(json.loads(Path(path).read_bytes())):
        text, entities = spert_sentence(dict(record))
        documents.append(
            {
                "id": number,
                "tokens": record["tokens"],
                "entities": record["entities"],
                "plain": text,
            }
        )
        for relation in record["relations"]:
            head, tail = (entities[relation[role]] for role in ("head", "tail"))
            truth.add(
                (number, head["start"], head["end"], tail["start"], tail["end"], relation["type"])
            )
    return documents, truth


def score(triples, truth):
    """A triple is right when its relation and both of its spans are exactly so."""
    found = {
        (
            t["document"],
            *(
                t["offset"] + t[role][edge]
                for role in ("head", "tail")
                for edge in ("start", "end")
            ),
            t["label"],
        )
        for t in triples
    }
    hits = len(found & truth)
    return {
        "precision": hits / max(len(found), 1),
        "recall": hits / len(truth),
        "f1": 2 * hits / (len(found) + len(truth)),
    }


def snapped(triples, documents):
    """The triples, each entity replaced by the gold one that it overlaps most, if any."""
    for triple in triples:
        moved, gold = {"offset": 0}, spert_sentence(dict(documents[triple["document"]]))[1]
        for role in ("head", "tail"):
            start, end = (triple["offset"] + triple[role][edge] for edge in ("start", "end"))
            overlaps = [min(end, e["end"]) - max(start, e["start"]) for e in gold]
            found = gold[overlaps.index(max(overlaps))]
            moved[role] = found if max(overlaps) > 0 else {"start": start, "end": end}
        yield triple | moved


def without_relations(documents, truth):
    """Every sentence of CoNLL04 holds a relation, so each is cut before its first one ends."""
    cut = []
    for document in documents:
        end = min(max(t[1], t[3]) for t in truth if t[0] == document["id"])
        words = document["plain"][:end].split()
        entities = [e for e in document["entities"] if e["end"] <= len(words)]
        if len(entities) > 1:
            cut.append(
                {"tokens": [*document["tokens"][: entities[-1]["end"]], "."], "entities": entities}
            )
    return cut


def every_pair(document):
    text, entities = spert_sentence(dict(document))
    return [{"text": text, "head": head, "tail": tail} for head, tail in permutations(entities, 2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--time", action="store_true", help="also time the crowded sentences")
    parser.add_argument("--min_confidence", type=float)
    options = parser.parse_args()
    extractor = Extractor(
        BertForNovelRelation.from_pretrained(options.model), min_confidence=options.min_confidence
    )
    documents, truth = read(options.file)
    empty = without_relations(documents, truth)
    detected = extractor([document["plain"] for document in documents])
    results = {
        "gold entities": score(extractor(documents), truth),
        "detected entities": score(detected, truth),
        "detected entities, overlapping": score(snapped(detected, documents), truth),
        "sentences without a relation": {
            "sentences": len(empty),
            "ordered pairs": sum(len(d["entities"]) * (len(d["entities"]) - 1) for d in empty),
            "false triples": len(extractor(empty)),
        },
    }
    crowded = [d for d in documents if len(d["entities"]) >= CROWDED]
    pairs = [row for document in crowded for row in every_pair(document)]
    calls = {
        "extract": partial(extractor, crowded),
        "a pass a pair": partial(extractor.model.predict, pairs),
    }
    if options.time:
        ours, plain = time_calls(calls, 3).values()
        results[f"{CROWDED} entities or more"] = {
            "sentences": len(crowded),
            "speed-up": plain.seconds / ours.seconds,
        }
    extractor.screen = None
    results["gold entities, without the screen"] = score(extractor(documents), truth)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
