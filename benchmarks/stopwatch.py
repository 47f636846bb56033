"""Time calls and commands. Run as a script, this is `relsieve` with some measurements noted."""

import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from relsieve import cli
from relsieve.clock import now


class Timing(NamedTuple):
    seconds: float
    encoder: float = 0.0  # the seconds of that inside our encoder, on a CPU
    peak: float = 0.0  # MiB
    start_up: float = 0.0  # further seconds, for Python and a command's imports


@contextmanager
def encoder_seconds():
    exported, spent = cli.quick_import("relsieve.modeling.exported"), []

    def timed(kind):
        states = kind.states

        def wrapper(*arguments):
            start, result = time.perf_counter(), states(*arguments)
            if result.is_cpu:  # waiting for a GPU here would slow the call down
                spent.append(time.perf_counter() - start)
            return result

        return patch.object(kind, "states", wrapper)

    with timed(exported.PairEncoder), timed(exported.OnnxEncoder):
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
    """In a new process. A `bare` one has no encoder, and so must not import it."""
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        noted = Path(folder, "noted")
        command = [sys.executable, __file__, noted, "bare" * bare, *map(str, arguments)]
        start = now()
        if subprocess.run(command, stdout=output, stderr=output, check=False).returncode:
            sys.exit(log.read_text()[-2000:])
        seconds, *others = map(float, noted.read_text().split())
        return Timing(seconds, *others, now() - start - seconds)


def peak_memory():
    """In MiB, on Linux. The usual `ru_maxrss` would count the parent process too."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024 if status.exists() else 0


def run_noted(noted, bare, *arguments):
    """The clock starts once the command has imported its module."""
    starts, load = [now()], cli.quick_import

    def load_and_start(name):
        module = load(name)
        starts.append(now())
        return module

    with nullcontext([]) if bare else encoder_seconds() as inside:
        cli.quick_import = load_and_start
        try:
            return cli.main(arguments)
        finally:
            Path(noted).write_text(f"{now() - starts[-1]} {sum(inside)} {peak_memory()}")


if __name__ == "__main__":
    sys.exit(run_noted(*sys.argv[1:]))
