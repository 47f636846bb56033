import pytest
import torch
from sklearn.neighbors import LocalOutlierFactor

from relsieve.modeling.plof import Neighbourhoods, joint_plof


def scikit_lof(points, k):
    return -LocalOutlierFactor(k).fit(points.numpy()).negative_outlier_factor_


@pytest.mark.parametrize("k", [1, 2, 5, 12])
@pytest.mark.parametrize("seed", range(3))
def test_both_forms_equal_scikit_learn(seed, k):
    torch.manual_seed(seed)
    points, queries = torch.randn(3, 12, 4).double(), torch.randn(3, 9, 4).double()
    alone, joint = Neighbourhoods(points, k).plof(queries), joint_plof(points, queries, k)
    for n in range(3):
        assert joint[n].numpy() == pytest.approx(
            scikit_lof(torch.cat([points[n], queries[n]]), k)[12:]
        )
        refitted = [scikit_lof(torch.cat([points[n], query[None]]), k)[-1] for query in queries[n]]
        assert alone[n].tolist() == pytest.approx(refitted)


def test_every_neighbour_that_ties_counts():
    # The query has two nearest neighbours, at 2 each. Their own mean reaches are 2 and 1.
    points, query = torch.tensor([[[-2.0], [2.0], [3.0]]]), torch.zeros(1, 1, 1)
    assert joint_plof(points, query, 1).item() == pytest.approx((2 / 2 + 2 / 1) / 2)


@pytest.mark.parametrize("k", [1, 2, 3, 30])
@pytest.mark.parametrize("size", [1, 2, 25])
def test_insertion_equals_refitting_on_a_grid_of_ties_and_duplicates(size, k):
    torch.manual_seed(0)
    points, queries = torch.randint(4, (4, size, 2)).double(), torch.randint(5, (4, 20, 2)).double()
    refitted = torch.cat([joint_plof(points, queries[:, [n]], k) for n in range(20)], dim=1)
    assert refitted.isfinite().all()
    torch.testing.assert_close(Neighbourhoods(points, k).plof(queries), refitted)
