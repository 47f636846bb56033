import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from relsieve import NOVEL
from relsieve.baselines.chat import KEY, URL, choice, prompt
from relsieve.modeling.rows import parse_rows
from relsieve.runtime import load_predictor
from tests.helpers import KNOWN, VERBS, make_rows, run, write_jsonl


@pytest.fixture
def requests(monkeypatch):
    """What an endpoint on loopback is sent. It answers with the group that has the query's verb."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append((self.path, self.headers["Authorization"], body["model"]))
            parts = body["messages"][0]["content"].split("\n\n")[1:-1]
            verbs = [re.search(r"\[/head\] (\w+)", part)[1] for part in parts]
            reply = {"choices": [{"message": {"content": f"Group {verbs.index(verbs[-1])}."}}]}
            self.send_response(200 if body["model"] == "oracle" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv(URL, f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv(KEY, "secret")
        yield seen
        server.shutdown()


def save(folder, name):
    return run("train", task="fewshot", method="chat", model_name_or_path=name, output_dir=folder)


def test_the_prompt_numbers_the_groups_and_tags_the_entities():
    first, second = parse_rows(
        {"text": f"A {verb}\nB", "head": "B", "tail": "A"} for verb in ("met", "saw")
    )
    text = prompt([[first]], second)
    assert (
        "Group 0:\n[tail] A [/tail] met [head] B [/head]\n\nSentence: [tail] A [/tail] saw" in text
    )
    assert "the answer is 1." in text


@pytest.mark.parametrize(("reply", "expected"), [("[3]", 3), ("It is 0.", 0), ("17", 5), ("?", 5)])
def test_a_reply_that_names_no_group_is_nota(reply, expected):
    assert choice(reply, 5) == expected


def test_an_endpoint_is_asked_and_never_saved(tmp_path, requests):
    assert save(tmp_path / "m", "oracle") == 0
    assert not any(re.search("127.0.0.1|secret", p.read_text()) for p in (tmp_path / "m").iterdir())
    test = write_jsonl(tmp_path / "test.jsonl", make_rows(VERBS, 12))
    assert run("evaluate", model_name_or_path=tmp_path / "m", test_file=test, max_episodes=10) == 0
    assert json.loads((tmp_path / "m/metrics.json").read_text())["accuracy"] == 1
    assert requests == [("/v1/chat/completions", "Bearer secret", "oracle")] * 30


def test_a_failing_endpoint_is_reported(tmp_path, requests, capsys):
    rows = write_jsonl(tmp_path / "rows.jsonl", make_rows(KNOWN, 1))
    assert save(tmp_path / "m", "unknown") == 0
    assert run("predict", tmp_path / "m", rows, support=rows) == 1
    assert "gave no chat completion" in capsys.readouterr().err


def test_an_encoder_is_no_chat_model(tmp_path, encoder, capsys):
    assert save(tmp_path, encoder) == 2
    assert "is no chat model" in capsys.readouterr().err


@pytest.mark.pretrained
@pytest.mark.parametrize("name", ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_local_model_answers(tmp_path, name):
    assert save(tmp_path, name) == 0
    chat = load_predictor(str(tmp_path))
    assert "Paris" in chat.ask("Paris or Rome: which is in France?") + chat.ask(
        "Repeat the word Paris."
    )
    assert chat.predict(make_rows(KNOWN[:1], 1), support=make_rows(KNOWN, 1))[0]["label"] in [
        *KNOWN,
        NOVEL,
    ]
