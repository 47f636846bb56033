import numpy as np
import pytest

from relsieve.modeling.rows import InputError, Span, parse_row, parse_rows, relations_of

TEXT = "Westworld is directed by Jonathan Nolan."
ROW = {"text": TEXT, "head": {"start": 0, "end": 9}, "tail": {"start": 25, "end": 39}}


def test_offsets_strings_and_numpy_integers_agree():
    assert parse_row(ROW) == (TEXT, (0, 9), (25, 39), None)
    assert parse_row(ROW | {"head": "Westworld", "tail": "Jonathan Nolan"}) == parse_row(ROW)
    assert parse_row(ROW | {"head": {"start": np.int32(0), "end": np.int64(9)}}) == parse_row(ROW)


@pytest.mark.parametrize(
    ("text", "head", "span"),
    [
        ("Annabel met Ann.", "Ann", (12, 15)),
        ("東京は日本の首都です", "日本", (3, 5)),
        ("我在Google工作", "Google", (2, 8)),
        ("Use C++11 now", "C++", (4, 7)),
        ("cafe\u0301 or cafe", "cafe", (9, 13)),
        ("Ann met Ann", {"text": "Ann", "occurrence": 2}, (8, 11)),
    ],
)
def test_a_string_entity_is_found_as_a_whole_word(text, head, span):
    row = {"text": text, "head": head, "tail": {"start": 0, "end": 1}}
    assert parse_row(row).head == Span(*span)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": None}, "text missing"),
        ({"text": 5}, "must be a string"),
        ({"text": TEXT + "\ud800"}, "surrogate"),
        ({"head": [0, 9]}, "start and end"),
        ({"head": {"start": 0}}, "head end must be a whole number"),
        ({"head": {"start": False, "end": 9}}, "whole number"),
        ({"head": {"start": 9, "end": 9}}, "start < end"),
        ({"head": {"start": -1, "end": 9}}, "0 <= start"),
        ({"tail": {"start": 25, "end": 41}}, "<= 40"),
        ({"head": {"start": 9, "end": 10}}, "white space"),
        ({"head": {"start": 0, "end": 8, "text": "Westworld"}}, "exclusive"),
        ({"head": {"start": 1, "end": 4, "text": "Westworld"}}, "holds 'est'"),
        ({"head": "West"}, "whole word"),
        ({"text": "Ann met Ann and Bo", "head": "Ann", "tail": "Bo"}, "0:3, 8:11"),
        ({"head": {"text": "Westworld", "occurrence": 0}}, "from 1 to 1"),
    ],
)
def test_a_bad_row_is_named(change, message):
    with pytest.raises(InputError, match=message):
        parse_row(ROW | change)


def test_all_bad_rows_are_counted_and_the_first_shown():
    with pytest.raises(ValueError, match="8 bad rows") as caught:
        parse_rows([ROW, *[{}] * 8])
    assert "index 5" in str(caught.value)
    assert "index 6" not in str(caught.value)


def test_one_row_is_not_mistaken_for_a_list():
    with pytest.raises(InputError, match="list of rows"):
        parse_rows(ROW)


def test_labels_are_demanded_and_novel_is_reserved():
    with pytest.raises(InputError, match="relation missing"):
        parse_row(ROW, labelled=True)
    with pytest.raises(InputError, match="cannot be taught"):
        relations_of([parse_row(ROW | {"relation": "<novel>"}, labelled=True)])
