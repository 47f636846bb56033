import numpy as np
import pytest
from datasets import get_dataset_config_names, load_dataset

from relsieve import InputError
from relsieve.datasets_scripts.episodes import Pool, Shape
from relsieve.datasets_scripts.seeding import digest
from relsieve.modeling.rows import parse_rows
from tests.helpers import SHARED, VERBS, make_rows, needs_shared, run

PAIRS = parse_rows(make_rows(VERBS[:7], 8) * 2, labelled=True)  # barely enough, and all repeated


@pytest.mark.parametrize(
    ("name", "queries", "nota"),
    [
        ("5way-5shot-fixed-nota15", 6, 1 / 6),
        ("5way-5shot-fixed-nota30", 7, 2 / 7),
        ("5way-1shot-fixed-nota50", 10, 0.5),
        ("7way-2shot-fixed-nota0", 7, 0),
        ("5way-5shot-random-nota15", 3, 0.15),
        ("1way-3shot-random-nota50", 3, 0.5),
    ],
)
def test_episodes_have_their_shape_and_no_row_twice(name, queries, nota):
    shape = Shape.parse(name)
    episodes = Pool(PAIRS).draw(shape, 2000, 0)
    assert episodes.queries.shape == (2000, queries)
    assert np.mean(episodes.labels == shape.ways) == pytest.approx(nota, abs=0.015)
    for support, asked, labels in zip(*episodes, strict=True):
        assert len({PAIRS[n] for n in [*support, *asked]}) == len(support) + queries
        relations = [PAIRS[n].relation for n in support[:: shape.shots]]
        assert len(set(relations)) == shape.ways
        assert [PAIRS[n].relation for n in support] == list(np.repeat(relations, shape.shots))
        assert [[*relations, PAIRS[n].relation].index(PAIRS[n].relation) for n in asked] == list(
            labels
        )


def test_too_small_a_pool_says_what_it_needs():
    with pytest.raises(InputError, match="need 8 relations of 2 different rows"):
        Pool(PAIRS).draw(Shape(7, 1, "fixed", 15), 1, 0)


def test_the_dataset_has_disjoint_relations_and_episodes_by_id(nota_dir):
    assert len(get_dataset_config_names(str(nota_dir))) == 13
    pools = load_dataset(str(nota_dir))
    train, validation, test = (set(pools[s]["relation"]) for s in ("train", "validation", "test"))
    assert (test, train | validation, train & validation) == (
        set(VERBS[10:]),
        set(VERBS[:10]),
        set(),
    )

    episode = load_dataset(str(nota_dir), "5way-5shot-fixed-nota50", split="test")[0]
    support, queries = (pools["test"].select(episode[part]) for part in ("support", "queries"))
    assert list(support["id"]) == episode["support"]
    assert queries["relation"][:5] == support["relation"][::5]


def test_other_shapes_are_built_on_request(tmp_path, fewrel_source):
    options = {"source": fewrel_source, "output_dir": tmp_path, "episodes": 10}
    assert run("build", "fewrel-nota", ways=3, shots=2, **options) == 0
    assert len(load_dataset(str(tmp_path), "3way-2shot-random-nota30")["test"][0]["support"]) == 6
    assert run("build", "fewrel-nota", ways=30, **options) == 2
    assert run("build", "fewrel-nre", **options) == 2


@needs_shared
def test_real_episodes_are_the_same_everywhere(tmp_path):
    source = SHARED / "data/fewrel"
    assert run("build", "fewrel-nota", source=source, output_dir=tmp_path, episodes=50) == 0
    sizes = {"train": 36400, "validation": 8400, "test": 11200, "pubmed": 1000}
    assert load_dataset(str(tmp_path), "sentences").num_rows == sizes
    episodes = load_dataset(str(tmp_path), "5way-5shot-random-nota30", split="test")
    assert digest(episodes.to_list())[:16] == "d127f6add1c82fbd"
