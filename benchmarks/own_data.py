"""Fitting one's own data, through Python and the command line, at n = 100 and n = 10⁶.

Run: python -m benchmarks.own_data. Times are CPU seconds, summed over threads.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import snpexp
from snpexp.datafile import read_column
from snpexp.sklearn import SNPDensity


def cpu_seconds(call: Callable[[], object]) -> float:
    def clock() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    start = clock()
    call()
    return clock() - start


def timings(n: int, folder: Path) -> dict[str, float]:
    x = snpexp.density("trimodal").rvs(n, random_state=np.random.default_rng(n))
    np.savetxt(file := folder / "x.txt", x)
    fit, command = snpexp.fit(x, 24), [sys.executable, "-m", "snpexp", "fit", str(file)]
    calls = {
        "read a text file": lambda: read_column(file),
        "select, K ≤ 24": lambda: snpexp.select(x),
        "SNPDensity(K=8).fit": lambda: SNPDensity(8).fit(x),
        "pdf, K = 24": lambda: fit.pdf(x),
        "cdf": lambda: fit.cdf(x),
        "rvs": lambda: fit.rvs(n),
        "score": lambda: fit.score(x),
        "snpexp fit": lambda: subprocess.run(command, check=True, capture_output=True),
        "snpexp fit --plot": lambda: subprocess.run(
            [*command, "--plot", folder / "x.png"], check=True, capture_output=True
        ),
    }
    return {name: cpu_seconds(call) for name, call in calls.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _warm_up, small, large = (timings(n, Path(folder)) for n in (101, 100, 10**6))
    print(f"{'':22}{'n = 100':>10}{'n = 10⁶':>10}")
    for name in small:
        print(f"{name:22}{small[name]:10.2g}{large[name]:10.3g}")


if __name__ == "__main__":
    main()
