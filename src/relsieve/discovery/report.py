"""The page on which clusters are named. It is one file, and reaches for nothing outside itself."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from relsieve.datasets_scripts.seeding import digest
from relsieve.maps import flatten
from relsieve.modeling.packing import Indices
from relsieve.modeling.rows import Pair

from .naming import typical_phrases

PAGE = Path(__file__).parent / "page"
# The page holds each cluster's most typical rows, up to these totals, so that it opens at once.
MAX_ROWS, MAX_CHARACTERS = 20_000, 6_000_000
MAPPED_NOVEL, MAPPED_KNOWN = 1500, 500


def render_report(
    novel: Sequence[Pair],
    types: Sequence[Sequence[object]],
    points: Tensor,
    labels: Indices,
    known: Sequence[Pair],
    known_points: Tensor,
    total: int,
) -> str:
    """The page for clustered `novel` rows, whose `relation` is the closest known one."""
    members = [
        _by_typicality(np.flatnonzero(labels == n), points)
        for n in range(labels.max(initial=-1) + 1)
    ]
    phrases = typical_phrases([[novel[row] for row in rows] for rows in members])
    held = _held(members, novel)
    clusters = [
        {
            "size": len(rows),
            "phrases": own,
            "nearest": Counter(novel[row].relation for row in rows).most_common(1)[0],
            "rows": [[*_compact(novel[row]), *types[row]] for row in rows[:count]],
        }
        for rows, own, count in zip(members, phrases, held, strict=True)
    ]
    shown = [(n, place) for n, count in enumerate(held) for place in range(count)]
    shown = [shown[n] for n in np.random.default_rng(0).permutation(len(shown))[:MAPPED_NOVEL]]
    known = [pair for pair in known[:MAPPED_KNOWN] if shown]
    mapped = torch.cat(
        [points[[members[n][place] for n, place in shown]], known_points[: len(known)]]
    )
    plane = flatten(mapped.numpy()).astype(float).round(3).tolist()
    data = {
        "total": total,
        "clusters": clusters,
        "novel": [[*xy, *which] for xy, which in zip(plane, shown, strict=False)],
        "known": [
            [*xy, p.relation, _compact(_excerpt(p))]
            for xy, p in zip(plane[len(shown) :], known, strict=True)
        ],
    }
    # With "<" escaped, no text can close the element that holds it.
    payload = json.dumps(
        data | {"id": digest(clusters)[:16]}, ensure_ascii=False, separators=(",", ":")
    ).replace("<", "\\u003c")
    page, style, script = (
        (PAGE / f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    return page.format(style=style, script=script, data=payload)


def _by_typicality(rows: Indices, points: Tensor) -> list[int]:
    own = points[rows]
    closeness = (own @ normalize(own.mean(dim=0), dim=0)).numpy()
    return [int(row) for row in rows[np.argsort(-closeness, kind="stable")]]


def _held(members: list[list[int]], novel: Sequence[Pair]) -> list[int]:
    """How many rows of each cluster fit on the page. The clusters take turns."""
    counts, rows, characters = [0] * len(members), 0, 0
    for turn in range(max(map(len, members), default=0)):
        for n, own in enumerate(members):
            if turn and (rows >= MAX_ROWS or characters >= MAX_CHARACTERS):
                return counts
            if turn < len(own):
                counts[n], rows, characters = (
                    turn + 1,
                    rows + 1,
                    characters + len(novel[own[turn]].text),
                )
    return counts


def _compact(pair: Pair) -> list[Any]:
    return [pair.text, *pair.head, *pair.tail]


def _excerpt(pair: Pair) -> Pair:
    return pair._replace(text=pair.text[:1000])
