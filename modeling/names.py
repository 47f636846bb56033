"""A relation's name as one more example of it.

One example cannot show which of its traits matter, and a name such as "director" can. A code such
as "P57" says nothing, so names count only where the examples bear them out.
"""

import re
from collections.abc import Iterable

from torch import Tensor

from .rows import Pair, Span

_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def name_pairs(relations: Iterable[str]) -> list[Pair]:
    """Each name as a row, in plain words, all of which are both its head and its tail."""
    texts = (_BREAK.sub(" ", name).strip() or name for name in relations)
    return [Pair(text, Span(0, len(text)), Span(0, len(text))) for text in texts]


def agreement(names: Tensor, prototypes: Tensor) -> Tensor:
    """How much more names resemble their own examples than others'. (E, N, d) twice -> (E,)"""
    ways, names = names.shape[1], names.to(prototypes)
    own = (names * prototypes).sum(dim=(1, 2))
    others = (names.sum(dim=1) * prototypes.sum(dim=1)).sum(dim=1) - own
    return (own - others / max(ways - 1, 1)) / ways
