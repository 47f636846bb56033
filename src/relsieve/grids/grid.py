"""A grid's file, and the runs that it asks for."""

import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from relsieve.modeling.rows import InputError
from relsieve.settings import EvaluationSettings, GridSettings, TrainingSettings

PLOTS = ("histograms", "boxes", "false-alarms", "tsne", "time", "count")
_OWN = {"task", "output_dir", "dataset_name", "dataset_config_name", "seed", "push_to_hub"}
EVALUATED = ("max_episodes", "joint_plof", "split")
_KEYS = {f.name for f in fields(TrainingSettings)} - _OWN | {*EVALUATED, "shares", "count", "note"}


@dataclass
class Table:
    title: str
    runs: list[str]
    plots: list[str] = field(default_factory=list)


@dataclass
class Cell:
    """One model: a run at one seed, and the columns that it is evaluated on."""

    run: str
    columns: dict[str, str]  # each column's dataset config
    training: TrainingSettings
    evaluation: EvaluationSettings
    shares: Path | None  # the folder of the cell whose weights it takes

    @property
    def folder(self) -> Path:
        return self.training.output_dir.parent


@dataclass
class Grid:
    title: str
    task: str
    dataset_name: str
    columns: dict[str, str]
    seeds: list[int]
    runs: dict[str, dict[str, Any]]
    tables: list[Table]
    note: str = ""
    flags: dict[str, Any] = field(default_factory=dict)

    def cells(self, settings: GridSettings) -> list[Cell]:
        """A few-shot model serves every column. Another is trained for each."""
        groups = (
            [self.columns] if self.task == "fewshot" else [dict([c]) for c in self.columns.items()]
        )
        return [
            self._cell(settings, run, group, seed)
            for seed in self.seeds
            for group in groups
            for run in self.runs
        ]

    def _cell(self, settings: GridSettings, run: str, group: dict[str, str], seed: int) -> Cell:
        columns = {name: config.replace("{seed}", str(seed)) for name, config in group.items()}
        configs = list(columns.values())
        place = f"seed{seed}" if self.task == "fewshot" else f"{slug(configs[0])}.{seed}"
        folder = settings.output_dir / "runs" / slug(run) / place
        encoder = (
            {"model_name_or_path": settings.model_name_or_path}
            if settings.model_name_or_path
            else {}
        )
        flags: dict[str, Any] = self.flags | encoder | self.runs[run]
        data: dict[str, Any] = {
            "dataset_name": settings.dataset_name or self.dataset_name,
            "num_threads": settings.num_threads,
        }
        flags |= data
        training = TrainingSettings(
            task=self.task,
            output_dir=folder / "model",
            dataset_config_name=configs[0],
            seed=seed,
            **{f.name: flags[f.name] for f in fields(TrainingSettings) if f.name in flags},
        )
        shared = (
            settings.output_dir / "runs" / slug(flags["shares"]) / place
            if "shares" in flags
            else None
        )
        if shared:
            training = replace(
                training,
                model_name_or_path=str(shared / "model"),
                num_train_epochs=0,
                max_steps=None,
            )
        evaluation = EvaluationSettings(
            model_name_or_path=str(folder / "model"),
            dataset_config_name=",".join(configs),
            output_dir=folder,
            **{key: flags[key] for key in (*data, *EVALUATED) if key in flags},
        )
        return Cell(run, columns, training, evaluation, shared)


def read_grid(settings: GridSettings) -> tuple[Grid, list[Cell]]:
    try:
        given = tomllib.loads(settings.file.read_text(encoding="utf-8-sig"))
        given["tables"] = [Table(**table) for table in given.get("tables", [])]
        grid = Grid(**given)
        _check(grid, settings.only or [])
        return grid, grid.cells(settings)
    except (OSError, ValueError, TypeError, AttributeError, LookupError) as error:
        raise InputError(f"{settings.file} is not a grid that can run: {error}") from None


def _check(grid: Grid, only: list[str]) -> None:
    keys = {key for flags in (grid.flags, *grid.runs.values()) for key in flags}
    trained = [run for run, flags in grid.runs.items() if "shares" not in flags]
    for kind, named, allowed in (
        ("setting", keys, _KEYS),
        ("run", {*only, *(run for table in grid.tables for run in table.runs)}, grid.runs),
        (
            "trained run",
            {flags["shares"] for flags in grid.runs.values() if "shares" in flags},
            trained,
        ),
        ("plot", {plot for table in grid.tables for plot in table.plots}, PLOTS),
    ):
        if unknown := named.difference(allowed):
            raise InputError(
                f"there is no {kind} {min(unknown)!r}, only {', '.join(sorted(allowed))}"
            )
    for names in (grid.runs, [table.title for table in grid.tables]):
        if len({*map(slug, names)} - {""}) < len(names):
            raise InputError("runs and tables each need a name of their own, in letters and digits")


def slug(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower()))
