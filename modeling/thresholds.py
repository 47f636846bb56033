"""Thresholds for examples of relations that the model has never seen.

Training records the quantiles of known queries' log NOTA scores, in episodes of held-out relations,
for a grid of ways and shots. Those estimate the threshold for any examples. Other text can score
higher or lower throughout, and the examples themselves show by how much.
"""

import numpy as np
import torch
from torch import Tensor

LEVELS = 201  # quantiles kept for each shape of episode


class ScoreTable:
    """(ways, shots, LEVELS) quantiles, read between the grid's points and held at its edges."""

    def __init__(self, quantiles: Tensor, ways: list[int], shots: list[int]):
        self.quantiles, self.ways, self.shots = quantiles.float(), ways, shots

    def at(self, ways: int, shots: Tensor, levels: Tensor) -> Tensor:
        """The quantiles for relations of (n,) shots among `ways`, at (m,) levels. -> (n, m)"""
        across = _weights(np.log([ways]), np.log(self.ways))[0]
        # A prototype's error falls as 1 / K, so scores are near linear in that.
        down = _weights(-1 / shots.cpu().numpy(), -1 / np.array(self.shots))
        along = _weights(levels.cpu().numpy(), np.linspace(0, 1, LEVELS))
        across, down, along = (part.to(self.quantiles) for part in (across, down, along))
        return down @ (across[:, None, None] * self.quantiles).sum(dim=0) @ along.T

    def shift(self, left_out: Tensor, shots: Tensor, ways: int, level: float) -> Tensor:
        """How far above the table the examples' own scores lie, around one level.

        (E, n) scores of examples left out of relations of (n,) shots -> (E,)
        """
        n = left_out.shape[1]
        levels = torch.arange(1, n + 1) / (n + 1)
        sizes, which = (shots - 1).unique(return_inverse=True)
        table = self.at(ways, sizes, torch.cat([levels, torch.tensor([0.5])]))
        usual = table[which.median()]
        comparable = left_out - table[which, -1] + usual[-1]  # as if all had the usual shots
        excess = comparable.sort(dim=1).values - usual[:-1]
        # One order statistic would be noisy, so its neighbours get a say.
        weights = (-n * (levels - level).square()).softmax(dim=0)
        return excess @ weights.to(excess)


def _weights(points: np.typing.ArrayLike, grid: np.typing.ArrayLike) -> Tensor:
    """Linear interpolation as a matrix. (n,) and an ascending (g,) -> (n, g)"""
    points, grid = np.asarray(points), np.asarray(grid)
    place = torch.from_numpy(np.interp(points, grid, np.arange(len(grid))))
    return (1 - (place[:, None] - torch.arange(len(grid))).abs()).clamp(min=0)
