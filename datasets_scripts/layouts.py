"""Turn the records of other tools and datasets into rows. Keys that are not read pass through."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from relsieve.modeling.rows import NO_RELATION, InputError, Row, whole_number

from .columns import ROLES, listed
from .fields import gather_fields
from .records import ClassName

_TAG = re.compile(r"<(/?)e([12])>", re.IGNORECASE)
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_TACRED_ROLES = {"head": "subj", "tail": "obj"}
_TACRED_EDGES = [(f"{role}_start", f"{role}_end") for role in _TACRED_ROLES.values()]
_TELLING = 20  # TACRED rows in which an entity of one word is all but sure to occur


def to_rows(
    record: object, tacred_inclusive: bool = True, unrelated: bool = False
) -> list[dict[str, Any]]:
    """The rows of a record: one, or for SpERT one for each relation.

    With `unrelated`, a SpERT sentence that has no relation gives a `no_relation` row.
    """
    if not isinstance(record, dict):
        raise InputError(f"a row is an object with text, head and tail, not {record!r:.40}")
    try:
        if unrelated and record.get("relations") == [] and len(record.get("entities") or []) > 1:
            record = record | {"relations": [{"type": NO_RELATION, "head": 0, "tail": 1}]}
        return [gather_fields(row) for row in _convert(dict(record), tacred_inclusive)]
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"a record with the keys {listed(record)} lacks a part of its layout, or has one of "
            f"the wrong kind ({error!r:.80}); mend it, or give text, head and tail"
        ) from None


def _convert(record: dict[str, Any], tacred_inclusive: bool) -> list[dict[str, Any]]:
    head = record.get("head")
    if isinstance(head, dict) and "indices" in head:  # FewRel on the Hub
        for key, role in zip("ht", ROLES, strict=True):
            entity = record.pop(role)
            record[key] = [entity["text"], entity["type"], entity["indices"]]
    elif head is None and record.get("head_start") is None and "subj_start" in record:
        return [_from_tacred(record, tacred_inclusive)]
    if record.get("head") is None and record.get("h") is not None:
        return [_from_opennre(record)]
    if head is None and "entities" in record and "relations" in record:
        return _from_spert(record)
    if isinstance(record.get("text"), str) and _TAG.search(record["text"]):
        return [_from_tags(gather_fields(record))]
    return [record]


class _Sentence:
    """Words joined by single spaces. Blank words are left out."""

    def __init__(self, record: dict[str, Any]):
        tokens = record.pop("token" if "token" in record else "tokens")
        if not isinstance(tokens, list):
            raise InputError(f"tokens must be a list of words, not {tokens!r:.40}")
        self.words = [_BRACKETS.get(token, token.strip()) for token in tokens]
        self.text = " ".join(filter(None, self.words))
        self.starts = [0]
        for word in self.words:
            self.starts.append(self.starts[-1] + len(word) + bool(word))

    def span(self, role: str, first: object, last: object, name: object = None) -> dict[str, int]:
        """The characters of the words from `first` to before `last`, checked against `name`."""
        start, end = whole_number(first, f"{role} start"), whole_number(last, f"{role} end")
        found = " ".join(self.words[start:end])
        if name and not _alike(name, found):
            cure = "positions count words from 0"
            if _alike(name, " ".join(self.words[start : end + 1])):
                cure = "these ends are inclusive, but must be exclusive: add 1"
            elif _alike(name, self.text[start:end]):
                cure = "these offsets count characters, but beside tokens they must count words"
            raise InputError(
                f"{role} is {name!r:.60}, but words {start}:{end} are {found!r:.60}; {cure}"
            )
        if not 0 <= start < end <= len(self.words):
            raise InputError(
                f"{role} is words {start}:{end}, but positions need 0 <= start < end <= "
                f"{len(self.words)} (they count words, and the end is exclusive)"
            )
        return {"start": self.starts[start], "end": self.starts[end] - 1}


def _alike(first: object, second: str) -> bool:
    """These datasets lower-case their names, and space and escape them in their own ways."""

    def letters(text: str) -> str:
        text = re.sub("-[lr][rsc]b-", "", unicodedata.normalize("NFKD", text).casefold())
        return "".join(filter(str.isalnum, text))

    return str(first).lower() == second.lower() or letters(str(first)) == letters(second)


def _from_opennre(record: dict[str, Any]) -> dict[str, Any]:
    """`h: {name, pos}` beside `token` or `text`, or FewRel's `h: [name, id, mentions]`."""
    sentence = _Sentence(record) if record.keys() & {"token", "tokens"} else None
    row = {"text": sentence.text if sentence else record["text"]}
    for key, role in zip("ht", ROLES, strict=True):
        entity = record.pop(key)
        if isinstance(entity, list):
            name, identifier, (mention, *_) = entity
            entity = {"name": name, "id": identifier, "pos": [mention[0], mention[-1] + 1]}
        name, (start, end) = entity.get("name"), entity["pos"]
        if sentence:
            span: dict[str, Any] = sentence.span(role, start, end, name)
        else:
            found = row["text"][start:end]
            span = {"start": start, "end": end, "text": found if _alike(name, found) else name}
        row[role] = span | {k: v for k, v in entity.items() if k not in ("name", "pos", *span)}
    return _with_rest(row, record)


