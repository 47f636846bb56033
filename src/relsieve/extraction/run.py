"""The `extract` command."""

import logging
from collections.abc import Iterator

from relsieve.datasets_scripts.formats import read_documents
from relsieve.datasets_scripts.reading import naming, read_examples
from relsieve.runtime import load_model, start_alone
from relsieve.settings import ExtractionSettings
from relsieve.streaming import check_output, identity, raise_unanswered, stream

from .documents import Passage, passages
from .extractor import Extractor

logger = logging.getLogger(__name__)


def run_extract(settings: ExtractionSettings) -> None:
    """Write the triples. Sentences that cannot be read raise one error at the end."""
    check_output(settings)
    start_alone(settings.num_threads)
    support = (
        [row for row, _ in read_examples(settings.support, settings.columns)]
        if settings.support
        else None
    )
    model = load_model(settings.model, bf16=settings.bf16)
    options = (
        "false_alarm_rate",
        "min_confidence",
        "keep_novel",
        "ner_model",
        "entity_types",
        "language",
    )
    extractor = Extractor(
        model, support=support, **{key: getattr(settings, key) for key in options}
    )
    written = stream(
        settings,
        identity(settings, model, support),
        _sentences(settings),
        extractor.read,
        unit="sentence",
    )
    logger.info("Found %s triples in %s sentences.", f"{written.lines:,}", f"{written.rows:,}")
    raise_unanswered(settings, written, "sentence")


def _sentences(settings: ExtractionSettings) -> Iterator[Passage]:
    with naming(settings.file):
        for number, record in enumerate(read_documents(settings.file, settings.columns)):
            if record.problem:
                yield Passage(number, problem=f"{record.place}: {record.problem}")
            else:
                yield from passages(record.content, number, settings.language)
