"""The `relsieve` command. Each handler imports what it needs, so that `--help` is quick."""

import argparse
import inspect
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from .modeling.rows import InputError
from .settings import EvaluationSettings, Settings, TrainingSettings

BENCHMARKS = ("fewrel-nre", "fewrel-nota")


def _build(benchmark: str, **options: Any) -> None:
    script = import_module(f"relsieve.datasets_scripts.{benchmark.replace('-', '_')}")
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - inspect.signature(script.build).parameters.keys():
        raise InputError(f"{benchmark} takes no --{min(unknown)}")
    script.build(**given)
    print(f"Wrote {options['output_dir']}; its README.md lists the configs.")


def _train(**options: Any) -> None:
    settings = TrainingSettings(**options)
    from .training import train

    train(settings)


def _evaluate(**options: Any) -> None:
    settings = EvaluationSettings(**options)
    from .evaluation.run import evaluate

    evaluate(settings)


def _demo(**options: Any) -> None:
    from .demo import run_demo

    run_demo(**options)


def _add_flags(parser: argparse.ArgumentParser, settings: type[Settings]) -> None:
    for setting in fields(settings):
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
    build.add_argument("--source", type=Path, required=True, help="the original files' folder")
    build.add_argument("--output_dir", type=Path, required=True)
    build.add_argument("--seeds", type=int, nargs="+", help="default: 0 (for tuning) to 5")

    nota = build.add_argument_group("fewrel-nota")
    nota.add_argument("--ways", type=int, nargs="+", help="relations an episode (default: 5)")
    nota.add_argument("--shots", type=int, nargs="+", help="examples a relation (default: 1 5)")
    nota.add_argument("--episodes", type=int, help="test episodes a config (default: 20000)")

    _add_flags(command("train", _train, "train a model"), TrainingSettings)
    _add_flags(command("evaluate", _evaluate, "score a model on labelled rows"), EvaluationSettings)

    demo = command("demo", _demo, "train on a small built-in sample and show predictions")
    demo.add_argument("--model_name_or_path", default="sentence-transformers/all-MiniLM-L6-v2")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input, 1 when the system fails."""
    options = vars(_parser().parse_args(argv))
    log, handler = logging.getLogger("relsieve"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        options.pop("handler")(**options)
    except (InputError, OSError) as error:
        print(f"relsieve: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
    return 0
