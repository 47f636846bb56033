"""Save contract rows in each format that the reader takes."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook

from tests.helpers import write_jsonl


def flat(rows):
    """A header and cells, each entity with its text and offsets."""
    roles = ("head", "tail")
    header = ["text", *(f"{r}{part}" for r in roles for part in ("", "_start", "_end")), "relation"]
    spans = [[(row[r]["start"], row[r]["end"]) for r in roles] for row in rows]
    return [header] + [
        [row["text"], *(x for a, b in both for x in (row["text"][a:b], a, b)), row["relation"]]
        for row, both in zip(rows, spans, strict=True)
    ]


def write_table(path, cells, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(cells)
    return path


def write_workbook(path, **sheets):
    book = Workbook()
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
        for row in sheet.iter_rows():
            for cell in row:
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    book.save(path)
    return path


def write_text(path, text):
    path.write_bytes(text.encode())
    return path


def _parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def _opennre(row):
    entities = {
        role[0]: {"name": row["text"][slice(*row[role].values())], "pos": [*row[role].values()]}
        for role in ("head", "tail")
    }
    return {"text": row["text"], **entities, "relation": row["relation"]}


def _tagged(row):
    text = row["text"]
    tags = [
        (row[role][edge], f"<{slash}e{digit}>")
        for role, digit in (("head", 1), ("tail", 2))
        for edge, slash in (("start", ""), ("end", "/"))
    ]
    for offset, tag in sorted(tags, reverse=True):
        text = text[:offset] + tag + text[offset:]
    return [text, row["relation"]]


WRITERS = {
    "rows.jsonl": write_jsonl,
    "rows.json": lambda path, rows: write_text(path, json.dumps(rows, ensure_ascii=False)),
    "wrapped.json": lambda path, rows: write_text(path, json.dumps({"data": rows}, indent=2)),
    "rows.csv": lambda path, rows: write_table(path, flat(rows)),
    "semicolons.CSV": lambda path, rows: write_table(path, flat(rows), ";"),
    "rows.tsv": lambda path, rows: write_table(path, flat(rows), "\t"),
    "rows.xlsx": lambda path, rows: write_workbook(path, rows=flat(rows)),
    "rows.parquet": _parquet,
    "opennre.txt": lambda path, rows: write_jsonl(path, map(_opennre, rows)),
    "tags.csv": lambda path, rows: write_table(
        path, [["sentence", "relation"], *map(_tagged, rows)]
    ),
}
