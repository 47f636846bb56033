"""FewRel-NOTA: pools of sentences with disjoint relations, and seeded episodes over them."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from relsieve.modeling.rows import InputError, Row, parse_rows

from .episodes import SENTENCES, Ids, Pool, Shape
from .fewrel import download_fewrel, read_fewrel
from .nre import ROW_FEATURES
from .seeding import shuffled
from .splitting import numbered
from .writing import Config, write_dataset

logger = logging.getLogger(__name__)

NOTA_PERCENTS = (15, 30, 50)
VALIDATION_SHARE = 12 / 64  # of train_wiki's relations
# The share of `episodes` that each split gets.
_SPLITS = {"validation": 0.1, "test": 1.0, "pubmed": 0.25}


def build(
    output_dir: Path,
    source: Path | None = None,
    seeds: Sequence[int] = (1,),
    ways: Iterable[int] = (5,),
    shots: Iterable[int] = (1, 5),
    episodes: int = 20_000,
) -> None:
    if len(seeds) != 1 or episodes < 1:
        raise InputError("fewrel-nota takes one seed, and at least one episode")
    source = source or download_fewrel("train_wiki", "val_wiki", "val_pubmed")
    wiki = read_fewrel(source, "train_wiki")
    relations = shuffled({row["relation"] for row in wiki}, "validation relations")
    held_out = set(relations[: round(len(relations) * VALIDATION_SHARE)])
    pools = {
        "train": numbered(row for row in wiki if row["relation"] not in held_out),
        "validation": numbered(row for row in wiki if row["relation"] in held_out),
        "test": numbered(read_fewrel(source, "val_wiki")),
        "pubmed": numbered(read_fewrel(source, "val_pubmed")),
    }
    grid = product(dict.fromkeys(ways), dict.fromkeys(shots), ("fixed", "random"), NOTA_PERCENTS)
    configs = _configs(pools, [Shape(*point) for point in grid], episodes, seeds[0])
    write_dataset(output_dir, "FewRel-NOTA", "cc-by-sa-4.0", configs)


def _configs(
    rows: Mapping[str, Sequence[Row]], shapes: list[Shape], episodes: int, seed: int
) -> Iterator[Config]:
    schema = ROW_FEATURES.arrow_schema
    tables = {split: pa.Table.from_pylist(pool, schema=schema) for split, pool in rows.items()}
    yield Config(SENTENCES, tables, sorted({row["relation"] for row in rows["validation"]}))
    pools = {split: Pool(parse_rows(rows[split], labelled=True)) for split in _SPLITS}
    for shape in shapes:
        tables = {}
        for split, share in _SPLITS.items():
            try:
                drawn = pools[split].draw(shape, max(1, round(episodes * share)), [split, seed])
            except InputError as error:
                if split == "test":
                    raise
                logger.warning("Left out the %s split: %s.", split, error)
            else:
                tables[split] = pa.table({k: _lists(ids) for k, ids in drawn._asdict().items()})
        yield Config(str(shape), tables)


def _lists(ids: Ids) -> pa.Array:
    offsets = np.arange(len(ids) + 1, dtype=np.int32) * ids.shape[1]
    return pa.ListArray.from_arrays(offsets, ids.astype(np.int32).ravel())
