"""What every relsieve model does alike: load, save, encode and predict."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self, cast

import numpy as np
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
from transformers.utils.hub import cached_file

from .configuration import RelationConfig
from .encoder import PairEncoder
from .exported import GRAPH, OnnxEncoder
from .hub import Destination, UploadError
from .marking import Marker
from .packing import batches_by_length, pad, to_device
from .predictor import Judge, Predictor
from .remote_code import write_card, write_code
from .rows import InputError, Pair, Rows, parse_rows
from .saving import all_or_nothing, finish_save
from .support import Support, mark_examples, parse_examples

_PUSH_OPTIONS = ("private", "token", "commit_message", "revision", "create_pr")
_HUB_OPTIONS = ("cache_dir", "local_files_only", "proxies", "revision", "subfolder", "token")


class RelationModel(Predictor, PreTrainedModel):
    """A `PairEncoder` with its tokenizer. A subclass adds a loss (`forward`) and a `judge`."""

    config_class: type[RelationConfig] = RelationConfig
    config: RelationConfig
    base_model_prefix = "relsieve"
    _supports_sdpa = True
    tokenizer: PreTrainedTokenizerBase
    SHIPS_CODE: ClassVar[bool] = True  # whether a save runs without relsieve
    _last_judge: tuple[object, Judge] | None = None  # and all that it was made from

    def __init__(self, config: RelationConfig):
        # Remote code has a copy of each class for each entry point, so `isinstance` would fail.
        if config.model_type != self.config_class.model_type:
            raise InputError(
                f"{type(self).__name__} cannot be built on a {config.model_type} config"
            )
        super().__init__(config)
        self.encoder = (OnnxEncoder if config.exported else PairEncoder)(config)

    @classmethod
    def from_encoder(
        cls, name: str, *, recipe: str = "default", whole: bool = False, **settings: Any
    ) -> Self:
        """An untrained model on a pretrained encoder, or on that of a trained relsieve model.

        `settings` override the recipe's config. `whole` takes the trained model's head too.
        """
        start, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(k for k in report["missing_keys"] if not k.startswith("pooler.")):
            raise InputError(f"{name} lacks {len(missing)} of its tensors, such as {missing[0]}")
        trained = start if isinstance(start, RelationModel) else None
        described = dict(trained.config.encoder_config or {}) if trained else start.config.to_dict()
        described.pop("_name_or_path", None)
        if trained and trained.config.exported:
            raise InputError("an exported model cannot be trained; give the one that it came from")
        if trained:
            settings = {"encoder_layers": trained.config.encoder_layers} | settings
        if trained and whole:  # its head reads the embeddings of its own markers
            settings |= {"shared_markers": trained.config.shared_markers}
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
            if whole:
                model.inherit_head(trained)
            model.tokenizer = trained.tokenizer
        else:
            model.encoder.adopt(start)
            model.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        return model

    def inherit_head(self, trained: RelationModel) -> None:
        """Take all of a trained model's weights, to score rows in another way."""
        theirs, own = dict(trained.named_parameters()), dict(self.named_parameters())
        fits = all(name in theirs and theirs[name].shape == own[name].shape for name in own)
        if not fits or trained.config.relations != self.config.relations:
            raise InputError("its relations or its head differ, so the model has to be trained")
        self.load_state_dict({name: theirs[name] for name in own}, strict=False)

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
            source, config=model.encoder.inner, **options
        )
        # Without its files a tokenizer still loads, and reads every word as unknown.
        if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
            raise InputError(f"{source} lacks tokenizer.json; copy or train it again")
        if isinstance(model.encoder, OnnxEncoder):
            model.encoder.load(Path(str(cached_file(source, GRAPH, **options))).read_bytes())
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
        if isinstance(self.encoder, OnnxEncoder):
            (folder / GRAPH).write_bytes(self.encoder.graph)
        if self.SHIPS_CODE:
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

    def represent(self, pairs: list[Pair]) -> Any:
        return self.embed(self.mark(pairs))

    def collate(
        self, pairs: list[Pair], marked: list[list[int]], labels: Tensor
    ) -> dict[str, Tensor]:
        """The arguments of `forward` for a training batch."""
        return pad(marked) | {"labels": labels}

    @torch.no_grad()
    def embed(self, marked: Sequence[Sequence[int]]) -> Tensor:
        """The pair embeddings of rows that are marked already, without dropout."""
        device, tokens = self.encoder.markers.weight.device, self.encoder.batch_tokens
        embeddings = torch.empty(len(marked), self.encoder.size, device=device)
        with self.evaluating():
            for batch in batches_by_length([len(row) for row in marked], tokens):
                places = to_device(np.array(batch), device)
                embeddings[places] = self.encoder(**pad([marked[index] for index in batch]))
        return embeddings

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Turn dropout off for a while."""
        if training := self.training:
            self.train(False)
        try:
            yield
        finally:
            if training:
                self.train()

    def placed(self, labels: Tensor) -> Tensor:
        """Labels on the model's device, without a wait for it."""
        return labels.to(self.device, non_blocking=self.device.type == "cuda")

    def known_logits(self, embeddings: Tensor) -> Tensor:
        """(rows, size) -> (rows, k), for a model with trained relations."""
        raise NotImplementedError

    def fingerprint(self) -> list[float]:
        """Values that tell models apart: a few of each weight, and one of each stored row."""
        weights = [weight.detach().flatten()[:8] for weight in self.parameters()]
        stored = [(rows[..., 0] if rows.ndim > 1 else rows).flatten() for rows in self.buffers()]
        return torch.cat([*weights, *stored]).tolist()

    def ready_judge(self, support: Rows | None, false_alarm_rate: float | None) -> Judge:
        """Examples cost far more to prepare than a row does to answer, so the last are kept."""
        if support is None and self.config.relations:
            return self.judge(None, false_alarm_rate)
        examples = None if support is None else parse_examples(support)
        rate, last = self.resolve_rate(false_alarm_rate), self._last_judge
        sources = examples, rate, vars(self.config).copy(), self.device, self.fingerprint()
        if last is None or last[0] != sources:
            self._last_judge = last = sources, self.judge(examples, false_alarm_rate)
        return last[1]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last_judge": None}

    def encode_support(self, examples: Rows, known: Sequence[str] = ()) -> Support:
        """Examples in a fixed order and without repeats, so that neither can change an answer."""
        relations, labels, marked = mark_examples(examples, self.mark, known)
        return Support(relations, labels.to(self.device), self.embed(marked))


def _is_first_process() -> bool:
    distributed = torch.distributed
    return not (
        distributed.is_available() and distributed.is_initialized() and distributed.get_rank()
    )
