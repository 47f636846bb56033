"""M3S: pseudo-novel features made from pairs of known ones.

Liu et al. 2023, "Novel Relation Detection: Discovering Unknown Relation Types via Multi-Strategy
Self-Supervised Learning". A blend of two different relations is neither of them, yet lies close
to both, so it can stand in for the novel relations that training never sees.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

Strategy = Callable[[Tensor, Tensor], Tensor]
IGNORED = -100


def convex_combination(first: Tensor, second: Tensor) -> Tensor:
    """Equation 2. (n, d) twice -> (n, d)"""
    alpha = torch.rand_like(first[:, :1])
    return alpha * first + (1 - alpha) * second


def regional_replacement(first: Tensor, second: Tensor) -> Tensor:
    """Equations 3 and 4: one run of dimensions comes from `second`. (n, d) twice -> (n, d)"""
    n, d = first.shape
    length = torch.rand(n, 1, device=first.device) * d
    centre = torch.randint(d, (n, 1), device=first.device)
    replaced = (torch.arange(d, device=first.device) - centre).abs() <= length // 2
    return torch.where(replaced, second, first)


def irregular_replacement(first: Tensor, second: Tensor) -> Tensor:
    """Section 5.2.3: scattered dimensions come from `second`. (n, d) twice -> (n, d)"""
    n, d = first.shape
    length = torch.rand(n, 1, device=first.device) * d
    # The order of random coefficients is a random permutation, so it serves as their rank.
    rank = torch.rand(n, d, device=first.device).argsort(dim=1)
    return torch.where(rank < length, second, first)


def add_pseudo_novel(
    features: Tensor, labels: Tensor, novel_id: int, counts: Sequence[tuple[Strategy, int]]
) -> tuple[Tensor, Tensor]:
    """Section 5.3: the batch and its labels, followed by each strategy's pseudo-novel rows.

    A batch of one relation has nothing to blend: its extra rows are labelled `IGNORED`.
    """
    all_features, all_labels = [features], [labels]
    for strategy, count in counts:
        first = torch.randint(len(labels), (count,), device=labels.device)
        differs = labels[first, None] != labels
        second = (torch.rand(differs.shape, device=labels.device) + differs).argmax(dim=1)
        all_features.append(
            strategy(features.index_select(0, first), features.index_select(0, second))
        )
        all_labels.append(torch.where(differs.any(dim=1), novel_id, IGNORED))
    return torch.cat(all_features), torch.cat(all_labels)


def m3s_loss(logits: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Equation 5, as a mean over rows. (n, k + 1) and (n,) -> ()"""
    return cross_entropy(logits.float() / temperature, labels, ignore_index=IGNORED)
