"""The `grid` command. Repeating it goes on where it stopped."""

import json
import logging
import multiprocessing
import os
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict, replace

from relsieve.evaluation.run import evaluate
from relsieve.modeling.rows import InputError
from relsieve.modeling.saving import all_or_nothing, finish_save
from relsieve.settings import GridSettings
from relsieve.training import train

from .grid import EVALUATED, Cell, Grid, read_grid
from .report import write_report
from .timing import time_cell

logger = logging.getLogger(__name__)


def run_grid(settings: GridSettings) -> None:
    if settings.jobs > 1 and settings.num_threads is None:
        settings = replace(settings, num_threads=max(1, (os.cpu_count() or 1) // settings.jobs))
    grid, cells = read_grid(settings)
    folder = settings.output_dir
    if folder.is_file() or (any(folder.glob("*")) and not any(folder.glob("runs/*/*/flags.json"))):
        raise InputError(f"{folder} is in use, and not by a grid; choose another --output_dir")
    chosen = [cell for cell in cells if cell.run in (settings.only or grid.runs)]
    needed = {cell.folder for cell in chosen} | {cell.shares for cell in chosen}
    chosen = [cell for cell in cells if cell.folder in needed]
    for cell in chosen:
        _claim(cell)
    waiting = [cell for cell in chosen if not (cell.folder / "metrics.json").exists()]
    logger.info(
        "%d of %d runs to go; each has a log.txt in %s.", len(waiting), len(chosen), folder / "runs"
    )
    if settings.jobs == 1:
        for cell in sorted(waiting, key=lambda cell: cell.shares is not None):
            logger.info("Finished %s.", _run(cell))
    else:
        _run_at_once(waiting, settings.jobs)
    _time(grid, chosen)
    logger.info("Wrote %s.", write_report(grid, cells, folder))


def _claim(cell: Cell) -> None:
    """Record the cell's settings, and refuse to mix its results with those of other ones."""
    flags = {
        key: str(value)
        for key, value in asdict(cell.training).items()
        if key not in ("output_dir", "num_threads", "hub_token") and value is not None
    }
    flags |= {
        key: str(getattr(cell.evaluation, key)) for key in ("dataset_config_name", *EVALUATED)
    }
    flags |= {"model_name_or_path": cell.shares.parent.name} if cell.shares else {}
    finish_save(cell.folder)
    path = cell.folder / "flags.json"
    begun = any((cell.folder / name).exists() for name in ("model", "metrics.json"))
    earlier = json.loads(path.read_bytes()) if begun and path.exists() else flags
    if changed := sorted(key for key in {*flags, *earlier} if flags.get(key) != earlier.get(key)):
        raise InputError(
            f"{cell.folder} was run with another {changed[0]}; "
            "delete it, or choose another --output_dir"
        )
    with all_or_nothing(cell.folder) as scratch:
        (scratch / path.name).write_text(json.dumps(flags, indent=2))


def _run(cell: Cell) -> str:
    model = cell.training.output_dir
    with (cell.folder / "log.txt").open("a") as log, redirect_stdout(log), redirect_stderr(log):
        try:
            if not (model / "config.json").exists() or (model / "checkpoint").exists():
                train(cell.training)
            evaluate(cell.evaluation)
        except InputError as error:
            raise InputError(f"{cell.run}: {error}") from None
    return f"{cell.run} ({cell.folder.name})"


def _run_at_once(waiting: list[Cell], jobs: int) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    running: dict[Future[str], Cell] = {}
    with ProcessPoolExecutor(jobs, context, max_tasks_per_child=1) as pool:
        while waiting or running:
            unfinished = {cell.folder for cell in (*waiting, *running.values())}
            for cell in [c for c in waiting if c.shares not in unfinished][: jobs - len(running)]:
                running[pool.submit(_run, cell)] = cell
                waiting.remove(cell)
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                del running[done]
                logger.info("Finished %s.", done.result())


def _time(grid: Grid, cells: list[Cell]) -> None:
    """Time one cell of each run whose table plots times, now that nothing else is running."""
    timed = {run for table in grid.tables if "time" in table.plots for run in table.runs}
    trainings = {cell.folder: cell.training for cell in cells}
    for cell in {cell.run: cell for cell in reversed(cells) if cell.run in timed}.values():
        if not (cell.folder / "time.json").exists():
            times = time_cell(trainings[cell.shares or cell.folder], cell.evaluation)
            with all_or_nothing(cell.folder) as scratch:
                (scratch / "time.json").write_text(json.dumps(times))
