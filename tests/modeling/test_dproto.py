import json
from itertools import combinations

import pytest
import torch

from relsieve import DProtoConfig
from relsieve.modeling import dproto
from relsieve.modeling.plof import joint_plof
from relsieve.modeling.support import SupportScorer
from tests.helpers import SHARED, needs_shared


def paper(**change):
    return DProtoConfig(**DProtoConfig.PAPER | change)


@needs_shared
@pytest.mark.parametrize("case", range(6))
def test_the_authors_program_gives_the_same(case):
    case = json.loads((SHARED / "oracles/dproto_cases.jsonl").read_text().splitlines()[case])
    ways, shots = len(case["support"]), len(case["support"][0])
    support = torch.tensor([case["support"]]).flatten(1, 2)
    queries = torch.tensor([case["queries"]])
    labels, asked = torch.arange(ways).repeat_interleave(shots), torch.tensor(case["query_labels"])
    rows = torch.cat([support, queries], dim=1)
    row_labels = torch.cat([labels, asked.masked_fill(asked == ways, dproto.NOTA)])[None]
    scorer = SupportScorer(paper(), support, labels)
    distances = scorer.distances(queries)
    ours = {
        "nca_loss": dproto.nca_loss(rows, row_labels),
        "nota_loss": dproto.nota_loss(rows, row_labels),
        "base_score": dproto.base_score(distances),
        "plof_joint": joint_plof(scorer.neighbourhoods.points, queries.double(), shots),
        "plof_alone": scorer.neighbourhoods.plof(queries.double()),
    }
    for name, value in ours.items():
        assert value[0].tolist() == pytest.approx(case[name], abs=1e-4), name
    novel = dproto.nota_score(ours["plof_joint"], ours["base_score"]) > 0.9
    assert distances.argmin(2).masked_fill(novel, ways)[0].tolist() == case["prediction_joint"]


def test_the_losses_follow_their_formulas():
    rows, labels = torch.tensor([[[0.0], [1.0], [3.0], [2.0]]]), torch.tensor([[0, 0, 1, -1]])
    near = torch.tensor([1.0, 4.0, 9.0]).neg().exp()
    nca = -((near[0] / (near[0] + near[2])).log() + (near[0] / (near[0] + near[1])).log()) / 2
    nota = -(2 * near[0] + near[1]).log()
    twice = dproto.dproto_loss(rows.repeat(2, 1, 1), labels.repeat(2, 1), 0.1)
    assert twice.item() == pytest.approx(2 * (nca - 0.1 * nota).item(), abs=1e-6)


def test_the_nota_loss_moves_only_nota_rows():
    rows = torch.randn(1, 4, 3, requires_grad=True)
    dproto.nota_loss(rows, torch.tensor([[0, 0, 1, -1]])).backward()
    assert (rows.grad[0].abs().sum(1) > 0).tolist() == [False, False, False, True]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("labels", [[0, 0, 1, 1, -1], [0, 1, 2, 3, 4], [-1] * 5])
def test_far_rows_in_half_precision_stay_finite(dtype, labels):
    rows = (100 * torch.randn(1, 5, 64)).to(dtype).requires_grad_()
    labels = torch.tensor([labels])
    with torch.autocast("cpu", dtype=dtype):
        loss = dproto.dproto_loss(rows, labels, 1e-5)
    loss.backward()
    assert loss == dproto.dproto_loss(rows.float(), labels, 1e-5)
    assert loss.isfinite()
    assert rows.grad.isfinite().all()


@pytest.mark.parametrize("left_out", [1, 2])
def test_degenerative_prototypes_are_means_of_subsets(left_out):
    support, labels = torch.randn(2, 7, 3), torch.tensor([0, 1, 0, 0, 2, 0, 2])
    expected = [
        support[:, [n for n in members if n not in gone]].mean(1)
        for members in ([0, 2, 3, 5], [4, 6])
        for gone in combinations(members, left_out)
        if len(members) > left_out
    ]
    ours = dproto.degenerative_prototypes(support, labels, left_out)
    torch.testing.assert_close(ours, torch.stack(expected, dim=1))


@pytest.mark.parametrize(
    ("change", "instances"),
    [
        ({}, 58),
        ({"use_prototypes": False}, 53),
        ({"use_degenerative_prototypes": False}, 33),
        ({"use_prototypes": False, "use_degenerative_prototypes": False}, 28),
        *(({"second_degenerative_share": n / 5}, 58 + 10 * n) for n in range(1, 6)),
    ],
)
def test_the_ablations_have_the_sizes_of_table_6(change, instances):
    scorer = SupportScorer(paper(**change), torch.randn(1, 25, 8), torch.arange(25) // 5)
    assert scorer.neighbourhoods.points.shape[1] + 3 == instances


def test_the_base_score_can_be_left_out():
    support, labels, queries = torch.randn(1, 25, 8), torch.arange(25) // 5, torch.randn(1, 3, 8)
    scorer = SupportScorer(paper(base_score="none"), support, labels)
    scores = scorer.log_scores(queries, scorer.distances(queries)).exp()
    torch.testing.assert_close(
        scores, scorer.neighbourhoods.plof(queries.double()), atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("base_score", ["nearest", "ratio"])
def test_leaving_one_out_equals_refitting(base_score):
    config = DProtoConfig(base_score=base_score)
    support, labels = torch.randn(2, 6, 4), torch.tensor([0, 0, 0, 1, 1, 2])
    expected = []
    for n in range(5):
        rest, query = torch.arange(6) != n, support[:, [n]]
        scorer = SupportScorer(config, support[:, rest], labels[rest])
        expected.append(scorer.log_scores(query, scorer.distances(query)))
    ours = SupportScorer(config, support, labels).left_out_log_scores()
    torch.testing.assert_close(ours, torch.cat(expected, dim=1))
