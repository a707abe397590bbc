"""The SNP search for likelihood and speed, beside SciPy, on samples drawn afresh."""

import resource
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import snpexp
from benchmarks.baseline import scipy_path
from benchmarks.timing import PAPER_DENSITIES, timed
from snpexp import losses
from snpexp.densities import MARRON_WAND, Density
from snpexp.families import Context
from snpexp.families.snp import SNPFamily
from snpexp.selection import folds
from snpexp.selection.folds import FULL, Fold

Generator = np.random.Generator
CLOSE = 0.5  # in log-likelihood; one more degree costs about 3 under BIC

AWKWARD: dict[str, Callable[[int, Generator], np.ndarray]] = {
    "t2": lambda n, rng: rng.standard_t(2, n),
    "t3": lambda n, rng: rng.standard_t(3, n),
    "cauchy": lambda n, rng: rng.standard_cauchy(n),
    "lognormal": lambda n, rng: rng.lognormal(size=n),
    "uniform": lambda n, rng: rng.uniform(size=n),
    "rounded": lambda n, rng: rng.gamma(4, size=n).round(1),
    "counts": lambda n, rng: rng.poisson(8, n).astype(float),
    "outliers": lambda n, rng: np.r_[rng.normal(size=n - 2), rng.uniform(-100, 100, 2)],
    "clusters": lambda n, rng: rng.normal(rng.choice(rng.uniform(0, 100, 4), n)),
}


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""


def draw(names: Iterable[str], sizes: tuple[int, ...], rng: Generator) -> list[np.ndarray]:
    samplers = [AWKWARD.get(name) or snpexp.density(name).rvs for name in names]
    return [sampler(n, rng) for sampler in samplers for n in sizes]


def score(title: str, samples: list[np.ndarray], max_K: int, target: str) -> Iterator[Row]:
    """Gaps to the best of all the searches, which include a thorough one on −x."""

    def logliks(x: np.ndarray, search: str = "default") -> np.ndarray:
        return np.array([fit.loglik for fit in snpexp.fit_path(x, max_K, search=search)])

    runs = {
        "default": logliks,
        "SciPy": partial(scipy_path, max_K=max_K),
        "local": partial(logliks, search="local"),
        "thorough": lambda x: logliks(-x, "thorough"),
    }
    found, seconds = {name: [] for name in runs}, dict.fromkeys(runs, 0.0)
    for x in samples:
        for name, run in runs.items():
            start = time.process_time()
            found[name].extend(run(x))
            seconds[name] += time.process_time() - start
    best = np.max(list(found.values()), axis=0)
    for name in runs:
        gap = best - found[name]
        yield Row(
            f"{title}: {name}",
            f"{np.mean(gap <= CLOSE):.1%} close, mean gap {gap.mean():.3f}, worst {gap.max():.1f}, "
            f"{seconds['SciPy'] / seconds[name]:.2f}x SciPy",
            target if name == "default" else "",
        )


def quality(rng: Generator) -> Iterator[Row]:
    paper = draw(PAPER_DENSITIES, (400, 900, 2500), rng)
    yield from score("paper's densities", paper, 24, "99%, mean gap 0.02, 8x")
    yield from score("n = 2,500, K ≤ 50", draw(PAPER_DENSITIES, (2500,), rng), 50, "99%")
    yield from score("Marron–Wand", draw(MARRON_WAND, (200, 2000), rng), 24, "99%")
    yield from score("awkward data", draw(AWKWARD, (100, 700, 5000), rng), 24, "99%")


def heavy_tails(rng: Generator) -> Iterator[Row]:
    samples = draw(["t2", "t3", "lognormal", "cauchy"], (30_000, 100_000), rng)
    yield from score("heavy tails, n = 30,000 and 100,000", samples, 24, "95%, worst 5, 5x")


def fit_fold(x: np.ndarray, fold: Fold, max_K: int) -> tuple[list[snpexp.SNPFit], np.ndarray]:
    """The fits of one fold, and the mean of each over the points left out."""
    path = list(folds.fit_fold(SNPFamily(), x, fold, range(max_K + 1), "fast", Context()))
    return [fit.estimate for fit, _ in path], np.array([scores["m2"] for _, scores in path])


def whole_sample(truth: Density, x: np.ndarray, max_K: int) -> None:
    """All of a study's SNP work for one sample."""
    for fold in [FULL, *folds.block_folds(x.size, 0.1)]:
        for fit in fit_fold(x, fold, max_K)[0]:
            (losses.distances if fold == FULL else losses.mse)(fit, truth)


def speed(rng: Generator) -> Iterator[Row]:
    truths = [snpexp.density(name) for name in PAPER_DENSITIES]
    cases = [(truth, truth.rvs(900, rng)) for truth in truths]
    ours = sum(timed(partial(whole_sample, truth, x, 24), 2) for truth, x in cases)
    theirs = sum(timed(partial(scipy_path, x, 24), 2) for _, x in cases)
    yield Row("a whole sample, n = 900, K ≤ 24", f"{ours / theirs:.1f} SciPy paths", "7")

    large, huge = draw(["sv", "trimodal"], (10**5,), rng), draw(["sv", "trimodal"], (10**6,), rng)
    ours, more = (sum(timed(partial(snpexp.fit_path, x, 24)) for x in xs) for xs in (large, huge))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    theirs = sum(timed(partial(scipy_path, x, 24), 1) for x in large)
    yield Row("fit_path, n = 100,000", f"{theirs / ours:.0f}x SciPy", "10x")
    yield Row("fit_path, n = 10⁶", f"{more / ours:.1f} times that at 100,000", "12")
    yield Row("this process's peak memory, up to n = 10⁶", f"{peak:.0f} MB", "500 MB")


def leave_one_out(rng: Generator) -> Iterator[Row]:
    """The fast estimate's optimism over that of n refits, with its error over the samples."""
    optimisms = []
    for x in draw(PAPER_DENSITIES, (200,) * 4, rng):
        fits, fast = fit_fold(x, FULL, 16)
        refits = [fit_fold(x, Fold("point", i), 16)[1] for i in range(x.size)]
        in_sample = np.array([fit.pdf(x).mean() for fit in fits])
        left_out = [fast, np.mean(refits, axis=0)]
        optimisms.append((in_sample - left_out) * x.std())
    fast, refit = np.swapaxes(optimisms, 0, 1)
    ratio = fast.mean(axis=0) / refit.mean(axis=0)
    error = (fast - ratio * refit).std(axis=0, ddof=1) / len(fast) ** 0.5 / refit.mean(axis=0)
    for K in (4, 8, 16):
        yield Row(
            f"fast CVL's optimism, K = {K}",
            f"{ratio[K]:.3f} ± {error[K]:.3f} of refit's",
            "0.9 to 1.1",
        )
