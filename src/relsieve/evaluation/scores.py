"""The sample of a model's scores and embeddings that the plots are drawn from."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relsieve.modeling.rows import NOVEL, Pair

KEPT_SCORES, MAPPED_ROWS = 1000, 600


def score_sample(
    novel: ArrayLike, novelty: ArrayLike, pairs: Sequence[Pair], known: Collection[str]
) -> dict[str, Any]:
    """Evenly spaced scores of the known and the novel rows, and some `pairs` to put on a map."""
    marked, scores = np.ravel(novel), np.ravel(novelty)
    sample: dict[str, Any] = {}
    for group, own in (("known", np.sort(scores[~marked])), ("novel", np.sort(scores[marked]))):
        places = np.linspace(0, len(own) - 1, min(len(own), KEPT_SCORES)).round().astype(int)
        sample[group] = own[places].astype(float).round(5).tolist()
    drawn = [pairs[n] for n in np.random.default_rng(0).permutation(len(pairs)).tolist()]
    strange = [p._replace(relation=NOVEL) for p in drawn if p.relation not in known][
        : MAPPED_ROWS // 5
    ]
    return sample | {
        "rows": [p for p in drawn if p.relation in known][: MAPPED_ROWS - len(strange)] + strange
    }
