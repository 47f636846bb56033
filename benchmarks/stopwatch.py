"""Time calls and commands. Run as a script, this is `relsieve` with the encoder's time noted."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import torch

from relsieve.cli import main
from relsieve.modeling.encoder import PairEncoder
from relsieve.modeling.exported import OnnxEncoder


class Timing(NamedTuple):
    seconds: float
    encoder: float = 0.0  # the seconds of that inside our encoder
    peak: float | None = None  # MiB


def now():
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


@contextmanager
def encoder_seconds():
    spent = []

    def timed(states):
        def wrapper(*arguments):
            start, result = time.perf_counter(), states(*arguments)
            if result.is_cpu:  # waiting for a GPU here would slow the call down
                spent.append(time.perf_counter() - start)
            return result

        return wrapper

    with (
        patch.object(PairEncoder, "states", timed(PairEncoder.states)),
        patch.object(OnnxEncoder, "states", timed(OnnxEncoder.states)),
    ):
        yield spent


def time_calls(calls, rounds):
    """Each call's median. They take turns, so that a slow spell of the machine hits them all."""
    taken = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            with encoder_seconds() as spent:
                start = now()
                call()
                taken[name].append(Timing(now() - start, sum(spent)))
    return {name: statistics.median_low(own) for name, own in taken.items()}


def time_command(*arguments, bare=False):
    """In a new process. A `bare` one imports nothing beforehand, and so has no encoder time."""
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        (noted := Path(folder, "seconds")).write_text("0 0")
        command = ["-m", "relsieve"] if bare else [__file__, noted]
        start = now()
        process = subprocess.Popen(
            [sys.executable, *command, *map(str, arguments)], stdout=output, stderr=output
        )
        if process.wait():
            sys.exit(log.read_text()[-2000:])
        seconds = now() - start
        encoder, peak = map(float, noted.read_text().split())
        return Timing(seconds, encoder, peak or None)


def peak_memory():
    """In MiB. The usual `ru_maxrss` would count the parent process too."""
    status = Path(f"/proc/{os.getpid()}/status")
    return (
        int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024 if status.exists() else 0
    )


if __name__ == "__main__":
    with encoder_seconds() as seconds:
        status = main(sys.argv[2:])
    Path(sys.argv[1]).write_text(f"{sum(seconds)} {peak_memory()}")
    sys.exit(status)
