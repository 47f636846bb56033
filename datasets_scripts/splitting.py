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
    sentences = defaultdict(list)
    for pair in pairs:
        sentences[" ".join(pair.text.casefold().split())].append(pair)
    totals = Counter(pair.relation for pair in pairs)
    taken: Counter[str | None] = Counter()
    kept: list[Pair] = []
    held: list[Pair] = []
    for sentence in shuffled(sentences, "hold out", seed):
        group = sorted(sentences[sentence])
        counts = Counter(pair.relation for pair in group)
        wanted = any(taken[r] + 0.5 <= share * totals[r] for r in counts)
        if wanted and all(taken[r] + n < totals[r] for r, n in counts.items()):
            held += group
            taken += counts
        else:
            kept += group
    return kept, held
