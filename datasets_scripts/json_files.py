"""JSON lines, and JSON documents that hold an array of records or FewRel's groups of them."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, TextIO

from relsieve.modeling.rows import InputError

from .records import Record, Records

_BLOCK = 1 << 20
_GAP = re.compile(r"[\s,]*")
_CUT_SHORT = 16  # an error this near the buffer's end may only be a value that goes on


def line_records(lines: Iterator[str]) -> Records:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                value = json.loads(line.rstrip().removesuffix(","))
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", "too large or too deep")
                problem = f"not JSON ({reason}); write one object a line"
                yield Record(f"line {number}", line.rstrip("\r\n"), problem)
            else:
                yield from _unpack(f"line {number}", value)


def document_records(start: str, file: TextIO) -> Records:
    """The records of the text `start` and then `file`, read one by one so that memory is flat."""
    decode, numbers = json.JSONDecoder().raw_decode, count(1)
    text, at, in_array = start, 0, False
    while True:
        at = _GAP.match(text, at).end()  # type: ignore[union-attr]
        if text.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            value, at = decode(text, at)
        except json.JSONDecodeError as error:
            cut = error.pos > len(text) - _CUT_SHORT or error.msg.startswith("Unterminated")
            if cut and (more := file.read(max(_BLOCK, len(text) - at))):
                text, at = text[at:] + more, 0
            elif at == len(text) and not in_array:
                return
            else:
                near = text[max(at, error.pos - 40) : error.pos + 20]
                where = f"near {near!r}" if near else "where the file ends"
                raise InputError(
                    f"record {next(numbers)} is not JSON ({error.msg}) {where}; mend it there"
                ) from None
        else:
            yield from _unpack(f"record {next(numbers)}", value)


def _unpack(place: str, value: Any) -> Records:
    """The records in `{relation: [FewRel records]}` or `{"data": [records]}`, or else the value."""
    groups = value.values() if isinstance(value, dict) else []
    if groups and all(isinstance(g, list) and all(isinstance(r, dict) for r in g) for g in groups):
        fewrel = all(isinstance(record.get("h"), list) for group in groups for record in group)
        if fewrel or len(groups) == 1:
            for name, group in value.items():
                for number, record in enumerate(group, start=1):
                    content = {"relation": name} | record if fewrel else record
                    yield Record(f"record {number} of {name!r:.40}", content)
            return
    yield Record(place, value)
