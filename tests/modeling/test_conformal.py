import pytest
import torch

from relsieve import InputError
from relsieve.modeling.conformal import check_rate, conformal_threshold, rows_needed


@pytest.mark.parametrize(("rows", "rate"), [(9, 0.1), (19, 0.05), (30, 0.12), (99, 0.2), (7, 0.99)])
def test_the_promise_holds_exactly_and_wastes_less_than_a_row(rows, rate):
    # Each of n + 1 distinct scores is equally likely to be the new row's.
    scores = torch.arange(rows + 1.0)
    alarms = sum(bool(new > conformal_threshold(scores[scores != new], rate)) for new in scores)
    assert rate - 1 / (rows + 1) < alarms / (rows + 1) <= rate


def test_too_few_rows_say_how_many_are_needed():
    assert [rows_needed(rate) for rate in (0.5, 0.12, 0.1, 0.01)] == [1, 8, 9, 99]
    with pytest.raises(InputError, match=r"at least 99 calibration rows.* has 98"):
        conformal_threshold(torch.arange(98.0), 0.01)


@pytest.mark.parametrize("rate", [-0.1, 1, 5, float("nan"), "0.1", True])
def test_a_rate_is_a_share(rate):
    with pytest.raises(InputError, match="share"):
        check_rate(rate)
