"""Split rows by their content and a seed, so that a file's order changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from relsieve.modeling.rows import Pair, Row

from .seeding import digest, shuffled


def numbered(rows: Iterable[Row], first: int = 0) -> list[dict[str, Any]]:
    """The rows in a random order that only their content decides, with their place as `id`."""

    def content(row: Row) -> str:
        spans = [(row[role]["start"], row[role]["end"]) for role in ("head", "tail")]
        return digest(row["text"], *spans, row["relation"])

    return [{"id": n, **row} for n, row in enumerate(sorted(rows, key=content), start=first)]


def deal(rows: Sequence[Row], shares: dict[str, int]) -> dict[str, list[Row]]:
    """Split each relation's rows in proportion to `shares`, in order. Remainders go first."""
    totals = Counter(row["relation"] for row in rows)
    seats = {}
    for relation, total in totals.items():
        sizes = [total * share // sum(shares.values()) for share in shares.values()]
        sizes[0] += total - sum(sizes)
        seats[relation] = iter([s for s, n in zip(shares, sizes, strict=True) for _ in range(n)])
    splits: dict[str, list[Row]] = {split: [] for split in shares}
    for row in rows:
        splits[next(seats[row["relation"]])].append(row)
    return splits


def hold_out(pairs: Sequence[Pair], share: float, seed: object) -> tuple[list[Pair], list[Pair]]:
    """Set aside about `share` of each relation's rows, as (kept, held out).

    A sentence stays whole on one side, and every relation keeps at least one row.
    """
    totals = Counter(pair.relation for pair in pairs)
    taken: Counter[str | None] = Counter()
    kept: list[Pair] = []
    held: list[Pair] = []
    for group in _sentences(pairs, seed):
        counts = Counter(pair.relation for pair in group)
        wanted = any(taken[r] + 0.5 <= share * totals[r] for r in counts)
        if wanted and all(taken[r] + n < totals[r] for r, n in counts.items()):
            held += group
            taken += counts
        else:
            kept += group
    return kept, held


def cross_folds(
    pairs: Sequence[Pair], count: int, seed: object
) -> list[tuple[list[Pair], list[Pair]]]:
    """`count` ways to split the rows as (kept, held out), which hold each sentence out once.

    Every relation keeps a row in each, so a sentence that is its only one is never held out.
    """
    totals = Counter(pair.relation for pair in pairs)
    taken: list[Counter[str | None]] = [Counter() for _ in range(count)]
    placed = []
    for group in _sentences(pairs, seed):
        counts = Counter(pair.relation for pair in group)
        rarest = min(counts, key=totals.__getitem__)
        *_, fold = min((taken[n][rarest], taken[n].total(), n) for n in range(count))
        if all(taken[fold][r] + n < totals[r] for r, n in counts.items()):
            taken[fold] += counts
            placed += [(fold, pair) for pair in group]
        else:
            placed += [(-1, pair) for pair in group]
    return [
        ([pair for fold, pair in placed if fold != n], [pair for fold, pair in placed if fold == n])
        for n in range(count)
    ]


def _sentences(pairs: Sequence[Pair], seed: object) -> list[list[Pair]]:
    """The rows of each sentence, however it is cased and spaced, in a random order."""
    sentences = defaultdict(list)
    for pair in pairs:
        sentences[" ".join(pair.text.casefold().split())].append(pair)
    return [sorted(sentences[sentence]) for sentence in shuffled(sentences, "hold out", seed)]
