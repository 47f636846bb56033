"""The construction that the novel-relation benchmarks share (section 3.2 of the M3S paper)."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Features, Value

from relsieve.modeling.rows import NOVEL, Row

from .seeding import shuffled
from .writing import Config

RATES = (10, 20, 30)
SEEDS = (0, 1, 2, 3, 4, 5)  # 0 is for tuning, and the others for reporting
_SPAN = {"start": Value("int32"), "end": Value("int32")}
ROW_FEATURES = Features(
    id=Value("int32"), text=Value("string"), head=_SPAN, tail=_SPAN, relation=Value("string")
)


def nre_configs(
    splits: Mapping[str, Sequence[Row]],
    candidates: Mapping[str, Collection[str]],
    counts: Mapping[int, int],
    seeds: Iterable[int],
) -> Iterator[Config]:
    """One config for each rate and seed, all over the same train, validation and test rows.

    Args:
        splits: The rows of all relations.
        candidates: What may be drawn as novel, each with the labels that it stands for.
        counts: How many candidates to draw at each rate.
        seeds: Each draws other candidates. A higher rate adds to those of a lower one.
    """
    columns = ROW_FEATURES.copy()
    if "type" in splits["train"][0]["head"]:
        columns["head"] = columns["tail"] = _SPAN | {"type": Value("string")}
    tables = {
        split: pa.Table.from_pylist(rows, schema=columns.arrow_schema)
        for split, rows in splits.items()
    }
    relations = {row["relation"] for rows in splits.values() for row in rows}
    for seed in dict.fromkeys(seeds):
        for rate, count in counts.items():
            drawn = shuffled(candidates, "novel", seed)[:count]
            novel = sorted(label for name in drawn for label in candidates[name])
            known = sorted(relations.difference(novel))
            features = Features(**columns, label=ClassLabel(names=[*known, NOVEL]))
            ids = dict.fromkeys(novel, len(known)) | {name: n for n, name in enumerate(known)}
            made = {}
            for name, split, keep in (
                ("train", "train", known),
                ("validation", "validation", known),
                ("test", "test", relations),
                ("validation_novel", "validation", novel),
            ):
                wanted = pc.field("relation").isin(list(keep))
                table = tables[split].filter(wanted)
                labels = pa.array([ids[r] for r in table["relation"].to_pylist()], pa.int64())
                made[name] = table.append_column("label", labels).cast(features.arrow_schema)
            yield Config(f"novel{rate}-seed{seed}", made, novel)
