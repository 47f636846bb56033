"""The `predict` command: label a file of any size, chunk by chunk."""

import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object
from tqdm.auto import tqdm

from .datasets_scripts.columns import free_name
from .datasets_scripts.formats import estimate_rows
from .datasets_scripts.reading import Entry, name_of, read_support, stream_rows
from .datasets_scripts.seeding import digest
from .modeling.base import Judge, Prediction, RelationModel
from .modeling.rows import SHOWN, InputError, Pair, raise_problems
from .output import PartialOutput, Written, json_lines
from .runtime import load_model, start_processes
from .settings import PredictionSettings

logger = logging.getLogger(__name__)
CHUNK_ROWS, CHUNK_CHARACTERS = 2048, 2_000_000
OUTPUT_KEYS = (*Prediction.__annotations__, "error")
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")


def predict(settings: PredictionSettings) -> None:
    """Write each row with its prediction or its error. Bad rows raise one error at the end."""
    _check_output(settings)
    state = start_processes(settings.num_threads)
    support = read_support(settings.support, settings.columns)
    model = load_model(settings.model)
    judge = model.judge(support, settings.false_alarm_rate)
    if not state.is_main_process:
        while _answer_together(model, judge, None) is not None:
            pass
        state.destroy_process_group()
        return

    identity = digest(_fingerprint(model), sorted(support or []), settings.false_alarm_rate)
    # A pipe or a device, such as /dev/null, cannot be replaced by a finished file.
    path, special = (
        settings.output,
        settings.output and settings.output.exists() and not settings.output.is_file(),
    )
    output = PartialOutput(path, identity) if path and not special else None
    written = output.written if output else Written(identity)
    entries = stream_rows(settings.file, settings.columns)
    seen = hashlib.sha256()
    for entry in islice(entries, written.rows):
        seen.update(json_lines([entry.row]))
    if output and written.rows:
        if seen.hexdigest() != written.digest:
            raise output.refusal("input")
        logger.info("Going on after %s rows.", f"{written.rows:,}")

    with (
        path.open("wb") if path and special else nullcontext(sys.stdout.buffer) as stream,
        tqdm(total=estimate_rows(settings.file), initial=written.rows, unit="row") as bar,
    ):
        for chunk in _chunks(entries):
            answers = iter(_answer_together(model, judge, [e.pair for e in chunk if e.pair]) or [])
            lines = json_lines(
                _joined(e.row, {**next(answers)} if e.pair else {"error": e.problem}) for e in chunk
            )
            problems = [f"{e.place}: {e.problem}" for e in chunk if e.problem]
            written.rows += len(chunk)
            written.bad_rows += len(problems)
            written.first_problems = (written.first_problems + problems)[:SHOWN]
            if output:
                seen.update(json_lines(entry.row for entry in chunk))
                written.digest = seen.hexdigest()
                output.append(lines)
            else:
                stream.write(lines)
                stream.flush()
            bar.update(len(chunk))
        bar.total = written.rows
    _answer_together(model, judge, None)
    state.destroy_process_group()

    if not written.rows:
        raise InputError(f"{name_of(settings.file)} holds no rows")
    if output:
        output.finish()
        logger.info(
            "Wrote %s rows to %s, with %d process(es).",
            f"{written.rows:,}",
            path,
            state.num_processes,
        )
    answered = f"{name_of(settings.file)} ({written.rows - written.bad_rows:,} rows answered)"
    raise_problems(answered, written.first_problems, written.bad_rows)


def _check_output(settings: PredictionSettings) -> None:
    if (output := settings.output) is None:
        return
    existing = [path for path in (output, *PartialOutput.companions(output)) if path.is_file()]
    for source in filter(None, (settings.file, settings.support)):
        source = Path("/dev/stdin") if str(source) == "-" else source
        if source.exists() and any(map(source.samefile, existing)):
            raise InputError(f"--output {output} would replace the input; choose another file")
    if output.is_dir() or output.suffix.lower() in _TABLES:
        raise InputError(f"--output {output}: the output is JSON lines, so name a .jsonl file")


def _fingerprint(model: RelationModel) -> list[object]:
    """Enough of a model to tell it from another: training changes every tensor."""
    tensors = [tensor.flatten()[:8].tolist() for tensor in model.state_dict().values()]
    return [tensors, {key: getattr(model.config, key) for key in model.config.adjustable()}]


def _chunks(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    for first in entries:
        chunk, characters = [], 0
        for entry in chain([first], islice(entries, CHUNK_ROWS - 1)):
            chunk.append(entry)
            characters += len(entry.pair.text) if entry.pair else 0
            if characters > CHUNK_CHARACTERS:
                break
        yield chunk


def _answer_together(
    model: RelationModel, judge: Judge, pairs: Sequence[Pair] | None
) -> list[Prediction] | None:
    """Share out the main process's pairs, and collect the answers. Its None ends the work."""
    state = PartialState()
    (pairs,) = broadcast_object_list([pairs])
    if pairs is None:
        return None
    shares = gather_object(
        [model.predict_with(judge, pairs[state.process_index :: state.num_processes])]
    )
    return [shares[n % len(shares)][n // len(shares)] for n in range(len(pairs))]


def _joined(row: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    return {free_name(k, row) if k in OUTPUT_KEYS else k: v for k, v in row.items()} | answer
