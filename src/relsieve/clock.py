"""The clock that times our own work. It imports no torch, so that it can time start-up too."""

import sys
import time


def now() -> float:
    """Seconds, once a GPU in use has finished what it was given."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
