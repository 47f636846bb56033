"""Match the types of the entities at hand to those that the relation model was trained on."""

import logging
from collections.abc import Iterable, Mapping

from relsieve.datasets_scripts.columns import listed, simplified
from relsieve.modeling.rows import InputError

logger = logging.getLogger(__name__)
_FAMILIES = {
    "person": ("per", "peop", "people", "pers"),
    "organization": ("org", "organisation", "company"),
    "location": ("loc", "gpe", "place", "city", "country", "stateorprovince", "fac", "facility"),
    "other": (
        "misc", "miscellaneous", "norp", "nationality", "event", "product", "workofart", "title",
        "law", "language", "religion", "ideology", "url", "causeofdeath", "criminalcharge",
    ),
    "quantity": ("date", "time", "duration", "number", "cardinal", "ordinal", "money", "percent"),
}  # fmt: skip
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in (family, *names)}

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
            self.matches.setdefault(simplified(theirs), set()).update(found)

    def learn(self, types: Iterable[str | None]) -> None:
        """Match each new type by its spelling or its family, or else refuse it."""
        new = sorted({kind for kind in types if kind and simplified(kind) not in self.matches})
        unclear = []
        for kind in new if self.trained else []:
            family = _FAMILY_OF.get(simplified(kind))
            families = {name: _FAMILY_OF.get(simplified(name)) for name in self.trained}
            found = self._spelled(kind) | {
                name for name in families if family and families[name] == family
            }
            if not found and not (family and all(families.values())):
                unclear.append(kind)
                continue
            self.matches[simplified(kind)] = self._spelled(kind) if self._is_narrow(kind) else found
            if not found:
                logger.warning(
                    "The relation model has no type like %r, so those entities join nothing.", kind
                )
            elif self.matches[simplified(kind)] != {kind}:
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

    def _is_narrow(self, kind: str) -> bool:
        """LOCATION takes in a model's CITY, but CITY does not take in its COUNTRY."""
        return bool(self._spelled(kind)) and simplified(kind) not in (
            "loc",
            "location",
            "gpe",
            "misc",
        )
