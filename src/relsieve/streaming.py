"""What `predict` and `extract` share: answer a file chunk by chunk, resumably, in flat memory."""

import hashlib
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from tqdm.auto import tqdm

from .datasets_scripts.reading import name_of
from .datasets_scripts.seeding import digest
from .modeling.base import RelationModel
from .modeling.predictor import Predictor
from .modeling.rows import SHOWN, InputError, raise_problems
from .output import PartialOutput, Written, json_lines
from .settings import ModelSettings, PredictionSettings

logger = logging.getLogger(__name__)
CHUNK_ROWS, CHUNK_CHARACTERS = 2048, 2_000_000
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


class Item(Protocol):
    @property
    def row(self) -> dict[str, Any]: ...


Answers = tuple[Iterable[dict[str, Any]], list[str]]  # the rows to write, and the problems


def check_not_input(settings: ModelSettings, *outputs: Path) -> None:
    for source in filter(None, (settings.file, settings.support)):
        source = Path("/dev/stdin") if str(source) == "-" else source
        for output in filter(Path.is_file, outputs):
            if source.exists() and source.samefile(output):
                raise InputError(f"{output} would replace the input; choose another output")


def check_output(settings: PredictionSettings) -> None:
    if (output := settings.output) is not None:
        check_not_input(settings, output, *PartialOutput.companions(output))
        if output.is_dir() or output.suffix.lower() in _TABLES:
            raise InputError(f"--output {output}: the output is JSON lines, so name a .jsonl file")


def identity(settings: PredictionSettings, model: Predictor, support: list[Any] | None) -> str:
    """A digest of all but the input that decides the answers."""
    placed = ("model", "file", "support", "output", "num_threads")
    return digest(
        model.fingerprint() if isinstance(model, RelationModel) else None,
        {
            key: getattr(model.config, key, None)
            for key in (*model.config.adjustable(), "exported", "chat_model")
        },
        {key: value for key, value in asdict(settings).items() if key not in placed},
        sorted(map(str, support or [])),
    )


def stream[Own: Item](
    settings: PredictionSettings,
    identity: str,
    items: Iterator[Own],
    answer: Callable[[list[Own]], Answers],
    *,
    unit: str,
    total: int | None = None,
) -> Written:
    """Write the answers, going on after those that an interrupted run wrote."""
    path = settings.output
    # A pipe or a device, such as /dev/null, cannot be replaced by a finished file.
    special = path and path.exists() and not path.is_file()
    output = PartialOutput(path, identity) if path and not special else None
    written, seen = output.written if output else Written(identity), hashlib.sha256()
    for item in islice(items, written.rows):
        seen.update(json_lines([item.row]))
    if output and written.rows:
        if seen.hexdigest() != written.digest:
            raise output.refusal("input")
        logger.info("Going on after %s %ss.", f"{written.rows:,}", unit)

    with (
        path.open("wb") if path and special else nullcontext(sys.stdout.buffer) as pipe,
        tqdm(total=total, initial=written.rows, unit=unit) as bar,
    ):
        for chunk in chunks(items):
            if output:  # first, since answering may add to an item
                seen.update(json_lines(item.row for item in chunk))
            rows, problems = answer(chunk)
            lines = json_lines(rows)
            written.rows += len(chunk)
            written.lines += lines.count(b"\n")
            written.bad_rows += len(problems)
            written.first_problems = (written.first_problems + problems)[:SHOWN]
            if output:
                written.digest = seen.hexdigest()
                output.append(lines)
            else:
                pipe.write(lines)
                pipe.flush()
            bar.update(len(chunk))
        bar.total = written.rows
    if not written.rows:
        raise InputError(f"{name_of(settings.file)} holds no {unit}s")
    if output:
        output.finish()
    return written


def raise_unanswered(settings: ModelSettings, written: Written, unit: str) -> None:
    answered = f"{name_of(settings.file)} ({written.rows - written.bad_rows:,} {unit}s answered)"
    raise_problems(answered, written.first_problems, written.bad_rows)


def chunks[Own: Item](items: Iterator[Own]) -> Iterator[list[Own]]:
    for first in items:
        chunk, characters = [], 0
        for item in chain([first], islice(items, CHUNK_ROWS - 1)):
            chunk.append(item)
            characters += len(str(item.row.get("text")))
            if characters > CHUNK_CHARACTERS:
                break
        yield chunk
