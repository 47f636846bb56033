import pytest

from relsieve import NOVEL, discover
from relsieve.discovery import report
from tests.helpers import KNOWN, VERBS, make_rows, read_jsonl, run, write_jsonl

MARKUP = '😀</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!-- {data} '
EXAMPLES = make_rows(KNOWN, 5)


def with_markup(row):
    names = {
        role: {"text": row["text"][row[role]["start"] : row[role]["end"]], "type": role}
        for role in ("head", "tail")
    }
    return (
        row
        | names
        | {"text": f"{row['text']} {MARKUP}" if row["relation"] == "owns" else f"😀 {row['text']}"}
    )


@pytest.fixture(scope="module")
def found(tmp_path_factory, fewshot_dir):
    folder = tmp_path_factory.mktemp("found")
    rows = [with_markup(row) | {"cluster": "mine"} for row in make_rows(VERBS[:8], 40, seed=3)]
    options = {"support": write_jsonl(folder / "examples.jsonl", EXAMPLES), "output_dir": folder}
    assert run("discover", fewshot_dir, write_jsonl(folder / "rows.jsonl", rows), **options) == 0
    return folder


def cluster_of(found, verb):
    own = [
        row["cluster"] for row in read_jsonl(found / "clusters.jsonl") if row["relation"] == verb
    ]
    return max(own, key=own.count)


def test_novel_rows_are_grouped_whatever_their_order(found, fewshot_model):
    rows = read_jsonl(found / "clusters.jsonl")
    assert {(row["label"], row["input_cluster"]) for row in rows} == {(NOVEL, "mine")}
    assert len({cluster_of(found, verb) for verb in VERBS[4:8]}) == 4
    backward = discover(fewshot_model, reversed(read_jsonl(found / "rows.jsonl")), support=EXAMPLES)
    assert [row["cluster"] for row in backward[::-1]] == [row["cluster"] for row in rows]


def test_bad_rows_are_reported_and_the_input_is_never_replaced(novel_dir, tmp_path, capsys):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": "x"}, *make_rows(KNOWN, 2)])
    assert run("discover", novel_dir, source, output_dir=tmp_path, false_alarm_rate=0) == 2
    assert "(8 rows answered): 1 bad row" in capsys.readouterr().err
    assert (tmp_path / "clusters.jsonl").read_text() == ""
    assert run("discover", novel_dir, tmp_path / "clusters.jsonl", output_dir=tmp_path) == 2
    assert "would replace the input" in capsys.readouterr().err


def test_named_rows_work_as_examples_and_as_training_data(
    found, page, fewshot_dir, encoder, tmp_path
):
    page.goto((found / "report.html").as_uri())
    first, second, third, fourth = (cluster_of(found, verb) for verb in VERBS[4:8])
    card = page.locator("article").nth
    assert page.locator("#download").is_disabled()
    card(first).locator(".name").fill("<b>has</b>")
    card(second).locator(".suggestion").click()
    card(second).get_by_role("checkbox").first.uncheck()
    card(third).locator(".merge").select_option(str(first))
    card(fourth).locator(".name").fill("unwanted")
    card(fourth).locator(".drop").click()
    card(third).locator(".swap").click()
    page.reload()
    assert card(first).locator(f".merge option[value='{third}']").count() == 0
    with page.expect_download() as download:
        page.locator("#download").click()
    download.value.save_as(labelled := tmp_path / "labelled.jsonl")

    clusters = [row["cluster"] for row in read_jsonl(found / "clusters.jsonl")]
    rows = read_jsonl(labelled)
    relations = [row["relation"] for row in rows]
    assert relations.count("<b>has</b>") == clusters.count(first) + clusters.count(third)
    assert (
        relations.count("painted")
        == clusters.count(second) - 1
        == len(rows) - relations.count("<b>has</b>")
    )
    assert sum(row["head"]["start"] > row["tail"]["start"] for row in rows) == clusters.count(third)
    assert [row["head"]["type"] for row in rows].count("tail") == clusters.count(third)
    fresh = write_jsonl(
        tmp_path / "fresh.jsonl", map(with_markup, make_rows(["painted"], 10, seed=9))
    )
    assert run("predict", fewshot_dir, fresh, support=labelled, output=tmp_path / "out.jsonl") == 0
    assert [row["label"] for row in read_jsonl(tmp_path / "out.jsonl")].count("painted") >= 7
    assert (
        run(
            "train",
            task="novel",
            train_file=labelled,
            model_name_or_path=encoder,
            max_steps=1,
            output_dir=tmp_path / "m",
        )
        == 0
    )


def test_text_stays_text_and_entities_are_highlighted(found, page):
    page.goto((found / "report.html").as_uri())
    assert MARKUP.strip() in page.locator("article").nth(cluster_of(found, "owns")).inner_text()
    assert all(
        len(name) == 4 and name.isalpha() for name in page.locator("li mark").all_inner_texts()
    )
    assert (
        page.evaluate("window.ran"),
        page.locator("img").count(),
        page.errors,
        page.refused,
    ) == (None, 0, [], [])


def test_a_page_holds_a_bounded_number_of_rows(fewshot_model, tmp_path, monkeypatch, page):
    monkeypatch.setattr(report, "MAX_ROWS", 20)
    rows = discover(
        fewshot_model,
        make_rows(VERBS[4:6], 100),
        support=EXAMPLES,
        num_clusters=2,
        output_dir=tmp_path,
    )
    page.goto((tmp_path / "report.html").as_uri())
    assert len(read_jsonl(tmp_path / "clusters.jsonl")) == len(rows) > 100
    assert all(
        "the 10 most typical here" in size for size in page.locator(".size").all_inner_texts()
    )
    assert page.locator(".size").count() == 2
