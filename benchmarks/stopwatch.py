"""Time calls, and read this process's peak memory."""

import resource
import statistics
import time

import torch


def time_calls(calls, rounds):
    """Each call's median seconds. They take turns, so that a slow spell hits them all."""
    taken = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            taken[name].append(time.perf_counter() - start)
    return {name: statistics.median(own) for name, own in taken.items()}


def peak_memory():
    """In MiB, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
