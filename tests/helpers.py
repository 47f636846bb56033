"""Made-up rows and tiny encoders, so that the tests need no download."""

import json
import os
import random
import socket
import string
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from transformers import AutoConfig, AutoModel, BertTokenizer

from relsieve.cli import main
from relsieve.training.checkpoint import Checkpoint

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")

VERBS = [
    "directed", "wrote", "founded", "married", "owns", "painted", "built", "leads", "teaches",
    "visited", "sold", "funds", "joined", "left", "hired", "beat",
]  # fmt: skip
NAMES = [
    a + b for a in ("al", "bo", "cy", "di", "ed", "fo") for b in ("ra", "ne", "li", "to", "mu")
]
FILLERS = ["today", "once", "again", "later", "there", "quietly", "and", "then"]
KNOWN, UNSEEN = VERBS[:4], VERBS[12:]
UNMASKED = "word_masking=0,entity_masking=0"  # one word tells a made-up row's relation


def make_rows(verbs, each, seed=0):
    """Rows whose relation is their verb."""
    rng, rows = random.Random(seed), []
    for verb in verbs:
        for _ in range(each):
            head, tail = rng.sample(NAMES, 2)
            before = "".join(f"{w} " for w in rng.choices(FILLERS, k=rng.randrange(4)))
            after = "".join(f" {w}" for w in rng.choices(FILLERS, k=rng.randrange(6)))
            start = len(f"{before}{head} {verb} ")
            rows.append(
                {
                    "text": f"{before}{head} {verb} {tail}{after}",
                    "head": {"start": len(before), "end": len(before) + len(head)},
                    "tail": {"start": start, "end": start + len(tail)},
                    "relation": verb,
                }
            )
    return rows


def make_crowded(verbs, each, seed=0):
    """Rows in whose sentences other names stand by. The head is a Peop and the rest are Org."""
    rng, rows = random.Random(seed), []
    for verb in verbs * each:
        names, before = rng.sample(NAMES, 4), rng.randrange(3)
        head, tail, *others = names
        text = " and ".join([*others[:before], f"{head} {verb} {tail}", *others[before:]])
        entities = [
            {
                "start": text.index(name),
                "end": text.index(name) + len(name),
                "type": "Peop" if name == head else "Org",
            }
            for name in names
        ]
        rows.append(
            {
                "text": text,
                "head": entities[0],
                "tail": entities[1],
                "relation": verb,
                "entities": entities,
            }
        )
    return rows


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_fewrel(folder, parts, each=20):
    """FewRel's layout, from a mapping of file stems to verbs."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {f"P{n}": [verb, "a description"] for n, verb in enumerate(VERBS)}
    (folder / "pid2name.json").write_text(json.dumps(names))
    for stem, verbs in parts.items():
        records = {f"P{VERBS.index(verb)}": [] for verb in verbs}
        for row in make_rows(verbs, each):
            tokens = row["text"].split()
            at = tokens.index(row["relation"])
            records[f"P{VERBS.index(row['relation'])}"].append(
                {
                    "tokens": tokens,
                    "h": [tokens[at - 1], "Q1", [[at - 1]]],
                    "t": [tokens[at + 1], "Q2", [[at + 1]]],
                }
            )
        (folder / f"{stem}.json").write_text(json.dumps(records))
    return folder


def tiny_tokenizer():
    letters = string.ascii_lowercase + string.digits + string.punctuation + "東京日本"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *VERBS, *NAMES, *FILLERS, *letters]
    words = dict.fromkeys(words + [f"##{letter}" for letter in letters])
    return BertTokenizer(vocab={word: n for n, word in enumerate(words)})


def save_tiny_encoder(folder, kind="bert"):
    tokenizer = tiny_tokenizer()
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 64}
    if kind == "modernbert":
        ids = {f"{name}_token_id": 2 for name in ("bos", "eos", "cls", "sep")}
        sizes |= {"local_attention": 8, "num_hidden_layers": 3, **ids}
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.1, **sizes
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def flags(**options):
    words = []
    for name, value in options.items():
        if value is not None:
            words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return words


def run(*command, **options):
    """Run a relsieve command in this process, for its exit status."""
    return main([*map(str, command), *flags(**options)])


def train_until_a_checkpoint(**options):
    """Press Ctrl-C just after the first one, at step 70."""
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with patch.object(Checkpoint, "save", save_and_stop):
        assert run("train", save_steps=70, **options) == 130


def launch_two(*command):
    """Run a script in two real processes, over gloo on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = flags(num_processes=2, main_process_ip="127.0.0.1", main_process_port=port)
    return subprocess.run(
        [BIN / "accelerate", "launch", "--multi_gpu", *options, *map(str, command)],
        cwd=ROOT,
        env=os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )


def python(code, *arguments, cwd=ROOT, **environment):
    """Run code in a fresh interpreter, for what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_same_predictions(first, second):
    assert len(first) == len(second) > 0
    for one, other in zip(first, second, strict=True):
        assert one == pytest.approx(other, abs=1e-5)
