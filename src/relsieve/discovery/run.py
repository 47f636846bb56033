"""The `discover` command and its Python call."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from tqdm.auto import tqdm

from relsieve.baselines.episodic import Reader
from relsieve.datasets_scripts.columns import ROLES
from relsieve.datasets_scripts.formats import estimate_rows
from relsieve.datasets_scripts.reading import Entry, name_of, read_support, stream_rows
from relsieve.modeling.added_relations import RIDGE
from relsieve.modeling.base import RelationModel
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.predictor import Judge, answer
from relsieve.modeling.rows import NOVEL, InputError, Pair, Row, Rows, parse_rows, raise_problems
from relsieve.modeling.saving import all_or_nothing
from relsieve.modeling.whitening import fit_whitening
from relsieve.output import joined, json_lines
from relsieve.runtime import load_model, start_alone
from relsieve.settings import DiscoverySettings
from relsieve.streaming import CHUNK_ROWS, check_not_input, chunks

from .clustering import Space, cluster
from .report import render_report

logger = logging.getLogger(__name__)
CLUSTERS, REPORT = "clusters.jsonl", "report.html"
MAX_NOVEL, KNOWN_ROWS = 500_000, 2000


@dataclass
class Sieved:
    """The novel rows, and the first known ones. Each pair's `relation` is its closest."""

    total: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)
    novel: list[Pair] = field(default_factory=list)
    known: list[Pair] = field(default_factory=list)
    novel_embeddings: list[Tensor] = field(default_factory=list)
    known_embeddings: list[Tensor] = field(default_factory=list)


def discover(
    model: RelationModel,
    rows: Iterable[Row],
    *,
    support: Rows | None = None,
    false_alarm_rate: float | None = None,
    num_clusters: int | None = None,
    output_dir: str | os.PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """The rows that are `<novel>`, each with its prediction and its `cluster`.

    Args:
        num_clusters: How many clusters to make; None finds that from the rows.
        output_dir: Where to write `clusters.jsonl` and `report.html` too.
    """
    if num_clusters is not None and num_clusters < 1:
        raise InputError("num_clusters must be at least 1")
    rows = list(rows) if isinstance(rows, Iterator) else rows
    entries = (Entry("", dict(row), pair) for row, pair in zip(rows, parse_rows(rows), strict=True))
    sieved = sieve(model, model.judge(support, false_alarm_rate), entries)
    return group(
        sieved, whitening_of(model), num_clusters, Path(output_dir) if output_dir else None
    )


def run_discover(settings: DiscoverySettings) -> None:
    """Bad rows are left out, and raise one error once the files are written."""
    folder = settings.output_dir
    if folder.is_file():
        raise InputError(f"--output_dir {folder} is a file")
    check_not_input(settings, folder / CLUSTERS, folder / REPORT)
    start_alone(settings.num_threads)
    support = read_support(settings.support, settings.columns)
    model, problems = load_model(settings.model, bf16=settings.bf16), []

    def good_rows() -> Iterator[Entry]:
        entries = stream_rows(settings.file, settings.columns)
        for entry in tqdm(entries, total=estimate_rows(settings.file), unit="row"):
            if entry.pair:
                yield entry
            else:
                problems.append(f"{entry.place}: {entry.problem}")

    sieved = sieve(model, model.judge(support, settings.false_alarm_rate), good_rows())
    if sieved.total:
        rows = group(sieved, whitening_of(model), settings.num_clusters, folder)
        count = len({row["cluster"] for row in rows})
        logger.info(
            "%s of %s rows are novel, in %d clusters. Open %s.",
            f"{len(rows):,}",
            f"{sieved.total:,}",
            count,
            folder / REPORT,
        )
    raise_problems(f"{name_of(settings.file)} ({sieved.total:,} rows answered)", problems)
    if not sieved.total:
        raise InputError(f"{name_of(settings.file)} holds no rows")


def sieve(model: RelationModel, judge: Judge, entries: Iterator[Entry]) -> Sieved:
    if isinstance(model, Reader):
        raise InputError("this method reads whole episodes, and has no embeddings to cluster")
    sieved = Sieved()
    for chunk in chunks(entries):
        pairs = [entry.pair for entry in chunk if entry.pair]
        embeddings = model.encode(pairs)
        answers, stored = answer(judge, embeddings), normalize(embeddings).half().cpu()
        novel = [n for n, each in enumerate(answers) if each["label"] == NOVEL]
        known = [n for n, each in enumerate(answers) if each["label"] != NOVEL][
            : KNOWN_ROWS - len(sieved.known)
        ]
        for places, kept, vectors in (
            (novel, sieved.novel, sieved.novel_embeddings),
            (known, sieved.known, sieved.known_embeddings),
        ):
            kept += (pairs[n]._replace(relation=answers[n]["closest"]) for n in places)
            vectors.append(stored[places])
        sieved.rows += (joined(chunk[n].row, {**answers[n], "cluster": None}) for n in novel)
        sieved.total += len(chunk)
        if len(sieved.rows) > MAX_NOVEL:
            raise InputError(
                f"more than {MAX_NOVEL:,} rows are novel, the limit; give a part of them"
            )
    return sieved


def group(
    sieved: Sieved, whitening: Tensor | None, count: int | None, folder: Path | None
) -> list[dict[str, Any]]:
    """Cluster the novel rows, in an order that only their content decides."""
    order = sorted(range(len(sieved.novel)), key=sieved.novel.__getitem__)
    points = known_points = torch.zeros(0, 2)
    labels = torch.zeros(0, dtype=torch.long).numpy()
    if order:
        novel, known = torch.cat(sieved.novel_embeddings)[order], torch.cat(sieved.known_embeddings)
        space = Space(novel, whitening)
        points, known_points = space(novel), space(known)
        labels = cluster(points, count)
    for place, label in zip(order, labels.tolist(), strict=True):
        sieved.rows[place]["cluster"] = label
    if folder is not None:
        page = render_report(
            [sieved.novel[n] for n in order],
            [_types(sieved.rows[n]) for n in order],
            points,
            labels,
            sieved.known,
            known_points,
            sieved.total,
        )
        with all_or_nothing(folder) as scratch, (scratch / CLUSTERS).open("wb") as file:
            (scratch / REPORT).write_text(page, encoding="utf-8")
            for first in range(0, len(sieved.rows), CHUNK_ROWS):
                file.write(json_lines(sieved.rows[first : first + CHUNK_ROWS]))
    return sieved.rows


def _types(row: Row) -> list[str | None]:
    types = (row[role].get("type") if isinstance(row[role], Mapping) else None for role in ROLES)
    return [None if kind is None else str(kind) for kind in types]


def whitening_of(model: RelationModel) -> Tensor | None:
    if isinstance(model, BertForNovelRelation):
        return fit_whitening(model.references.cpu().float(), RIDGE)
    return (
        model.whitening.cpu() if isinstance(model, BertForDProto) and len(model.whitening) else None
    )
