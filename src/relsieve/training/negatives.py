"""Pairs that hold no relation. Most pairs in real text do, and few training sets show one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby, permutations

import numpy as np

from relsieve.datasets_scripts.entities import MAX_ENTITIES
from relsieve.modeling.rows import Pair, Span
from relsieve.modeling.screen import Sentence

_WORD = re.compile(r"\w(?:[\w.'’&-]*\w)?")
_MAX_GUESSES, _MIN_LETTERS = 12, 4


class Sentences:
    """The labelled rows by sentence, and the pairs that they leave unlabelled."""

    def __init__(self, pairs: Iterable[Pair], entities: Mapping[str, Iterable[Span]]):
        self.entities = entities
        self.rows: dict[str, list[Pair]] = defaultdict(list)
        for pair in pairs:
            self.rows[pair.text].append(pair)
        self.spans = cache(self._spans)

    def _spans(self, text: str) -> list[Span]:
        """The sentence's entities, guessed where no row lists them."""
        labelled = {span for pair in self.rows[text] for span in (pair.head, pair.tail)}
        return sorted(self.entities.get(text) or labelled.union(_guess(text, labelled)))

    def unlabelled(self, text: str, *, reverses: bool) -> list[tuple[Span, Span]]:
        """Its other ordered pairs. Another mention of a labelled pair is not among them."""
        names = {span: text[slice(*span)] for span in self.spans(text)}
        taken = {(names[pair.head], names[pair.tail]) for pair in self.rows[text]}
        taken |= set() if reverses else {(tail, head) for head, tail in taken}
        return [
            (h, t)
            for h, t in permutations(list(names)[:MAX_ENTITIES], 2)
            if (names[h], names[t]) not in taken
        ]

    def mismatched(self, pairs: Sequence[Pair], count: int, rng: np.random.Generator) -> list[Pair]:
        """Up to `count` other pairs of these rows' sentences."""
        sources, found = [pairs[-1 - n % len(pairs)] for n in range(count)], []
        for text, *_ in sources:
            if others := self.unlabelled(text, reverses=False):
                found.append(Pair(text, *others[rng.integers(len(others))]))
        if len(found) < count / 2:  # short sentences name nothing else, but two joined ones do
            for first in sources[len(found) :]:
                if (second := pairs[int(rng.integers(len(pairs)))]).text != first.text:
                    found.append(_across(first, second, rng))
        return found

    def unrelated(self, pairs: Sequence[Pair], label: str) -> list[Pair]:
        """The unlabelled pairs of those of these rows' sentences that list all their entities."""
        return [
            Pair(text, head, tail, label)
            for text in dict.fromkeys(pair.text for pair in pairs if pair.text in self.entities)
            for head, tail in self.unlabelled(text, reverses=True)
        ]

    def contrasted(self, text: str, label: str) -> tuple[Sentence, list[bool]]:
        """The sentence with all of its pairs, and whether each has a relation but `label`."""
        related = {(pair.head, pair.tail): pair.relation != label for pair in self.rows[text]}
        related |= dict.fromkeys(self.unlabelled(text, reverses=True), False)
        places = {span: n for n, span in enumerate(self.spans(text))}
        pairs = [(places[head], places[tail]) for head, tail in related]
        return Sentence(text, list(places), pairs), list(related.values())


def _across(first: Pair, second: Pair, rng: np.random.Generator) -> Pair:
    """Two sentences as one, with an entity from each."""
    opening = (
        first.text[: max(first.head.end, first.tail.end, len(first.text.rstrip(". 。")))] + ", "
    )
    earlier, later = (pair.head if rng.random() < 0.5 else pair.tail for pair in (first, second))
    spans = earlier, Span(later.start + len(opening), later.end + len(opening))
    return Pair(opening + second.text, *(spans if rng.random() < 0.5 else spans[::-1]))


def _guess(text: str, labelled: set[Span]) -> list[Span]:
    """Stretches that look like the labelled entities: capitalised names, or else any words."""
    words = [
        Span(*found.span())
        for found in _WORD.finditer(text)
        if not any(start < found.end() and found.start() < end for start, end in labelled)
    ]
    if not any(text[start].isupper() for start, _ in labelled):
        guesses = [word for word in words if word.end - word.start >= _MIN_LETTERS]
    else:
        guesses = []
        for capitalised, run in groupby(words, lambda word: text[word.start].isupper()):
            for n, word in enumerate(run if capitalised else []):
                joined = n and text[guesses[-1].end : word.start] in (" ", ". ")
                guesses.append(Span(guesses.pop().start, word.end) if joined else word)
        # Any sentence's first word has a capital.
        guesses = [span for span in guesses if span.start or " " in text[: span.end]]
    return sorted(guesses, key=lambda span: min(abs(span.start - s.start) for s in labelled))[
        :_MAX_GUESSES
    ]
