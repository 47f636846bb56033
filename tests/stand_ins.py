"""Made-up files in the layouts of TACRED and SemEval."""

import json
import random

from tests.helpers import FILLERS, NAMES

# Twenty labels with enough rows, and two without.
TACRED_COUNTS = (
    {"no_relation": (300, 80, 40)}
    | {f"per:label_{n}": (200 + n, 60, 40) for n in range(19)}
    | {"org:rare": (200, 59, 40), "org:rarer": (5, 0, 1)}
)
SEMEVAL_RELATIONS = [f"Kind{letter}-Other{letter}" for letter in "ABCDEFGHI"]


def tacred_record(rng, number, relation):
    subject, other = (rng.sample(NAMES, rng.randint(1, 2)) for _ in range(2))
    words = [*subject, "-LRB-", str(number), "-RRB-", rng.choice(FILLERS), *other, "."]
    return {
        "id": f"{number:020x}",
        "docid": "made-up",
        "relation": relation,
        "token": words,
        "subj_start": 0,
        "subj_end": len(subject) - 1,
        "obj_start": len(subject) + 4,
        "obj_end": len(words) - 2,
        "subj_type": "PERSON",
        "obj_type": "ORGANIZATION",
        "stanford_pos": ["NN"] * len(words),
        "stanford_ner": ["O"] * len(words),
        "stanford_head": [0] * len(words),
        "stanford_deprel": ["dep"] * len(words),
    }


def as_on_the_hub(record):
    """Exclusive ends and plain brackets."""
    words = [{"-LRB-": "(", "-RRB-": ")"}.get(word, word) for word in record["token"]]
    return record | {"token": words} | {key: record[key] + 1 for key in ("subj_end", "obj_end")}


def write_tacred(folder, counts=TACRED_COUNTS):
    rng = random.Random(0)
    for place, name in enumerate(("train", "dev", "test")):
        labels = [label for label, sizes in counts.items() for _ in range(sizes[place])]
        rng.shuffle(labels)
        records = [tacred_record(rng, 3 * n + place, label) for n, label in enumerate(labels)]
        (folder / f"{name}.json").write_text(json.dumps(records))
    return folder


def write_semeval(folder):
    directed = [f"{name}({order})" for name in SEMEVAL_RELATIONS for order in ("e1,e2", "e2,e1")]
    rare, *common = [*directed, "Other"]
    for name, each in (("TRAIN_FILE.TXT", 16), ("TEST_FILE_FULL.TXT", 3)):
        records = [
            f'{n}\t"The <e1>{NAMES[n % 30]}</e1> of {n} {each} <e2>bora</e2>."\r\n'
            f"{label}\r\nComment:\r\n\r\n"
            for n, label in enumerate([rare, *common * each])
        ]
        (folder / name).write_bytes("".join(records).encode())
    return folder
