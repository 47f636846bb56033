"""Fill in a card template."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined


def _signature(kind: str) -> str:
    return f"<!-- relsieve {kind} card: remove this line to keep your edits. -->"


def is_ours(card: Path, kind: str) -> bool:
    """Whether relsieve wrote this card, and so may replace it."""
    return card.is_file() and _signature(kind).encode() in card.read_bytes()


def plain(text: object) -> str:
    """Text that Markdown shows as it is, on one line: no markup, HTML or link comes of it."""
    line = " ".join(str(text).split())
    return re.sub(
        r"[\\`*\[\]<>&|#~$!@{}]|:(?=/)|(?<=www)\.|\b_|_\b", lambda m: f"&#{ord(m[0])};", line
    )


def render(template: str, kind: str, metadata: Mapping[str, Any], **values: Any) -> str:
    """A "model" or "dataset" card: the YAML header that the Hub reads, then the text."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = plain
    header = yaml.safe_dump(dict(metadata), sort_keys=False)
    body = environment.get_template(f"{template}.md.jinja").render(**values)
    return f"---\n{header}---\n{_signature(kind)}\n\n{body.strip()}\n"
