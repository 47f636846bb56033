"""The labelled rows that a run was given."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from relsieve.datasets_scripts.loading import labelled_pairs, load_config, sentences_of
from relsieve.datasets_scripts.reading import read_pairs
from relsieve.modeling.rows import Pair, relations_of, respelled
from relsieve.settings import TrainingSettings


def training_pairs(settings: TrainingSettings) -> tuple[list[Pair], list[Pair] | None]:
    """The training rows, and the validation rows if there are any."""
    train, validation = _read(settings)
    return train, validation and respelled(validation, relations_of(train))


def _read(settings: TrainingSettings) -> tuple[list[Pair], list[Pair] | None]:
    if settings.train_file:
        validation = settings.validation_file and read_pairs(
            settings.validation_file, settings.columns, companion=True
        )
        return read_pairs(settings.train_file, settings.columns), validation or None
    name = str(settings.dataset_name)
    dataset = load_config(name, settings.dataset_config_name)
    dataset = sentences_of(name, dataset) or dataset
    validation = (
        labelled_pairs(dataset, "validation", settings.columns) if "validation" in dataset else None
    )
    return labelled_pairs(dataset, "train", settings.columns), validation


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
