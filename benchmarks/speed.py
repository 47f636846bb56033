"""Time every interface beside two stock loops, in one run. Every side does its own tokenising."""

import argparse
import os
import random
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from interfaces import PADDED, PREDICT, SORTED, Interfaces
from stock import BATCH
from stopwatch import time_command
from untrained import random_encoder

from relsieve.datasets_scripts.reading import read_checked
from relsieve.demo import SAMPLES
from relsieve.runtime import quiet_transformers, start_processes

SMALL, LARGE = "MiniLM-L6", "BERT-base"
ENCODERS = {SMALL: "sentence-transformers/all-MiniLM-L6-v2", LARGE: "google-bert/bert-base-uncased"}
FILES = {
    "FewRel": "fewrel/val_wiki.json",
    "SemEval": "semeval2010/TEST_FILE_FULL.TXT",
    "PubMed": "fewrel/val_pubmed.json",
}
STUDENT = 4  # layers
LONG, LONG_SENTENCES = "Long", 8
COLUMNS = [
    "Encoder", "Data", "Rows", "Interface", "Seconds", "x padded", "x sorted", "x predict",
    "Outside the encoder", "Peak MiB", "Start-up seconds",
]  # fmt: skip


def read_inputs(folder):
    """Each dataset's rows in a random order, and then the first's with more sentences joined on."""
    files = (
        {n: folder / f for n, f in FILES.items()} if folder else {"Demo": SAMPLES / "train.jsonl"}
    )
    inputs = {}
    for name, path in files.items():
        inputs[name] = [
            pair._asdict() | {"head": pair.head._asdict(), "tail": pair.tail._asdict()}
            for _, pair in read_checked(path, labelled=True)
        ]
        random.Random(0).shuffle(inputs[name])
    first = next(iter(inputs.values()))
    inputs[LONG] = [
        row | {"text": " ".join(other["text"] for other in first[n : n + LONG_SENTENCES])}
        for n, row in enumerate(first)
    ]
    return inputs


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def report(encoder, data, rows, timings):
    for name, (seconds, inside, peak, start_up) in timings.items():
        show(
            *(encoder, data, rows, name, f"{seconds:.4g}"),
            *(
                f"{timings[other].seconds / seconds:.2f}" if other in timings else ""
                for other in (PADDED, SORTED, PREDICT)
            ),
            f"{1 - inside / seconds:.0%}" if inside else "",
            f"{peak:.0f}" if peak else "",
            f"{start_up:.2f}" if start_up else "",
        )


def take(rows, count):
    return list(islice(cycle(rows), count))


def time_small(small, inputs, most):
    usual = next(iter(inputs))
    for data, rows in inputs.items():
        for count in sorted({1, 100, most // 10 if data == LONG else most}):
            # The padded loop would cut a long row short, and so do other work.
            timings = small.inference(take(rows, count), every=data == usual, padded=data != LONG)
            if data == usual and small.on_cpu:
                timings |= small.commands(take(rows, count))
            report(SMALL, data, count, timings)
    report(SMALL, usual, BATCH, small.training(inputs[usual]))


def time_large(large, small, inputs, most):
    usual, rows = next(iter(inputs.items()))
    large.main[f"{SMALL}: {small.fastest}"] = small.main[small.fastest]
    if small.on_cpu:
        large.main[f"{SMALL} cut to {STUDENT} layers: {small.fastest}"] = small.student(
            STUDENT, rows
        )
    for count in (1, most // 10 if large.on_cpu else most):
        report(LARGE, usual, count, large.inference(take(rows, count)))
    report(LARGE, usual, BATCH, large.training(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help=f"a folder with {', '.join(FILES.values())}")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--random", action="store_true", help="run offline, as cuda always does")
    parser.add_argument(
        "--rows", type=int, default=5000, help="a tenth for long texts, and for BERT-base on a CPU"
    )
    options = parser.parse_args()
    os.environ["ACCELERATE_USE_CPU"] = str(on_cpu := options.device == "cpu")
    if start_processes(None).device.type != options.device:
        parser.error("there is no GPU")
    inputs = read_inputs(options.data)
    rows = next(iter(inputs.values()))
    cpu = f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    print(f"{cpu if on_cpu else torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))

    with TemporaryDirectory() as scratch, quiet_transformers():

        def interfaces(name):
            (folder := Path(scratch, name)).mkdir()
            offline = options.random or not on_cpu
            encoder = random_encoder(name, rows, folder / "encoder") if offline else ENCODERS[name]
            return Interfaces(encoder, rows, folder)

        time_small(small := interfaces(SMALL), inputs, options.rows)
        time_large(interfaces(LARGE), small, inputs, options.rows)
        others = {"relsieve --help": time_command("--help", bare=True)}
        if options.data:
            flags = "--source", options.data / "fewrel", "--output_dir", Path(scratch, "built")
            others["relsieve build fewrel-nre"] = time_command(
                "build", "fewrel-nre", *flags, bare=True
            )
        report("", "", "", others)


if __name__ == "__main__":
    main()
