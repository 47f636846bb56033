"""A first run: train on a small sample, and predict.

The sentences in this folder are model-written and model-labelled. They show the product, and are
too few to measure it.
"""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from relsieve.datasets_scripts.reading import read_rows
from relsieve.modeling.base import Prediction, RelationModel
from relsieve.modeling.rows import Pair, parse_rows
from relsieve.training import TrainingSettings, train

SAMPLES = Path(__file__).parent


def run_demo(model_name_or_path: str) -> None:
    queries = read_rows(SAMPLES / "queries.jsonl")
    examples = read_rows(SAMPLES / "examples.jsonl")
    novel, few_shot = (_train(task, model_name_or_path) for task in ("novel", "fewshot"))

    print("\nBertForNovelRelation, trained on a model-written sample of these relations:")
    print(", ".join(novel.config.relations))
    _show(parse_rows(queries), novel.predict(queries))
    print("\nBertForDProto, given a few examples of relations that it was not trained on:")
    print(", ".join(examples.unique("relation")))
    _show(parse_rows(queries), few_shot.predict(queries, support=examples))


def _train(task: str, encoder: str) -> RelationModel:
    with TemporaryDirectory() as folder:
        return train(
            TrainingSettings(
                task=task,
                train_file=SAMPLES / "train.jsonl",
                model_name_or_path=encoder,
                output_dir=Path(folder),
            )
        )


def _show(pairs: Iterable[Pair], predictions: Iterable[Prediction]) -> None:
    print(f"\n{'label':<16}{'novelty':<9}head -> tail: sentence")
    for (text, head, tail, _), prediction in zip(pairs, predictions, strict=True):
        entities = f"{text[slice(*head)]} -> {text[slice(*tail)]}"
        print(f"{prediction['label']:<16}{prediction['novelty']:<9.2f}{entities}: {text}")
