"""Random choices that depend on content and a seed alone.

They are made by hashing, because libraries do not promise that their generators keep a sequence
from one version to the next, and a file's order differs from copy to copy.
"""

import hashlib
import json
from collections.abc import Iterable


def digest(*parts: object) -> str:
    """A hex digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def shuffled(names: Iterable[str], *seed: object) -> list[str]:
    """The names in a random order that does not depend on the order they came in."""
    return sorted(names, key=lambda name: digest(*seed, name))
