"""The commands' flags. Kept free of heavy imports, so that `--help` is quick."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from .modeling.rows import InputError

METHODS = {"novel": ("m3s",), "fewshot": ("dproto",)}
RECIPES = ("default", "paper")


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
class Settings:
    columns: str | None = flag("other names of columns, as in text=Sentence,head=Company")
    false_alarm_rate: float | None = flag("the share of known rows that may be called <novel>")
    num_threads: int | None = flag(
        "CPU threads a process (default: its share of the cores)", least=1
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, least = getattr(self, setting.name), setting.metadata.get("least")
            if value is not None and least is not None and not least <= value < float("inf"):
                raise InputError(f"--{setting.name} must be at least {least}, not {value}")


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
    method: str | None = flag("the method (default: the task's own)")
    config_overrides: str | None = flag("model settings, as in num_convex=64,max_length=128")
    seed: int = flag("seeds the split, the batches and the weights", 42, least=0)

    learning_rate: float | None = flag("the encoder's peak learning rate", least=0)
    per_device_train_batch_size: int | None = flag("rows a batch, or episodes for fewshot", least=1)
    gradient_accumulation_steps: int = flag("batches a step", 1, least=1)
    num_train_epochs: float | None = flag("passes over the training rows", least=0)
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
        if (self.dataset_name is None) == (self.train_file is None):
            raise InputError("give either --dataset_name or --train_file")
        if self.validation_file and not self.train_file:
            raise InputError("--validation_file goes with --train_file")
        if (self.keep_pretrained or 0) > 1:
            raise InputError("--keep_pretrained is a share from 0 to 1")
        if self.task not in METHODS:
            raise InputError(f"--task is {' or '.join(METHODS)}, not {self.task}")
        self.method = self.method or METHODS[self.task][0]
        if self.method not in METHODS[self.task]:
            raise InputError(f"--method for {self.task} is {' or '.join(METHODS[self.task])}")


@dataclass(kw_only=True)
class EvaluationSettings(DatasetSettings):
    """What to evaluate, and on what."""

    model_name_or_path: str = flag("a trained model", required=True)
    test_file: Path | None = flag("labelled rows, in place of --dataset_name")
    support: Path | None = flag("examples of relations: rows with their relation")
    episodes: str | None = flag("draw episodes from the rows, as in 5way-1shot-fixed-nota50")
    joint_plof: bool = flag("score an episode's queries together, as D-Proto's paper does", False)
    split: str = flag("the dataset's split; join several with +", "test")
    output_dir: Path | None = flag("where metrics.json goes (default: the model's folder)")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.dataset_name is None) == (self.test_file is None):
            raise InputError("give either --dataset_name or --test_file")


@dataclass(kw_only=True)
class PredictionSettings(Settings):
    """What to label, and with what."""

    model: str
    file: Path
    support: Path | None = flag("examples of relations: rows with their relation")
    output: Path | None = flag("a JSON lines file, which can be resumed (default: standard output)")
