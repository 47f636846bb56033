"""What every relsieve model does alike: load, save, encode and predict."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol, Self, TypedDict, cast

import torch
from huggingface_hub import CommitInfo
from torch import Tensor
from transformers import (
    AutoModel,
    AutoTokenizer,
    BatchEncoding,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from .configuration import RelationConfig
from .conformal import check_rate
from .encoder import PairEncoder
from .hub import Destination, UploadError
from .marking import Marker
from .packing import batches_by_length, pad
from .remote_code import write_card, write_code
from .rows import NOVEL, InputError, Rows, parse_rows
from .saving import all_or_nothing, finish_save
from .support import Support, mark_examples

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1536, 16384
CHUNK = 4096  # rows that `predict` sorts by length and holds as embeddings at one time
_JUDGED = 512  # rows compared with the stored embeddings at one time
_PUSH_OPTIONS = ("private", "token", "commit_message", "revision", "create_pr")
_HUB_OPTIONS = ("cache_dir", "local_files_only", "proxies", "revision", "subfolder", "token")


class Prediction(TypedDict):
    label: str
    closest: str
    score: float
    novelty: float


class Verdicts(NamedTuple):
    """The parts of many predictions, as tensors of one shape."""

    closest: Tensor
    score: Tensor
    novelty: Tensor
    novel: Tensor


class Judge(Protocol):
    """Decides about pair embeddings, each on its own."""

    relations: list[str]

    def __call__(self, embeddings: Tensor) -> Verdicts: ...


class RelationModel(PreTrainedModel):
    """A `PairEncoder` with its tokenizer. A subclass adds a loss (`forward`) and a `judge`."""

    config_class: type[RelationConfig] = RelationConfig
    config: RelationConfig
    base_model_prefix = "relsieve"
    _supports_sdpa = True
    tokenizer: PreTrainedTokenizerBase

    def __init__(self, config: RelationConfig):
        # Remote code has a copy of each class for each entry point, so `isinstance` would fail.
        if config.model_type != self.config_class.model_type:
            raise InputError(
                f"{type(self).__name__} cannot be built on a {config.model_type} config"
            )
        super().__init__(config)
        self.encoder = PairEncoder(config)

    @classmethod
    def from_encoder(cls, name: str, *, recipe: str = "default", **settings: Any) -> Self:
        """An untrained model on a pretrained encoder, or on that of a trained relsieve model.

        `settings` override the recipe's config.
        """
        start, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(k for k in report["missing_keys"] if not k.startswith("pooler.")):
            raise InputError(f"{name} lacks {len(missing)} of its tensors, such as {missing[0]}")
        trained = start if isinstance(start, RelationModel) else None
        described = dict(trained.config.encoder_config or {}) if trained else start.config.to_dict()
        described.pop("_name_or_path", None)
        origin = trained.config.base_model if trained else None
        config = cls.config_class(
            recipe=recipe,
            encoder_config=described,
            base_model=origin if Path(name).exists() else name,
            **{"default": {}, "paper": cls.config_class.PAPER}[recipe] | settings,
        )
        model = cls(config)
        if trained:
            model.encoder.inherit(trained.encoder)
            model.tokenizer = trained.tokenizer
        else:
            model.encoder.adopt(start)
            model.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        return model

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any
    ) -> Self:
        """Load a trained model with its tokenizer, from a folder or from the Hub."""
        source = os.fspath(pretrained_model_name_or_path)
        if finish_save(Path(source)):
            kwargs.pop("config", None)  # an Auto class read it from the previous save
        wants_report = kwargs.pop("output_loading_info", False)
        kwargs |= {"output_loading_info": True, "use_safetensors": True}
        loaded: Any = super().from_pretrained(source, *args, **kwargs)
        model, report = loaded
        if missing := [*sorted(report["missing_keys"]), *report["mismatched_keys"]]:
            raise InputError(
                f"{source} lacks {len(missing)} of the model's tensors, such as {missing[0]}; "
                "copy or train it again"
            )
        options = {key: kwargs[key] for key in _HUB_OPTIONS if key in kwargs}
        model.tokenizer = AutoTokenizer.from_pretrained(
            source, config=model.encoder.backbone.config, **options
        )
        # Without its files a tokenizer still loads, and reads every word as unknown.
        if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
            raise InputError(f"{source} lacks tokenizer.json; copy or train it again")
        return cast(Self, loaded if wants_report else model)

    def save_pretrained(  # type: ignore[override]
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        state_dict: dict[str, Tensor] | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save the weights, tokenizer, code and card. A failure leaves an earlier save whole."""
        folder = Path(save_directory)
        if not is_main_process or not _is_first_process():
            return
        with all_or_nothing(folder) as scratch:
            self._write(scratch, folder, state_dict=state_dict)
        if push_to_hub:
            options = {key: kwargs[key] for key in _PUSH_OPTIONS if key in kwargs}
            self.push_to_hub(kwargs.get("repo_id") or folder.resolve().name, **options)

    def push_to_hub(  # type: ignore[override]
        self,
        repo_id: str,
        *,
        private: bool | None = True,
        token: str | bool | None = None,
        **commit: Any,
    ) -> CommitInfo | None:
        """Upload all that `save_pretrained` writes, in one commit, from the main process only.

        The repository must be new or private, unless `private` is False. `commit` takes
        `commit_message`, `commit_description`, `revision` and `create_pr`.
        """
        if not _is_first_process():
            return None
        try:
            return self.upload(Destination(repo_id, public=private is False, token=token), **commit)
        except UploadError as error:
            retry = f"model.push_to_hub({repo_id!r}, private={private is not False})"
            raise UploadError(f"{error}\nThe model is whole. To try again: {retry}") from error

    def upload(
        self, destination: Destination, saved: Path | None = None, **commit: Any
    ) -> CommitInfo:
        """Push a fresh save, with the card of the folder `saved` if the user wrote that one."""
        destination.prepare()
        with TemporaryDirectory() as name:
            self._write(Path(name), saved or Path(name), destination.repo_id)
            return destination.upload(sorted(Path(name).iterdir()), **commit)

    def _write(
        self, folder: Path, earlier: Path, repo_id: str | None = None, **options: Any
    ) -> None:
        super().save_pretrained(folder, **options)
        self.tokenizer.save_pretrained(folder)
        write_code(self, folder)
        write_card(self, folder, earlier / "README.md", repo_id)

    @cached_property
    def mark(self) -> Marker:
        """Call it with pairs for their marked token ids."""
        return Marker(self.tokenizer, self.encoder.first_marker, self.config.max_length)

    def tokenize(self, rows: Rows) -> BatchEncoding:
        """The `input_ids` and `attention_mask` that `forward` takes."""
        return BatchEncoding(pad(self.mark(parse_rows(rows))))

    def encode(self, rows: Rows) -> Tensor:
        """The pair embeddings, (rows, size), on the model's device."""
        return self.embed(self.mark(parse_rows(rows)))

    @torch.no_grad()
    def embed(self, marked: Sequence[Sequence[int]]) -> Tensor:
        """The pair embeddings of rows that are marked already, without dropout."""
        embeddings = torch.empty(len(marked), self.encoder.size, device=self.device)
        tokens = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS
        if training := self.training:
            self.train(False)
        try:
            for batch in batches_by_length([len(row) for row in marked], tokens):
                embeddings[batch] = self.encoder(**pad([marked[index] for index in batch]))
        finally:
            if training:
                self.train()
        return embeddings

    def encode_support(self, examples: Rows, known: Sequence[str] = ()) -> Support:
        """Examples in a fixed order and without repeats, so that neither can change an answer."""
        relations, labels, marked = mark_examples(examples, self.mark, known)
        return Support(relations, labels.to(self.device), self.embed(marked))

    def judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        """Prepare to decide about embeddings, with these examples and at this rate."""
        raise NotImplementedError

    def predict(
        self,
        rows: Rows,
        *,
        support: Rows | None = None,
        false_alarm_rate: float | None = None,
    ) -> list[Prediction]:
        """Name each row's relation, or call it `<novel>`.

        Args:
            rows: Dicts with text, head and tail, or a `Dataset` of them.
            support: Examples of relations: rows with `relation`.
            false_alarm_rate: The share of rows of known relations that may be called `<novel>`.
        """
        return self.predict_with(self.judge(support, false_alarm_rate), rows)

    def predict_with(self, judge: Judge, rows: Rows) -> list[Prediction]:
        """`predict` with a `judge` that is prepared already, for many calls with one support."""
        pairs, predictions = parse_rows(rows), []
        for first in range(0, len(pairs), CHUNK):
            predictions += answer(judge, self.embed(self.mark(pairs[first : first + CHUNK])))
        return predictions

    def resolve_rate(self, false_alarm_rate: float | None) -> float | None:
        """The rate asked for, or else the model's own. None stands for the paper's rule."""
        rate = self.config.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        return None if rate is None else check_rate(rate)


def _is_first_process() -> bool:
    distributed = torch.distributed
    return not (
        distributed.is_available() and distributed.is_initialized() and distributed.get_rank()
    )


@torch.no_grad()
def answer(judge: Judge, embeddings: Tensor) -> list[Prediction]:
    """The predictions for (rows, size) embeddings."""
    predictions: list[Prediction] = []
    for first in range(0, len(embeddings), _JUDGED):
        verdicts = judge(embeddings[first : first + _JUDGED])
        for index, score, novelty, novel in zip(*(v.tolist() for v in verdicts), strict=True):
            closest = judge.relations[index]
            label = NOVEL if novel else closest
            predictions.append(
                Prediction(label=label, closest=closest, score=score, novelty=novelty)
            )
    return predictions
