"""Time every interface beside two stock loops, in one run. Tokenising is included on every side."""

import argparse
import json
import os
import random
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from stock import BATCH, Stock
from stopwatch import Timing, time_calls, time_command
from transformers import pipeline
from untrained import RELATIONS, SHAPES, few_shot_model, novel_loop, random_encoder

from relsieve import read_rows
from relsieve.demo import SAMPLES
from relsieve.export.run import export
from relsieve.modeling.linear import Linear
from relsieve.runtime import load_model, quiet_transformers, start_processes
from relsieve.settings import ExportSettings

ENCODERS = {
    "MiniLM-L6": "sentence-transformers/all-MiniLM-L6-v2",
    "BERT-base": "google-bert/bert-base-uncased",
}
FILES = {
    "FewRel": "fewrel/val_wiki.json",
    "SemEval": "semeval2010/TEST_FILE_FULL.TXT",
    "PubMed": "fewrel/val_pubmed.json",
}
SORTED, PADDED = "sorted loop", "padded loop"
PADDED_ROWS = 256  # it takes as long for every row, so more are not timed on a CPU
LONG = 8  # sentences


def read_inputs(folder):
    files = (
        {name: folder / file for name, file in FILES.items()}
        if folder
        else {"sample": SAMPLES / "train.jsonl"}
    )
    inputs = {
        name: [
            {key: row[key] for key in ("text", "head", "tail", "relation")}
            for row in read_rows(path)
        ]
        for name, path in files.items()
    }
    for rows in inputs.values():
        random.Random(0).shuffle(rows)
    first = next(iter(inputs.values()))
    joined = (" ".join(row["text"] for row in first[n : n + LONG]) for n in range(len(first)))
    return inputs | {
        "long": [row | {"text": text} for row, text in zip(first, joined, strict=True)]
    }


