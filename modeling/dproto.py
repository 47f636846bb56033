"""D-Proto's losses, prototypes and scores. Equations 6 and 7 are in `plof.py`.

Wu et al. 2023, "Density-Aware Prototypical Network for Few-Shot Relation Classification". Training
packs each relation's rows together and leaves none-of-the-above (NOTA) rows isolated, so that a
query far from all examples, where they lie dense, can be called novel.

E counts episodes, B the rows of one, S its examples, N its relations and Q its queries.
"""

from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import one_hot

NOTA = -1  # the training label of a none-of-the-above row


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """(E, A, d) and (E, B, d) -> (E, A, B), in at least single precision, even under autocast."""
    dtype = torch.promote_types(first.dtype, torch.float32)
    first, second = first.to(dtype), second.to(dtype)
    lengths = [torch.linalg.vector_norm(x, dim=-1).square() for x in (first, second)]
    with torch.autocast(first.device.type, enabled=False):
        products = first @ second.mT
    return torch.clamp(lengths[0][:, :, None] + lengths[1][:, None, :] - 2 * products, min=0)


def dproto_loss(embeddings: Tensor, labels: Tensor, alpha: float) -> Tensor:
    """Equation 1, summed over episodes as the authors do. (E, B, d) and (E, B) -> ()"""
    return (nca_loss(embeddings, labels) - alpha * nota_loss(embeddings, labels)).sum()


def nca_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Equation 2, over the rows that have a partner of their relation. (E, B, d), (E, B) -> (E,)"""
    closeness = -squared_distances(embeddings, embeddings)
    itself = torch.eye(labels.shape[1], dtype=torch.bool, device=labels.device)
    known = (labels != NOTA)[:, None, :] & ~itself
    same = known & (labels[:, :, None] == labels[:, None, :])
    return _mean(_log_sum_exp(closeness, known) - _log_sum_exp(closeness, same), same.any(dim=2))


def nota_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Equation 3. Only the NOTA rows get a gradient. (E, B, d) and (E, B) -> (E,)"""
    closeness = -squared_distances(embeddings, embeddings.detach())
    return _mean(-_log_sum_exp(closeness, (labels != NOTA)[:, None, :]), labels == NOTA)


def prototypes(support: Tensor, labels: Tensor) -> Tensor:
    """Equation 4. (E, S, d) and labels (S,) from 0 to N - 1 -> (E, N, d)"""
    members = one_hot(labels).T.to(support.dtype)
    return (members / members.sum(dim=1, keepdim=True)) @ support


def degenerative_prototypes(
    support: Tensor, labels: Tensor, left_out: int = 1, share: float = 1.0
) -> Tensor:
    """Equation 5: each relation's means with `left_out` examples removed. (E, S, d) -> (E, P, d)

    Section 3.4.4 leaves out two, and keeps an evenly spaced `share` of the ways to do so.
    A relation with no more than `left_out` examples gives none.
    """
    removed: list[tuple[int, ...]] = []
    for relation in labels.unique():
        members = (labels == relation).nonzero()[:, 0].tolist()
        ways = list(combinations(members, left_out)) if len(members) > left_out else []
        kept = round(share * len(ways))
        removed += [ways[n * len(ways) // kept] for n in range(kept)]
    gone = torch.tensor(removed, dtype=torch.long, device=labels.device).view(-1, left_out)
    owners = labels[gone[:, 0]]
    counts = labels.bincount()[owners, None]
    totals = prototypes(support, labels)[:, owners] * counts
    return (totals - support[:, gone].sum(dim=2)) / (counts - left_out)


def base_score(distances: Tensor) -> Tensor:
    """Equation 8, from squared distances to the prototypes. (E, Q, N) -> (E, Q)"""
    return distances.amin(dim=2) / distances.amax(dim=2).clamp(min=1e-12)


def nota_score(plof: Tensor, base: Tensor) -> Tensor:
    """Equation 9. (E, Q) twice -> (E, Q)"""
    return plof * base


def _log_sum_exp(values: Tensor, mask: Tensor) -> Tensor:
    # A finite stand-in for -inf keeps the gradient of a row with nothing to sum free of NaN.
    return values.masked_fill(~mask, -1e30).logsumexp(dim=2)


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.masked_fill(~mask, 0).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
