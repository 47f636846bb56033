"""Tell a file's format, and read its records under our column names."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import pyarrow.parquet as pq

from relsieve.modeling.rows import InputError

from .columns import FIELDS, Columns
from .json_files import document_records, line_records
from .records import ClassName, Record, Records
from .tables import delimited_records, sheet_records

if TYPE_CHECKING:  # it is slow to import, and most files do without it
    from datasets import Dataset

STANDARD_INPUT = "-"
_SEMEVAL = re.compile(r'(\d+)\s+"(.*)"\s*')
_UNREAD = (".xls", ".ods", ".numbers", ".gz", ".zip", ".bz2", ".zst", ".pkl", ".docx", ".pdf")
_STRUCTURED = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")
_BATCH, _PEEK = 1024, 1 << 16
# Bytes that are not UTF-8 survive as lone surrogates, and so fail their own row alone.
_TEXT: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "surrogateescape", "newline": ""}


def read_records(source: Path | Dataset, columns: Columns) -> Records:
    if not isinstance(source, Path):
        batches = source.with_format("arrow").iter(_BATCH)
        yield from _renamed(_arrow_records(batches, source.features.arrow_schema), columns)
    elif str(source) == STANDARD_INPUT:
        yield from _text_records(io.TextIOWrapper(sys.stdin.buffer, **_TEXT), "", columns)
    elif (suffix := source.suffix.lower()) in _UNREAD:
        raise InputError(f"{suffix} files are not read; save it as xlsx, CSV, JSON or Parquet")
    elif suffix in (".xlsx", ".xlsm"):
        yield from sheet_records(source, columns)
    elif suffix == ".parquet":
        with pq.ParquetFile(source, buffer_size=_PEEK, pre_buffer=False) as table:
            batches = table.iter_batches(_BATCH)
            yield from _renamed(_arrow_records(batches, table.schema_arrow), columns)
    else:
        with source.open(**_TEXT) as file:
            yield from _text_records(file, suffix, columns)


def read_documents(path: Path, columns: str | None) -> Records:
    """The records of a table or a JSON file. Any other file is one document of plain text."""
    if path.suffix.lower() in (*_STRUCTURED, *_UNREAD):
        yield from read_records(path, Columns(columns, set(FIELDS) - {"text"}))
    else:
        with (
            io.TextIOWrapper(sys.stdin.buffer, **_TEXT)
            if str(path) == STANDARD_INPUT
            else path.open(**_TEXT) as file
        ):
            yield Record("the text", {"id": path.name, "text": file.read()})


def estimate_rows(path: Path) -> int | None:
    """For a progress bar: about how many rows a file has, where that is quick to tell."""
    suffix = path.suffix.lower() if path.is_file() else None
    if suffix == ".parquet":
        with suppress(OSError, ValueError):
            return int(pq.read_metadata(path).num_rows)
    if suffix in (".jsonl", ".csv", ".tsv"):
        with suppress(OSError), path.open("rb") as file:
            return sum(block.count(b"\n") for block in iter(lambda: file.read(_PEEK), b""))
    return None


def _text_records(file: TextIO, suffix: str, columns: Columns) -> Records:
    """The content decides, since OpenNRE's JSON lines and SemEval's records both end in .txt."""
    blank = []
    while (first := file.readline(_PEEK)).isspace():
        blank.append(first)
    opening = "" if suffix in (".csv", ".tsv") else first.lstrip()[:1]
    indented = opening == "{" and suffix != ".jsonl" and first.rstrip().endswith(("{", "[", ","))
    if opening == "[" or (indented and len(first) < _PEEK):
        yield from _renamed(document_records(first, file), columns)
    elif first:
        first += "" if first.endswith(("\r", "\n")) else file.readline()
        lines = chain(blank, [first], file)
        if opening == "{" or suffix == ".jsonl":
            yield from _renamed(line_records(lines), columns)
        elif "<e1>" in first and _SEMEVAL.fullmatch(first):
            yield from _semeval_records(lines)
        else:
            yield from delimited_records(lines, columns)


def _semeval_records(lines: Iterator[str]) -> Records:
    """A numbered sentence in quotes, and then its relation and a comment, if it has them."""
    record = None
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("Comment"):
            continue
        found = _SEMEVAL.fullmatch(line)
        if not found and "<e" not in line and record and "relation" not in record.content:
            record.content["relation"] = line
            continue
        if record:
            yield record
        if found:
            record = Record(f"line {number}", {"id": int(found[1]), "text": found[2]})
        else:
            problem = 'not one of SemEval\'s records, which begin as 1<tab>"The sentence."'
            record = Record(f"line {number}", {"text": line}, problem)
    if record:
        yield record


def _arrow_records(batches: Iterable[Any], schema: Any) -> Records:
    from datasets import ClassLabel, Features

    features = Features.from_arrow_schema(schema)
    labels = {key: f.names for key, f in features.items() if isinstance(f, ClassLabel)}
    rows = chain.from_iterable(batch.to_pylist() for batch in batches)
    for number, row in enumerate(rows, start=1):
        for key, names in labels.items():
            row[key] = None if row[key] is None or row[key] < 0 else ClassName(names[row[key]])
        yield Record(f"row {number}", row)


def _renamed(records: Records, columns: Columns) -> Records:
    for record in records:
        if record.problem or not isinstance(record.content, dict):
            yield record
            continue
        try:
            names = columns.rename(tuple(record.content))
        except InputError as error:
            yield record._replace(problem=str(error))
        else:
            yield Record(record.place, dict(zip(names, record.content.values(), strict=True)))
