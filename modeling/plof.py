"""The local outlier factor over examples and prototypes: D-Proto's equations 6 and 7.

Equation 6's lrd is one over a mean reachability distance, so the code keeps that mean ("reach")
and equation 7 divides the other way round. All neighbours that tie with the k-th count, as the
paper defines it. With two or three shots they tie exactly, so `TIE` allows for rounding.
"""

import math

import torch
from torch import Tensor

from .dproto import squared_distances

TIE = 1e-5


class Neighbourhoods:
    """What PLOF needs to know of a set of (E, M, d) points, worked out once for all queries."""

    def __init__(self, points: Tensor, k: int):
        self.points, self.k = points, min(k, points.shape[1])
        self.distances, self.indices = _nearest(_distances_within(points), self.k)
        self.kth = self.distances[:, :, self.k - 1]
        before = self.distances[:, :, max(self.k - 2, 0)]
        self.before_kth = before if self.k > 1 else torch.zeros_like(before)

    def plof(self, queries: Tensor) -> Tensor:
        """Equation 7 for each query as if it alone had joined the set. (E, Q, d) -> (E, Q)

        Joining changes little: a point's k-distance becomes its distance to the query, kept
        between its old (k-1)-th and k-th, and its neighbours are the old ones still within that,
        and perhaps the query. So nothing is refitted, and the result is exact.
        """
        to_points = squared_distances(queries, self.points).sqrt()
        kth = to_points.clamp(self.before_kth[:, None], self.kth[:, None])  # (E, Q, M)

        near, index = _nearest(to_points, self.k)  # (E, Q, W) the query's neighbours
        query_kth, near_kth = near[:, :, self.k - 1, None], kth.gather(2, index)
        inside = near <= query_kth + TIE
        query_reach = _mean(torch.maximum(near_kth, near), inside)

        episode = torch.arange(len(index), device=index.device)[:, None, None]
        second, second_index = self.distances[episode, index], self.indices[episode, index]
        second_kth = kth.gather(2, second_index.flatten(2)).view_as(second)
        # (E, Q, W, V + 1) each neighbour's old neighbours, and then the query
        gaps = torch.cat([second, near[..., None]], dim=3)
        their_kth = torch.cat([second_kth, query_kth.expand_as(near)[..., None]], dim=3)
        near_reach = _mean(torch.maximum(their_kth, gaps), gaps <= near_kth[..., None] + TIE)
        return _mean(query_reach[..., None] / near_reach, inside)


def joint_plof(points: Tensor, queries: Tensor, k: int) -> Tensor:
    """Equation 7 as published, with all the queries in the set. (E, M, d), (E, Q, d) -> (E, Q)

    Queries of one unseen relation shelter each other here, so this only reproduces the paper.
    """
    distances = _distances_within(torch.cat([points, queries], dim=1))
    kth = distances.kthvalue(min(k, distances.shape[1] - 1), dim=2).values
    inside = distances <= kth[:, :, None] + TIE
    reach = _mean(torch.maximum(kth[:, None, :], distances), inside)
    return _mean(reach[:, :, None] / reach[:, None, :], inside)[:, points.shape[1] :]


def _distances_within(points: Tensor) -> Tensor:
    distances = squared_distances(points, points).sqrt()
    distances.diagonal(dim1=1, dim2=2).fill_(math.inf)
    return distances


def _nearest(distances: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k smallest of each row, sorted, with as many more as it takes to hold every tie."""
    kth = distances.topk(k, largest=False).values[:, :, -1:]
    values, indices = distances.topk(int((distances <= kth + TIE).sum(2).max()), largest=False)
    return values, indices


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    """Never quite zero, so that points that coincide have a finite density."""
    return (values.masked_fill(~mask, 0).sum(dim=-1) / mask.sum(dim=-1)).clamp(min=TIE)
