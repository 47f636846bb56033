"""Shrink the directions in which the training rows vary most.

Training stretches the directions that separate its own relations. New relations differ along
others too, and those count for more after this.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def fit_whitening(embeddings: Tensor, ridge: float) -> Tensor:
    """(n, d) training embeddings -> (d + 1, d): the matrix, and the centre as its last row."""
    unit = normalize(embeddings.cpu().double())
    variances, directions = torch.linalg.eigh(unit.T.cov())
    floor = ridge * variances.mean() + 1e-12
    matrix = directions * (floor / (variances.clamp(min=0) + floor)).sqrt()
    return torch.cat([matrix, unit.mean(dim=0, keepdim=True)]).to(embeddings)


def whiten(embeddings: Tensor, whitening: Tensor) -> Tensor:
    """(..., d) -> (..., d), of unit length."""
    matrix, centre = whitening[:-1].float(), whitening[-1].float()
    return normalize((normalize(embeddings, dim=-1) - centre) @ matrix, dim=-1)
