"""CSV, TSV and xlsx. Text stays text: nothing is taken for a number, a date or a missing value."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from relsieve.modeling.rows import MAX_TEXT, InputError

from .columns import Columns, listed
from .records import NOT_UTF8, Record, Records

HEADER_LINES = 50  # how far down the header may stand
DELIMITERS = ",\t;|"
Cells = Sequence[Any]


def delimited_records(lines: Iterator[str], columns: Columns) -> Records:
    top = list(islice(lines, HEADER_LINES))
    if any("\0" in line for line in top[:1]):
        raise InputError(NOT_UTF8)
    splits = [
        next(csv.reader([line[:MAX_TEXT]], delimiter=delimiter, skipinitialspace=True))
        for line in top
        for delimiter in DELIMITERS
    ]
    if (best := _find_header(splits, columns)) is None:
        raise _no_header(splits[: len(DELIMITERS)])
    above, delimiter = best // len(DELIMITERS), DELIMITERS[best % len(DELIMITERS)]
    numbered = enumerate(chain(top[above + 1 :], lines), start=above + 2)
    spaced = f"{delimiter} " in top[above]
    yield from _records(
        splits[best], _split(numbered, delimiter, spaced, len(splits[best])), columns
    )


def sheet_records(path: Path, columns: Columns) -> Records:
    from openpyxl import load_workbook  # slow to import, and most files are not workbooks

    with path.open("rb") as file:
        tables, first_rows = {}, []
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs misstate them
            rows = sheet.iter_rows(values_only=True)
            top = list(islice(rows, HEADER_LINES))
            first_rows += top[:1]
            if (above := _find_header(top, columns)) is not None:
                tables[sheet.title] = (
                    top[above],
                    enumerate(chain(top[above + 1 :], rows), above + 2),
                )
        if not tables:
            raise _no_header(first_rows)
        if len(tables) > 1:
            raise InputError(f"the sheets {listed(tables)} each hold rows; save one to a file")
        ((header, body),) = tables.values()
        yield from _records(header, ((f"row {n}", cells) for n, cells in body), columns)


def _find_header(candidates: Sequence[Cells], columns: Columns) -> int | None:
    """The first of the candidates that names the text and the most other fields."""
    fields = [{columns.field_of(cell) for cell in cells} - {None} for cells in candidates]
    counts = [len(found) * ("text" in found) for found in fields]
    return counts.index(max(counts)) if any(counts) else None


def _no_header(first_rows: Sequence[Cells]) -> InputError:
    first: Cells = max([[], *first_rows], key=len)
    return InputError(
        f"no header with a text column in the first {HEADER_LINES} lines (the first holds "
        f"{listed(first) or 'nothing'}); name the columns text, "
        "head, tail and relation, or map yours, as in --columns text=Sentence,head=Company"
    )


def _split(
    lines: Iterator[tuple[int, str]], delimiter: str, spaced: bool, width: int
) -> Iterator[tuple[str, Cells]]:
    """Each record's cells. A stray quote is kept as text, and never swallows the next rows."""
    waiting: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(lines, None):
            taken.append(line)
            yield line[1]

    while True:
        taken.clear()
        try:
            cells = next(
                csv.reader(feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
            )
        except StopIteration:
            return
        except csv.Error:
            cells = None
        # A quoted cell may run over several lines, but not when each of them is a whole row.
        whole = (line.count(delimiter) == width - 1 > 0 for _, line in taken if line.strip())
        if cells is None or (len(taken) > 1 and (len(cells) != width or all(whole))):
            waiting.extendleft(reversed(taken[1:]))
            cells = taken[0][1].rstrip("\r\n").split(delimiter)
        yield f"line {taken[0][0]}", cells


def _records(header: Cells, body: Iterable[tuple[str, Cells]], columns: Columns) -> Records:
    names = ["" if _blank(cell) else str(cell).strip() for cell in header]
    keys = columns.rename(tuple(name or f"column {n}" for n, name in enumerate(names, start=1)))
    for place, cells in body:
        if all(map(_blank, cells)) or list(cells) == list(header):
            continue
        named = zip(names, keys, chain(cells, [None] * len(keys)), strict=False)
        content = {key: cell for name, key, cell in named if name or not _blank(cell)}
        if all(map(_blank, cells[len(keys) :])):
            yield Record(place, content)
        else:
            yield Record(
                place,
                content | {"further cells": list(cells[len(keys) :])},
                f"{len(cells)} cells under a header of {len(keys)}; name every column, and put "
                "text that holds the separator in double quotes",
            )


def _blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