def show(encoder, data, rows, timings):
    """Speeds are multiples of the stock loops' on the same rows."""
    for name, (seconds, inside, peak) in timings.items():
        ratios = [
            f"{timings[loop].seconds / seconds:.2f}" if loop in timings else ""
            for loop in (PADDED, SORTED)
        ]
        outside = f"{100 * (1 - inside / seconds):.0f}%" if inside else ""
        cells = [
            encoder,
            data,
            rows,
            name,
            f"{seconds:.4g}",
            *ratios,
            outside,
            f"{peak:.0f}" if peak else "",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


class Bench:
    def __init__(self, name, encoder, rows, folder):
        self.name, self.folder = name, folder
        self.loop = novel_loop(encoder, rows, folder)
        self.loop.task.model.save_pretrained(folder / "novel")
        few_shot_model(encoder).save_pretrained(folder / "few-shot")
        self.model, few_shot = (load_model(str(folder / kind)) for kind in ("novel", "few-shot"))
        self.stock, self.on_cpu = (
            Stock(encoder, RELATIONS, self.model.device),
            self.model.device.type == "cpu",
        )
        self.main = {SORTED: self.stock.predict_sorted, "predict": self.model.predict}
        if self.on_cpu:
            export(
                ExportSettings(model=str(folder / "novel"), output_dir=folder / "int8", int8=True)
            )
            self.main["predict, int8"] = load_model(str(folder / "int8")).predict
        else:
            self.main["predict, bf16"] = load_model(str(folder / "novel"), bf16=True).predict
        self.others = {
            "predict, few-shot": few_shot.predict,
            "pipeline": pipeline(self.model.config.TASK, model=self.model),
            "pipeline, few-shot": pipeline(few_shot.config.TASK, model=few_shot),
        }
        for way in (self.stock.predict_padded, *self.main.values(), *self.others.values()):
            way(rows[:BATCH])

    def inference(self, data, rows, *, every):
        ways = self.main | (self.others if every else {})
        padded = rows[:PADDED_ROWS] if self.on_cpu else rows
        calls = {PADDED: partial(self.stock.predict_padded, padded)} if data != "long" else {}
        calls |= {name: partial(way, rows) for name, way in ways.items()}
        if len(rows) == 1:
            calls["bare encoder"] = self.stock.bare(rows)
        else:
            calls["matrix-multiply limit"] = self.products(rows)
        timings = time_calls(
            calls, 31 if len(rows) == 1 else 3 if len(rows) <= 100 or not self.on_cpu else 1
        )
        if PADDED in timings:
            timings[PADDED] = Timing(timings[PADDED].seconds * len(rows) / len(padded))
        return timings

    def products(self, rows):
        """The encoder's linear layers on every token of the rows, and nothing else."""
        encoder, tokens = self.model.encoder, int(self.model.tokenize(rows)["attention_mask"].sum())
        layers = [layer for layer in encoder.backbone.modules() if isinstance(layer, Linear)]
        inputs = {
            layer.in_features: layer.weight.new_ones(encoder.batch_tokens, layer.in_features)
            for layer in layers
        }

        @torch.no_grad()
        def multiply():
            for done in range(0, tokens, encoder.batch_tokens):
                for layer in layers:
                    layer(inputs[layer.in_features][: tokens - done])

        return multiply

    def commands(self, rows):
        source, documents, out, model = (
            self.folder / name for name in ("rows.jsonl", "documents.jsonl", "out", "novel")
        )
        source.write_text("".join(json.dumps(row) + "\n" for row in rows))
        # Each has two ordered pairs, so half as many make the same passes.
        halves = ({"text": r["text"], "entities": [r["head"], r["tail"]]} for r in rows[::2])
        documents.write_text("".join(json.dumps(document) + "\n" for document in halves))
        return {
            "relsieve predict": time_command("predict", model, source),
            "relsieve extract": time_command("extract", model, documents),
            "relsieve discover": time_command("discover", model, source, "--output_dir", out),
            "relsieve evaluate": time_command(
                "evaluate", "--model_name_or_path", model, "--test_file", source
            ),
        }

    def training(self, rows):
        steps, labels = count(), torch.arange(BATCH)
        calls = {
            PADDED: partial(self.stock.train_padded, rows[:BATCH], labels),
            "training step": lambda: self.loop.step(next(steps)),
        }
        time_calls(calls, 1)
        return time_calls(calls, 1 if self.on_cpu else 15)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help=f"a folder with {', '.join(FILES.values())}")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--random", action="store_true", help="run offline, as --device cuda does")
    parser.add_argument("--encoders", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--rows", type=int, default=5000, help="a tenth for long texts, and for BERT-base on a CPU"
    )
    parser.add_argument("--no_commands", action="store_true")
    options = parser.parse_args()
    os.environ["ACCELERATE_USE_CPU"] = str(options.device == "cpu")
    if (device := start_processes(None).device).type != options.device:
        parser.error("there is no GPU")
    inputs = read_inputs(options.data)
    (usual, first), cuda = next(iter(inputs.items())), device.type == "cuda"
    print(
        torch.cuda.get_device_name()
        if cuda
        else f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}",
        f"torch {torch.__version__}\n",
        sep=", ",
    )
    print(
        "| Encoder | Data | Rows | Interface | Seconds | x padded | x sorted "
        "| Outside the encoder | Peak MiB |"
    )
    print("|---" * 9 + "|")
    for name in options.encoders:
        with TemporaryDirectory() as scratch, quiet_transformers():
            encoder = (
                random_encoder(name, first, Path(scratch, "encoder"))
                if options.random or cuda
                else ENCODERS[name]
            )
            bench, small = Bench(name, encoder, first, Path(scratch)), name == "MiniLM-L6"
            for data in inputs if small else [usual]:
                most = options.rows // (10 if data == "long" or not (small or cuda) else 1)
                for size in (1, 100, most) if small else (1, most):
                    rows, every = list(islice(cycle(inputs[data]), size)), small and data == usual
                    timings = bench.inference(data, rows, every=every)
                    show(
                        name,
                        data,
                        size,
                        timings
                        | (
                            bench.commands(rows)
                            if every and size != 100 and not options.no_commands
                            else {}
                        ),
                    )
            show(name, usual, BATCH, bench.training(first))
    with TemporaryDirectory() as scratch:
        timings = {"relsieve --help": time_command("--help", bare=True)}
        if options.data and not options.no_commands:
            timings["relsieve build fewrel-nre"] = time_command(
                "build", "fewrel-nre", "--source", options.data / "fewrel", "--output_dir", scratch
            )
        show("", "", "", timings)


if __name__ == "__main__":
    main()
