"""The `predict` command: label a file of any size, with any number of processes."""

import logging
from functools import partial

from accelerate.utils import broadcast_object_list

from .datasets_scripts.formats import estimate_rows
from .datasets_scripts.reading import Entry, read_support, stream_rows
from .modeling.predictor import Prediction
from .modeling.rows import Pair
from .output import joined
from .runtime import load_predictor, start_processes, together
from .settings import PredictionSettings
from .streaming import Answers, check_output, identity, raise_unanswered, stream

logger = logging.getLogger(__name__)


def predict(settings: PredictionSettings) -> None:
    """Write each row with its prediction or its error. Bad rows raise one error at the end."""
    check_output(settings)
    state = start_processes(settings.num_threads)
    support = read_support(settings.support, settings.columns)
    model = load_predictor(settings.model, bf16=settings.bf16)
    work = partial(model.predict_with, model.judge(support, settings.false_alarm_rate))

    def share(pairs: list[Pair] | None) -> list[Prediction] | None:
        """Answer the main process's pairs together. Its None ends the work."""
        (pairs,) = broadcast_object_list([pairs])
        return None if pairs is None else together(work, pairs)

    def answer(chunk: list[Entry]) -> Answers:
        answers = iter(share([entry.pair for entry in chunk if entry.pair]) or [])
        rows = (joined(e.row, next(answers) if e.pair else {"error": e.problem}) for e in chunk)
        return rows, [f"{entry.place}: {entry.problem}" for entry in chunk if entry.problem]

    if not state.is_main_process:
        while share(None) is not None:
            pass
        state.destroy_process_group()
        return
    entries, total = stream_rows(settings.file, settings.columns), estimate_rows(settings.file)
    written = stream(
        settings, identity(settings, model, support), entries, answer, unit="row", total=total
    )
    share(None)
    state.destroy_process_group()
    if settings.output:
        logger.info(
            "Wrote %s rows to %s, with %d process(es).",
            f"{written.rows:,}",
            settings.output,
            state.num_processes,
        )
    raise_unanswered(settings, written, "row")
