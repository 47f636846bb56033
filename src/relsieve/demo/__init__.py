"""A first run: train on a small sample, and predict.

The sentences in this folder are model-written and model-labelled. They show the product, and are
too few to measure it.
"""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from relsieve.datasets_scripts.reading import read_rows
from relsieve.modeling.base import Prediction
from relsieve.modeling.rows import Pair, parse_rows
from relsieve.training import TrainingSettings, train

SAMPLES = Path(__file__).parent


def run_demo(model_name_or_path: str) -> None:
    queries = read_rows(SAMPLES / "queries.jsonl")
    with TemporaryDirectory() as folder:
        model = train(
            TrainingSettings(
                task="novel",
                train_file=SAMPLES / "train.jsonl",
                model_name_or_path=model_name_or_path,
                output_dir=Path(folder),
            )
        )
    print(f"\nTrained on a model-written sample of: {', '.join(model.config.relations)}")
    _show(parse_rows(queries), model.predict(queries))


def _show(pairs: Iterable[Pair], predictions: Iterable[Prediction]) -> None:
    print(f"\n{'label':<16}{'novelty':<9}head -> tail: sentence")
    for (text, head, tail, _), prediction in zip(pairs, predictions, strict=True):
        entities = f"{text[slice(*head)]} -> {text[slice(*tail)]}"
        print(f"{prediction['label']:<16}{prediction['novelty']:<9.2f}{entities}: {text}")
