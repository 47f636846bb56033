"""Load a built benchmark, from a folder or from the Hub."""

from datasets import Dataset, DatasetDict, load_dataset

from relsieve.modeling.rows import InputError, Pair

from .episodes import SENTENCES, Episodes
from .reading import read_pairs


def load_config(name: str, config: str | None) -> DatasetDict:
    try:
        return load_dataset(name, config)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot load the dataset {name}: {error}\n"
            "--dataset_name is a folder from `relsieve build` or a Hub dataset, and "
            "--dataset_config_name one of its configs"
        ) from None


def split_of(dataset: DatasetDict, split: str) -> Dataset:
    if split not in dataset:
        raise InputError(f"the dataset has no {split} split, only {', '.join(dataset)}")
    return dataset[split]


def labelled_pairs(dataset: DatasetDict, split: str, columns: str | None = None) -> list[Pair]:
    return read_pairs(split_of(dataset, split), columns)


def sentences_of(name: str, dataset: DatasetDict) -> DatasetDict | None:
    """The rows that a config of episodes refers to, or None for a config of rows."""
    episodic = all(set(Episodes._fields) <= set(split.features) for split in dataset.values())
    return load_config(name, SENTENCES) if episodic else None


def episodes_of(dataset: DatasetDict, split: str) -> Episodes:
    table = split_of(dataset, split).with_format("numpy")[:]
    return Episodes(*(table[column].astype("int64") for column in Episodes._fields))
