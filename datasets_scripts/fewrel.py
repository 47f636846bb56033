"""FewRel's own files, as rows under readable relation names."""

import json
import logging
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from huggingface_hub import cached_assets_path

from relsieve.modeling.rows import InputError
from relsieve.modeling.saving import all_or_nothing

from .reading import read_pairs

logger = logging.getLogger(__name__)
COMMIT = "278a2315d2138810a379cd8d5718914dc56e2582"
OFFICIAL = f"https://raw.githubusercontent.com/thunlp/FewRel/{COMMIT}/data"
NAMES = "pid2name"
_TIMEOUT = 60  # seconds of silence


def read_fewrel(source: Path, part: str) -> list[dict[str, Any]]:
    """The rows of `train_wiki`, `val_wiki` or `val_pubmed`."""
    try:
        names = {k: v[0] for k, v in json.loads((source / f"{NAMES}.json").read_bytes()).items()}
        pairs = read_pairs(source / f"{part}.json")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source} must hold FewRel's {NAMES}.json and {part}.json, unchanged: {error}"
        ) from None
    return [
        {"text": text, "head": head._asdict(), "tail": tail._asdict(), "relation": names.get(r, r)}
        for text, head, tail, r in pairs
    ]


def download_fewrel(*parts: str) -> Path:
    """A folder in the Hugging Face cache that holds these parts. Each is fetched once."""
    folder, files = cached_assets_path("relsieve", "fewrel", COMMIT), [NAMES, *parts]
    for stem in files:
        if (folder / f"{stem}.json").exists():
            continue
        logger.info("Downloading FewRel's %s.json.", stem)
        try:
            with urlopen(f"{OFFICIAL}/{stem}.json", timeout=_TIMEOUT) as response:
                content = response.read()
            json.loads(content)  # so that a proxy's page or half a file is never cached
        except (OSError, HTTPException, ValueError) as error:
            wanted = "".join(f"\n  {OFFICIAL}/{name}.json" for name in files)
            raise InputError(
                f"cannot download FewRel's {stem}.json ({error}); fetch these files into one "
                f"folder, and give it as --source (to make, as FEWREL=folder):{wanted}"
            ) from None
        with all_or_nothing(folder) as scratch:
            (scratch / f"{stem}.json").write_bytes(content)
    return folder
