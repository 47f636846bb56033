"""Decide which of a sentence's ordered pairs are triples."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import compress, permutations
from typing import Any, NamedTuple

import numpy as np
import torch

from relsieve.datasets_scripts.entities import Annotations, Entity, check_count
from relsieve.modeling.base import RelationModel
from relsieve.modeling.conformal import rows_needed
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.novel_relation import BertForNovelRelation
from relsieve.modeling.predictor import CHUNK, Prediction, answer
from relsieve.modeling.rows import (
    NOVEL,
    InputError,
    Pair,
    Rows,
    no_relation_among,
    raise_problems,
    respelled,
)
from relsieve.modeling.screen import Sentence, glimpses
from relsieve.modeling.support import parse_examples
from relsieve.settings import NER_MODEL
from relsieve.streaming import chunks

from .documents import Passage, passages
from .entity_types import TypeRules
from .recognition import Recogniser

Triple = dict[str, Any]
Document = str | Mapping[str, Any]
LENIENT_RATE = 0.02  # where `no_relation` does the rejecting; set on CoNLL04's dev file
STRICT_RATE = 0.5  # for a model that has seen no unrelated pair, and can only demand a close match
ADDED_NOVELTY = 0.25  # the same for relations that examples add to a trained model
SCREENED_PAIRS = 3  # with fewer, the screen's own pass would cost more than it saves


class _Candidate(NamedTuple):
    passage: int
    head: Entity
    tail: Entity


class Extractor:
    """Finds triples in text. Call it with one document, or with a list or `Dataset` of them.

    Args:
        model: A trained relation model.
        support: Examples of relations, as for `predict`.
        false_alarm_rate: The share of true triples that may be lost as `<novel>`.
        min_confidence: How sure a trained model must be that a pair is related at all.
        keep_novel: Whether to return the pairs called `<novel>` too.
        ner_model: The token-classification model for documents that come without `entities`.
        entity_types: The relation model's names for the entities' types, where they differ.
        language: The code of the text's language, for finding its sentences.
    """

    def __init__(
        self,
        model: RelationModel,
        *,
        support: Rows | None = None,
        false_alarm_rate: float | None = None,
        min_confidence: float | None = None,
        keep_novel: bool = False,
        ner_model: str = NER_MODEL,
        entity_types: str | Mapping[str, str] | None = None,
        language: str = "en",
    ):
        if min_confidence is not None and not 0 <= min_confidence < 1:
            raise InputError(f"min_confidence is a share from 0 to below 1, not {min_confidence}")
        self.model, self.keep_novel = model, keep_novel
        self.ner_model, self.language = ner_model, language
        self.trained = trained = model if isinstance(model, BertForNovelRelation) else None
        self.confidence = (
            (trained.confidence if trained else 0) if min_confidence is None else min_confidence
        )
        examples, shown = _examples(support, model.config.relations)
        saved = (
            model.config.support_relations
            if isinstance(model, BertForDProto) and support is None
            else None
        )
        relations = [*model.config.relations, *(saved or shown.signatures)]
        self.no_relation = no_relation_among(relations)
        rate = self._usual_rate(relations) if false_alarm_rate is None else false_alarm_rate
        self.judge = model.judge(examples, rate)

        self.types = TypeRules.of(model.config, shown, entity_types)
        self.allowed = cache(self.types.allowed)
        # Neither the types nor the screen know what other relations look like.
        self.limited = not keep_novel and set(relations) <= {self.no_relation, *self.types.pairs}
        self.screen = trained.screen if trained and not keep_novel and support is None else None

    def _usual_rate(self, relations: list[str]) -> float | None:
        """None is the model's own."""
        trained = self.trained
        if trained and self.no_relation in trained.config.relations and not self.keep_novel:
            return LENIENT_RATE if len(trained.calibration) >= rows_needed(LENIENT_RATE) else None
        taught = self.no_relation in relations or (trained and trained.guesses_unrelated)
        return None if taught else STRICT_RATE

    def __call__(self, documents: Document | Iterable[Document]) -> list[Triple]:
        given = [documents] if isinstance(documents, str | Mapping) else documents
        sentences = (p for n, each in enumerate(given) for p in passages(each, n, self.language))
        triples, problems = [], []
        for chunk in chunks(sentences):
            found, complaints = self.read(chunk)
            triples += found
            problems += complaints
        raise_problems("documents", problems)
        return triples

    @cached_property
    def recogniser(self) -> Recogniser:
        recogniser = Recogniser(self.ner_model, self.model.device)
        self.types.learn(recogniser.types)
        return recogniser

    def read(self, sentences: list[Passage]) -> tuple[list[Triple], list[str]]:
        """The sentences' triples, at most one for two entities, and what could not be read."""
        candidates = self._candidates(sentences)
        best: dict[tuple[int, frozenset[Entity]], tuple[tuple[bool, float], Triple]] = {}
        for (place, head, tail), (prediction, related) in zip(
            candidates, self._answers(sentences, candidates), strict=True
        ):
            label, key = prediction["label"], (place, frozenset((head, tail)))
            if label == NOVEL:
                kept = self.keep_novel and prediction["closest"] != self.no_relation
            else:
                fits = label not in self.types.pairs or label in self.allowed(head.type, tail.type)
                kept = fits and label != self.no_relation and related >= self.confidence
            # A new relation has no direction yet, and reading order keeps its rows alike.
            rank = (False, -head.span.start) if label == NOVEL else (True, -prediction["novelty"])
            if kept and (key not in best or rank > best[key][0]):
                best[key] = rank, _triple(sentences[place], head, tail, prediction)
        problems = [sentence.complaint for sentence in sentences if sentence.problem]
        return [triple for _, triple in best.values()], problems

    def _candidates(self, sentences: list[Passage]) -> list[_Candidate]:
        if bare := [s for s in sentences if s.entities is None and not s.problem]:
            for sentence, found in zip(bare, self.recogniser([s.text for s in bare]), strict=True):
                sentence.entities = found
        self.types.learn(entity.type for s in sentences for entity in s.entities or [])
        plans = [
            Sentence(s.text, [entity.span for entity in s.entities or []], self._pairs(s))
            for s in sentences
        ]
        candidates = [
            _Candidate(place, entities[head], entities[tail])
            for place, (sentence, plan) in enumerate(zip(sentences, plans, strict=True))
            if (entities := sentence.entities)
            for head, tail in plan.pairs
        ]
        return list(compress(candidates, self._screened(plans)))

    def _pairs(self, sentence: Passage) -> list[tuple[int, int]]:
        entities = sentence.entities or []
        try:
            check_count(len(entities))
        except InputError as error:
            sentence.problem = str(error)
        names = [sentence.text[slice(*entity.span)].casefold() for entity in entities]
        return [
            (head, tail)
            for head, tail in permutations(range(0 if sentence.problem else len(entities)), 2)
            if names[head] != names[tail]
            and (not self.limited or self.allowed(entities[head].type, entities[tail].type))
        ]

    @torch.no_grad()
    def _screened(self, plans: list[Sentence]) -> list[bool]:
        """Whether each pair goes on to a pass of its own."""
        passed = np.ones(sum(len(plan.pairs) for plan in plans), dtype=bool)
        if self.screen is not None:
            for seen in glimpses(self.model.encoder, self.model.mark, plans, SCREENED_PAIRS):
                passed[seen.places] = (
                    (self.screen(*seen[1:]) >= self.screen.threshold).cpu().numpy()
                )
        return list(passed)

    def _answers(
        self, sentences: list[Passage], candidates: list[_Candidate]
    ) -> Iterator[tuple[Prediction, float]]:
        """Each pair's prediction, and the confidence that it is related at all."""
        own = set(self.model.config.relations)
        for first in range(0, len(candidates), CHUNK):
            chunk = candidates[first : first + CHUNK]
            rows = self.model.represent(
                [Pair(sentences[n].text, head.span, tail.span) for n, head, tail in chunk]
            )
            related = self.trained.relatedness(rows).tolist() if self.trained else [1.0] * len(rows)
            for prediction, chance in zip(answer(self.judge, rows), related, strict=True):
                added = own and prediction["label"] not in own
                yield prediction, float(prediction["novelty"] < ADDED_NOVELTY) if added else chance


def extract(
    model: RelationModel, documents: Document | Iterable[Document], **options: Any
) -> list[Triple]:
    """The triples in some text. `options` are those of `Extractor`, which suits repeated calls."""
    return Extractor(model, **options)(documents)


def _examples(support: Rows | None, known: list[str]) -> tuple[list[Pair] | None, Annotations]:
    """The examples, and the types that they show."""
    shown = Annotations()
    if support is None:
        return None, shown
    rows = list(support) if isinstance(support, Iterator) else support
    pairs = respelled(parse_examples(rows), known)
    shown.add(
        zip((row if isinstance(row, Mapping) else {} for row in rows), pairs, strict=True),
        "support",
    )
    return pairs, shown


def _triple(sentence: Passage, head: Entity, tail: Entity, prediction: Prediction) -> Triple:
    def described(entity: Entity) -> dict[str, Any]:
        typed = {"type": entity.type} if entity.type else {}
        return {**entity.span._asdict(), "text": sentence.text[slice(*entity.span)], **typed}

    row = {"text": sentence.text, "head": described(head), "tail": described(tail)}
    return {**row, **prediction, "document": sentence.document, "offset": sentence.offset}
