import pytest
from playwright.sync_api import expect

from relsieve.demo.web import serve


@pytest.fixture
def served(novel_model, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    blocks = serve(novel_model, None, wait=False)
    yield blocks
    blocks.close()


def test_a_user_picks_entities_edits_examples_and_sees_the_answer(served, page):
    assert (served.server_name, served.share, served.analytics_enabled) == (
        "127.0.0.1",
        False,
        False,
    )
    page.goto(served.local_url)
    sentence, answer = page.locator("#sentence textarea"), page.locator("#answer")
    ask = page.get_by_role("button", name="Name the relation")

    sentence.fill("alra wrote bone and alra")
    page.get_by_label("Head", exact=True).fill("<img src=x>")
    ask.click()
    expect(answer).to_contain_text("head '<img src=x>' is not in the text", timeout=30_000)
    for role, start, name in (("head", 0, "alra"), ("tail", 11, "bone")):
        sentence.evaluate(f"box => box.setSelectionRange({start}, {start + 4})")
        page.get_by_role("button", name=f"Use the selection as {role}").click()
        expect(page.get_by_label(role.title(), exact=True)).to_have_value(name, timeout=30_000)
    ask.click()
    expect(answer).to_contain_text("Closest: wrote", timeout=30_000)

    sentence.fill("alra beat bone")
    for column, value in enumerate(("alra beat bone", "alra", "bone", "<i>${1+1}{{x}}</i>")):
        cell = page.locator(f'#examples [data-row="0"][data-col="{column}"]').last
        cell.dblclick()
        editor = cell.locator("textarea")  # it opens a moment after the click
        editor.fill(value)
        editor.press("Enter")
        expect(cell).to_contain_text(value)
    ask.click()
    expect(answer.locator("h2")).to_have_text("<i>${1+1}{{x}}</i>", timeout=30_000)
    assert page.refused == []
