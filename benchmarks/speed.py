"""Time relsieve beside two stock loops, in one run. Tokenising is included on every side."""

import argparse
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from accelerate import Accelerator
from stock import BATCH, Stock
from stopwatch import time_calls
from transformers import pipeline

from relsieve import BertForDProto, read_rows
from relsieve.demo import SAMPLES
from relsieve.modeling.predictor import answer
from relsieve.modeling.thresholds import LEVELS
from relsieve.runtime import quiet_transformers, start_processes
from relsieve.training import TrainingSettings
from relsieve.training.loop import Loop
from relsieve.training.novel import FEW_ROWS, NovelTask

RELATIONS, REFERENCES, ROUNDS = 64, 6400, 3


def compare(title, calls):
    """Print each call's median time, and its speed against the first."""
    medians = time_calls(calls, ROUNDS)
    print(f"\n{title}")
    for name, median in medians.items():
        print(
            f"  {name:<22}{median:9.3f} s{next(iter(medians.values())) / median:8.2f}x", flush=True
        )


def novel_loop(encoder, rows, folder):
    """The real training loop, on a model of FewRel-NRE's size. Labels make no odds to speed."""
    labelled = [rows[n % len(rows)] | {"relation": str(n % RELATIONS)} for n in range(FEW_ROWS)]
    (path := folder / "train.json").write_text(json.dumps(labelled))
    settings = TrainingSettings(
        task="novel", train_file=path, output_dir=folder, model_name_or_path=encoder
    )
    loop = Loop(NovelTask(settings), Accelerator())
    model = loop.task.model
    points = torch.randn(REFERENCES, model.encoder.size, device=model.device)
    model.set_references(points, torch.arange(REFERENCES) % RELATIONS)
    evidence = model.evidence(points[:100])
    model.calibrate(evidence, evidence)
    return loop


def time_novel(encoder, rows):
    with TemporaryDirectory() as folder:
        loop = novel_loop(encoder, rows, Path(folder))
    model = loop.task.model.eval()
    stock = Stock(encoder, RELATIONS, model.device)
    classify = pipeline("novel-relation-detection", model=model)
    ways = {
        "padded to 128": stock.predict_padded,
        "sorted by length": stock.predict_sorted,
        "predict": model.predict,
        "pipeline": classify,
    }
    singly = {name: lambda way=way: [way([row]) for row in rows[:10]] for name, way in ways.items()}
    compare("10 rows, one a call", singly)
    compare(f"{len(rows)} rows", {name: lambda way=way: way(rows) for name, way in ways.items()})

    model.train()
    steps, labels = iter(range(1000)), torch.arange(BATCH)
    compare(
        f"2 training steps of {BATCH} rows",
        {
            "padded to 128": lambda: [stock.train_padded(rows[:BATCH], labels) for _ in range(2)],
            "train.py": lambda: [loop.step(next(steps)) for _ in range(2)],
        },
    )


def time_few_shot(encoder, rows):
    model = BertForDProto.from_encoder(encoder).to(Accelerator().device)
    model.config.calibrated_ways, model.config.calibrated_shots = [1], [1]
    model.quantiles = torch.linspace(-1, 0, LEVELS, device=model.device).view(1, 1, -1)
    model.config.support_relations = [str(n) for n in range(100)]
    model.support_labels = torch.arange(1000, device=model.device) // 10
    model.support_embeddings = torch.randn(1000, model.encoder.size, device=model.device)
    embeddings = model.encode(rows)
    compare(
        f"{len(rows)} rows against 100 relations of 10 saved examples",
        {
            "encoding": lambda: model.encode(rows),
            "scoring": lambda: answer(model.judge(None, None), embeddings),
        },
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--file", default=SAMPLES / "train.jsonl", help="rows, in any format")
    parser.add_argument("--rows", type=int, default=256)
    options = parser.parse_args()
    start_processes(None)
    rows = read_rows(options.file).to_list()
    rows = random.Random(0).sample(rows, min(options.rows, len(rows)))
    print(f"{options.encoder}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    with quiet_transformers():
        time_novel(options.encoder, rows)
        time_few_shot(options.encoder, rows)


if __name__ == "__main__":
    main()
