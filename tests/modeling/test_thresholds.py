import pytest
import torch

from relsieve.modeling.thresholds import LEVELS, ScoreTable
from relsieve.modeling.whitening import fit_whitening, whiten

# Uniform scores from 0 to 1, raised by 10 at 4 ways and by 1 / shots.
QUANTILES = torch.linspace(0, 1, LEVELS) + torch.tensor([[1, 0.25], [11, 10.25]])[:, :, None]
TABLE = ScoreTable(QUANTILES, [1, 4], [1, 4])


@pytest.mark.parametrize(
    ("ways", "shots", "expected"), [(1, 1, 1.9), (2, 2, 6.4), (4, 4, 11.15), (100, 50, 11.15)]
)
def test_the_table_interpolates_and_holds_at_its_edges(ways, shots, expected):
    assert TABLE.at(ways, torch.tensor([shots]), torch.tensor([0.9])).item() == pytest.approx(
        expected
    )


def test_the_shift_recovers_an_offset_despite_unequal_shots():
    shots = torch.tensor([2, 5]).repeat(100)
    scores = torch.arange(1, 201) / 201 + 1 / (shots - 1) + torch.tensor([[0.0], [0.7]])
    assert TABLE.shift(scores, shots, 1, 0.9).tolist() == pytest.approx([0, 0.7], abs=1e-3)


def test_whitening_evens_out_the_variances():
    torch.manual_seed(0)
    rows = torch.randn(2000, 8) * torch.tensor([3.0] + [1.0] * 7)
    variances = torch.linalg.eigvalsh(whiten(rows, fit_whitening(rows, 0.01)).T.cov())
    assert variances.max() / variances.min() < 2  # from 9
