"""Find the columns that we read, however a file spells them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from relsieve.modeling.rows import InputError

ROLES = ("head", "tail")
PARTS = ("text", "start", "end", "type", "occurrence")
FIELDS = ("text", *ROLES, "relation", *(f"{role}_{part}" for role in ROLES for part in PARTS))


@lru_cache(maxsize=1024)
def simplified(name: object) -> str:
    """`Head Start`, `head.start` and `headStart` are one name."""
    return re.sub(r"[\W_]+", "", str(name).casefold()) or str(name).strip()


_STANDARD = {simplified(name): name for name in FIELDS}


class Columns:
    """The user's names for our fields, from `text=Sentence,head=Company` or a mapping.

    A named column must exist, unless its field is `optional`.
    """

    def __init__(self, names: str | Mapping[str, str] | None, optional: Iterable[str] = ()):
        if isinstance(names, str):
            items = [item.partition("=")[::2] for item in re.split(r",(?=[^,]*=)", names)]
        else:
            items = list((names or {}).items())
        self.sources: dict[str, str] = {}
        for field, source in items:
            if simplified(field) not in _STANDARD or not source.strip():
                raise InputError(
                    f"--columns takes field=column, as in text=Sentence, not {field}={source}; "
                    f"the fields are {', '.join(FIELDS)}"
                )
            self.sources[_STANDARD[simplified(field)]] = source.strip()
        self.optional = set(optional)
        self.rename = lru_cache(maxsize=64)(self._rename)

    def field_of(self, name: object) -> str | None:
        """The field that a column of this name could be."""
        key = simplified(name)
        mapped = [field for field, source in self.sources.items() if simplified(source) == key]
        return mapped[0] if mapped else _STANDARD.get(key, "text" if key == "sentence" else None)

    def _rename(self, names: tuple[str, ...]) -> list[str]:
        """The names with ours in place of theirs. No two of the result are the same."""
        chosen: dict[int, str] = {}
        for field in sorted(FIELDS, key=lambda field: field not in self.sources):
            source = self.sources.get(field)
            found = _places(names, source) if source else []
            if source and not found and field not in self.optional:
                raise InputError(f"no column {source!r} for {field}; there are {listed(names)}")
            for spelling in (field, "sentence") if field == "text" else (field,):
                found = found or [n for n in _places(names, spelling) if n not in chosen]
            if len(found) > 1:
                both = listed(names[n] for n in found)
                raise InputError(f"the columns {both} could each be {field}; rename all but one")
            chosen |= dict.fromkeys(found, field)
        taken = {*FIELDS}
        for place, name in enumerate(names):
            if place not in chosen:
                chosen[place] = free_name(name, taken)
                taken.add(chosen[place])
        return [chosen[place] for place in range(len(names))]


def _places(names: tuple[str, ...], wanted: str) -> list[int]:
    exact = [n for n, name in enumerate(names) if name == wanted]
    return exact or [n for n, name in enumerate(names) if simplified(name) == simplified(wanted)]


def look_up(row: Mapping[str, Any], name: str) -> Any:
    """The value of a column that passes through under its own spelling, or None."""
    found = _places(tuple(row), name)
    return row[list(row)[found[0]]] if found else None


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name under which a column is kept when its own is in use."""
    return free_name(f"input_{name}", taken) if name in taken else name


def listed(names: Iterable[object]) -> str:
    return f"{', '.join(map(repr, names)):.300}"
