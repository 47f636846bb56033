"""Read a benchmark's original files from the user's folder."""

from pathlib import Path
from typing import Any

from relsieve.modeling.rows import InputError

from .columns import ROLES
from .reading import read_checked


def read_split(source: Path, original: str, hub_split: str) -> list[dict[str, Any]]:
    """The rows of the file named `original`, or else of the Hub's files for that split."""
    files = sorted(path for path in source.rglob("*") if path.is_file())
    found = [path for path in files if path.name.lower() == original.lower()]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} could each be meant; give --source one folder")
    found = found or [
        path
        for path in files
        if path.suffix in (".parquet", ".jsonl", ".json")
        and hub_split in (path.stem.partition("-")[0], path.parent.name)
    ]
    if not found:
        raise InputError(f"{source} must hold {original}, or the Hub's {hub_split}.parquet")
    if len({(path.parent, path.suffix) for path in found}) > 1:
        raise InputError(f"{found[0]} and {found[-1]} could each be meant; keep one in --source")
    rows = [
        {"text": pair.text, "relation": row["relation"]} | {role: row[role] for role in ROLES}
        for path in found
        for row, pair in read_checked(path, labelled=True)
    ]
    if all(row["relation"].isdigit() for row in rows):
        raise InputError(
            f"{found[0]} has numbers for its relations, without their names; "
            "save the Hub's dataset with to_parquet, which keeps them"
        )
    return rows
