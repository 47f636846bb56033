"""A chat model that is shown the examples and asked for a number (D-Proto's appendix A.9).

Nothing is trained, so the saved model only names the language model. That runs here, or behind
the endpoint that `RELSIEVE_CHAT_URL` names. The address is never saved, because a model from
someone else could then send your text to them.
"""

import json
import os
import re
from collections.abc import Callable
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from typing import Any, Self
from urllib.request import Request, urlopen

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from relsieve.model_cards.models import write_card
from relsieve.modeling.configuration import EpisodeConfig
from relsieve.modeling.predictor import Judge, JudgeOf, Predictor, Verdicts
from relsieve.modeling.rows import InputError, Pair, Rows, relations_of, respelled
from relsieve.modeling.saving import all_or_nothing, finish_save
from relsieve.modeling.support import parse_examples

from .episodic import needed

URL, KEY = "RELSIEVE_CHAT_URL", "RELSIEVE_CHAT_KEY"
MAX_EXAMPLES, _REPLY_TOKENS, _TIMEOUT = 200, 8, 120
_TASK = (
    "Each sentence below marks two entities, one between [head] and [/head] and one between [tail] "
    "and [/tail]. Sentences in the same numbered group state the same relation from head to tail."
)
_QUESTION = (
    "Which group states the same relation as this sentence? If none of them does, the answer is "
    "{none}. Reply with one number from 0 to {none}, and nothing else."
)


class ChatConfig(EpisodeConfig):
    """`chat_model` is a language model's folder or repository, or its name at the endpoint."""

    model_type = "relsieve-chat"

    chat_model: str = ""
    false_alarm_rate: float | None = None


class Chat(Predictor):
    config: ChatConfig

    def __init__(self, config: ChatConfig):
        self.config = config

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str]) -> Self:
        finish_save(Path(name))
        return cls(ChatConfig.from_pretrained(name))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        with all_or_nothing(Path(folder)) as scratch:
            self.config.save_pretrained(scratch)
            write_card(self.config, scratch, Path(folder, "README.md"), None)

    @cached_property
    def ask(self) -> Callable[[str], str]:
        url, name = os.environ.get(URL), self.config.chat_model
        return _remote(url, name) if url else _local(name)

    def represent(self, pairs: list[Pair]) -> list[Pair]:
        return pairs

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        if false_alarm_rate is not None:
            raise InputError("a chat model gives no scores, so it takes no false_alarm_rate")
        examples = respelled(parse_examples(needed(support), MAX_EXAMPLES))
        relations = relations_of(examples)
        groups = [sorted({p for p in examples if p.relation == name}) for name in relations]

        def decide(queries: list[Pair]) -> Verdicts:
            replies = (self.ask(prompt(groups, query)) for query in queries)
            chosen = torch.tensor([choice(reply, len(groups)) for reply in replies])
            novel = chosen == len(groups)
            return Verdicts(chosen.masked_fill(novel, 0), (~novel).float(), novel.float(), novel)

        return JudgeOf(relations, decide)


def prompt(groups: list[list[Pair]], query: Pair) -> str:
    shown = ["\n".join([f"Group {n}:", *map(_tagged, group)]) for n, group in enumerate(groups)]
    return "\n\n".join(
        [_TASK, *shown, f"Sentence: {_tagged(query)}", _QUESTION.format(none=len(groups))]
    )


def choice(reply: str, none: int) -> int:
    """The reply's first number. Any reply that names no group counts as none of them."""
    found = re.search(r"\d{1,9}", reply)
    return min(int(found[0]), none) if found else none


def _tagged(pair: Pair) -> str:
    tags, text = ("[head] ", " [/head]", "[tail] ", " [/tail]"), pair.text
    for offset, tag in sorted(zip((*pair.head, *pair.tail), tags, strict=True), reverse=True):
        text = text[:offset] + tag + text[offset:]
    return " ".join(text.split())


def _local(name: str) -> Callable[[str], str]:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not (config.is_encoder_decoder or tokenizer.chat_template):
        raise InputError(f"{name} is no chat model; name one, or an endpoint in {URL}")
    kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = "auto" if device == "cuda" else torch.float32
    model = kind.from_pretrained(name, dtype=dtype, trust_remote_code=False).to(device)

    def ask(text: str) -> str:
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": text}]
            inputs = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_tensors="pt"
            )
        else:
            inputs = tokenizer(text, return_tensors="pt", verbose=False)
        length = inputs["input_ids"].shape[1]
        if length + _REPLY_TOKENS > getattr(config, "max_position_embeddings", torch.inf):
            raise InputError(
                f"{name} cannot read a prompt of {length:,} tokens; give fewer examples"
            )
        reply = model.generate(**inputs.to(device), max_new_tokens=_REPLY_TOKENS, do_sample=False)[
            0
        ]
        return str(
            tokenizer.decode(
                reply if config.is_encoder_decoder else reply[length:], skip_special_tokens=True
            )
        )

    return ask


def _remote(url: str, name: str) -> Callable[[str], str]:
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{URL} must begin with http:// or https://")

    def ask(text: str) -> str:
        body = {"model": name, "messages": [{"role": "user", "content": text}], "temperature": 0}
        request = Request(
            f"{url.rstrip('/').removesuffix('/chat/completions')}/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        if key := os.environ.get(KEY):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            with urlopen(request, timeout=_TIMEOUT) as response:
                return str(json.load(response)["choices"][0]["message"]["content"])
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise OSError(f"the endpoint in {URL} gave no chat completion: {error!r}") from None

    return ask
