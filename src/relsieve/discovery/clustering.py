"""Group embeddings without being told how many groups there are.

Rows are linked by how many neighbours they share, and Louvain's method finds the communities of
that graph. It favours a certain number of them, so it is set to find too many, and those with many
links between them are then joined. The graph holds a sample, so that memory does not grow with the
square of the rows, and every row goes to the community of most of its neighbours.
"""

import networkx as nx
import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph
from torch import Tensor
from torch.nn.functional import normalize

from relsieve.modeling.packing import Indices
from relsieve.modeling.whitening import whiten

# Set on relations held out of training.
DIMENSIONS, NEIGHBOURS, RESOLUTION, JOINED, ALIKE = 32, 40, 2.0, 0.11, 0.4
SAMPLE, VOTERS = 5000, 15
_BLOCK = 4096  # rows


class Space:
    """Where rows are compared: the directions in which a sample of the novel ones varies most,
    once those that tell the training relations apart are shrunk."""

    def __init__(self, novel: Tensor, whitening: Tensor | None):
        sample = _sample(novel).float()
        size = sample.shape[1]
        self.whitening = torch.eye(size + 1, size) if whitening is None else whitening
        whitened = whiten(sample, self.whitening)
        self.axes = torch.linalg.eigh(whitened.T @ whitened).eigenvectors[:, -DIMENSIONS:]

    def __call__(self, embeddings: Tensor) -> Tensor:
        """(n, size) -> (n, DIMENSIONS), of unit length."""
        blocks = (whiten(block.float(), self.whitening) for block in embeddings.split(_BLOCK))
        return torch.cat([normalize(block @ self.axes) for block in blocks])


def cluster(points: Tensor, count: int | None = None) -> Indices:
    """Each point's cluster, numbered from the largest down."""
    sample = _sample(points).unique(dim=0)
    if count is not None:
        means = KMeans(min(count, len(sample)), n_init=5, random_state=0).fit(sample.numpy())
        labels = means.predict(points.numpy())
    else:
        labels = _vote(points, sample, _communities(sample)).numpy()
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    ranked: Indices = np.argsort(-sizes, kind="stable").argsort()[labels]
    return ranked


def _sample(rows: Tensor) -> Tensor:
    return rows[torch.from_numpy(np.random.default_rng(0).permutation(len(rows))[:SAMPLE])]


def _neighbours(rows: int) -> int:
    return min(NEIGHBOURS, rows, max(3, round(rows**0.5)))


def _communities(points: Tensor) -> Tensor:
    labels, k = torch.zeros(len(points), dtype=torch.long), _neighbours(len(points))
    near = kneighbors_graph(points.numpy(), k, include_self=True)
    shared = (near @ near.T).multiply((near + near.T) > 0).tocsr()
    shared.data /= 2 * k - shared.data  # Jaccard's index of two rows' neighbours
    graph = nx.from_scipy_sparse_array(shared)
    graph.remove_edges_from(nx.selfloop_edges(graph))
    for label, members in enumerate(
        nx.community.louvain_communities(graph, resolution=RESOLUTION, seed=0)
    ):
        labels[list(members)] = label
    return _join(points, _vote(points, points, labels), *near.nonzero())


def _join(points: Tensor, labels: Tensor, rows: Indices, neighbours: Indices) -> Tensor:
    """Join two communities while their centres are alike, and many of one's links go between."""
    size = int(labels.max()) + 1
    while True:
        links = (
            (labels[rows] * size + labels[neighbours]).bincount(minlength=size**2).view(size, size)
        )
        links = links + links.T
        centres = normalize(points.new_zeros(size, points.shape[1]).index_add(0, labels, points))
        shares = links / links.sum(dim=1, keepdim=True).clamp(min=1) * (centres @ centres.T > ALIKE)
        if shares.fill_diagonal_(0).max() < JOINED:
            return labels
        first, second = divmod(int(shares.argmax()), size)
        labels = labels.masked_fill(labels == first, second)


def _vote(points: Tensor, sample: Tensor, labels: Tensor) -> Tensor:
    voters = min(VOTERS, (_neighbours(len(sample)) + 1) // 2)
    nearest = ((block @ sample.T).topk(voters).indices for block in points.split(_BLOCK))
    return torch.cat([labels[places].mode().values for places in nearest])
