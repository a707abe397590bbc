"""Tune the constants of snpexp/blend/prior.py on the densities of benchmarks/shapes.py.

    python -m benchmarks.weights CACHE [--cases 690] [--replicates 6]

The first run makes every fit and keeps its heights in the file CACHE: about 6 minutes and 1.5 GB.
Tuning on the cache then takes a minute. A quarter of the cases are kept back as a check.
"""

import argparse
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.signal import find_peaks
from scipy.special import softmax

from benchmarks.shapes import SIZES, Case, random_case
from snpexp.blend import prior
from snpexp.blend.outliers import set_aside
from snpexp.blend.weights import short_list
from snpexp.fitting.distribution import UNBOUNDED
from snpexp.fitting.scale import standardise
from snpexp.kernel import KernelDensity, bandwidth

MSE_SHARE = 0.7  # of the objective; the rest is the squared Hellinger distance
LOSING = 1.5  # the charge on the squared log of a case's MSE over about that of Sheather–Jones
BUMPY = 1.0  # the charge on the squared weight of the members with too many modes
RIDGE = np.array([1e-4, 3e-3, 1e-3])  # on a trait's three entries


class Trial(NamedTuple):
    """One sample's short list. ``features`` @ the constants gives the log weights."""

    case: int
    features: np.ndarray
    heights: np.ndarray
    bumpy: np.ndarray
    truth: np.ndarray
    widths: np.ndarray
    kernel_losses: np.ndarray


def modes(heights: np.ndarray) -> int:
    """The peaks that stand a twentieth of the highest above their valleys."""
    return len(find_peaks(np.r_[0, heights, 0], prominence=0.05 * heights.max())[0])


def losses(heights: np.ndarray, truth: np.ndarray, widths: np.ndarray) -> np.ndarray:
    return np.array([(heights - truth) ** 2, (np.sqrt(heights) - np.sqrt(truth)) ** 2]) @ widths


def trial(case: Case, replicate: int) -> Trial:
    x = case.sample(replicate)
    scale, nodes = standardise(set_aside(np.sort(x))[0])
    listed = short_list(nodes, UNBOUNDED, length=110, margin=11)
    rows = list(prior.TRAITS)
    features = np.zeros((len(listed), 2 + 3 * len(rows)))
    for row, (member, count) in zip(features, listed, strict=True):
        row[:2] = member.fit.loglik, min(count, prior.MAX_MODES)
        for trait, factors in prior.terms(member.traits, member.fit.parameters, nodes.n):
            row[2:].reshape(-1, 3)[rows.index(trait)] += factors
    grid = scale.forward(case.grid)
    heights = np.array([member.fit.density.pdf(grid) for member, _ in listed]) / scale.width
    kernel = KernelDensity(x, bandwidth(x, "sheather_jones")).pdf(case.grid).clip(0)
    return Trial(
        case.number,
        (features - features[0]).astype(np.float32),
        heights.clip(1e-20).astype(np.float32),
        np.array([count for _, count in listed]) > modes(case.heights),
        case.heights,
        case.widths,
        losses(kernel, case.heights, case.widths),
    )


