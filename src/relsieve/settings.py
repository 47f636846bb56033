"""The commands' flags. Kept free of heavy imports, so that `--help` is quick."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from .modeling.rows import InputError

METHODS = {
    "novel": ("m3s", "msp", "doc", "lmcl", "seg", "seg-sf", "gda", "closed"),
    "fewshot": ("dproto", "oproto", "pair", "mnav", "mcmn", "chat"),
}
RECIPES = ("default", "paper")
NER_MODEL = "dslim/bert-base-NER"


def flag(text: str, default: Any = None, *, least: float | None = None, **options: Any) -> Any:
    """A field that is also a flag. `options` go to argparse."""
    return field(default=default, metadata={"least": least, "options": {"help": text, **options}})


@dataclass(kw_only=True)
class HubSettings:
    hub_model_id: str | None = flag("the repository (default: the folder's name)")
    hub_public_repo: bool = flag("allow a public repository; new ones are otherwise private", False)
    hub_token: str | None = flag("a write token (default: HF_TOKEN, or `hf auth login`)")


@dataclass(kw_only=True)
class PushSettings(HubSettings):
    push_to_hub: bool = flag("upload the result to the Hugging Face Hub", False)

    def __post_init__(self) -> None:
        if (self.hub_model_id or self.hub_public_repo) and not self.push_to_hub:
            raise InputError("--hub_model_id and --hub_public_repo go with --push_to_hub")


@dataclass(kw_only=True)
class CommandSettings:
    num_threads: int | None = flag(
        "CPU threads a process (default: its share of the cores)", least=1
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, least = getattr(self, setting.name), setting.metadata.get("least")
            if value is not None and least is not None and not least <= value < float("inf"):
                raise InputError(f"--{setting.name} must be at least {least}, not {value}")


@dataclass(kw_only=True)
class Settings(CommandSettings):
    columns: str | None = flag("other names of columns, as in text=Sentence,head=Company")
    false_alarm_rate: float | None = flag("the share of known rows that may be called <novel>")


@dataclass(kw_only=True)
class DatasetSettings(Settings):
    dataset_name: str | None = flag("a folder from `relsieve build`, or a Hub dataset")
    dataset_config_name: str | None = flag("its config, such as novel20-seed1")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset_config_name and not self.dataset_name:
            raise InputError("--dataset_config_name goes with --dataset_name")


@dataclass(kw_only=True)
class TrainingSettings(PushSettings, DatasetSettings):
    """What to train, on what and how. A value left as None comes from the recipe."""

    task: str = flag("which model to train", choices=tuple(METHODS), required=True)
    output_dir: Path = flag("where the model goes", required=True)
    train_file: Path | None = flag("labelled rows, in place of --dataset_name")
    validation_file: Path | None = flag("labelled rows (default: held out of --train_file)")
    model_name_or_path: str = flag(
        "an encoder or a relsieve model", "google-bert/bert-base-uncased"
    )
    recipe: str = flag("our best settings, or the published ones", "default", choices=RECIPES)
    method: str | None = flag(
        "; ".join(f"for {task}: {', '.join(own)}" for task, own in METHODS.items())
        + " (default: the first)"
    )
    teacher: str | None = flag("a trained model, for a smaller encoder to learn from")
    config_overrides: str | None = flag("model settings, as in num_convex=64,max_length=128")
    seed: int = flag("seeds the split, the batches and the weights", 42, least=0)

    learning_rate: float | None = flag("the encoder's peak learning rate", least=0)
    per_device_train_batch_size: int | None = flag("rows a batch, or episodes for fewshot", least=1)
    gradient_accumulation_steps: int = flag("batches a step", 1, least=1)
    num_train_epochs: float | None = flag(
        "passes over the training rows; 0 only calibrates a trained model", least=0
    )
    max_steps: int | None = flag("optimiser steps, in place of --num_train_epochs", least=1)
    warmup_steps: int | None = flag("steps until the learning rate peaks", least=0)
    weight_decay: float = flag("AdamW's weight decay", 0.01, least=0)
    max_grad_norm: float | None = flag("the norm at which gradients are clipped", least=1e-6)
    keep_pretrained: float | None = flag(
        "how far, from 0 to 1, the encoder moves back at the end", least=0
    )
    eval_steps: int | None = flag("steps between validations (default: an epoch)", least=1)
    early_stopping_patience: int | None = flag("stop after this many with no gain", least=1)
    mixed_precision: str = flag(
        "auto is bf16 or fp16 on a GPU, and fp32 on a CPU",
        "auto",
        choices=("auto", "no", "bf16", "fp16"),
    )

    save_steps: int | None = flag("steps between checkpoints (default: every 2 minutes)", least=1)
    logging_steps: int = flag("steps between reports of the loss", 20, least=1)
    report_to: str | None = flag("trackers, such as tensorboard or wandb, joined by commas")
    overwrite_output_dir: bool = flag("start anew in a used folder", False)

    def __post_init__(self) -> None:
        DatasetSettings.__post_init__(self)
        PushSettings.__post_init__(self)
        self.output_dir = Path(self.output_dir)
        if (self.dataset_name is None) == (self.train_file is None) and self.method != "chat":
            raise InputError("give either --dataset_name or --train_file")
        if self.validation_file and not self.train_file:
            raise InputError("--validation_file goes with --train_file")
        if (self.keep_pretrained or 0) > 1:
            raise InputError("--keep_pretrained is a share from 0 to 1")
        if self.task not in METHODS:
            raise InputError(f"--task is {' or '.join(METHODS)}, not {self.task}")
        self.method = self.method or METHODS[self.task][0]
        if self.method not in METHODS[self.task]:
            raise InputError(f"--method for {self.task} is one of {', '.join(METHODS[self.task])}")


@dataclass(kw_only=True)
class EvaluationSettings(DatasetSettings):
    """What to evaluate, and on what."""

    model_name_or_path: str = flag("a trained model", required=True)
    test_file: Path | None = flag("labelled rows, in place of --dataset_name")
    support: Path | None = flag("examples of relations: rows with their relation")
    episodes: str | None = flag("draw episodes from the rows, as in 5way-1shot-fixed-nota50")
    joint_plof: bool = flag("score an episode's queries together, as D-Proto's paper does", False)
    max_episodes: int | None = flag("evaluate only each config's first episodes", least=1)
    split: str = flag("the dataset's split; join several with +", "test")
    output_dir: Path | None = flag(
        "where metrics.json goes, with plots (default: the model's folder, without)"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.dataset_name is None) == (self.test_file is None):
            raise InputError("give either --dataset_name or --test_file")


@dataclass(kw_only=True)
class GridSettings(CommandSettings):
    """Which grid to run, and where."""

    file: Path
    output_dir: Path = flag("where the runs, tables and plots go", required=True)
    jobs: int = flag("runs at a time", 1, least=1)
    only: list[str] | None = flag("the names of some of its runs", type=str, nargs="+")
    model_name_or_path: str | None = flag("an encoder, in place of the grid's")
    dataset_name: str | None = flag("a folder from `relsieve build`, in place of the grid's")


@dataclass(kw_only=True)
class ModelSettings(Settings):
    """A file, and the model that reads it."""

    model: str
    file: Path
    support: Path | None = flag("examples of relations: rows with their relation")
    bf16: bool = flag("encode in half precision, which is faster on a GPU", False)


@dataclass(kw_only=True)
class PredictionSettings(ModelSettings):
    output: Path | None = flag("a JSON lines file, which can be resumed (default: standard output)")


@dataclass(kw_only=True)
class ExtractionSettings(PredictionSettings):
    ner_model: str = flag("a token-classification model, for text without entities", NER_MODEL)
    entity_types: str | None = flag(
        "the relation model's names for types, as in PER=Peop,MISC=none"
    )
    min_confidence: float | None = flag(
        "how sure the model must be that a pair is related, from 0 to 1", least=0
    )
    keep_novel: bool = flag("also write the pairs called <novel>, for discover", False)
    language: str = flag("the text's language code, for finding its sentences", "en")


@dataclass(kw_only=True)
class DiscoverySettings(ModelSettings):
    output_dir: Path = flag("where clusters.jsonl and report.html go", required=True)
    num_clusters: int | None = flag(
        "how many clusters to make (default: found from the rows)", least=1
    )


@dataclass(kw_only=True)
class ExportSettings(CommandSettings):
    """What to export, and how."""

    model: str
    output_dir: Path = flag("where the exported model goes", required=True)
    int8: bool = flag("quantise the encoder, which is faster on a CPU", False)
    calibration_file: Path | None = flag(
        "labelled rows on which --int8 moves the thresholds (default: a built-in sample)"
    )
    columns: str | None = flag("other names of its columns, as in text=Sentence,head=Company")
    overwrite_output_dir: bool = flag("write into a used folder", False)
