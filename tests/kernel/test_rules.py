from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import pdist
from scipy.special import eval_hermitenorm
from scipy.stats import norm

from snpexp.densities import density
from snpexp.errors import InputError
from snpexp.kernel import RULES, KernelDensity, NoBandwidth, bandwidth, baseline
from snpexp.kernel.pairs import PairSums
from snpexp.losses import distances

DATA = Path(__file__).parents[1] / "data" / "reference"
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e9),
    "clusters": lambda rng, n: rng.normal(size=n) + 1e3 * (np.arange(n) % 3),
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "jittered": lambda rng, n: rng.normal(size=n).round(1) + 1e-5 * rng.normal(size=n),
    "pole": lambda rng, n: density("gamma_difference", a=0.2).rvs(n, rng),
}


def draw(shape, n):
    return SHAPES[shape](np.random.default_rng(n), n)


def pair_sum(x, g, order):
    u = pdist(x[:, None]) / np.asarray(g)[..., None]
    return 2 * (eval_hermitenorm(order, u) * np.exp(-(u**2) / 2)).sum(axis=-1) / np.sqrt(2 * np.pi)


def criterion(rule, x, h):
    n, g = x.size, np.sqrt(2) * h
    if rule == "bcv":
        return norm.pdf(0) / (n * g) + h**4 * pair_sum(x, g, 4) / (4 * n**2 * g**5)
    left_out = pair_sum(x, h, 0) / (n * (n - 1) * h)
    return (n * norm.pdf(0) + pair_sum(x, g, 0)) / (n**2 * g) - 2 * left_out


@pytest.mark.parametrize(("sample", "rule", "h"), pd.read_csv(DATA / "bandwidths.csv").values)
def test_rules_match_the_reference_in_any_units(sample, rule, h):
    x = np.loadtxt(DATA / f"{sample}.txt")
    for unit in (1, 1e-7, -1e7):
        assert bandwidth(x * unit, rule) / abs(unit) == pytest.approx(h, rel=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [0, 2, 4, 6])
def test_pair_sums_match_direct_sums(shape, order):
    x, g = draw(shape, 200), np.geomspace(1e-6, 1e4, 40)
    np.testing.assert_allclose(PairSums(x)(g, order), pair_sum(x, g, order), rtol=1e-7, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [3, 10, 45])
@pytest.mark.parametrize("rule", ["lscv", "bcv"])
def test_the_right_local_minimum_is_chosen(rule, shape, n):
    x = draw(shape, n)
    gaps = np.diff(np.unique(x))
    grid = np.geomspace(gaps.min() / 10, 5 * np.ptp(x), 800)
    values = criterion(rule, x, grid)
    dips = np.flatnonzero((values[1:-1] < values[:-2]) & (values[1:-1] < values[2:]))
    minima = [
        minimize_scalar(lambda h: criterion(rule, x, h), tuple(grid[j : j + 3]), tol=1e-9)
        for j in dips
    ]
    if not minima:
        with pytest.raises(NoBandwidth, match="no local minimum"):
            bandwidth(x, rule)
    else:
        chosen = minima[0] if rule == "bcv" else min(minima, key=lambda found: found.fun)
        assert bandwidth(x, rule) == pytest.approx(chosen.x, rel=1e-6)


@pytest.mark.parametrize("rule", sorted(set(RULES) - {"park_marron"}))  # its pilot uses the sd
def test_it_hardly_matters_how_far_an_outlier_is(rule):
    x = draw("normal", 500)
    near, far = (bandwidth(np.append(x, outlier), rule) for outlier in (1e7, 1e15))
    assert near == pytest.approx(far, rel=1e-5)


@pytest.mark.parametrize(
    "truth",
    [*map(density, ("gaussian", "claw", "cauchy")), density("gamma_difference", a=0.1)],
    ids=repr,
)
def test_no_bandwidth_beats_the_best(truth):
    x = truth.rvs(80, 2)
    best = baseline("best", x, truth)
    others = best.bandwidth * np.append(np.geomspace(0.01, 100, 40), [0.9999, 1.0001])
    risks = [distances(KernelDensity(x, h), truth).risk for h in others]
    assert distances(best, truth).risk < min(risks)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("lscv", "no local minimum; ties"),
        ("sheather_jones", "interquartile range"),
        ("silverman", "interquartile range"),
        ("chiu", "no crossing.*90 of the 100 values are equal"),
        ("davis", "no crossing"),
    ],
)
def test_a_rule_without_an_answer_says_why(rule, cause):
    with pytest.raises(NoBandwidth, match=cause):
        bandwidth(np.append(np.zeros(90), draw("normal", 10) + 5), rule)


@pytest.mark.parametrize(
    ("x", "rule", "options", "message"),
    [
        ([1, 2, 4], "lcsv", {}, 'Did you mean "lscv"'),
        ([1, 2, 4], "best", {}, "needs the true density"),
        ([1, 2, np.nan], "lscv", {}, "NaN"),
        ([1, 2, 4], "chiu", {}, "more than 3 points"),
        ([1, 2, 4], "chiu", {"chiu_constant": 0.5}, "chiu_constant"),
    ],
)
def test_bad_input_names_its_cause(x, rule, options, message):
    with pytest.raises(InputError, match=message):
        bandwidth(x, rule, **options)


@pytest.mark.parametrize(("a", "n"), [(0.1, 100), (0.1, 1000), (2.0, 1000)])
def test_chius_l1_error_matches_an_independent_simulation(a, n):
    row = pd.read_csv(DATA / "chiu_simulation.csv").set_index(["a", "n"]).loc[a, n]
    truth = density("gamma_difference", a=a)
    errors = [distances(baseline("chiu", truth.rvs(n, seed)), truth).l1 for seed in range(15)]
    noise = np.hypot(row.l1_se, np.std(errors, ddof=1) / np.sqrt(len(errors)))
    assert abs(np.mean(errors) - row.mean_l1) < 3 * noise
