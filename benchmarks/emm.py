"""The table of docs/emm.md: python -m benchmarks.emm [MODEL ...] [--replicates R] [--n N].

Every estimate is at the default settings, from a start that is not the truth. Times are CPU time.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from experiments import emm_samples
from snpexp import InputError, emm

LEVEL = 0.05
POWER_SHARE = 8  # the power comes from one in this many of the samples


def gamma(parameters, size, rng):
    shape, scale = parameters
    return rng.gamma(shape, scale, size)


def mixture(parameters, size, rng):
    share, mean1, sd1, mean2, sd2 = parameters
    first = rng.random(size) < share
    return np.where(first, rng.normal(mean1, sd1, size), rng.normal(mean2, sd2, size))


def student(parameters, size, rng):
    location, scale, df = parameters
    return location + scale * rng.standard_t(df, size)


def normal(parameters, size, rng):
    return rng.normal(*parameters, size)


def lognormal(parameters, size, rng):
    return rng.lognormal(*parameters, size)


def equal_variances(parameters, size, rng):
    share, mean1, mean2, sd = parameters
    return mixture([share, mean1, sd, mean2, sd], size, rng)


class Case(NamedTuple):
    simulate: Callable
    start: list[float]
    truth: list[float]
    wrong: Callable
    wrong_start: list[float]


CASES = {
    "sv": Case(*emm_samples.MODELS["sv"], emm_samples.truth("sv"), normal, [0, 1]),
    "orln": Case(*emm_samples.MODELS["orln"], emm_samples.truth("orln"), lognormal, [0, 1]),
    "gamma": Case(gamma, [1, 1], [2, 3], lognormal, [0, 1]),
    "mixture": Case(
        mixture, [0.5, -1, 1, 1, 1], [0.35, -1.5, 0.6, 1.5, 1], equal_variances, [0.5, -1, 1, 1]
    ),
    "t": Case(student, [0, 1, 10], [1, 2, 5], normal, [0, 1]),
    "rare": Case(mixture, [0.2, 3, 1, 0, 1], [0.05, 4, 1, 0, 1], normal, [0, 1]),
}


def attempt(x, simulate, start, seed):
    """The result, or None if the estimate was refused."""
    try:
        return emm.estimate(x, simulate, start, seed=seed)
    except InputError:
        return None


def rejections(results):
    return np.mean([result is not None and result.p_value < LEVEL for result in results])


def covers(result, truth):
    """Whether each interval holds the truth. A refused estimate counts as a miss."""
    low, high = result.interval(1 - LEVEL) if result else (np.nan, np.nan)
    return np.less_equal(low, truth) & np.less_equal(truth, high)


def over_likelihood(name, samples, results):
    if name not in emm.MODELS:
        return ""
    pairs = [
        (result.parameters, emm_samples.maximum_likelihood(name, x))
        for x, result in zip(samples, results, strict=True)
        if result
    ]
    errors = xr.DataArray(np.array(pairs) - CASES[name].truth, dims=["replicate", "by", "rho"])
    ratio = emm_samples.rmse_ratio(errors.isel(by=0), errors.isel(by=1))
    figures = zip(ratio.estimate.values, ratio.se.values, strict=True)
    return ", ".join(f"{value:.2f} ± {se:.2f}" for value, se in figures)


def row(name, n, replicates, seed):
    case, rng = CASES[name], np.random.default_rng([seed, list(CASES).index(name)])
    samples = [case.simulate(case.truth, n, rng) for _ in range(replicates)]
    attempt(samples[0], case.simulate, case.start, rng.spawn(1)[0])  # compile outside the timing
    began = time.process_time()
    results = [attempt(x, case.simulate, case.start, rng) for x in samples]
    seconds = (time.process_time() - began) / replicates
    wrong = [attempt(x, case.wrong, case.wrong_start, rng) for x in samples[::POWER_SHARE]]
    coverage = np.mean([covers(result, case.truth) for result in results], axis=0)
    return [
        f"`{name}`",
        ", ".join(f"{100 * share:.1f}" for share in coverage),
        f"{100 * rejections(results):.1f}",
        f"{100 * rejections(wrong):.0f} ({case.wrong.__name__.replace('_', ' ')})",
        over_likelihood(name, samples, results),
        f"{seconds:.2f}",
        str((results + wrong).count(None)),
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.emm", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--n", type=int, default=1000)
    parser.add_argument("--replicates", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(CASES):
        parser.error(f"unknown model: {', '.join(unknown)}")
    print("| model | coverage, % | J size, % | J power, % | RMSE over ML's | CPU, s | refused |")
    print("| --- " * 7 + "|")
    with threadpool_limits(1):
        for name in arguments.models or CASES:
            cells = row(name, arguments.n, arguments.replicates, arguments.seed)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
