"""Measure ``snpexp.estimate``: its errors beside its peers', its intervals' coverage, and its cost.

    python -m benchmarks.estimate accuracy [--replicates 10]
    python -m benchmarks.estimate quantiles [--replicates 10]
    python -m benchmarks.estimate band [--replicates 10]
    python -m benchmarks.estimate speed

The peers are Sheather–Jones and, where Rscript has them, R's mclust, gss and logspline.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import snpexp
from benchmarks.shapes import Case, Parts
from benchmarks.weights import modes
from snpexp.analysis import montecarlo
from snpexp.densities import MARRON_WAND
from snpexp.kernel import KernelDensity

R_PEERS = ("mclust", "gss", "logspline")
PAPERS_DENSITIES = ("sv", "orln", "trimodal", "gaussian")
LEVELS = [0.05, 0.5, 0.95]
WHOLE_LINE = (-np.inf, np.inf)  # so that an edge at 0 is no easier than any other

NAMED: dict[str, Parts] = {
    name: [(weight, stats.norm(mean, sd)) for weight, mean, sd in components]
    for name, components in MARRON_WAND.items()
} | {
    "uniform": [(1, stats.uniform())],
    "triangle": [(1, stats.triang(0.5))],
    "beta(2, 2)": [(1, stats.beta(2, 2))],
    "exponential": [(1, stats.expon())],
    "rayleigh": [(1, stats.rayleigh())],
    "gamma(2)": [(1, stats.gamma(2))],
    "lognormal": [(1, stats.lognorm(1))],
    "pareto(3)": [(1, stats.pareto(3))],
    "gumbel": [(1, stats.gumbel_r())],
    "laplace": [(1, stats.laplace())],
    "logistic": [(1, stats.logistic())],
    "t(4)": [(1, stats.t(4))],
    "cauchy": [(1, stats.cauchy())],
    "two gammas": [(2, stats.gamma(3)), (1, stats.gamma(30, scale=0.4))],
    "two boxes": [(1, stats.uniform(-0.5, 1)), (1, stats.uniform(-5, 10))],
}


def cases(sizes: list[int]) -> Iterator[tuple[str, Case]]:
    for number, (name, parts) in enumerate(NAMED.items()):
        for n in sizes:
            yield name, Case(1000 * n + number, parts, n)


def installed_in_r(peer: str) -> bool:
    command = ["Rscript", "-e", f"library({peer})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def heights_from_r(peer: str, samples: list[np.ndarray], grid: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("samples", "grid", "heights")]
        np.savetxt(files[0], samples)
        np.savetxt(files[1], grid)
        script = Path(__file__).with_name("peers.R")
        subprocess.run(["Rscript", script, peer, *files], check=True, capture_output=True)
        return np.genfromtxt(files[2], ndmin=2)


def accuracy(replicates: int, sizes: list[int]) -> None:
    """The blend's losses over its peers', at each size and at all together."""
    peers, rows = [peer for peer in R_PEERS if installed_in_r(peer)], []
    for name, case in cases(sizes):
        samples, grid, truth = [case.sample(r) for r in range(replicates)], case.grid, case.heights
        found = {
            "blend": [snpexp.estimate(x, WHOLE_LINE).pdf(grid) for x in samples],
            "sheather_jones": [
                KernelDensity(x, snpexp.bandwidth(x, "sheather_jones")).pdf(grid) for x in samples
            ],
        } | {peer: heights_from_r(peer, samples, grid) for peer in peers}
        rows += [
            {
                "estimator": estimator,
                "density": name,
                "n": case.n,
                "replicate": replicate,
                "mse": case.widths @ (heights - truth) ** 2,
                "l1": case.widths @ np.abs(heights - truth),
                "hellinger²": case.widths @ (np.sqrt(heights.clip(0)) - np.sqrt(truth)) ** 2,
                "bumpy": float(modes(heights) > modes(truth)),
            }
            for estimator, table in found.items()
            for replicate, heights in enumerate(table)
            if np.isfinite(heights).all()
        ]
    measured = pd.DataFrame(rows).set_index(["estimator", "density", "n", "replicate"]).to_xarray()
    for shown in dict.fromkeys([*((n,) for n in sizes), tuple(sizes)]):
        table = pooled_ratios(measured.sel(n=list(shown)))
        print(f"n = {' and '.join(map(str, shown))}", table.round(3).to_string(), "", sep="\n")


def pooled_ratios(samples: xr.Dataset) -> pd.DataFrame:
    """The geometric mean, over densities and sizes, of the blend's mean loss over each peer's.

    A sample on which a peer fails is left out of both means.
    """
    cases = samples.stack(case=["density", "n"])
    losses = cases.drop_vars("bumpy").to_dataarray("loss")
    ratios = montecarlo.ratio_of_means(losses.sel(estimator="blend", drop=True), losses)
    pooled = montecarlo.geometric_mean(ratios, "case").to_dataframe()
    table = pooled.apply("{0.estimate:.3f} ± {0.se:.3f}".format, axis=1).unstack("loss")
    table["samples"] = cases.mse.count(["case", "replicate"])
    table["worst mse"] = ratios.estimate.sel(loss="mse").max("case")
    table["its own share with too many modes"] = cases.bumpy.mean(["case", "replicate"])
    return table


def quantiles(replicates: int, sizes: list[int]) -> None:
    """How often the 95% interval holds the true quantile."""
    covered: dict[int, list[np.ndarray]] = {n: [] for n in sizes}
    for _, case in cases(sizes):
        for replicate in range(replicates):
            ends = snpexp.estimate(case.sample(replicate), WHOLE_LINE).quantile_interval(LEVELS)
            low, high = (case.weights @ [part.cdf(end) for part in case.parts] for end in ends)
            covered[case.n].append((low <= LEVELS) & (high >= LEVELS))
    print(pd.DataFrame({n: np.mean(rows, 0) for n, rows in covered.items()}, LEVELS).T.round(3))


def band(replicates: int, sizes: list[int]) -> None:
    """How often the 95% band holds the density, at even steps from its 5% to its 95% quantile."""
    table = pd.DataFrame(0.0, PAPERS_DENSITIES, sizes)
    for name, n, replicate in pd.MultiIndex.from_product([table.index, sizes, range(replicates)]):
        truth = snpexp.density(name)
        grid = np.linspace(*truth.ppf([0.05, 0.95]), 200)
        low, high = snpexp.estimate(truth.rvs(n, replicate)).band(grid)
        inside = (low <= truth.pdf(grid)) & (truth.pdf(grid) <= high)
        table.loc[name, n] += inside.mean() / replicates
    table.loc["pooled"] = table.mean()
    print(table.round(3))


def speed(replicates: int, sizes: list[int]) -> None:
    """The mean CPU seconds of an estimate and of its first band, and an estimate's peak memory."""
    snpexp.estimate(np.random.default_rng(0).gamma(3, size=300)).ppf(0.5)  # compiles
    rows = []
    for name, case in cases(sizes):
        if name in ("gaussian", "claw", "lognormal", "two boxes"):
            x, start = case.sample(0), time.process_time()
            (best := snpexp.estimate(x)).pdf(x[:2])
            fitted = time.process_time()
            best.band(x[:100])
            row = {"n": case.n, "estimate": fitted - start, "band": time.process_time() - fitted}
            tracemalloc.start()
            snpexp.estimate(x)
            rows.append(row | {"MB": tracemalloc.get_traced_memory()[1] / 1e6})
            tracemalloc.stop()
    print(pd.DataFrame(rows).groupby("n").mean().round(3))


def main() -> None:
    jobs = {
        "accuracy": (accuracy, [100, 1000]),
        "quantiles": (quantiles, [1000]),
        "band": (band, [1000]),
        "speed": (speed, [100, 1000, 10_000, 1_000_000]),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--n", type=int, nargs="+", help="the sample sizes")
    arguments = parser.parse_args()
    job, sizes = jobs[arguments.job]
    job(arguments.replicates, arguments.n or sizes)


if __name__ == "__main__":
    main()
