"""The `export` command."""

import logging
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from relsieve.datasets_scripts.reading import read_pairs
from relsieve.demo import SAMPLES
from relsieve.modeling.exported import OnnxEncoder
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.predictor import JUDGED
from relsieve.modeling.rows import InputError, Pair, relations_of
from relsieve.modeling.support import SupportScorer
from relsieve.runtime import load_model, quiet_transformers, start_alone
from relsieve.settings import ExportSettings
from relsieve.training.data import capped

from .graph import trace

logger = logging.getLogger(__name__)
MIN_ROWS, MAX_ROWS = 50, 3000
Exportable = BertForNovelRelation | BertForDProto


def export(settings: ExportSettings) -> None:
    folder = settings.output_dir
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError('export needs the onnx extra: in the clone, pip install ".[onnx]"')
    if folder.resolve() == Path(settings.model).resolve() or folder.is_file():
        raise InputError(f"--output_dir {folder} would replace the model or a file; choose another")
    if any(folder.glob("*")) and not settings.overwrite_output_dir:
        raise InputError(
            f"{folder} is not empty; choose another --output_dir, or add --overwrite_output_dir"
        )
    if settings.calibration_file and not settings.int8:
        raise InputError("--calibration_file goes with --int8; single precision changes no score")
    start_alone(settings.num_threads)
    rows = read_pairs(
        settings.calibration_file or SAMPLES / "train.jsonl",
        settings.columns if settings.calibration_file else None,
    )
    if len({*rows}) < MIN_ROWS + len(relations_of(rows)):
        raise InputError(f"--calibration_file needs {MIN_ROWS} rows beyond one for each relation")
    model = load_model(settings.model).cpu()
    if not isinstance(model, Exportable) or model.config.exported:
        raise InputError(
            f"{settings.model} is a baseline or an export; give a model of a default method"
        )

    exported = _with_graph(model, int8=settings.int8)
    if settings.int8:
        _recalibrate(model, exported, capped(sorted({*rows}), MAX_ROWS, 0, least=2))
    with quiet_transformers():
        exported.save_pretrained(folder)
    logger.info("Saved the model to %s.", folder)


def _with_graph(model: Exportable, *, int8: bool) -> Exportable:
    config: Any = deepcopy(model.config)
    config.exported = "int8" if int8 else "fp32"
    config.results = None if int8 else config.results  # they were measured on other weights
    exported: Exportable = type(model)(config)
    exported.train(False)
    exported.load_state_dict(model.state_dict(), strict=False)
    exported.tokenizer = model.tokenizer
    assert isinstance(exported.encoder, OnnxEncoder)
    exported.encoder.load(trace(model.encoder, int8=int8))
    return exported


@torch.no_grad()
def _recalibrate(model: Exportable, exported: Exportable, rows: list[Pair]) -> None:
    """Move the stored scores as quantising moves these rows' scores, in their mean and spread.

    A model keeps no text, so its own calibration rows cannot be scored again. The same rows on
    both sides show the change far more exactly than as many fresh ones could set a threshold.
    """
    (old_spread, old_mean), (spread, mean) = (
        torch.std_mean(_scores(m, rows)) for m in (model, exported)
    )
    for name, stored in exported.named_buffers():
        if name in ("calibration", "quantiles", "named_quantiles"):
            stored.copy_((stored - old_mean) * ((spread + 1e-6) / (old_spread + 1e-6)) + mean)


def _scores(model: Exportable, rows: list[Pair]) -> torch.Tensor:
    embeddings = model.encode(rows)
    if isinstance(model, BertForNovelRelation):
        return torch.cat(
            [model.novelty_scores(model.evidence(e)) for e in embeddings.split(JUDGED)]
        )
    # Each relation's first few rows are the examples, and the others its queries.
    names, points = relations_of(rows), model.project(embeddings)
    labels = torch.tensor([names.index(str(row.relation)) for row in rows])
    same = labels[:, None] == labels
    shown = same.tril(-1).sum(dim=1) < (same.sum(dim=1) // 2).clamp(1, 5)
    scorer = SupportScorer(model.config, points[None, shown], labels[shown])
    queries = points[None, ~shown]
    return scorer.log_scores(queries, scorer.distances(queries)).float()
