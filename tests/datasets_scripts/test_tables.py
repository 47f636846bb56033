import pytest

from relsieve import InputError, read_rows
from relsieve.datasets_scripts.reading import read_pairs, read_support, stream_rows
from tests.datasets_scripts.writers import write_table, write_text, write_workbook

HEADER = "text,head,tail,relation"
FIRST, SECOND = "Alien by Scott,Alien,Scott,director", "Lyon in France,Lyon,France,NA"
EXPECTED = [
    ("Alien by Scott", (0, 5), (9, 14), "director"),
    ("Lyon in France", (0, 4), (8, 14), "NA"),
]
CLEAN = f"{HEADER}\n{FIRST}\n{SECOND}\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"My text, 2027\nText\n\n{CLEAN}",
        f"TEXT, Head ,Tail,Relation\n\n{FIRST}\n,,,\n{SECOND}\n \n",
        f"{HEADER}\n{FIRST}\n{HEADER}\n{SECOND}",
        f",{HEADER}\n0,{FIRST}\n1,{SECOND}",
        "text,Head Start,head.end,tailStart,tail_end,relation\n"
        "Alien by Scott,0.0,5, 9,1.4E+01,director\nLyon in France,0,4,8,14,NA",
        f"{HEADER}\nAlien by Scott,\"{{'start': 0, 'end': 5}}\",Scott,director\n{SECOND}",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read_pairs(write_text(tmp_path / "a.csv", text)) == EXPECTED


@pytest.mark.parametrize("label", ["NA", "None", "007", "nan", "1e5", "true", "null"])
def test_labels_stay_strings(tmp_path, label):
    cells = [HEADER.split(","), ["a b", "a", "b", label]]
    for path in (
        write_table(tmp_path / "a.csv", cells),
        write_workbook(tmp_path / "a.xlsx", a=cells),
    ):
        assert read_rows(path)[0]["relation"] == label


def test_stray_quotes_are_text_and_swallow_no_row(tmp_path):
    texts = [
        '"Alien" by Scott',
        '"Alien by Scott',
        "Alien by Scott",
        'Alien by Scott"',
        'Alien " Scott',
    ]
    path = write_text(
        tmp_path / "a.tsv", "text\thead\ttail\n" + "".join(f"{t}\tAlien\tScott\n" for t in texts)
    )
    assert list(read_rows(path)["text"]) == texts


def test_an_unquoted_separator_fails_its_row_alone(tmp_path):
    path = write_text(
        tmp_path / "a.csv", f"{HEADER}\nAlien, by Scott,Alien,Scott,director\n{SECOND}"
    )
    bad, good = stream_rows(path)
    assert (bad.place, bad.problem[:7], good.pair[:3]) == ("line 2", "5 cells", EXPECTED[1][:3])


def test_a_repeated_entity_needs_its_occurrence(tmp_path):
    with pytest.raises(InputError, match=r"0:1, 4:5.*head_occurrence"):
        read_rows(write_text(tmp_path / "a.csv", "text,head,tail\na b a,a,b"))
    path = write_text(tmp_path / "a.csv", "text,head,tail,head_occurrence\na b a,a,b,2\nb a,a,b,")
    assert [head["start"] for head in read_rows(path)["head"]] == [4, 2]


def test_columns_can_be_mapped(tmp_path):
    path = write_text(
        tmp_path / "a.csv", "Line,Film,Who,text,n,n\nAlien by Scott,Alien,Scott,x,1,2"
    )
    row = read_rows(path, "text=line,head=Film,tail=Who,relation=Kind")[0]
    assert (row["text"], row["head"]["end"], row["input_text"]) == ("Alien by Scott", 5, "x")
    assert (row["n"], row["input_n"]) == ("1", "2")
    assert read_support(write_text(tmp_path / "b.csv", CLEAN), "text=Line") == EXPECTED
    for columns, message in [
        ({"text": "Lien"}, "no column 'Lien'.*'Line'"),
        ("subject=Film", "the fields are"),
        (None, "head and tail missing.*'Film'.*--columns"),
    ]:
        with pytest.raises(InputError, match=message):
            read_rows(path, columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{FIRST}\n{SECOND}", "no header.*--columns"),
        ("text,head,head,tail\na b,a,b,b", "could each be"),
    ],
)
def test_an_unclear_header_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_text(tmp_path / "a.csv", text))


def test_a_workbook_is_read_from_the_sheet_that_has_rows(tmp_path):
    cells = [
        ["Films"],
        [],
        [None, *HEADER.split(",")],
        [None, "1984 by Orwell", 1984, "Orwell", 7.0],
    ]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=cells)
    assert read_pairs(path) == [("1984 by Orwell", (0, 4), (8, 14), "7")]
    with pytest.raises(InputError, match="'one', 'two' each hold rows"):
        read_rows(write_workbook(tmp_path / "a.xlsx", one=cells, two=cells))
