"""A file of JSON lines that appears only when whole, and that a later run can go on with."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .datasets_scripts.columns import free_name
from .modeling.predictor import Prediction
from .modeling.rows import InputError

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


def joined(row: Mapping[str, Any], answer: Mapping[str, Any]) -> dict[str, Any]:
    """The row with its answer. A column named like a key of any answer is kept under another."""
    taken = {*Prediction.__annotations__, "error", *answer}
    return {**{free_name(k, row) if k in taken else k: v for k, v in row.items()}, **answer}


def json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    # A bad row may hold a lone surrogate, which this writes as its JSON escape.
    return "".join(map(_line, rows)).encode(errors="backslashreplace")


def _line(row: Mapping[str, Any]) -> str:
    try:
        text = _encode(row)
    except ValueError:  # JSON has no NaN or infinity
        text = _encode(json.loads(json.dumps(row, default=str), parse_constant=lambda _: None))
    for separator in "\x85\u2028\u2029":  # many readers would end the line at these
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text + "\n"


@dataclass
class Written:
    """How far a run has come."""

    settings: str  # a digest of all but the input that decides the answers
    rows: int = 0  # read
    lines: int = 0  # written
    size: int = 0  # bytes of output
    digest: str = ""  # of the rows read
    bad_rows: int = 0
    first_problems: list[str] = field(default_factory=list)


class PartialOutput:
    """`NAME.partial` grows, `NAME.progress` says how much of it counts, and `finish` renames it."""

    def __init__(self, path: Path, settings: str):
        self.path = path.resolve()
        self.partial, self.record = self.companions(self.path)
        self.written = Written(settings)
        if self.partial.exists() and self.record.exists():
            try:
                self.written = Written(**json.loads(self.record.read_bytes()))
            except ValueError, TypeError:
                raise self.refusal("progress record") from None
            if self.written.settings != settings:
                raise self.refusal("model, examples or settings")
            if self.partial.stat().st_size < self.written.size:
                raise self.refusal("length from its progress record")

    @staticmethod
    def companions(path: Path) -> tuple[Path, Path]:
        return Path(f"{path}.partial"), Path(f"{path}.progress")

    def refusal(self, difference: str) -> InputError:
        return InputError(
            f"{self.partial} is from an unfinished run that differs in its {difference}; "
            "repeat that run's command to go on, or delete the file to start anew"
        )

    def append(self, lines: bytes) -> None:
        """Add the lines that `written` counts already, and record both."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.partial.open("ab") as file:
            file.truncate(self.written.size)
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
        self.written.size += len(lines)
        scratch = Path(f"{self.record}.new")
        scratch.write_text(json.dumps(asdict(self.written)))
        scratch.replace(self.record)

    def finish(self) -> None:
        self.append(b"")
        self.partial.replace(self.path)
        self.record.unlink()
