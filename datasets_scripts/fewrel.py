"""FewRel's own files, as rows under readable relation names."""

import json
from pathlib import Path
from typing import Any

from relsieve.modeling.rows import InputError

from .layouts import from_fewrel


def read_fewrel(source: Path, part: str) -> list[dict[str, Any]]:
    """The rows of `train_wiki`, `val_wiki` or `val_pubmed`."""
    try:
        names, relations = (
            json.loads((source / f"{stem}.json").read_bytes()) for stem in ("pid2name", part)
        )
        return [
            from_fewrel(record) | {"relation": names.get(relation, [relation])[0]}
            for relation, records in relations.items()
            for record in records
        ]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source} must hold FewRel's pid2name.json and {part}.json, unchanged: {error}"
        ) from None
