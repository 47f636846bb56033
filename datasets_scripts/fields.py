"""Give a row's fields their proper types, and gather `head_start` and the like into entities."""

import json
import math
import re
from contextlib import suppress
from datetime import date
from typing import Any

from relsieve.modeling.rows import InputError

from .columns import PARTS, ROLES

_WIKIDATA_ID = re.compile(r"Q\d+")
_NUMBER = re.compile(r"-?\d{1,15}([.,]0{1,2}|(\.\d+)?[eE]\+?0?\d)?")


def gather_fields(row: dict[str, Any]) -> dict[str, Any]:
    """Change the row in place, and return it."""
    if "relation" in row:
        row["relation"] = _name(row["relation"])
    for role in ROLES:
        entity = _entity(row.get(role))
        parts = {part: row.pop(key) for part in PARTS if (key := f"{role}_{part}") in row}
        if isinstance(entity, dict) or (parts and isinstance(entity, str | None)):
            merged: dict[str, Any] = dict(entity) if isinstance(entity, dict) else {"text": entity}
            for part, value in parts.items():
                if _name(merged.get(part)) not in (None, _name(value)) and _name(value):
                    raise InputError(f"{role} and {role}_{part} disagree; keep one of them")
                merged[part] = merged.get(part) or (_name(value) if part == "text" else value)
            entity = typed_entity(merged)
        if entity is not None or role in row:
            row[role] = entity or None
    return row


def _entity(value: object) -> object:
    """A table written from nested rows holds each entity as an object, in one cell."""
    if isinstance(value, str) and re.match(r"""\s*\{["'](start|end|text|type)["']:""", value):
        for spelling in (value, value.replace("'", '"')):
            with suppress(ValueError, RecursionError):
                return json.loads(spelling)
    return _name(value)


def typed_entity(entity: dict[str, Any]) -> dict[str, Any]:
    """The entity with whole numbers for offsets, and without its empty parts."""
    for key in entity.keys() & {"start", "end", "occurrence"}:
        if not isinstance(entity[key], int):
            written = _name(entity[key])
            entity[key] = written
            if isinstance(written, str) and _NUMBER.fullmatch(written):
                number = float(written.replace(",", "."))
                entity[key] = int(number) if number.is_integer() else written
    entity["type"] = kind = _name(entity.get("type"))
    if isinstance(kind, str) and _WIKIDATA_ID.fullmatch(kind):
        entity["id"], entity["type"] = entity.get("id") or kind, None
    return {key: value for key, value in entity.items() if value is not None}


def _name(value: object) -> object:
    """A label or an entity's name as a string, where a spreadsheet or a tool made it a number."""
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, date):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip() or None if isinstance(value, str | int) else value
