"""What a valid row is. Needs no torch, so that the readers can use it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

NOVEL, NO_RELATION = "<novel>", "no_relation"
MAX_TEXT, MAX_RELATION = 100_000, 1000  # characters
MAX_EXAMPLES = 50_000
SHOWN = 5  # how many problems or occurrences a message spells out
_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA",
    "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN",
)  # fmt: skip
_DECOMPOSED = (
    "the text has its accents as separate characters, which these offsets do not count: "
    "normalise the text to NFC"
)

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
    relation = _string(row["relation"], "relation", MAX_RELATION) if labelled else None
    head, tail = parse_entity(text, row["head"], "head"), parse_entity(text, row["tail"], "tail")
    return Pair(text, head, tail, relation)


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


def raise_problems(source: str, problems: list[str], total: int | None = None) -> None:
    """Raise one error for all the bad rows of `source`, if there are any."""
    if problems:
        total = total or len(problems)
        count = "1 bad row" if total == 1 else f"{total:,} bad rows"
        rest = [f"and {total - SHOWN:,} more"] if total > SHOWN else []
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


def spellings(names: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """For each name, the known or else the commonest spelling that differs in case or spaces."""
    counts, known = Counter(names), set(known)
    ranked = sorted({*counts, *known}, key=lambda name: (name in known, counts[name], name))
    usual = {_folded(name): name for name in ranked}
    return {name: name if name in known else usual[_folded(name)] for name in counts}


def respelled(pairs: Sequence[Pair], known: Iterable[str] = ()) -> list[Pair]:
    """The labelled pairs, their relations under the `spellings`."""
    usual = spellings((str(pair.relation) for pair in pairs), known)
    return [pair._replace(relation=usual[str(pair.relation)]) for pair in pairs]


def no_relation_among(relations: Iterable[str]) -> str:
    """`no_relation`, as these relations spell it."""
    return next(
        (r for r in relations if re.sub("[ -]", "_", _folded(r)) == NO_RELATION), NO_RELATION
    )


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _string(value: object, name: str, limit: int = MAX_TEXT) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be a string that is not blank, not {value!r:.40}")
    if len(value) > limit:
        raise InputError(
            f"{name} has {len(value):,} characters, and the limit is {limit:,}; shorten it"
        )
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} holds half of a surrogate pair at offset {error.start}; remove it"
        ) from None
    return value


def parse_entity(text: str, entity: object, role: str) -> Span:
    """The offsets of an entity, however a row gives it. `role` names it in an error."""
    if isinstance(entity, str):
        entity = {"text": entity}
    if not isinstance(entity, Mapping):
        raise InputError(f"{role} must be a string or have start and end, not {entity!r:.40}")
    start, end, name = entity.get("start"), entity.get("end"), entity.get("text")
    if start is None and end is None and name is not None:
        return _find(text, _string(name, role), entity.get("occurrence"), role)
    span = Span(whole_number(start, f"{role} start"), whole_number(end, f"{role} end"))
    found = text[span.start : span.end]
    if name is not None and name != found:
        cure = _diagnose(text, span, _string(name, f"{role} text"))
        raise InputError(f"{role} is {name!r:.60}, but {start}:{end} holds {found!r:.60}; {cure}")
    if not 0 <= span.start < span.end <= len(text):
        raise InputError(
            f"{role} is {start}:{end}, but offsets need 0 <= start < end <= {len(text)} "
            "(they count characters, and the end is exclusive)"
        )
    if name is None and _counted_composed(text, span):
        raise InputError(f"{role} at {start}:{end} cuts a word; {_DECOMPOSED}")
    if found.isspace():
        raise InputError(f"{role} at {start}:{end} is only white space; offsets count characters")
    return span


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _counted_composed(text: str, span: Span) -> bool:
    """Whether the span cuts a word, but would not if the text's accents were composed."""
    if text.isascii() or (composed := _composed(text)) == text:
        return False
    cuts = [any(inside_word(form, edge) for edge in span) for form in (text, composed)]
    return cuts == [True, False] and span.end <= len(composed)


def _diagnose(text: str, span: Span, name: str) -> str:
    """How the offsets would have to be read to give `name`."""
    start, end = span
    if _composed(text)[start:end] == _composed(name) and _composed(text) != text:
        return _DECOMPOSED
    if name == text[start : end + 1]:
        return "this end is inclusive, but the end is exclusive, so add 1"
    if name in (text[start - 1 : end], text[start - 1 : end - 1]):
        return "these offsets count from 1, but must count from 0, with the end exclusive"
    for words in (text.split(), re.findall(r"\w+|\S", text)):
        for last in (end, end + 1):
            if "".join(words[start:last]).strip(".,;:!?") == "".join(name.split()).strip(".,;:!?"):
                return "these are token offsets, but offsets count characters"
    for encoding, width, unit in (("utf-8", 1, "bytes"), ("utf-16-le", 2, "UTF-16 units")):
        if text.encode(encoding)[start * width : end * width] == name.encode(encoding):
            return f"these offsets count {unit}, but offsets count characters"
    return "offsets count characters, and the entity's text must be spelled as in the sentence"


def whole_number(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r:.40}")
    return int(value)


def mentions(text: str, name: str) -> list[Span]:
    """Each place where the name stands as a whole word."""
    forms = {name, _composed(name), unicodedata.normalize("NFD", name)}
    return sorted(span for form in forms for span in _occurrences(text, form))


def _find(text: str, name: str, occurrence: object, role: str) -> Span:
    spans = mentions(text, name)
    if not spans:
        raise InputError(
            f"{role} {name!r:.60} is not in the text as a whole word; "
            "spell it as the text does, or give start and end"
        )
    if occurrence is None and len(spans) == 1:
        return spans[0]
    if occurrence is not None and 1 <= (n := whole_number(occurrence, "occurrence")) <= len(spans):
        return spans[n - 1]
    places = ", ".join(f"{start}:{end}" for start, end in spans)
    raise InputError(
        f"{role} {name!r:.60} stands at {places:.400}; give start and end, or pick one with "
        f'{{"text": ..., "occurrence": n}}, n from 1 to {len(spans)} (in a table, a column '
        f"{role}_occurrence)"
    )


def _occurrences(text: str, name: str) -> Iterator[Span]:
    start = text.find(name)
    while start >= 0:
        if not inside_word(text, start) and not inside_word(text, start + len(name)):
            yield Span(start, start + len(name))
        start = text.find(name, start + 1)


def inside_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and all(
        unicodedata.category(char)[0] in "LMN"
        and not unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS)
        for char in text[offset - 1 : offset + 1]
    )
