"""A first run: train on a small sample, and predict.

The sentences in this folder are model-written and model-labelled. They show the product, and are
too few to measure it.
"""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from relsieve.datasets_scripts.reading import read_rows
from relsieve.modeling.predictor import Prediction, Predictor
from relsieve.modeling.rows import InputError, Pair, parse_rows
from relsieve.runtime import load_model, model_type, start_alone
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


def run_web_demo(model_name_or_path: str, port: int | None) -> None:
    """Serve a trained model, or one that is trained on the sample first."""
    if find_spec("gradio") is None:
        raise InputError('the page needs the web extra: in the clone, pip install ".[web]"')
    from .web import serve

    start_alone(None)
    trained = model_type(model_name_or_path).startswith("relsieve")
    serve(
        load_model(model_name_or_path) if trained else _train("fewshot", model_name_or_path), port
    )


def _train(task: str, encoder: str) -> Predictor:
    with TemporaryDirectory() as folder:
        return train(
            TrainingSettings(
                task=task,
                train_file=SAMPLES / "train.jsonl",
                model_name_or_path=encoder,
                # Decoys double the time, and serve `extract`, which this does not show.
                config_overrides="mismatched_share=0" if task == "novel" else None,
                output_dir=Path(folder),
            )
        )


def _show(pairs: Iterable[Pair], predictions: Iterable[Prediction]) -> None:
    print(f"\n{'label':<16}{'novelty':<9}head -> tail: sentence")
    for (text, head, tail, _), prediction in zip(pairs, predictions, strict=True):
        entities = f"{text[slice(*head)]} -> {text[slice(*tail)]}"
        print(f"{prediction['label']:<16}{prediction['novelty']:<9.2f}{entities}: {text}")
