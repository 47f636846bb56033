"""Suggest a name for each cluster, from the words between its entities."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from relsieve.modeling.rows import Pair

_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_BETWEEN, _AROUND, _LONGEST, _REACH = 12, 2, 3, 200  # words, and for the last characters
ROWS, PHRASES = 300, 4


def typical_phrases(clusters: Sequence[Sequence[Pair]]) -> list[list[str]]:
    """Each cluster's phrases that are common in it and rare in the others, the best first."""
    counts = [Counter(p for pair in rows[:ROWS] for p in _phrases(pair)) for rows in clusters]
    sizes, totals = [min(len(rows), ROWS) for rows in clusters], Counter[str]()
    for own in counts:
        totals.update(own)
    found = []
    for own, size in zip(counts, sizes, strict=True):
        scores = {}
        for phrase, count in own.items():
            elsewhere = (totals[phrase] - count + 1) / (sum(sizes) - size + ROWS / 10)
            # Of two phrases that stand in about the same rows, the longer makes the better name.
            length = 1 + 0.3 * phrase.count(" ")
            scores[phrase] = count * math.log1p(count / size / elsewhere) * length
        kept: list[str] = []
        for phrase in sorted(scores, key=lambda phrase: (-scores[phrase], phrase)):
            wanted = not kept or (len(kept) < PHRASES and own[phrase] > 1)
            if wanted and not _content(phrase) & _content(" ".join(kept)):
                kept.append(phrase)
        found.append(kept)
    return found


def _content(phrase: str) -> set[str]:
    return set(phrase.split()).difference(ENGLISH_STOP_WORDS)


def _phrases(pair: Pair) -> set[str]:
    """Runs of words near the entities, which open with a word that has a meaning of its own."""
    (first, second), text = sorted((pair.head, pair.tail)), pair.text
    before, between, after = (
        _WORD.findall(part.lower())
        for part in (
            text[: first.start][-_REACH:],
            text[first.end : second.start][-_REACH:],
            text[second.end :][:_REACH],
        )
    )
    return {
        " ".join(words[start:end])
        for words in (before[-_AROUND:], between[-_BETWEEN:], after[:_AROUND])
        for start in range(len(words))
        if words[start] not in ENGLISH_STOP_WORDS
        for end in range(start + 1, min(start + _LONGEST, len(words)) + 1)
        if words[end - 1] not in ("a", "an", "the", "and", "is", "was")
    }
