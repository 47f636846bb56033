"""The one reader of users' files."""

import json
import os
from pathlib import Path
from typing import Any

from datasets import Dataset

from relsieve.modeling.rows import InputError, Pair, parse_row, parse_rows, raise_problems


def read_rows(path: str | os.PathLike[str], *, labelled: bool = False) -> Dataset:
    """Read a JSON lines file of rows. `labelled` demands a relation on each."""
    rows: list[dict[str, Any]] = []
    problems = []
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            pair = parse_row(row, labelled=labelled)
        except json.JSONDecodeError as error:
            problems.append(f"line {number}: not JSON ({error.msg}); write one object a line")
        except InputError as error:
            problems.append(f"line {number}: {error}")
        else:
            for role, span in (("head", pair.head), ("tail", pair.tail)):
                row[role] = (row[role] if isinstance(row[role], dict) else {}) | span._asdict()
            rows.append(row)
    raise_problems(str(path), problems)
    if not rows:
        raise InputError(f"{path} holds no rows")
    columns = dict.fromkeys(key for row in rows for key in row)
    table = {key: [row.get(key) for row in rows] for key in columns}
    return Dataset.from_dict(table, on_mixed_types="use_json")


def read_pairs(path: Any, columns: str | None = None) -> list[Pair]:
    """A file's labelled rows, as a model reads them."""
    return parse_rows(read_rows(path, labelled=True).to_list(), labelled=True)
