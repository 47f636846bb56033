"""TACRED-NRE: the commonest labels of the user's own TACRED, some held out as novel."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from relsieve.modeling.rows import NO_RELATION, InputError

from .nre import RATES, SEEDS, nre_configs
from .sources import read_split
from .splitting import deal, numbered
from .writing import write_dataset

LICENSED = True
LABELS, ROWS_EACH = 20, 300
_FILES = {"train.json": "train", "dev.json": "validation", "test.json": "test"}


def build(source: Path, output_dir: Path, seeds: Iterable[int] = SEEDS) -> None:
    # Only 13 relations have enough rows in each official split, so the splits are pooled.
    pool = numbered(row for names in _FILES.items() for row in read_split(source, *names))
    sizes = Counter(row["relation"] for row in pool)
    labels = sorted(sizes, key=lambda label: (-sizes[label], label))[:LABELS]
    if (enough := sum(sizes[label] >= ROWS_EACH for label in labels)) < LABELS:
        raise InputError(
            f"TACRED has {LABELS} labels of {ROWS_EACH} rows or more, and {source} has {enough}; "
            "give all three of its files, whole"
        )
    rows = [
        row for label in labels for row in [r for r in pool if r["relation"] == label][:ROWS_EACH]
    ]
    splits = deal(sorted(rows, key=lambda row: row["id"]), {"train": 3, "validation": 1, "test": 1})
    candidates = {label: [label] for label in labels if label != NO_RELATION}
    configs = nre_configs(splits, candidates, {rate: LABELS * rate // 100 for rate in RATES}, seeds)
    write_dataset(output_dir, "TACRED-NRE", "other", configs, licensed=LICENSED)
