"""The labelled rows that a run was given."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relsieve.datasets_scripts.entities import Annotations
from relsieve.datasets_scripts.loading import load_config, sentences_of, split_of
from relsieve.datasets_scripts.reading import Source, name_of, read_checked
from relsieve.modeling.rows import Pair, relations_of, respelled
from relsieve.settings import TrainingSettings


class Labelled(NamedTuple):
    train: list[Pair]
    validation: list[Pair] | None
    annotations: Annotations


def read_labelled(settings: TrainingSettings, *, entities: bool = False) -> Labelled:
    """The run's rows and, with `entities`, what they say of their sentences' entities."""
    annotations = Annotations()

    def read(source: Source, companion: bool = False) -> list[Pair]:
        rows = read_checked(
            source, settings.columns, labelled=True, companion=companion, unrelated=entities
        )
        if entities:
            annotations.add(rows, name_of(source))
        return [pair for _, pair in rows]

    if settings.train_file:
        train = read(settings.train_file)
        validation = settings.validation_file and read(settings.validation_file, companion=True)
    else:
        name = str(settings.dataset_name)
        dataset = load_config(name, settings.dataset_config_name)
        dataset = sentences_of(name, dataset) or dataset
        train = read(split_of(dataset, "train"))
        validation = read(dataset["validation"]) if "validation" in dataset else None
    usual = respelled(validation, relations_of(train)) if validation else None
    return Labelled(train, usual, annotations)


def sample(pairs: Sequence[Pair], each: int, seed: int) -> list[Pair]:
    """At most `each` rows of every relation, drawn at random."""
    seen: Counter[str | None] = Counter()
    kept = []
    for index in np.random.default_rng(seed).permutation(len(pairs)).tolist():
        seen[pairs[index].relation] += 1
        if seen[pairs[index].relation] <= each:
            kept.append(pairs[index])
    return kept


def capped(pairs: Sequence[Pair], total: int, seed: int, least: int = 1) -> list[Pair]:
    """About `total` rows at most, shared evenly among the relations."""
    return sample(pairs, max(least, total // len({pair.relation for pair in pairs})), seed)