def evaluate(trials: list[Trial], constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's MSE, squared Hellinger distance and squared bumpy weight, with gradients."""
    values, gradients = np.empty((len(trials), 3)), np.empty((len(trials), 3, constants.size))
    for i, one in enumerate(trials):
        weights = softmax(one.features @ constants) + 1e-12
        blend, bumpy = weights.astype(np.float32) @ one.heights, weights @ one.bumpy
        values[i] = *losses(blend, one.truth, one.widths), bumpy**2
        pulls = np.array([2 * (blend - one.truth), 1 - np.sqrt(one.truth / blend)]) * one.widths
        slopes = np.vstack([pulls.astype(np.float32) @ one.heights.T, 2 * bumpy * one.bumpy])
        gradients[i] = (slopes - (slopes @ weights)[:, None]) * weights @ one.features
    return values, gradients


def tune(trials: list[Trial], start: np.ndarray, steps: int) -> np.ndarray:
    """The constants with the least geometric mean loss, at a charge for bad cases and for bumps."""
    case = pd.factorize(np.array([one.case for one in trials]))[0]
    kernel = np.bincount(case, [one.kernel_losses[0] for one in trials])
    ridge = np.r_[0, 0, 0, 0, 0, np.tile(RIDGE, len(prior.TRAITS) - 1)]
    # In these coordinates, a unit step in any direction moves the log weights about equally.
    spread = sum(
        np.cov(one.features.T, aweights=softmax(one.features @ start), ddof=0) for one in trials
    )
    axes = 3 * np.linalg.inv(np.linalg.cholesky(spread / len(trials) + 0.02 * np.eye(start.size))).T

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        constants = start + axes @ step
        values, gradients = evaluate(trials, constants)
        mse, hellinger = (np.bincount(case, values[:, j]) for j in range(2))
        excess = np.maximum(np.log(mse / kernel) + 0.1, 0)
        value = MSE_SHARE * np.log(mse) + (1 - MSE_SHARE) * np.log(hellinger) + LOSING * excess**2
        factors = np.array([(MSE_SHARE + 2 * LOSING * excess) / mse, (1 - MSE_SHARE) / hellinger])
        gradient = np.einsum("ji,ijk->k", factors[:, case], gradients[:, :2]) / mse.size
        gradient += BUMPY * gradients[:, 2].mean(axis=0) + 2 * ridge * constants
        return value.mean() + BUMPY * values[:, 2].mean() + ridge @ constants**2, gradient @ axes

    found = minimize(objective, 0 * start, jac=True, method="BFGS", options={"maxiter": steps})
    return start + axes @ found.x


def report(name: str, trials: list[Trial], constants: np.ndarray) -> None:
    cases = [one.case for one in trials]
    ours = pd.DataFrame(evaluate(trials, constants)[0][:, :2]).groupby(cases).sum()
    ratios = ours / pd.DataFrame([one.kernel_losses for one in trials]).groupby(cases).sum()
    blends = (softmax(one.features @ constants) @ one.heights for one in trials)
    bumpy = [modes(blend) > modes(one.truth) for blend, one in zip(blends, trials, strict=True)]
    mse, hellinger = np.exp(np.log(ratios).mean())
    print(
        f"{name}: over Sheather–Jones, MSE {mse:.3f} and squared Hellinger {hellinger:.3f}; "
        f"{np.mean(ratios[0] > 1.1):.1%} of cases over 1.1; {np.mean(bumpy):.1%} bumpy"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path)
    parser.add_argument("--cases", type=int, default=690)
    parser.add_argument("--replicates", type=int, default=6)
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()

    if not arguments.cache.exists():
        cases = map(random_case, range(arguments.cases))
        made = [tuple(trial(case, r)) for case in cases for r in range(arguments.replicates)]
        arguments.cache.write_bytes(pickle.dumps(made))
    trials = [Trial(*fields) for fields in pickle.loads(arguments.cache.read_bytes())]
    kept_back = [one for one in trials if one.case // len(SIZES) % 4 == 3]
    used = [one for one in trials if one.case // len(SIZES) % 4 != 3]

    current = np.r_[prior.SHARPNESS, prior.PER_MODE, np.ravel(list(prior.TRAITS.values()))]
    tuned = tune(used, current, arguments.steps).round(2)
    for label, constants in (("current", current), ("tuned", tuned)):
        report(f"{label}, tuning cases", used, constants)
        report(f"{label}, cases kept back", kept_back, constants)
    print(f"SHARPNESS = {tuned[0]}\nPER_MODE = {tuned[1]}")
    for trait, row in zip(prior.TRAITS, tuned[2:].reshape(-1, 3).tolist(), strict=True):
        print(f'    "{trait}": {tuple(entry + 0.0 for entry in row)},')


if __name__ == "__main__":
    main()
