import pytest

from relsieve import InputError
from relsieve.extraction.entity_types import TypeRules


def rules(pairs, given, renamed=None):
    made = TypeRules(
        {kind for own in pairs.values() for pair in own for kind in pair if kind}, pairs, renamed
    )
    made.learn(given)
    return made


def test_usual_names_are_matched_and_a_missing_type_joins_anything():
    made = rules({"works": [["Peop", "Org"]], "owns": [[None, "Org"]]}, ["PER", "ORG", "MISC"])
    assert made.allowed("PER", "ORG") == made.allowed(None, None) == {"works", "owns"}
    assert made.allowed("MISC", "ORG") == {"owns"}
    assert made.allowed("ORG", "PER") == set()


def test_a_wide_type_takes_in_narrow_ones_but_not_the_reverse():
    pairs = {"born in city": [["PERSON", "CITY"]], "born in country": [["PERSON", "COUNTRY"]]}
    made = rules(pairs, ["PER", "LOC", "City"])
    assert made.allowed("PER", "LOC") == set(pairs)
    assert made.allowed("PER", "City") == {"born in city"}


def test_other_names_are_refused_until_they_are_mapped():
    pairs = {"treats": [["Drug", "Disease"]]}
    with pytest.raises(InputError, match=r"'CHEM', 'PER' match none.*--entity_types"):
        rules(pairs, ["CHEM", "PER", "disease"])
    made = rules(pairs, ["CHEM", "PER", "disease"], "chem=drug, PER=none")
    assert (made.allowed("CHEM", "disease"), made.allowed("PER", "disease")) == ({"treats"}, set())
    with pytest.raises(InputError, match="not CHEM=Durg"):
        rules(pairs, [], {"CHEM": "Durg"})
