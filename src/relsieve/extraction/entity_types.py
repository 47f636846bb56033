"""Match the types of the entities at hand to those that the relation model was trained on."""

import logging
from collections.abc import Iterable, Mapping
from typing import Self

from relsieve.datasets_scripts.columns import listed, simplified
from relsieve.datasets_scripts.entities import Annotations
from relsieve.modeling.configuration import NovelRelationConfig, RelationConfig
from relsieve.modeling.rows import InputError

logger = logging.getLogger(__name__)
# Each family's names for all of it, and then those for parts of it. LOC matches CITY, and CITY
# matches LOC, but CITY does not match COUNTRY.
_FAMILIES = (
    ("person per peop people pers", ""),
    ("organization organisation org", "company"),
    ("location loc gpe place", "city country stateorprovince fac facility"),
    ("misc miscellaneous other", "norp nationality event product workofart title law language"),
    ("", "religion ideology url causeofdeath criminalcharge"),
    ("number", "cardinal ordinal money percent quantity"),
    ("time", "date duration"),
)
_FAMILY_OF = {name: n for n, family in enumerate(_FAMILIES) for name in " ".join(family).split()}
_WHOLE = {name for whole, _ in _FAMILIES for name in whole.split()}

TypePairs = Mapping[str, list[list[str | None]]]


class TypeRules:
    """Which relations may join two entities. An entity without a type may join any."""

    def __init__(
        self, trained: Iterable[str], pairs: TypePairs, renamed: str | Mapping[str, str] | None
    ):
        self.trained, self.pairs = set(trained), pairs
        self.matches: dict[str, set[str]] = {}
        items = (
            [item.partition("=")[::2] for item in renamed.split(",")]
            if isinstance(renamed, str)
            else (renamed or {}).items()
        )
        for theirs, ours in items:
            found = self._spelled(ours)
            if not found and simplified(ours) != "none":
                known = (
                    f"are {listed(sorted(self.trained))}"
                    if self.trained
                    else "were not given in training"
                )
                raise InputError(
                    f"--entity_types takes theirs=ours, not {theirs}={ours}; "
                    f"the relation model's types {known}"
                )
            self.matches.setdefault(simplified(theirs), set()).update(
                found | self._spelled(theirs) if found else ()
            )

    @classmethod
    def of(
        cls, config: RelationConfig, examples: Annotations, renamed: str | Mapping[str, str] | None
    ) -> Self:
        """The rules of a model's training rows, and of its examples."""
        types, pairs = set(examples.types), {}
        if isinstance(config, NovelRelationConfig):
            types.update(config.entity_types or [])
            pairs = dict(config.type_pairs or {})
        for relation, shown in (examples.type_pairs(list(examples.signatures)) or {}).items():
            if relation in pairs or relation not in config.relations:
                pairs[relation] = pairs.get(relation, []) + shown
        return cls(types, pairs, renamed)

    def learn(self, types: Iterable[str | None]) -> None:
        """Match each new type by its spelling or its family, or else refuse it."""
        new = sorted({kind for kind in types if kind and simplified(kind) not in self.matches})
        unclear = []
        for kind in new if self.trained else []:
            found = self._spelled(kind) | {name for name in self.trained if _related(kind, name)}
            if not found and not all(
                simplified(name) in _FAMILY_OF for name in (kind, *self.trained)
            ):
                unclear.append(kind)
                continue
            self.matches[simplified(kind)] = found
            if not found:
                logger.warning(
                    "The relation model has no type like %r, so those entities join nothing.", kind
                )
            elif kind not in found:
                logger.info("Reading the entity type %r as %s.", kind, listed(sorted(found)))
        if unclear:
            raise InputError(
                f"the entity types {listed(unclear)} match none of the relation model's, "
                f"{listed(sorted(self.trained))}; map each with --entity_types, as in "
                f"{unclear[0]}={min(self.trained)}, or {unclear[0]}=none if it joins nothing"
            )

    def allowed(self, head: str | None, tail: str | None) -> set[str]:
        """The trained relations that may join entities of these types."""
        return {
            relation
            for relation, pairs in self.pairs.items()
            if any(self._fits(head, first) and self._fits(tail, second) for first, second in pairs)
        }

    def _fits(self, given: str | None, trained: str | None) -> bool:
        return not given or trained is None or trained in self.matches[simplified(given)]

    def _spelled(self, kind: str) -> set[str]:
        return {name for name in self.trained if simplified(name) == simplified(kind)}


def _related(first: str, second: str) -> bool:
    names = {simplified(first), simplified(second)}
    return len({_FAMILY_OF.get(name) for name in names}) == 1 and bool(names & _WHOLE)
