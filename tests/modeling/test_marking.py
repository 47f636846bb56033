import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from relsieve.modeling.marking import Marker
from relsieve.modeling.rows import Pair, Span, parse_row
from tests.helpers import tiny_tokenizer

FIRST = 1_000_000
SYMBOLS = ["<h>", "</h>", "<t>", "</t>"]
TOKENIZER = tiny_tokenizer()


def byte_tokenizer():
    """Loses nothing, so that marked ids decode back to the very text."""
    alphabet = ["[CLS]", "[SEP]", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({piece: n for n, piece in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=backend, cls_token="[CLS]", sep_token="[SEP]")


BYTES = byte_tokenizer()


def marked(text, head, tail, max_length=64):
    spans = [e if isinstance(e, str) else {"start": e[0], "end": e[1]} for e in (head, tail)]
    pair = parse_row({"text": text, "head": spans[0], "tail": spans[1]})
    (ids,) = Marker(TOKENIZER, FIRST, max_length)([pair])
    assert (ids[0], ids[-1]) == (TOKENIZER.cls_token_id, TOKENIZER.sep_token_id)
    assert len(ids) <= max_length
    tokens = [SYMBOLS[i - FIRST] if i >= FIRST else TOKENIZER.decode([i]) for i in ids[1:-1]]
    return " ".join(tokens).replace(" ##", "")


def between(ids, opening):
    inside = ids[ids.index(FIRST + opening) : ids.index(FIRST + opening + 1)]
    return [i for i in inside if i < FIRST]


@pytest.mark.parametrize(
    ("text", "head", "tail", "expected"),
    [
        ("alra wrote bone", "alra", "bone", "<h> alra </h> wrote <t> bone </t>"),
        ("alra wrote bone", "bone", "alra", "<t> alra </t> wrote <h> bone </h>"),
        ("alra and bone", "alra and bone", "alra", "<h> <t> alra </t> and bone </h>"),
        ("alra and bone", "bone", "alra and bone", "<t> alra and <h> bone </h> </t>"),
        ("alra and bone", "alra and", "and bone", "<h> alra <t> and </h> bone </t>"),
        ("alra", "alra", "alra", "<h> <t> alra </t> </h>"),
        ("xalrabone", (1, 5), (5, 9), "x <h> alra </h> <t> bone </t>"),
        ("😀😀 東京日本", "東京", "日本", "[UNK] <h> 東 京 </h> <t> 日 本 </t>"),
        ("alra [SEP] bone", "alra", "bone", "<h> alra </h> [ sep ] <t> bone </t>"),
        ("alra <t> bone", "alra", "bone", "<h> alra </h> < t > <t> bone </t>"),
    ],
)
def test_markers_stand_at_the_offsets(text, head, tail, expected):
    assert marked(text, head, tail) == expected


def test_a_long_text_is_cut_around_the_entities():
    text = "once " * 500 + "alra wrote bone" + " later" * 500
    expected = "once " * 4 + "<h> alra </h> wrote <t> bone </t>" + " later" * 5
    assert marked(text, "alra", "bone", 18) == expected


def test_far_entities_lose_the_middle():
    text = "today alra wrote " + "and " * 500 + "then bone there"
    expected = "today <h> alra </h> wrote and and and and then <t> bone </t> there"
    assert marked(text, "alra", "bone", 16) == expected


def test_an_entity_longer_than_the_limit_keeps_its_ends_and_spares_the_other():
    text = "alra " + "and " * 500 + "cyli wrote bone"
    result = marked(text, (0, text.index(" wrote")), "bone", 16)
    assert result.startswith("<h> alra and")
    assert result.endswith("and cyli </h> <t> bone </t>")


@st.composite
def pairs(draw):
    text = draw(st.text(min_size=1, max_size=60))
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    return Pair(text, Span(*draw(edges)), Span(*draw(edges)))


@given(pairs())
def test_any_text_and_spans_survive(pair):
    (ids,) = Marker(BYTES, FIRST, 512)([pair])
    assert BYTES.backend_tokenizer.decode([i for i in ids[1:-1] if i < FIRST]) == pair.text
    for opening, span in ((0, pair.head), (2, pair.tail)):
        inside = BYTES.backend_tokenizer.decode(between(ids, opening))
        assert inside.strip(" ") == pair.text[span.start : span.end].strip(" ")


@given(pairs())
def test_cutting_keeps_all_markers_and_fills_the_room(pair):
    (whole,), (cut,) = (Marker(BYTES, FIRST, limit)([pair]) for limit in (512, 16))
    assert len(cut) == min(len(whole), 16)
    assert [i for i in cut if i >= FIRST] == [i for i in whole if i >= FIRST]
    for opening in (0, 2):
        assert bool(between(cut, opening)) == bool(between(whole, opening))


@pytest.mark.pretrained
@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "answerdotai/ModernBERT-base",
    ],
)
def test_real_tokenizers(name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    mark = Marker(tokenizer, FIRST, 256)
    text = "In 2016 Westworld was directed by Jonathan Nolan in Utah"
    (ids,) = mark([parse_row({"text": text, "head": "Westworld", "tail": "Jonathan Nolan"})])
    assert [i for i in ids if i < FIRST] == tokenizer(text).input_ids
    assert tokenizer.decode(between(ids, 2)).strip().lower() == "jonathan nolan"

    specials = [t for t in tokenizer.all_special_tokens if t != tokenizer.unk_token]
    text = f"Ann {' '.join(specials)} x{''.join(specials)} [unused0] Bo"
    (ids,) = mark([parse_row({"text": text, "head": "Ann", "tail": "Bo"})])
    assert not set(ids[1:-1]) & set(tokenizer.convert_tokens_to_ids(specials))
