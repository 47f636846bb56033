"""Turn the records of other tools and datasets into rows."""

from collections.abc import Sequence
from typing import Any

from relsieve.modeling.rows import InputError, Row


def from_tokens(tokens: Sequence[str], head: Sequence[int], tail: Sequence[int]) -> dict[str, Any]:
    """A row from words and two [start, end) ranges of them. Blank words are left out."""
    words = [token.strip() for token in tokens]
    starts = [0]
    for word in words:
        starts.append(starts[-1] + len(word) + bool(word))
    row: dict[str, Any] = {"text": " ".join(filter(None, words))}
    for role, (start, end) in (("head", head), ("tail", tail)):
        if not 0 <= start < end <= len(words):
            raise InputError(f"{role} is words {start}:{end}, but there are {len(words)} words")
        row[role] = {"start": starts[start], "end": starts[end] - 1}
    return row


def from_fewrel(record: Row) -> dict[str, Any]:
    """`{tokens, h: [name, id, mentions], t}`. Of several mentions the first counts."""
    head, tail = record["h"][2][0], record["t"][2][0]
    return from_tokens(record["tokens"], (head[0], head[-1] + 1), (tail[0], tail[-1] + 1))
