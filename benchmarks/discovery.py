"""Score `discover` on a benchmark's test split, or measure it on many copies of those rows."""

import argparse
import json
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import torch
from datasets import load_dataset
from stopwatch import peak_memory
from torch.nn.functional import normalize

from relsieve import BertForNovelRelation
from relsieve.datasets_scripts.reading import Entry
from relsieve.discovery.run import Sieved, group, sieve, whitening_of
from relsieve.modeling.rows import parse_row


def b_cubed(rows):
    both = Counter((row["relation"], row["cluster"]) for row in rows)
    precision, recall = (
        sum(n * n / sizes[pair[side]] for pair, n in both.items()) / len(rows)
        for side, sizes in (
            (1, Counter(r["cluster"] for r in rows)),
            (0, Counter(r["relation"] for r in rows)),
        )
    )
    clusters = len({row["cluster"] for row in rows})
    return {
        "rows": len(rows),
        "clusters": clusters,
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall),
    }


def as_novel(rows, embeddings):
    """These rows, as if all had been flagged."""
    pairs = [parse_row(row, labelled=True) for row in rows]
    return Sieved(
        len(rows), [dict(row) for row in rows], pairs, [], embeddings, [embeddings[0][:0]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "dataset", "config", "output_dir"):
        parser.add_argument(name)
    parser.add_argument("--copies", type=int, default=100_000, help="rows for the test of scale")
    options = parser.parse_args()
    model, folder = BertForNovelRelation.from_pretrained(options.model), Path(options.output_dir)
    test = load_dataset(options.dataset, options.config, split="test").to_list()
    whitening = whitening_of(model)
    novel = [row for row in test if row["relation"] not in model.config.relations]
    embeddings = normalize(model.encode(novel))

    entries = (Entry("", row, parse_row(row)) for row in test)
    flagged = group(
        sieve(model, model.judge(None, None), entries), whitening, None, folder / "flagged"
    )
    results = {
        "all truly novel rows, clustered alone": b_cubed(
            group(as_novel(novel, [embeddings]), whitening, None, None)
        ),
        "all flagged rows": b_cubed(flagged),
        "the truly novel ones among those": b_cubed(
            [r for r in flagged if r["relation"] not in model.config.relations]
        ),
    }
    noisy = (
        normalize(embeddings + 0.01 * torch.randn_like(embeddings)).half()
        for _ in range(-(-options.copies // len(novel)))
    )
    many = as_novel(
        list(islice(cycle(novel), options.copies)), [torch.cat(list(noisy))[: options.copies]]
    )
    start = time.perf_counter()
    group(many, whitening, None, folder / "many")
    results["scale"] = {
        "rows": options.copies,
        "seconds": time.perf_counter() - start,
        "peak MiB": peak_memory(),
        "page MiB": (folder / "many/report.html").stat().st_size / 2**20,
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
