"""Turn pairs into token ids with a marker on either side of each entity."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase

from .rows import InputError, Pair, Span

HEAD_OPEN, HEAD_CLOSE, TAIL_OPEN, TAIL_CLOSE = MARKERS = range(4)
_CHUNK = 2048  # rows tokenised at once: the tokenizer's own objects are large
_FEW_TEXTS = 20  # are done sooner than the tokenizer's threads wake


class Marker:
    """Marks pairs for one tokenizer.

    The markers take the four ids from `first_marker` on. Those lie past the vocabulary, so no
    text can spell one. The text is split at the entities' edges before it is tokenised, so a
    span that starts or ends inside a word still gets exactly its own characters.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, first_marker: int, max_length: int):
        if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
            raise InputError("the tokenizer has no [CLS] and [SEP]; use a BERT-like encoder")
        self.first_marker = first_marker
        self.room = max_length - len(MARKERS) - 2
        self.cls_id, self.sep_id = tokenizer.cls_token_id, tokenizer.sep_token_id
        # A copy, because the settings below would otherwise change the user's tokenizer.
        self.backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True
        # XLM-R has "</s>" as an ordinary piece too, so the setting above does not stop it.
        self.spelled = {
            token_id: list(chain.from_iterable(self._tokenize(list(token))))
            for token, token_id in zip(
                tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True
            )
            if token_id != tokenizer.unk_token_id
        }

    def __call__(self, pairs: Sequence[Pair]) -> list[list[int]]:
        marked = []
        for first in range(0, len(pairs), _CHUNK):
            chunk = pairs[first : first + _CHUNK]
            cuts = [_cuts(pair) for pair in chunk]
            pieces = self._tokenize(
                [
                    pair.text[start:end]
                    for pair, (offsets, _) in zip(chunk, cuts, strict=True)
                    for start, end in pairwise([0, *offsets, None])
                ]
            )
            for n, (_, markers) in enumerate(cuts):
                marked.append(self._join(pieces[5 * n : 5 * n + 5], markers))
        return marked

    def locate(
        self, sentences: Sequence[tuple[str, Sequence[Span]]]
    ) -> list[tuple[list[int], list[tuple[int, int]]]]:
        """Each sentence's ids, whole and without markers, and the tokens that its spans cover."""
        spans = [[_with_space(text, span) for span in own] for text, own in sentences]
        cuts = [sorted({0, *chain.from_iterable(own)}) for own in spans]
        texts = [
            text[a:b]
            for (text, _), own in zip(sentences, cuts, strict=True)
            for a, b in pairwise([*own, None])
        ]
        pieces, located = iter(self._as_text(self._tokenize(texts))), []
        for own, edges in zip(spans, cuts, strict=True):
            parts = [next(pieces) for _ in edges]
            place = dict(zip(edges, accumulate(map(len, parts), initial=1), strict=False))
            covered = [(place[start], max(place[end], place[start] + 1)) for start, end in own]
            located.append(([self.cls_id, *chain.from_iterable(parts), self.sep_id], covered))
        return located

    def _as_text(self, pieces: list[list[int]]) -> list[list[int]]:
        if self.spelled.keys().isdisjoint(chain.from_iterable(pieces)):
            return pieces
        return [[i for old in piece for i in self.spelled.get(old, [old])] for piece in pieces]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        if len(texts) <= _FEW_TEXTS:
            return [self.backend.encode(text, add_special_tokens=False).ids for text in texts]
        return [e.ids for e in self.backend.encode_batch_fast(texts, add_special_tokens=False)]

    def _join(self, pieces: list[list[int]], markers: list[int]) -> list[int]:
        pieces = self._as_text(pieces)
        if sum(map(len, pieces)) > self.room:
            pieces = _shorten(pieces, self.room, apart=markers[1] in (HEAD_CLOSE, TAIL_CLOSE))
        ids = [self.cls_id, *pieces[0]]
        for marker, piece in zip(markers, pieces[1:], strict=True):
            ids += [self.first_marker + marker, *piece]
        return [*ids, self.sep_id]


def _cuts(pair: Pair) -> tuple[list[int], list[int]]:
    """The four offsets at which the text is split, in order, and the marker for each."""
    head, tail = _with_space(pair.text, pair.head), _with_space(pair.text, pair.tail)
    # At one offset, closing comes before opening, and the markers nest like brackets.
    edges = sorted(
        [
            (head.start, 1, -head.end, 0, HEAD_OPEN),
            (tail.start, 1, -tail.end, 1, TAIL_OPEN),
            (tail.end, 0, -tail.start, 0, TAIL_CLOSE),
            (head.end, 0, -head.start, 1, HEAD_CLOSE),
        ]
    )
    return [edge[0] for edge in edges], [edge[-1] for edge in edges]


def _with_space(text: str, span: Span) -> Span:
    """Move each edge before the space that precedes it: BPE keeps a space with the next word."""
    return Span(*(edge - (text[edge - 1 : edge] == " ") for edge in span))


def _shorten(pieces: list[list[int]], room: int, *, apart: bool) -> list[list[int]]:
    """Fit the five pieces into `room`: entities first, then what lies between, then the rest."""
    before, first, middle, second, after = map(len, pieces)
    if apart:
        first, second = _share([first, second], room)
        free = room - first - second
        margins = min(before, free // 8) + min(after, free // 8)
        middle = min(middle, free - margins)
    else:
        first, middle, second = _share([first, middle, second], room)
    before, after = _share([before, after], room - first - middle - second)
    return [
        pieces[0][len(pieces[0]) - before :],
        *map(_ends, pieces[1:4], (first, middle, second), strict=True),
        pieces[4][:after],
    ]


def _share(wants: list[int], room: int) -> list[int]:
    """Split `room` evenly, passing on whatever a small want leaves over."""
    shares = [0] * len(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[index] = min(wants[index], room // (len(wants) - served))
        room -= shares[index]
    return shares


def _ends(piece: list[int], size: int) -> list[int]:
    return piece[: size - size // 2] + piece[len(piece) - size // 2 :]
