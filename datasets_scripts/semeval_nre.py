"""SemEval-NRE: SemEval-2010 Task 8, with some of its nine relations held out as novel."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from relsieve.modeling.rows import InputError

from .nre import RATES, SEEDS, nre_configs
from .sources import read_split
from .splitting import deal, numbered
from .writing import write_dataset

OTHER = "Other"


def build(source: Path, output_dir: Path, seeds: Iterable[int] = SEEDS) -> None:
    train = numbered(read_split(source, "TRAIN_FILE.TXT", "train"))
    test = numbered(read_split(source, "TEST_FILE_FULL.TXT", "test"), first=len(train))
    splits = deal(train, {"train": 7, "validation": 1}) | {"test": [*test]}
    directions = defaultdict(set)
    for label in {row["relation"] for row in train + test} - {OTHER}:
        directions[label.partition("(")[0]].add(label)
    if len(directions) <= len(RATES):
        raise InputError(f"SemEval has nine relations, and {source} has {len(directions)}")
    counts = {rate: rate // 10 for rate in RATES}
    write_dataset(
        output_dir, "SemEval-NRE", "cc-by-3.0", nre_configs(splits, directions, counts, seeds)
    )
