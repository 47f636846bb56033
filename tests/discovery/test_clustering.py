import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

from relsieve.discovery import clustering
from relsieve.discovery.clustering import Space, cluster
from relsieve.discovery.naming import typical_phrases
from relsieve.modeling.rows import parse_rows


def blobs(sizes):
    torch.manual_seed(0)
    truth = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    return normalize(torch.randn(len(sizes), 96)[truth] + 0.8 * torch.randn(len(truth), 96)), truth


@pytest.mark.parametrize("sizes", [[10, 8, 6], [200, 100, 60, 30, 30], [40] * 25])
def test_the_number_of_groups_is_found(sizes):
    points, truth = blobs(sizes)
    labels = cluster(Space(points, None)(points))
    assert adjusted_rand_score(truth, labels) > 0.97
    assert (np.diff(np.bincount(labels)) <= 0).all()


def test_rows_beyond_the_sample_join_their_neighbours(monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE", 200)
    points, truth = blobs([2000, 1500, 1000])
    assert adjusted_rand_score(truth, cluster(points)) == 1
    assert cluster(points, 2).max() == 1


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_copies_of_one_row_are_one_cluster(rows):
    points = torch.ones(rows, 8)
    assert cluster(Space(points, None)(points)).tolist() == [0] * rows


def test_a_name_is_the_phrase_that_sets_a_cluster_apart():
    def rows(*links):
        return parse_rows(
            {"text": f"Yesterday A {link} B", "head": "A", "tail": "B"} for link in links
        )

    born = rows("was born in", "was born in the", "famously born in", "was famously born in")
    married = rows("married", "famously married", "has married", "famously wed")
    assert [phrases[0] for phrases in typical_phrases([born, married])] == ["born in", "married"]
