"""Each baseline against its defining formula, written out the long way."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

from relsieve import NOVEL
from relsieve.baselines.catalogue import MODELS
from relsieve.baselines.episodic import choice_scores
from relsieve.modeling.packing import pad, unpad
from relsieve.modeling.rows import parse_rows
from tests.helpers import KNOWN, make_rows

SIZE = 64
LABELS = torch.arange(300) % 3


@pytest.fixture
def make(encoder):
    def make(method, **settings):
        if "novel" in MODELS[method].config_class.TASK:
            settings["id2label"] = dict(enumerate(["a", "b", "c", NOVEL]))
        return MODELS[method].from_encoder(encoder, **settings).eval()

    torch.manual_seed(0)
    with torch.no_grad():
        yield make


@pytest.fixture
def points():
    generator = torch.Generator().manual_seed(1)
    return (
        torch.randn(300, SIZE, generator=generator)
        + torch.randn(3, SIZE, generator=generator)[LABELS]
    )


def minus_log_share(logits, place):
    return -math.log(math.exp(logits[place]) / sum(map(math.exp, logits)))


def test_a_closed_set_classifier_rejects_nothing(make, points):
    assert not make("closed").judge(None, None)(100 * points).novel.any()


def test_msp_is_one_less_the_top_probability(make, points):
    model = make("msp")
    shares = np.exp(model.classifier(points).numpy())
    assert model.scorer()(points).numpy() == pytest.approx(
        1 - shares.max(1) / shares.sum(1), abs=1e-6
    )


def test_doc_has_a_sigmoid_and_a_mirrored_threshold_for_each_relation(make, points):
    model = make("doc")
    assert model.loss(torch.tensor([[2.0, -1.0, 0.0]]), torch.tensor([0])) == pytest.approx(
        math.log(1 + math.exp(-2)) + math.log(1 + math.exp(-1)) + math.log(2)
    )
    model.classifier.bias.copy_(torch.tensor([2.5, 2.0, -1.0]))
    model.fit(points, LABELS)
    shares = model.classifier(points).sigmoid().numpy()
    own = [shares[n == LABELS, n] for n in range(3)]
    expected = [max(0.5, 1 - 3 * np.r_[p, 2 - p].std()) for p in own]
    assert model.thresholds.tolist() == pytest.approx(expected, abs=1e-5)
    assert expected[0] > expected[2] == 0.5
    novel = model.judge(None, None)(30 * points).novel.numpy()
    assert (novel == (model.classifier(30 * points).sigmoid().numpy() < expected).all(1)).all()
    assert 0 < novel.sum() < len(novel)


def test_doc_starts_at_each_relations_share(make):
    assert make("doc").known_logits(torch.zeros(1, SIZE)).sigmoid()[0] == pytest.approx([1 / 3] * 3)


def test_segs_gaussians_start_further_apart_than_they_are_wide(make):
    assert torch.pdist(make("seg").classifier.weight).min() > 2


def test_gda_is_the_least_mahalanobis_distance(make, points):
    model = make("gda")
    model.fit(points, LABELS)
    means = np.stack([points[n == LABELS].mean(0) for n in range(3)])
    inverse = np.linalg.inv(np.cov((points.numpy() - means[LABELS]).T, bias=True))
    query = 2 * points[0].numpy()
    least = min((query - mean) @ inverse @ (query - mean) for mean in means)
    novelty = float(model.scorer()(2 * points[:1]))
    assert SIZE * novelty / (1 - novelty) == pytest.approx(least, rel=0.01)


def test_lmcl_takes_a_margin_off_the_own_cosine(make, points):
    model = make("lmcl")
    cosines = cosine_similarity(points[:1], model.classifier.weight).tolist()
    logits = [30 * (cosine - 0.35 * (n == 1)) for n, cosine in enumerate(cosines)]
    loss = model.loss(model.known_logits(points[:1]), torch.tensor([1]))
    assert loss == pytest.approx(minus_log_share(logits, 1), rel=1e-4)


def test_seg_enlarges_the_own_distance_and_adds_the_likelihood(make, points):
    model = make("seg")
    halves = ((model.projection(points[0]) - model.classifier.weight).square().sum(1) / 2).tolist()
    logits = [-half * (2 if n == 2 else 1) for n, half in enumerate(halves)]
    loss = model.loss(model.known_logits(points[:1]), torch.tensor([2]))
    assert loss == pytest.approx(minus_log_share(logits, 2) + 0.5 * halves[2], rel=1e-4)


@pytest.mark.parametrize("method", ["lmcl", "seg", "seg-sf"])
def test_novelty_is_the_local_outlier_factor(make, points, method):
    model = make(method, false_alarm_rate=None)
    model.fit(points[1:], LABELS[1:])
    features = model.features(points).double()
    distances = torch.cdist(features, features[1:])
    distances[1:].fill_diagonal_(math.inf)
    near, places = distances.topk(20, largest=False)
    density = 1 / torch.maximum(near, near[1:, -1][places]).mean(1)
    factors = density[1:][places].mean(1) / density
    assert float(model.scorer()(points[:1])) == pytest.approx(
        float(factors[0] / (1 + factors[0])), abs=1e-5
    )
    assert (factors[1:] / (1 + factors[1:]) > model.threshold).sum() == 15


def test_oproto_has_two_hinges_and_rejects_below_a_cosine_of_0_6(make):
    model = make("oproto")
    loss = model.loss(10 * torch.tensor([[[0.7, 0.1], [0.5, 0.3]]]), torch.tensor([[0, 2]]))
    assert loss == pytest.approx(minus_log_share([7, 1], 0) + (0.8 - 0.7) + (0.5 - 0.4))
    queries = torch.tensor([[[c, 0, math.sqrt(1 - c * c)] for c in (0.59, 0.61)]])
    rule = model.rule(torch.eye(3)[None, :2], torch.arange(2), None)
    assert rule(queries).novel.tolist() == [[True, False]]


def test_mnav_scores_nota_by_the_best_of_20_vectors(make, points):
    model = make("mnav")
    model.prepare(points, LABELS)
    means = torch.stack([points[n == LABELS].mean(0) for n in range(3)])
    assert model.nota.weight.shape == (20, SIZE)
    logits = model.logits(points[None, :2], points[None, 2:3])[0, 0]
    expected = [*(points[:2] @ points[2]).tolist(), float((means @ points[2]).max())]
    assert logits.tolist() == pytest.approx(expected, rel=1e-4)
    assert (choice_scores(logits)[1] > model.threshold) == (logits.argmax() == 2)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_pair_averages_same_and_takes_the_least_different(make, recipe):
    model = make("pair", recipe=recipe, train_shots=2, train_queries=1)
    pairs = parse_rows(make_rows(KNOWN[:2], 2) + make_rows(KNOWN[:1], 1, seed=3))
    *examples, query = marked = model.mark(pairs)
    each = torch.cat([model.matches(**pad([example + query[1:]])) for example in examples])
    different, same = each.view(2, 2, 2).mean(1).T.tolist()
    read = model.reader(KNOWN[:2], torch.tensor([0, 0, 1, 1]), examples)
    trained = model(**model.collate(pairs, marked, torch.tensor([[0, 0, 1, 1, -1]])))
    for logits in (read([query]), trained.logits):
        assert logits[0].tolist() == pytest.approx([*same, min(different)], abs=1e-5)
    assert trained.loss == pytest.approx(minus_log_share([*same, min(different)], 2), abs=1e-5)


def test_mcmn_picks_the_nearest_choice_and_adapts_a_copy(make):
    model = make("mcmn", adaptation_steps=0, pooling="cls")
    marked = model.mark(parse_rows([{"text": "alra wrote bone", "head": "alra", "tail": "bone"}]))
    prompt = model.prompt(KNOWN[:2])
    assert model.tokenizer.decode(prompt) == "[CLS] directed [CLS] wrote [CLS] others"
    ids, lengths = unpad(**pad([[*prompt, model.mark.sep_id, *marked[0][1:]]]))
    states = model.encoder.states(ids, lengths, np.arange(len(ids)))
    entities = (states[-8:-5].mean(0) + states[-4:-1].mean(0)) / 2
    before = model.reader(KNOWN[:2], torch.tensor([1]), marked)(marked)[0]
    assert before.tolist() == pytest.approx(
        (-(states[[0, 2, 4]] - entities).norm(dim=1)).tolist(), abs=1e-4
    )

    weights = [parameter.clone() for parameter in model.parameters()]
    model.config.adaptation_steps = 5
    after = model.reader(KNOWN[:2], torch.tensor([1]), marked)(marked)[0]
    assert after.softmax(0)[1] > before.softmax(0)[1]
    assert all(map(torch.equal, weights, model.parameters(), strict=True))
