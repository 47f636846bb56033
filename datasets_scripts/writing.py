"""Write a dataset as Parquet files and a card, which is all that `load_dataset` needs."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relsieve.model_cards.rendering import is_ours, render
from relsieve.modeling.rows import InputError
from relsieve.modeling.saving import all_or_nothing

from .episodes import SENTENCES

DATA_FILE = re.compile(r".+-[0-9a-f]{16}\.parquet")
LICENSED = "licensed-"  # begins the names of files that may never be public


@dataclass
class Config:
    name: str
    splits: dict[str, pa.Table]
    held_out: list[str] = field(default_factory=list)


def write_dataset(
    folder: Path, name: str, licence: str, configs: Iterable[Config], *, licensed: bool = False
) -> None:
    """Write the configs and the card from the template `name`, replacing an earlier build."""
    used = folder.is_file() or any(folder.glob("[!.]*"))
    if used and not is_ours(folder / "README.md", "dataset"):
        raise InputError(f"{folder} holds other files; choose an empty --output_dir")
    listed: list[dict[str, object]] = []
    summaries = []
    with all_or_nothing(folder) as scratch:
        for config in configs:
            files = [
                {
                    "split": split,
                    "path": _write(table, scratch, f"{LICENSED * licensed}{config.name}-{split}"),
                }
                for split, table in config.splits.items()
            ]
            listed.append({"config_name": config.name, "data_files": files})
            counts = {split: len(table) for split, table in config.splits.items()}
            summaries.append({"name": config.name, "counts": counts, "held_out": config.held_out})
        if listed[0]["config_name"] == SENTENCES:
            listed[0]["default"] = True
        metadata = {
            "pretty_name": name,
            "license": licence,
            **({"viewer": False} if licensed else {}),
            "language": ["en"],
            "task_categories": ["text-classification"],
            "tags": ["relation-extraction", "relsieve"],
            "configs": listed,
        }
        card = render(name.lower(), "dataset", metadata, name=name, configs=summaries)
        (scratch / "README.md").write_text(card, encoding="utf-8")
        current = {path.name for path in scratch.iterdir()}
    for path in folder.iterdir():
        if DATA_FILE.fullmatch(path.name) and path.name not in current:
            path.unlink()


def _write(table: pa.Table, folder: Path, stem: str) -> str:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    content = sink.getvalue().to_pybytes()
    # `datasets` caches by file name: without the hash, a rebuilt folder would serve the old rows.
    name = f"{stem}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
    (folder / name).write_bytes(content)
    return name
