"""Clocks and constants that the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

PAPER_DENSITIES = ("sv", "orln", "trimodal", "gaussian", "smooth_comb")


def timed(call: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few calls, which leaves out compilation."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def wall_time(*arguments: object, repeats: int = 1, **options: Any) -> float:
    """The least time on the clock of a new Python process with these arguments."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True, **options)
        times.append(time.perf_counter() - start)
    return min(times)
