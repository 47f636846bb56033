"""FewRel-NRE: FewRel's 80 public relations, some of them held out of training as novel."""

from collections.abc import Iterable
from pathlib import Path

from .fewrel import download_fewrel, read_fewrel
from .nre import RATES, SEEDS, nre_configs
from .splitting import deal, numbered
from .writing import write_dataset


def build(output_dir: Path, source: Path | None = None, seeds: Iterable[int] = SEEDS) -> None:
    source = source or download_fewrel("train_wiki", "val_wiki")
    rows = numbered(read_fewrel(source, "train_wiki") + read_fewrel(source, "val_wiki"))
    splits = deal(rows, {"train": 3, "validation": 1, "test": 1})
    candidates = {row["relation"]: [row["relation"]] for row in rows}
    counts = {rate: round(len(candidates) * rate / 100) for rate in RATES}
    configs = nre_configs(splits, candidates, counts, seeds)
    write_dataset(output_dir, "FewRel-NRE", "cc-by-sa-4.0", configs)
