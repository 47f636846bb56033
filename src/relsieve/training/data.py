"""The labelled rows that a run was given."""

from pathlib import Path

from relsieve.datasets_scripts.loading import labelled_pairs, load_config
from relsieve.datasets_scripts.reading import read_rows
from relsieve.modeling.rows import Pair, parse_rows
from relsieve.settings import TrainingSettings


def training_pairs(settings: TrainingSettings) -> tuple[list[Pair], list[Pair] | None]:
    """The training rows, and the validation rows if there are any."""
    if settings.train_file:
        validation = _read(settings.validation_file) if settings.validation_file else None
        return _read(settings.train_file), validation
    dataset = load_config(str(settings.dataset_name), settings.dataset_config_name)
    validation = labelled_pairs(dataset, "validation") if "validation" in dataset else None
    return labelled_pairs(dataset, "train"), validation


def _read(path: Path) -> list[Pair]:
    return parse_rows(read_rows(path, labelled=True).to_list(), labelled=True)
