"""What all families share may change only with ``METHODS_REVISION``.

No figure here comes from a search, so a new revision of a family leaves them all as they are.
After raising the revision, store its figures with ``python -m tests.test_revision``.
"""

import numpy as np

import snpexp
from snpexp import kernel, losses
from snpexp.densities import MARRON_WAND
from snpexp.selection import folds, rules
from snpexp.study.design import Truth
from tests import pinned

NAME = f"methods-revision{snpexp.METHODS_REVISION}"
DENSITIES = {name: {} for name in ("sv", "orln", *MARRON_WAND)}
DENSITIES |= {"gamma_difference": {"a": 0.7}, "t": {"df": 5}}


def samplers():
    """The ends of a study's samples, which show its random streams too."""
    truths = [Truth(name, name, parameters) for name, parameters in DENSITIES.items()]
    return {f"sample {truth.name}": truth.draw(7, 50, 3)[[0, 1, -1]] for truth in truths}


def bandwidths_and_losses():
    found, x = {}, np.random.RandomState(1).normal(size=200)  # a frozen stream
    theta = np.array([8.0, 1, -2, 0.5, 3])
    series = snpexp.SNPFit(0.1, 0.9, theta * np.sqrt((1 - 1e-5) / (theta @ theta)), 0.0, True)
    for name in ("sv", "claw"):
        truth = snpexp.density(name)
        found[f"distances {name} series"] = losses.distances(series, truth)
        found[f"kl {name}"] = losses.kl(series, truth)
        found[f"quantile {name}"] = losses.quantile(series, truth, 0.05)
    for rule in kernel.BASELINES:
        estimate = kernel.baseline(rule, x, truth)
        found[f"bandwidth {rule}"] = estimate.bandwidth
        found[f"distances claw {rule}"] = losses.distances(estimate, truth)
    return found


def blocks():
    cases = [(25, 0.1), (100, 0.29), (905, 0.1)]
    return {f"blocks {case}": [block.stop for block in folds.blocks(*case)] for case in cases}


def choices():
    """Each rule's choice on curves that fall and then wander, as real ones do."""
    rng, index, found = np.random.RandomState(2), np.arange(13), []
    for _ in range(20):
        trend = np.exp(-index / rng.uniform(1, 4))
        names = ("bic", "aic", "cvl", "risk", "cv_loglik")
        curves = {name: trend + 0.02 * rng.normal(size=13).cumsum() for name in names}
        curves["cv_loglik"] *= -1
        curves["fold_m1"] = trend[:, None] + 0.1 * rng.normal(size=(13, 10))
        curves["fold_m2"] = 0.5 + 0.02 * rng.normal(size=(13, 10))
        curves["cvh"] = (curves["fold_m1"] - 2 * curves["fold_m2"]).mean(axis=1)
        found.append(rules.Curves(200, index, curves))
    return {
        f"choices {name}": np.array([rules.choose(rule, curves) for curves in found], float)
        for name, rule in rules.RULES.items()
    }


def results():
    return samplers() | bandwidths_and_losses() | blocks() | choices()


def test_results_are_those_of_this_revision():
    pinned.check(NAME, results(), tolerance=1e-6)


if __name__ == "__main__":
    pinned.store(NAME, results())
