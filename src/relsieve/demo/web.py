"""A page on which to try a model: type a sentence, pick two entities, and edit the examples."""

import os
from html import escape
from itertools import pairwise
from typing import Any

import gradio as gr

from relsieve.datasets_scripts.columns import ROLES
from relsieve.datasets_scripts.reading import read_pairs
from relsieve.modeling.predictor import Predictor
from relsieve.modeling.rows import NOVEL, InputError, Pair, Span, parse_row, parse_rows

from . import SAMPLES

COLUMNS = ["text", "head", "tail", "relation"]
SPARE_ROWS = 4
_COLOURS = {"head": "blue", "tail": "orange"}
# The text box gives its selection in UTF-16 units, and these count characters.
_SELECTION = """(text) => {
    const box = document.querySelector("#sentence textarea");
    const count = (end) => Array.from(box.value.slice(0, end)).length;
    return [box.value, count(box.selectionStart), count(box.selectionEnd)];
}"""


def page(model: Predictor) -> gr.Blocks:
    first = read_pairs(SAMPLES / "examples.jsonl")
    table = [[p.text, p.text[slice(*p.head)], p.text[slice(*p.tail)], p.relation] for p in first]
    trained = model.config.relations

    def decide(
        text: str,
        head: str,
        tail: str,
        examples: list[list[str]],
        rate: float,
        *picked: Span | None,
    ) -> tuple[Any, str]:
        try:
            entities = (
                _entity(text, name.strip(), span)
                for name, span in zip((head, tail), picked, strict=True)
            )
            pair = parse_row(dict(zip(COLUMNS, (text, *entities), strict=False)))
            rows = [
                dict(zip(COLUMNS, (str(cell or "").strip() for cell in row), strict=True))
                for row in examples
            ]
            support = parse_rows(
                [row for row in rows if any(row.values())], labelled=True, source="Examples"
            )
            (answer,) = model.predict([pair], support=support or None, false_alarm_rate=rate)
        except InputError as error:
            return None, f'<p role="alert" style="white-space: pre-wrap">{escape(str(error))}</p>'
        verdict = (
            "None of the relations that it knows"
            if answer["label"] == NOVEL
            else "A relation that it knows"
        )
        return _highlighted(pair), (
            f"<h2>{escape(answer['label'])}</h2><p>{verdict}. "
            f"Closest: {escape(answer['closest'])}, with a score of {answer['score']:.2f}. "
            f"Novelty: {answer['novelty']:.2f}.</p>"
        )

    with gr.Blocks(title="relsieve", analytics_enabled=False) as blocks:
        knows = (
            f"This model knows {escape(', '.join(trained))}. Examples add to those."
            if trained
            else "This model knows only the relations of the examples."
        )
        gr.HTML(f"<h1>relsieve</h1><p>{knows}</p>")
        text = gr.Textbox(
            "The baht is the currency of Thailand.",
            label="Sentence",
            info="Select words and press a button below, or type the entities.",
            elem_id="sentence",
            lines=2,
        )
        names, spans, edges = [], [], [gr.Number(visible=False), gr.Number(visible=False)]
        with gr.Row():
            for role, value in zip(ROLES, ("Thailand", "baht"), strict=True):
                with gr.Column():
                    names.append(gr.Textbox(value, label=role.title()))
                    spans.append(gr.State())
                    button = gr.Button(f"Use the selection as {role}", size="sm")
                    button.click(_pick, [text, *edges], [names[-1], spans[-1]], js=_SELECTION)
        rate = gr.Slider(
            0, 0.5, model.config.false_alarm_rate or 0.15, step=0.05, label="False alarm rate"
        )
        ask = gr.Button("Name the relation", variant="primary")
        marked = gr.HighlightedText(color_map=_COLOURS, show_label=False)
        verdict = gr.HTML(elem_id="answer")
        examples = gr.Dataframe(
            ([] if trained else table) + [[""] * len(COLUMNS) for _ in range(SPARE_ROWS)],
            headers=COLUMNS,
            datatype="str",
            type="array",
            label="Examples",
            interactive=True,
            wrap=True,
            elem_id="examples",
        )
        ask.click(
            decide, [text, *names, examples, rate, *spans], [marked, verdict], api_name="decide"
        )
    made: gr.Blocks = blocks
    return made


def serve(model: Predictor, port: int | None, *, wait: bool = True) -> gr.Blocks:
    """Serve the page on loopback alone, whatever the environment asks of Gradio."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    blocks = page(model)
    blocks.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        footer_links=[],
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        prevent_thread_lock=not wait,
    )
    return blocks


def _pick(text: str, start: float, end: float) -> tuple[str, Span]:
    chosen = text[int(start) : int(end)]
    first = int(end) - len(chosen.lstrip())
    return chosen.strip(), Span(first, first + len(chosen.strip()))


def _entity(text: str, name: str, span: Span | None) -> object:
    """The selected place while it still holds the name, which may stand twice in the sentence."""
    return span._asdict() if span and name and text[slice(*span)] == name else name


def _highlighted(pair: Pair) -> list[tuple[str, str | None]]:
    edges = sorted({0, *pair.head, *pair.tail, len(pair.text)})
    roles = sorted(
        zip(ROLES, (pair.head, pair.tail), strict=True),
        key=lambda item: item[1].end - item[1].start,
    )
    return [
        (
            pair.text[start:end],
            next((role for role, span in roles if span.start <= start < span.end), None),
        )
        for start, end in pairwise(edges)
    ]
