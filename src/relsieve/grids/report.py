"""A grid's tables, plots and raw metrics, from the runs that have finished."""

import json
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from relsieve.evaluation import plots
from relsieve.evaluation.metrics import Metrics
from relsieve.evaluation.report import HEADLINES
from relsieve.model_cards.rendering import plain
from relsieve.modeling.saving import all_or_nothing

from .grid import Cell, Grid, Table, slug

_METRICS = {
    "novel": {
        "accuracy": "Accuracy",
        "macro_f1": "Macro F1",
        "known_f1": "Known F1",
        "novel_f1": "Novel F1",
        "auroc": "AUROC",
    },
    "fewshot": {"accuracy": "Accuracy", "batch_macro_f1": "F1"},
}
_KEPT = (*HEADLINES, "episodes", "accuracy_interval", "false_alarm_rate")
_WIDE = 0.01  # an interval above this is shown
_SIGNS = {
    " ± ": "± is the standard deviation over seeds.",
    " [": "Brackets hold a 95% interval over episodes.",
}

Results = dict[str, dict[str, list[Metrics]]]  # by run and column, one for each seed


def write_report(grid: Grid, cells: list[Cell], folder: Path) -> Path:
    results: Results = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        if metrics := _read(cell, "metrics.json"):
            for column, config in cell.columns.items():
                own = metrics | metrics.get("configs", {}).get(config, {})
                kept = {key: own[key] for key in _KEPT if key in own}
                results[cell.run][column].append(
                    {"config": config, "seed": cell.training.seed} | kept
                )
    tables = [_tables(grid, table, results) for table in grid.tables]
    signs = [meaning for sign, meaning in _SIGNS.items() if sign in "".join(chain(*tables))]
    seeds = f"seed{'s' * (len(grid.seeds) > 1)} {', '.join(map(str, grid.seeds))}"
    legend = " ".join([f"In percent, at {seeds}.", *signs])
    parts = [f"# {plain(grid.title)}", grid.note.strip(), legend]
    with all_or_nothing(folder) as scratch:
        for table, written in zip(grid.tables, tables, strict=True):
            parts += [f"## {plain(table.title)}", *written]
            for name in table.plots:
                path = scratch / f"{slug(table.title)}-{name}.png"
                if _plot(path, name, grid, table, cells, results):
                    parts.append(f"![{name}]({path.name})")
        (scratch / "README.md").write_text(
            "\n\n".join(filter(None, parts)) + "\n", encoding="utf-8"
        )
        times = _first(cells, list(grid.runs), "time.json")
        (scratch / "results.json").write_text(
            json.dumps({"metrics": results, "times": times}, indent=1) + "\n"
        )
    return folder / "README.md"


def _tables(grid: Grid, table: Table, results: Results) -> list[str]:
    """One table for each column of a novel-relation grid, and one in all for few-shot."""
    names, runs = _METRICS[grid.task], table.runs
    notes = list(dict.fromkeys(grid.runs[run]["note"] for run in runs if "note" in grid.runs[run]))
    marks = {
        run: f" ({notes.index(grid.runs[run]['note']) + 1})" if "note" in grid.runs[run] else ""
        for run in runs
    }
    written = []
    for columns in [list(grid.columns)] if grid.task == "fewshot" else [[c] for c in grid.columns]:
        single = len(columns) == 1
        header = [plain(columns[0]) if single else ""]
        header += [
            title if single else f"{plain(c)}: {title}" for c in columns for title in names.values()
        ]
        lines = [header, ["---"] * len(header)]
        for run in runs:
            figures = [
                _figure(results[run][c], key, len(grid.seeds)) for c in columns for key in names
            ]
            lines.append([plain(run) + marks[run], *figures])
        written.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return [*written, "\n".join(f"{n}. {note}" for n, note in enumerate(notes, start=1))]


def _figure(seeds: list[Metrics], key: str, expected: int) -> str:
    if not (values := [100 * own[key] for own in seeds if own.get(key) is not None]):
        return "n/a" if seeds else "not run"
    text = f"{np.mean(values):.1f}" + (
        f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""
    )
    if (interval := np.mean([own.get(f"{key}_interval") or 0 for own in seeds])) > _WIDE:
        text += f" [{np.mean(values) - 100 * interval:.0f}, {np.mean(values) + 100 * interval:.0f}]"
    return text + (f" ({len(values)} of {expected} seeds)" if len(values) < expected else "")


def _plot(
    path: Path, name: str, grid: Grid, table: Table, cells: list[Cell], results: Results
) -> bool:
    """Plots show the first column, and all but the count's only the first seed."""
    panels: dict[str, dict[Any, Any]] = defaultdict(dict)
    if name == "time":
        for run, times in _first(cells, table.runs, "time.json").items():
            for title, seconds in times.items():
                panels[title][run] = seconds
        return plots.save(path, plots.bars, panels)
    if name == "count":
        for run in table.runs:
            seeds = results[run][next(iter(grid.columns))]
            for key, title in list(_METRICS[grid.task].items())[:4]:
                if seeds and "count" in grid.runs[run]:
                    panels[title][grid.runs[run]["count"]] = [own[key] for own in seeds]
        return plots.save(path, plots.lines, panels, "pseudo-novel rows a strategy")
    scores = _first(cells, table.runs, "scores.json")
    varied = {run: own for run, own in scores.items() if len({*own["known"], *own["novel"]}) > 2}
    return bool(varied) and plots.save(path, plots.SCORE_PLOTS[name], varied)


def _first(cells: list[Cell], runs: list[str], file: str) -> dict[str, Any]:
    first = {run: _read(next(cell for cell in cells if cell.run == run), file) for run in runs}
    return {run: content for run, content in first.items() if content}


def _read(cell: Cell, file: str) -> Any:
    return json.loads(path.read_bytes()) if (path := cell.folder / file).exists() else None
