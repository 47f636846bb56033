import math

import pytest
import torch

from relsieve.modeling import m3s

ZEROS, ONES = torch.zeros(4000, 64), torch.ones(4000, 64)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def runs(mask):
    return (torch.diff(mask, prepend=ZEROS[:, :1]) == 1).sum(1)


def test_convex_combination_has_one_uniform_alpha_a_row():
    mixed = m3s.convex_combination(ONES, ZEROS)
    assert (mixed == mixed[:, :1]).all()
    assert mixed[:, 0].sort().values == pytest.approx(torch.linspace(0, 1, 4000), abs=0.03)


def test_regional_replacement_swaps_one_run():
    mask = m3s.regional_replacement(ZEROS, ONES)
    assert (runs(mask) == 1).all()
    # A uniform length about a uniform centre, clipped at both edges, covers 5/12 on average.
    assert mask.mean() == pytest.approx(5 / 12, abs=0.015)


def test_irregular_replacement_swaps_a_uniform_number_of_scattered_dimensions():
    mask = m3s.irregular_replacement(ZEROS, ONES)
    assert mask.mean(1).sort().values == pytest.approx(torch.linspace(0, 1, 4000), abs=0.04)
    assert mask.mean(0) == pytest.approx(torch.full((64,), 0.5), abs=0.04)
    assert runs(mask).float().mean() > 8


def test_pseudo_rows_blend_two_different_relations():
    labels = torch.tensor([0, 0, 0, 1, 2])
    features, targets = m3s.add_pseudo_novel(
        torch.eye(3)[labels], labels, 3, [(torch.add, 200), (torch.add, 7)]
    )
    assert targets.tolist() == labels.tolist() + [3] * 207
    assert {tuple(row) for row in features[5:].tolist()} == {(1, 1, 0), (1, 0, 1), (0, 1, 1)}


def test_one_relation_makes_no_pseudo_rows():
    labels = torch.zeros(4, dtype=torch.long)
    _, targets = m3s.add_pseudo_novel(torch.randn(4, 8), labels, 3, [(m3s.convex_combination, 4)])
    assert targets.tolist() == [0] * 4 + [m3s.IGNORED] * 4


def test_the_loss_is_equation_5():
    loss = m3s.m3s_loss(torch.tensor([[0.1, 0.3], [9, 9]]), torch.tensor([0, m3s.IGNORED]), 0.1)
    assert loss == pytest.approx(-math.log(math.e / (math.e + math.e**3)))
