"""Documents, and their sentences with any entities that the user supplied."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from sentencex import get_sentence_boundaries

from relsieve.datasets_scripts.columns import look_up
from relsieve.datasets_scripts.entities import Entity, listed_entities
from relsieve.datasets_scripts.layouts import spert_sentence
from relsieve.datasets_scripts.records import NOT_UTF8
from relsieve.modeling.rows import InputError, Span

MAX_SENTENCE = 10_000  # characters
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Passage:
    """A sentence, or a document that could not be read."""

    document: Any
    offset: int = 0
    text: str = ""
    entities: list[Entity] | None = None  # None until they are found
    problem: str | None = None

    @property
    def row(self) -> dict[str, Any]:
        return {
            "document": self.document,
            "offset": self.offset,
            "text": self.text,
            "entities": self.entities,
        }

    @property
    def complaint(self) -> str:
        return f"document {self.document!r:.60}, offset {self.offset}: {self.problem}"


def passages(document: object, number: int, language: str) -> Iterator[Passage]:
    """A document is a string, or has `text` and perhaps `id` and `entities`, or is SpERT's."""
    record = dict(document) if isinstance(document, Mapping) else {"text": document}
    name = number if (own_id := look_up(record, "id")) in (None, "") else own_id
    split = "tokens" not in record or "text" in record
    try:
        text, entities = _content(record, split)
    except InputError as error:
        yield Passage(name, problem=str(error))
        return
    starts = [entity.span.start for entity in entities or []]
    for start, end in pairwise(
        [0, *(_cuts(text, entities or [], language) if split else []), len(text)]
    ):
        own = entities and entities[bisect_left(starts, start) : bisect_left(starts, end)]
        inner = [edge for entity in own or [] for edge in entity.span]
        first = min([end - len(text[start:end].lstrip()), *inner])
        if sentence := text[first : max([start + len(text[start:end].rstrip()), *inner])]:
            moved = own and [Entity(Span(s.start - first, s.end - first), kind) for s, kind in own]
            yield Passage(name, first, sentence, moved, _problem(sentence))


def _content(record: dict[str, Any], split: bool) -> tuple[str, list[Entity] | None]:
    text, listed = record.get("text"), look_up(record, "entities")
    if not split:
        try:
            text, found = spert_sentence(record | {"entities": listed or []})
        except LookupError, TypeError, AttributeError:
            raise InputError("tokens are words, and their entities need start and end") from None
        listed = listed and found
    if not isinstance(text, str):
        raise InputError(f"a document is a string or has a text, which is not {text!r:.40}")
    entities = listed_entities(text, listed)
    if entities is None and listed is not None and str(listed).strip():
        raise InputError(f"entities must be a list, in a table as JSON, not {listed!r:.40}")
    return text, entities


def _cuts(text: str, entities: list[Entity], language: str) -> Iterator[int]:
    """Where sentences end, but never inside an entity."""
    starts = [entity.span.start for entity in entities]
    reach = [0, *accumulate((entity.span.end for entity in entities), max)]
    for found in get_sentence_boundaries(language, _SURROGATE.sub("?", text)):
        if reach[bisect_left(starts, cut := found["end_index"])] <= cut:
            yield cut


def _problem(sentence: str) -> str | None:
    if len(sentence) > MAX_SENTENCE:
        return f"{len(sentence):,} characters in a sentence, of {MAX_SENTENCE:,} at most; split it"
    return NOT_UTF8 if _SURROGATE.search(sentence) or "\0" in sentence else None
