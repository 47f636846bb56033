"""What the file formats yield: records that are not yet rows, each with its place in the file."""

from collections.abc import Iterator
from typing import Any, NamedTuple

NOT_UTF8 = "not UTF-8 text; save the file as UTF-8 (in a spreadsheet, as CSV UTF-8 or xlsx)"


class Record(NamedTuple):
    place: str  # such as "line 7"
    content: Any
    problem: str | None = None  # then `content` is what could be read


Records = Iterator[Record]


class ClassName(str):
    """A label that a Hub dataset stores as a `ClassLabel` number."""
