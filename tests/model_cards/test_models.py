import ast
import json
import re
import shutil

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from relsieve import NOVEL, BertForNovelRelation
from relsieve.model_cards.models import UNNAMED, model_card
from tests.helpers import KNOWN, UNSEEN, make_rows, python, run, write_jsonl


@pytest.mark.parametrize("fixture", ["novel_dir", "fewshot_dir"])
def test_the_snippet_runs_without_relsieve(request, fixture, tmp_path):
    folder = request.getfixturevalue(fixture)
    (snippet,) = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    code = "import sys; sys.modules['relsieve'] = None\n" + snippet.replace(UNNAMED, str(folder))
    printed = python(code, cwd=tmp_path, HF_HOME=tmp_path)
    assert list(ast.literal_eval(printed)) == ["label", "closest", "score", "novelty"]


def test_evaluation_adds_its_metrics_to_the_index(novel_dir, tmp_path):
    folder = shutil.copytree(novel_dir, tmp_path / "model")
    test = write_jsonl(tmp_path / "private-name.jsonl", make_rows(KNOWN + UNSEEN, 10, seed=3))
    for _ in range(2):
        assert run("evaluate", model_name_or_path=folder, test_file=test) == 0
    BertForNovelRelation.from_pretrained(folder).save_pretrained(tmp_path / "copy")
    measured = json.loads((folder / "metrics.json").read_text())
    for saved in (folder, tmp_path / "copy"):
        card = ModelCard.load(saved / "README.md")
        found = [r.metric_value for r in card.data.eval_results if r.metric_type == "macro_f1"]
        assert found == [round(measured["macro_f1"], 4)]
        assert all(relation in card.text for relation in KNOWN)
        assert "private-name" not in card.content


def test_labels_stay_plain_text(novel_model):
    names = ["<script>x</script>", "[a](https://b.c) *d*", "{{ 7*7 }} | `e`", "f\n---\n# g", "_h_"]
    novel_model.config.id2label = dict(enumerate([*names, NOVEL]))
    line = next(x for x in model_card(novel_model.config).splitlines() if x.startswith("Known"))
    (shown,) = MarkdownIt().parseInline(line)[0].children
    assert shown.content == f"Known: {'; '.join(' '.join(name.split()) for name in names)}."


def test_a_users_own_card_survives_a_save(novel_model, tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    novel_model.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "Mine."
