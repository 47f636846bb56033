from collections import Counter

from relsieve.datasets_scripts.splitting import hold_out
from relsieve.modeling.rows import Pair, Span, parse_rows
from tests.helpers import KNOWN, make_rows


def test_each_relation_gives_its_share_whatever_the_order():
    pairs = parse_rows(make_rows(KNOWN[:1], 100) + make_rows(KNOWN[1:2], 10), labelled=True)
    kept, held = hold_out(pairs, 0.2, 0)
    assert Counter(pair.relation for pair in held) == {KNOWN[0]: 20, KNOWN[1]: 2}
    assert sorted(kept + held) == sorted(pairs)
    assert hold_out(pairs[::-1], 0.2, 0) == (kept, held)
    assert hold_out(pairs, 0.2, 1) != (kept, held)


def test_a_sentence_stays_on_one_side_and_a_rare_relation_stays_in_training():
    pairs = [
        Pair(text, Span(0, 1), Span(2, 3), relation)
        for n in range(50)
        for text, relation in ((f"a b {n}", "x"), (f"A  B {n}", "y"))
    ]
    rare = [Pair(f"a b {n}", Span(2, 3), Span(0, 1), f"rare {n}") for n in range(20)]
    kept, held = hold_out(pairs + rare, 0.4, 0)
    assert len(held) == 40
    assert not {p.text.split()[-1] for p in kept} & {p.text.split()[-1] for p in held}
    assert set(rare) <= set(kept)
