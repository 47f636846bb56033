"""The `relsieve` command. Each handler imports what it needs, so that `--help` is quick."""

import argparse
import gc
import inspect
import logging
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from .modeling.rows import InputError
from .settings import (
    CommandSettings,
    DiscoverySettings,
    EvaluationSettings,
    ExportSettings,
    ExtractionSettings,
    GridSettings,
    HubSettings,
    PredictionSettings,
    PushSettings,
    TrainingSettings,
)

BENCHMARKS = ("fewrel-nre", "tacred-nre", "semeval-nre", "fewrel-nota")


def _build(benchmark: str, **options: Any) -> None:
    from .publishing import destination, push

    hub = PushSettings(
        **{setting.name: options.pop(setting.name) for setting in fields(PushSettings)}
    )
    script = import_module(f"relsieve.datasets_scripts.{benchmark.replace('-', '_')}")
    given = {name: value for name, value in options.items() if value is not None}
    parameters = inspect.signature(script.build).parameters
    if unknown := given.keys() - parameters.keys():
        raise InputError(f"{benchmark} takes no --{min(unknown)}")
    if "source" not in given and parameters["source"].default is not None:
        raise InputError(f"{benchmark} needs --source, the folder of the original files")
    folder = options["output_dir"]
    if hub.push_to_hub:
        destination(hub, folder, "dataset", getattr(script, "LICENSED", False)).prepare()
    script.build(**given)
    print(f"Wrote {folder}; its README.md lists the configs.")
    if hub.push_to_hub:
        push(folder, hub)


def quick_import(name: str) -> ModuleType:
    """Torch's and transformers' many objects last for good, so the collector can pass them by."""
    if "torch" not in sys.modules:
        gc.disable()
        import_module(name)
        gc.freeze()
        gc.enable()
    return import_module(name)


def _runs(kind: type[CommandSettings], module: str, function: str) -> Callable[..., None]:
    def handler(**options: Any) -> None:
        settings = kind(**options)  # before the slow import, so that a bad flag is refused at once
        getattr(quick_import(f"relsieve.{module}"), function)(settings)

    return handler


def _push(folder: Path, **options: Any) -> None:
    from .publishing import push

    push(folder, HubSettings(**options))


def _demo(model_name_or_path: str, web: bool, port: int | None) -> None:
    from .demo import run_demo, run_web_demo

    if web:
        run_web_demo(model_name_or_path, port)
    else:
        run_demo(model_name_or_path)


def _add_flags(
    parser: argparse.ArgumentParser, settings: type[CommandSettings | HubSettings]
) -> None:
    for setting in filter(lambda setting: setting.metadata, fields(settings)):
        kind: Any = (get_args(setting.type) or [setting.type])[0]
        options = {"action": "store_true"} if kind is bool else {"type": kind}
        options |= setting.metadata["options"]
        if setting.default:
            options["help"] += " (default: %(default)s)"
        if kind is not bool and "choices" not in options:
            options["metavar"] = {int: "N", float: "X", Path: "PATH"}.get(kind, "TEXT")
        parser.add_argument(f"--{setting.name}", default=setting.default, **options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="relsieve",
        description="Name the relation between two entities, and say when it is a new one.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: Callable[..., None], text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text)
        added.set_defaults(handler=handler)
        return added

    build = command("build", _build, "build a benchmark that load_dataset reads")
    build.add_argument("benchmark", choices=BENCHMARKS)
    build.add_argument(
        "--source", type=Path, help="the original files' folder (FewRel can do without)"
    )
    build.add_argument("--output_dir", type=Path, required=True)
    build.add_argument("--seeds", type=int, nargs="+", help="default: 0 (for tuning) to 5")

    _add_flags(build, PushSettings)

    nota = build.add_argument_group("fewrel-nota")
    nota.add_argument("--ways", type=int, nargs="+", help="relations an episode (default: 5)")
    nota.add_argument("--shots", type=int, nargs="+", help="examples a relation (default: 1 5)")
    nota.add_argument("--episodes", type=int, help="test episodes a config (default: 20000)")

    def with_settings(
        name: str, kind: type[CommandSettings], place: str, text: str, **arguments: str
    ) -> None:
        added = command(name, _runs(kind, *place.split(":")), text)
        for argument, about in arguments.items():
            added.add_argument(
                argument,
                metavar=argument.upper(),
                type=Path if argument == "file" else str,
                help=about,
            )
        _add_flags(added, kind)

    model, rows = "a trained model's folder or repository", "rows; - is standard input"
    with_settings("train", TrainingSettings, "training:train", "train a model")
    with_settings(
        "evaluate", EvaluationSettings, "evaluation.run:evaluate", "score a model on labelled rows"
    )
    with_settings(
        "predict",
        PredictionSettings,
        "prediction:predict",
        "label a file's rows, as JSON lines",
        model=model,
        file=rows,
    )
    with_settings(
        "extract",
        ExtractionSettings,
        "extraction.run:run_extract",
        "find the triples in text, as JSON lines",
        model=model,
        file="plain text, or a table or JSON of documents; - is standard input",
    )
    with_settings(
        "discover",
        DiscoverySettings,
        "discovery.run:run_discover",
        "group the novel rows, on a page where you name them",
        model=model,
        file=rows,
    )
    with_settings(
        "export", ExportSettings, "export.run:export", "save a model for onnxruntime", model=model
    )
    with_settings(
        "grid",
        GridSettings,
        "grids.run:run_grid",
        "compare methods, in tables and plots",
        file="a grid, in TOML",
    )

    push = command("push", _push, "upload a trained model or a built dataset to the Hub")
    push.add_argument("folder", metavar="FOLDER", type=Path)
    _add_flags(push, HubSettings)

    demo = command("demo", _demo, "train on a small built-in sample and show predictions")
    demo.add_argument(
        "--model_name_or_path",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="an encoder or, with --web, a trained model",
    )
    demo.add_argument("--web", action="store_true", help="serve a page on this machine")
    demo.add_argument("--port", type=int, help="the page's port (default: 7860, or the next free)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, 1 when the system fails."""
    options = vars(_parser().parse_args(argv))
    log, handler = logging.getLogger("relsieve"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        options.pop("handler")(**options)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"relsieve: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
    return 0
