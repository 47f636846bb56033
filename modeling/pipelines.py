"""Both models as transformers pipelines, on the same path as `predict`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import batched
from typing import Any

from transformers import Pipeline

from .predictor import CHUNK, Judge, Prediction
from .rows import InputError, Row

_OPTIONS = ("support", "false_alarm_rate")
_NO: Any = False


class RelationPipeline(Pipeline):
    """`novel-relation-detection` and `few-shot-relation-classification`.

    One row gives one prediction, a list or a `Dataset` a list, and a generator an iterator.
    `support` and `false_alarm_rate` go to the call, or to `pipeline` for all calls.
    """

    # The model brings its own tokenizer.
    _load_tokenizer = _load_processor = _load_image_processor = _load_feature_extractor = _NO
    model: Any

    def __init__(self, model: Any, task: str = "", **kwargs: Any):
        own = getattr(model.config, "TASK", None)
        if own is None or task not in ("", own):
            cure = f"its task is {own}" if own else "train one with `relsieve train`"
            raise InputError(f"a {model.config.model_type} model cannot do {task}; {cure}")
        kwargs.pop("local_files_only", None)
        super().__init__(model, task=own, **kwargs | {"tokenizer": model.tokenizer})

    def _sanitize_parameters(self, **options: Any) -> tuple[Any, Any, Any]:
        if unknown := options.keys() - {*_OPTIONS, "batch_size", "num_workers"}:
            raise InputError(f"no option {min(unknown)}; there are {' and '.join(_OPTIONS)}")
        if isinstance(options.get("support"), Iterator):
            options["support"] = list(options["support"])  # it may serve many calls
        return {}, {key: options[key] for key in _OPTIONS if key in options}, {}

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        settings = self._forward_params | self._sanitize_parameters(**options)[1]
        judge = self.model.ready_judge(*map(settings.get, _OPTIONS))
        if isinstance(inputs, Iterable) and not isinstance(inputs, Sized):
            return self._stream(iter(inputs), judge)
        predictions = self._forward(self.preprocess(inputs), judge)
        return self.postprocess(predictions, single=isinstance(inputs, Mapping))

    def _stream(self, rows: Iterator[Row], judge: Judge) -> Iterator[Prediction]:
        for chunk in batched(rows, CHUNK, strict=False):
            yield from self._forward(chunk, judge)

    def preprocess(self, inputs: Any) -> Any:  # type: ignore[override]
        return [inputs] if isinstance(inputs, Mapping) else inputs

    def _forward(self, rows: Iterable[Row], judge: Judge) -> Any:  # type: ignore[override]
        return self.model.predict_with(judge, rows)

    def postprocess(self, predictions: Any, single: bool) -> Any:  # type: ignore[override]
        return predictions[0] if single else predictions

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        return self.model.push_to_hub(repo_id, **kwargs)
