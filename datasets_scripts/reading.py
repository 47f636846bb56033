"""The one reader of users' files."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from relsieve.modeling.rows import (
    MAX_EXAMPLES,
    InputError,
    Pair,
    inside_word,
    parse_row,
    raise_problems,
    spellings,
)

from .columns import FIELDS, ROLES, Columns, listed
from .formats import STANDARD_INPUT, read_records
from .layouts import tacred_is_inclusive, to_rows
from .records import NOT_UTF8, Record

if TYPE_CHECKING:
    from datasets import Dataset

logger = logging.getLogger(__name__)
type Source = str | os.PathLike[str] | Dataset
ColumnNames = str | Mapping[str, str] | None
_SAMPLE = 200  # the first records, which show how a file counts its offsets
_MIN_EVIDENCE = 6  # entities
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Entry(NamedTuple):
    """A row as the file gave it, with either its checked form or what is wrong with it."""

    place: str
    row: dict[str, Any]
    pair: Pair | None
    problem: str | None = None


def read_rows(source: Source, columns: ColumnNames = None, *, labelled: bool = False) -> Dataset:
    """Read a file in any supported format as rows whose entities have offsets.

    Args:
        source: A file, "-" for standard input, or a `Dataset` in one of the Hub's layouts.
        columns: The file's names for our fields, as in {"text": "Sentence"}.
        labelled: Whether every row must have a relation.
    """
    from datasets import Dataset

    rows = []
    for row, pair in read_checked(source, columns, labelled=labelled):
        for role, span in zip(ROLES, (pair.head, pair.tail), strict=True):
            given = row[role] if isinstance(row[role], dict) else {"text": row[role]}
            spelled = {"text": pair.text[slice(*span)]} if "text" in given else {}
            row[role] = span._asdict() | given | spelled
        rows.append(row)
    table = {key: [row.get(key) for row in rows] for key in dict.fromkeys(chain(*rows))}
    with naming(source):
        return Dataset.from_dict(table, on_mixed_types="use_json")


def read_pairs(source: Source, columns: ColumnNames = None, **options: Any) -> list[Pair]:
    """A file's labelled rows, as a model reads them. `options` are those of `read_checked`."""
    return [pair for _, pair in read_checked(source, columns, labelled=True, **options)]


def read_support(source: Source | None, columns: ColumnNames) -> list[Pair] | None:
    """The examples that a command was given, if any."""
    return None if source is None else [pair for _, pair in read_examples(source, columns)]


def read_examples(source: Source, columns: ColumnNames) -> list[tuple[dict[str, Any], Pair]]:
    return read_checked(source, columns, labelled=True, companion=True, limit=MAX_EXAMPLES)


def stream_rows(
    source: Source,
    columns: ColumnNames = None,
    *,
    labelled: bool = False,
    companion: bool = False,
    unrelated: bool = False,
) -> Iterator[Entry]:
    """Every row in order, the bad ones too, in flat memory.

    A `companion` is a command's second file, which need not have the columns named for the first.
    `unrelated` is that of `to_rows`.
    """
    extras = [f for f in FIELDS if f.endswith(("type", "occurrence"))]
    names = Columns(columns, FIELDS if companion else extras + ["relation"] * (not labelled))
    with naming(source):
        records = read_records(
            Path(source) if isinstance(source, str | os.PathLike) else source, names
        )
        sample = list(islice(records, _SAMPLE))
        inclusive = tacred_is_inclusive(record.content for record in sample)
        convert = partial(to_rows, tacred_inclusive=inclusive, unrelated=unrelated)
        first = [entry for record in sample for entry in _entries(record, convert, labelled)]
        _check_offsets(first)
        yield from first
        for record in records:
            yield from _entries(record, convert, labelled)


def name_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return f"the {source.split} split" if source.split else "the dataset"
    return "standard input" if str(source) == STANDARD_INPUT else os.fspath(source)


def read_checked(
    source: Source,
    columns: ColumnNames = None,
    *,
    labelled: bool,
    limit: int | None = None,
    **options: bool,
) -> list[tuple[dict[str, Any], Pair]]:
    """All the rows or one error. Relations that differ only in letter case become one.

    `options` are those of `stream_rows`.
    """
    rows, problems = [], []
    for count, entry in enumerate(stream_rows(source, columns, labelled=labelled, **options)):
        if count == limit:
            raise InputError(
                f"{name_of(source)} has more than {limit:,} rows, the limit; give fewer"
            )
        if entry.pair:
            rows.append((entry.row, entry.pair))
        else:
            problems.append(f"{entry.place}: {entry.problem}")
    raise_problems(name_of(source), problems)
    if not rows:
        raise InputError(f"{name_of(source)} holds no rows")
    named = [row for row, _ in rows if isinstance(row.get("relation"), str)]
    usual = spellings(row["relation"] for row in named)
    for written, name in usual.items():
        if written != name:
            logger.warning("%s: reading the relation %r as %r.", name_of(source), written, name)
    for row in named:
        row["relation"] = usual[row["relation"]]
    return [
        (row, pair._replace(relation=row["relation"]) if labelled else pair) for row, pair in rows
    ]


def _entries(
    record: Record, convert: Callable[[object], list[dict[str, Any]]], labelled: bool
) -> list[Entry]:
    place, content, problem = record
    try:
        _encode(content).encode()
        rows = [] if problem else convert(content)
    except UnicodeEncodeError:
        problem = NOT_UTF8
    except InputError as error:
        problem = str(error)
    if problem:
        return [
            Entry(
                place, content if isinstance(content, dict) else {"input": content}, None, problem
            )
        ]
    entries = []
    for row in rows:
        try:
            entries.append(Entry(place, row, parse_row(row, labelled=labelled)))
        except InputError as error:
            absent = {"text", *ROLES, *["relation"] * labelled} - {*row}
            absent -= {key.partition("_")[0] for key in content}
            cure = f" (there are {listed(content)}; map them with --columns)" if absent else ""
            entries.append(Entry(place, row, None, f"{error}{cure}"))
    return entries


def _check_offsets(entries: list[Entry]) -> None:
    """Without the entities' text to compare, wrong offsets still show: they cut words in two."""
    unchecked = [
        (entry.place, entry.pair.text, span)
        for entry in entries
        if entry.pair
        for role, span in zip(ROLES, (entry.pair.head, entry.pair.tail), strict=True)
        if isinstance(entry.row[role], dict) and "text" not in entry.row[role]
    ]
    cut = [found for found in unchecked if any(inside_word(found[1], edge) for edge in found[2])]
    if len(cut) >= max(_MIN_EVIDENCE, len(unchecked) / 2):
        place, text, (start, end) = cut[0]
        cause = "the offsets seem to count words, or from 1, but must count characters from 0"
        if not any(inside_word(t, s.start) or inside_word(t, s.end + 1) for _, t, s in cut):
            cause = "the ends seem to be inclusive, but must be exclusive: add 1"
        raise InputError(
            f"{len(cut)} of the first {len(unchecked)} entities begin or end inside a word, such "
            f"as {text[start:end]!r:.60} at {place}; {cause}. If they are meant, give each "
            "entity's text beside its offsets"
        )


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Name the file in any error. The libraries behind the formats raise all kinds on damage."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name_of(source)}: {error}") from None
    except OSError as error:
        raise InputError(f"{name_of(source)} cannot be read: {error.strerror or error}") from error
    except Exception as error:
        raise InputError(
            f"{name_of(source)} is damaged, or is not what its name says ({error!r:.200}); "
            "save it again"
        ) from error
