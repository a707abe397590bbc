"""Bandwidth rules beside statsmodels and R, and on large and awkward samples.

Run: python -m benchmarks.kernel. A peer that is not installed is skipped. All times are CPU time.
"""

import importlib.util
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import snpexp
from benchmarks.search import whole_sample
from benchmarks.timing import PAPER_DENSITIES, timed
from snpexp import kernel, losses
from snpexp.densities import Density


def compare(rule: str, x: np.ndarray, peer: str, h: float, seconds: float, target: int) -> None:
    ours = timed(partial(snpexp.bandwidth, x, rule))
    print(
        f"{rule}, n = {x.size:,}: {ours:.4f} s, h = {snpexp.bandwidth(x, rule):.5f}; "
        f"{peer}: {seconds:.2f} s, h = {h:.5f}; {seconds / ours:,.0f}x (target {target}x)"
    )


def against_statsmodels(x: np.ndarray) -> None:
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    start = time.process_time()
    h = KDEMultivariate(x, var_type="c", bw="cv_ls", rng=0).bw[0]
    compare("lscv", x, "statsmodels cv_ls", h, time.process_time() - start, 100)


def against_r(x: np.ndarray) -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "x.txt", x)
        for rule, function in (("lscv", "bw.ucv"), ("sheather_jones", "bw.SJ")):
            script = (
                'x <- scan("x.txt", quiet = TRUE); '
                f"t <- system.time(h <- {function}(x, nb = 1e5)); cat(h, t[1] + t[2])"
            )
            output = subprocess.check_output(["Rscript", "-e", script], cwd=folder, text=True)
            h, seconds = map(float, output.split())
            compare(rule, x, f"R {function}", h, seconds, 10)


def share_of_a_sample(n: int, max_K: int, rng: np.random.Generator) -> None:
    """`lscv` and `best` with their losses, against all the work for one sample of each density."""

    def kernels(truth: Density, x: np.ndarray) -> None:
        for name in ("lscv", "best"):
            losses.distances(kernel.baseline(name, x, truth), truth)

    snp = partial(whole_sample, max_K=max_K)
    cases = [(truth, truth.rvs(n, rng)) for truth in map(snpexp.density, PAPER_DENSITIES)]
    ours, rest = (sum(timed(partial(job, *case), 2) for case in cases) for job in (kernels, snp))
    print(
        f"lscv and best with losses, n = {n:,}, K ≤ {max_K}: {ours / len(cases):.4f} s a sample, "
        f"{ours / (ours + rest):.1%} of its cost (target 10%)"
    )


def scaling(rng: np.random.Generator) -> None:
    shapes = {
        "normal": lambda n: rng.normal(size=n),
        "outlier": lambda n: np.append(rng.normal(size=n - 1), 1e9),
        "cauchy": rng.standard_cauchy,
        "ties": lambda n: rng.normal(size=n).round(2),
    }
    print(f"\nseconds and peak MB\n{'':20}" + "".join(f"{rule:>16}" for rule in kernel.RULES))
    for shape, draw in shapes.items():
        for n in (100, 100_000, 1_000_000):
            x = draw(n)
            print(f"{shape:8}{n:>12,}" + "".join(f"{cost(x, rule):>16}" for rule in kernel.RULES))


def cost(x: np.ndarray, rule: str) -> str:
    tracemalloc.start()
    try:
        snpexp.bandwidth(x, rule)
        peak = tracemalloc.get_traced_memory()[1]
    except kernel.NoBandwidth:
        return "no bandwidth"
    finally:
        tracemalloc.stop()
    return f"{timed(partial(snpexp.bandwidth, x, rule), 1):.3f} {peak / 1e6:4.0f}"


def main() -> None:
    rng = np.random.default_rng()
    with threadpool_limits(1):
        if importlib.util.find_spec("statsmodels"):
            against_statsmodels(rng.normal(size=2_500))
        if shutil.which("Rscript"):
            against_r(rng.normal(size=100_000))
        for n, max_K in ((400, 20), (900, 30)):
            share_of_a_sample(n, max_K, rng)
        scaling(rng)


if __name__ == "__main__":
    main()