def _from_tacred(record: dict[str, Any], inclusive: bool) -> dict[str, Any]:
    sentence = _Sentence(record)
    row: dict[str, Any] = {"text": sentence.text}
    for role, key in _TACRED_ROLES.items():
        start, end = record.pop(f"{key}_start"), record.pop(f"{key}_end")
        row[role] = sentence.span(role, start, end + inclusive)
        row[role]["type"] = record.pop(f"{key}_type", None)
    return _with_rest(row, record)


def tacred_is_inclusive(records: Iterable[object]) -> bool:
    """LDC's files count an entity's last word as its end, and the Hub's copy the word after."""
    sample = [r for r in records if isinstance(r, dict) and isinstance(r.get("subj_end"), int)]
    if any(r.get(start, 0) == r.get(end) for r in sample for start, end in _TACRED_EDGES):
        return True
    sentences = [(r, r["token"]) for r in sample if isinstance(r.get("token"), list)]
    if any(len(words) == r.get(end) for r, words in sentences for _, end in _TACRED_EDGES):
        return False
    if any(
        isinstance(r.get(k), int | ClassName) for r in sample for k in ("subj_type", "relation")
    ):
        return False
    if len(sample) >= _TELLING and not any("-LRB-" in words for _, words in sentences):
        raise InputError(
            "cannot tell whether subj_end and obj_end are inclusive, as in LDC's files, or "
            "exclusive, as on the Hub; give LDC's JSON or the Hub's Parquet files unchanged"
        )
    return True


def spert_sentence(record: dict[str, Any]) -> tuple[str, list[dict[str, Any]]]:
    """Take the words and the entities out of a record, as text and offsets into it."""
    sentence = _Sentence(record)
    return sentence.text, [
        sentence.span("an entity", e["start"], e["end"], e.get("text")) | {"type": e.get("type")}
        for e in record.pop("entities")
    ]


def _from_spert(record: dict[str, Any]) -> list[dict[str, Any]]:
    text, found = spert_sentence(record)
    entities = dict(enumerate(found))
    return [
        _with_rest(
            {"text": text}
            | {role: dict(entities[relation[role]]) for role in ROLES}
            | {"relation": relation.get("type"), "entities": found},
            record,
        )
        for relation in record.pop("relations")
    ]


def _from_tags(record: dict[str, Any]) -> dict[str, Any]:
    """`<e1>` and `<e2>` in the text. A row that gives offsets too means its text as it stands."""
    given: dict[str, Row] = {
        role: entity if isinstance(entity := record.get(role), dict) else {"text": entity}
        for role in ROLES
    }
    if any(entity.get("start") is not None for entity in given.values()):
        return record
    pieces = _TAG.split(record["text"])  # text, slash, digit, text, ...
    tags = [slash + digit for slash, digit in zip(pieces[1::3], pieces[2::3], strict=True)]
    if sorted(tags) != ["/1", "/2", "1", "2"]:
        if all(entity.get("text") for entity in given.values()):
            return record
        raise InputError("the text needs each of <e1>, </e1>, <e2> and </e2> once")
    texts: Sequence[str] = pieces[::3]
    offsets = {tag: sum(map(len, texts[: n + 1])) for n, tag in enumerate(tags)}
    record["text"] = text = "".join(texts)
    for digit, role in zip("12", ROLES, strict=True):
        inner = text[offsets[digit] : offsets[f"/{digit}"]]
        start = offsets[digit] + len(inner) - len(inner.lstrip())
        known = {key: value for key, value in given[role].items() if value is not None}
        record[role] = known | {"start": start, "end": start + len(inner.strip())}
    return record


def _with_rest(row: dict[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    if record.get("text") not in (None, row["text"]):
        row = row | {"input_text": record["text"]}
    return row | {key: value for key, value in record.items() if key not in row}
