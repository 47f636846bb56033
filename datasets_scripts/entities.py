"""A sentence's `entities` list, and the types of its entities."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from relsieve.modeling.rows import (
    InputError,
    Pair,
    Row,
    Span,
    mentions,
    no_relation_among,
    parse_entity,
    raise_problems,
)

from .columns import ROLES, look_up
from .fields import typed_entity

MAX_ENTITIES = 40  # a sentence, which then has 1,560 ordered pairs


class Entity(NamedTuple):
    span: Span
    type: str | None = None


def listed_entities(text: str, listed: object) -> list[Entity] | None:
    """The entities of a row's `entities`, in order, or None if that is no list.

    An entity without offsets or an `occurrence` stands for all of its mentions.
    """
    if isinstance(listed, str) and listed.lstrip().startswith("["):  # a table's cell
        with suppress(ValueError, RecursionError):
            listed = json.loads(listed)
    if not isinstance(listed, list | tuple):
        return None
    found: dict[Span, Entity] = {}
    for given in listed:
        entity = typed_entity(dict(given)) if isinstance(given, Mapping) else {"text": given}
        name, kind = entity.get("text"), entity.get("type")
        named = isinstance(name, str) and not entity.keys() & {"start", "end", "occurrence"}
        spans = mentions(text, str(name)) if named and str(name).strip() else []
        for span in spans or [parse_entity(text, entity, "an entity")]:
            found.setdefault(span, Entity(span, None if kind is None else str(kind)))
    return [found[span] for span in sorted(found)]


def check_count(entities: int) -> None:
    if entities > MAX_ENTITIES:
        raise InputError(
            f"{entities:,} entities in one sentence, and the limit is {MAX_ENTITIES}; split it"
        )


@dataclass
class Annotations:
    """What labelled rows say beyond their pairs."""

    # The sentences whose entities are all known, with each one's type.
    entities: dict[str, dict[Span, str | None]] = field(default_factory=dict)
    types: set[str] = field(default_factory=set)
    # Each relation's (head type, tail type) pairs, with None for an entity that has no type.
    signatures: dict[str, set[tuple[str | None, ...]]] = field(
        default_factory=lambda: defaultdict(set)
    )

    def add(self, rows: Iterable[tuple[Row, Pair]], source: str) -> None:
        problems = []
        for row, pair in rows:
            try:
                listed = listed_entities(pair.text, look_up(row, "entities"))
                check_count(len(listed or []))
            except InputError as error:
                problems.append(f"{pair.text!r:.60}: in `entities`, {error}")
                continue
            types = dict(listed or [])
            for role, span in zip(ROLES, (pair.head, pair.tail), strict=True):
                if isinstance(row.get(role), Mapping) and row[role].get("type") is not None:
                    types[span] = str(row[role]["type"])
            if listed:
                self.entities.setdefault(pair.text, {}).update(
                    dict.fromkeys((pair.head, pair.tail)) | types
                )
            self.types.update(filter(None, types.values()))
            self.signatures[str(pair.relation)].add((types.get(pair.head), types.get(pair.tail)))
        raise_problems(source, list(dict.fromkeys(problems)))

    def could_be_related(self, pair: Pair) -> bool:
        """Whether some relation joins the types of this pair of listed entities."""
        types = self.entities[pair.text]
        return any((types[pair.head], types[pair.tail]) in own for own in self.signatures.values())

    def type_pairs(self, relations: Iterable[str]) -> dict[str, list[list[str | None]]] | None:
        """The types that each of these relations joins, or None if no entity has a type."""
        none = no_relation_among(self.signatures)
        kept = {r: sorted(map(list, self.signatures[r]), key=str) for r in relations if r != none}
        return kept if self.types else None
