"""What a valid row is. Needs no torch, so that the readers can use it."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

NOVEL = "<novel>"
SHOWN = 5  # how many problems or occurrences a message spells out
_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA",
    "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN",
)  # fmt: skip

Row = Mapping[str, Any]


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and the cure."""


class Span(NamedTuple):
    """Character offsets, the end exclusive."""

    start: int
    end: int


class Pair(NamedTuple):
    """A checked row: all that a model reads of it."""

    text: str
    head: Span
    tail: Span
    relation: str | None = None


Rows = Iterable[Row | Pair]


def parse_row(row: object, *, labelled: bool = False) -> Pair:
    """Check one row and resolve its entities to offsets. `labelled` demands a relation."""
    if isinstance(row, Pair) and (row.relation is not None or not labelled):
        return row
    if not isinstance(row, Mapping):
        raise InputError(f"a row is an object with text, head and tail, not {row!r:.40}")
    needed = ("text", "head", "tail", "relation") if labelled else ("text", "head", "tail")
    if missing := [key for key in needed if row.get(key) is None]:
        raise InputError(f"{' and '.join(missing)} missing; a row needs {', '.join(needed)}")
    text = _string(row["text"], "text")
    relation = _string(row["relation"], "relation") if labelled else None
    return Pair(text, _span(text, row["head"], "head"), _span(text, row["tail"], "tail"), relation)


def parse_rows(
    rows: Iterable[Any], *, labelled: bool = False, source: str = "rows", limit: int | None = None
) -> list[Pair]:
    """Check every row, and raise one error that counts all the bad ones."""
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise InputError(
            f"{source}: give a list of rows or one Dataset split, not a {type(rows).__name__}"
        )
    pairs, problems = [], []
    for index, row in enumerate(rows):
        if index == limit:
            raise InputError(f"{source} has more than {limit:,} rows, the limit; give fewer")
        try:
            pairs.append(parse_row(row, labelled=labelled))
        except InputError as error:
            problems.append(f"index {index}: {error}")
    raise_problems(source, problems)
    return pairs


def raise_problems(source: str, problems: list[str]) -> None:
    """Raise one error for all the bad rows of `source`, if there are any."""
    if problems:
        count = "1 bad row" if len(problems) == 1 else f"{len(problems):,} bad rows"
        rest = [f"and {len(problems) - SHOWN:,} more"] if len(problems) > SHOWN else []
        raise InputError("\n  ".join([f"{source}: {count}", *problems[:SHOWN], *rest]))


def relations_of(pairs: Iterable[Pair]) -> list[str]:
    """The distinct relations that labelled pairs teach, sorted so that row order is immaterial."""
    relations = sorted({str(pair.relation) for pair in pairs})
    if NOVEL in relations:
        raise InputError(
            f"{NOVEL} is the answer for unknown relations, so it cannot be taught: "
            "name those rows' relation or leave them out"
        )
    return relations


def _string(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be a string that is not blank, not {value!r:.40}")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} holds half of a surrogate pair at offset {error.start}; remove it"
        ) from None
    return value


def _span(text: str, entity: object, role: str) -> Span:
    if isinstance(entity, str):
        entity = {"text": entity}
    if not isinstance(entity, Mapping):
        raise InputError(f"{role} must be a string or have start and end, not {entity!r:.40}")
    start, end, name = entity.get("start"), entity.get("end"), entity.get("text")
    if start is None and end is None and name is not None:
        return _find(text, _string(name, role), entity.get("occurrence"), role)
    span = Span(_integer(start, f"{role} start"), _integer(end, f"{role} end"))
    if not 0 <= span.start < span.end <= len(text):
        raise InputError(
            f"{role} is {start}:{end}, but offsets need 0 <= start < end <= {len(text)} "
            "(they count characters, and the end is exclusive)"
        )
    found = text[span.start : span.end]
    if name is not None and name != found:
        inclusive = name == text[span.start : span.end + 1]
        cure = "the end is exclusive, so add 1" if inclusive else "offsets count characters"
        raise InputError(f"{role} is {name!r:.60}, but {start}:{end} holds {found!r:.60}; {cure}")
    if found.isspace():
        raise InputError(f"{role} at {start}:{end} is only white space; offsets count characters")
    return span


def _integer(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r:.40}")
    return int(value)


def _find(text: str, name: str, occurrence: object, role: str) -> Span:
    spans = list(_occurrences(text, name))
    if not spans:
        raise InputError(
            f"{role} {name!r:.60} is not in the text as a whole word; "
            "spell it as the text does, or give start and end"
        )
    if occurrence is None and len(spans) == 1:
        return spans[0]
    if occurrence is not None and 1 <= (n := _integer(occurrence, "occurrence")) <= len(spans):
        return spans[n - 1]
    places = ", ".join(f"{start}:{end}" for start, end in spans)
    raise InputError(
        f"{role} {name!r:.60} stands at {places:.400}; give start and end, or pick one with "
        f'{{"text": ..., "occurrence": n}}, n from 1 to {len(spans)}'
    )


def _occurrences(text: str, name: str) -> Iterator[Span]:
    start = text.find(name)
    while start >= 0:
        if not _inside_word(text, start) and not _inside_word(text, start + len(name)):
            yield Span(start, start + len(name))
        start = text.find(name, start + 1)


def _inside_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and all(
        unicodedata.category(char)[0] in "LMN"
        and not unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS)
        for char in text[offset - 1 : offset + 1]
    )
