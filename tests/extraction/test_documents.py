import pytest
from hypothesis import given
from hypothesis import strategies as st

from relsieve.extraction.documents import passages


def read(document):
    return list(passages(document, 0, "en"))


@given(st.text(st.sampled_from('aB .!?\n\r\t"😀東。é\u2028'), max_size=60))
def test_sentences_stand_at_their_offsets_and_lose_no_word(text):
    found = read(text)
    assert all(text[p.offset : p.offset + len(p.text)] == p.text for p in found)
    assert "".join("".join(p.text for p in found).split()) == "".join(text.split())


def test_abbreviations_and_wrapped_lines_do_not_end_a_sentence():
    assert [p.text for p in read("Dr. Ode met\nJ. R. Ng. They left.")] == [
        "Dr. Ode met\nJ. R. Ng.",
        "They left.",
    ]


def test_supplied_entities_move_to_their_sentences_and_are_never_cut():
    text = "Ng saw Stop. Look. Listen there. Then Ng left."
    first, second = read(
        {
            "id": "a",
            "text": text,
            "entities": ["Ng", {"text": "Stop. Look. Listen", "type": "Film"}],
        }
    )
    assert [(first.text[slice(*span)], kind) for span, kind in first.entities] == [
        ("Ng", None),
        ("Stop. Look. Listen", "Film"),
    ]
    assert (second.document, second.offset, second.entities[0].span) == ("a", 33, (5, 7))


def test_a_spert_record_is_one_sentence():
    (found,) = read(
        {"tokens": ["Go", ".", "Ng", "left"], "entities": [{"start": 2, "end": 3, "type": "Peop"}]}
    )
    assert (found.text, found.entities) == ("Go . Ng left", [((5, 7), "Peop")])


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ({"body": "x"}, "has a text"),
        ({"text": "A b.", "entities": ["C"]}, "not in the text"),
        ({"text": "A b.", "entities": "A; b"}, "must be a list"),
        ({"tokens": ["A"], "entities": [3]}, "need start and end"),
        ("caf\udce9 au lait", "not UTF-8"),
        ("word " * 3000, "10,000 at most"),
    ],
)
def test_a_bad_document_says_why(document, problem):
    assert problem in read(document)[0].problem
