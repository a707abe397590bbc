import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import snpexp
from snpexp import blend, mixture, snp, spline
from snpexp.blend import uncertainty
from snpexp.blend.automatic import snp_blend
from snpexp.kernel import KernelDensity

RNG = np.random.default_rng(7)
SAMPLES = {
    "normal": RNG.normal(size=20),
    "gamma": RNG.gamma(2, size=300),
    "t": RNG.standard_t(3, size=1000),
    "uniform": RNG.uniform(-3, -2, size=200),
    "far apart": np.r_[RNG.normal(size=80), RNG.normal(1e4, size=80)],
    "rounded": RNG.normal(50, 3, size=500).round(),
    "censored": np.minimum(RNG.laplace(size=300), 1),
}
every_sample = pytest.mark.parametrize("x", SAMPLES.values(), ids=SAMPLES)


@every_sample
def test_it_is_a_distribution(x):
    best = snpexp.estimate(x)
    ends = best.ppf([1e-12, 1 - 1e-12])
    grid = np.unique(
        np.r_[ends, best.landmarks(), best.ppf(np.linspace(1e-3, 1 - 1e-3, 99))].clip(*ends)
    )
    masses = integrate.fixed_quad(
        lambda u: np.diff(grid)[:, None] * best.pdf(grid[:-1, None] + np.outer(np.diff(grid), u)),
        0,
        1,
        n=20,
    )[0]
    below = np.append(0, masses.cumsum())
    steps = sum(mass * (grid >= at) for at, mass in best.atoms.items())
    assert_allclose(best.cdf(grid), below + steps, atol=1e-6)
    assert_allclose(best.cdf(grid) + best.sf(grid), 1, atol=1e-12)
    assert best.outline.table.integral() + sum(best.atoms.values()) == pytest.approx(1, abs=1e-7)
    q = np.linspace(0.01, 0.7, 30)
    assert_allclose(best.cdf(best.ppf(q)), q, atol=1e-10)
    assert_allclose(best.isf(1 - q), best.ppf(q), rtol=1e-9)
    draws = best.rvs(20_000, random_state=0)
    assert best.mean() == pytest.approx(draws.mean(), abs=0.03 * x.std())
    assert best.std() == pytest.approx(x.std(), rel=0.3)


@every_sample
def test_it_is_free_of_units_and_of_order(x):
    best, q = snpexp.estimate(x), np.linspace(0.01, 0.99, 21)
    assert_array_equal(snpexp.estimate(x[::-1]).pdf(x), best.pdf(x))
    for factor in (1e-100, 7.3, 1e100):
        assert_allclose(snpexp.estimate(factor * x).ppf(q) / factor, best.ppf(q), rtol=1e-5)


@every_sample
def test_without_bounds_it_is_free_of_the_origin(x):
    near, far = (snpexp.estimate(x + shift, (-np.inf, np.inf)) for shift in (0, 1000.5))
    assert_allclose(far.pdf(x + 1000.5), near.pdf(x), rtol=1e-3)


@every_sample
def test_it_is_saved_bit_for_bit(x):
    best = snpexp.estimate(x)
    text = best.to_json()
    json.loads(text, parse_constant=pytest.fail)
    for restored in (snpexp.DensityEstimate.from_json(text), pickle.loads(pickle.dumps(best))):
        assert_array_equal(restored.logpdf(x), best.logpdf(x))
        assert_array_equal(restored.ppf([0.1, 0.95]), best.ppf([0.1, 0.95]))
        assert (restored.atoms, restored.weights) == (best.atoms, best.weights)


@pytest.mark.parametrize("text", ["", "[1]", "{}", '{"format": 2}', '{"format": 1, "standard": 3}'])
def test_other_json_is_refused(text):
    with pytest.raises(snpexp.InputError, match="not the JSON of an estimate"):
        snpexp.DensityEstimate.from_json(text)


def test_shapes_and_special_values_are_as_in_scipy():
    best = snpexp.estimate(SAMPLES["t"])
    for method in (best.pdf, best.logpdf, best.cdf, best.sf, best.ppf, best.isf):
        assert isinstance(method(0.3), float)
        assert method(np.full((2, 3), 0.3)).shape == (2, 3)
        assert method([]).shape == (0,)
        assert np.isnan(method(np.nan))
    assert_array_equal(best.ppf([-1, 0, 1, 2]), [np.nan, -np.inf, np.inf, np.nan])
    assert_array_equal(best.cdf([-np.inf, np.inf]), [0, 1])
    assert np.isfinite(best.logpdf([-1e200, 1e200])).all()
    assert best.rvs((2, 3), np.random.RandomState(0)).shape == (2, 3)


def test_it_is_the_weighted_average_of_the_members_that_it_names():
    best, t = snpexp.estimate(SAMPLES["t"], (None, None)), np.linspace(-3, 3, 13)
    assert_allclose(sum(w * member.pdf(t) for w, member in best.members), best.pdf(t), rtol=2e-3)
    assert sum(best.weights.values()) == pytest.approx(1)
    assert "1,000 points" in repr(best)


@pytest.mark.parametrize(
    ("name", "n", "most"),
    [("gaussian", 200, 0.8), ("claw", 1000, 0.6), ("expon", 300, 0.25), ("uniform", 300, 0.4)],
)
def test_it_beats_sheather_jones(name, n, most):
    truth, errors = snpexp.density(name), np.zeros(2)
    grid = np.linspace(-4, 8, 6001) + 1e-4
    for seed in range(8):
        x = truth.rvs(n, seed)
        kernel = KernelDensity(x, snpexp.bandwidth(x, "sheather_jones"))
        for j, found in enumerate([snpexp.estimate(x, (None, None)), kernel]):
            errors[j] += np.sum((found.pdf(grid) - truth.pdf(grid)) ** 2)
    assert errors[0] < most * errors[1]


def test_a_large_sample_is_fitted_closely():
    truth = stats.halfcauchy()
    x, t = truth.rvs(200_000, random_state=0), np.geomspace(0.01, 100, 30)
    assert_allclose(snpexp.estimate(x, (None, None)).pdf(t), truth.pdf(t), rtol=0.06)


def test_a_support_is_exact(monkeypatch):
    monkeypatch.setattr(uncertainty, "MOST_REFITS", 3)
    x = np.random.default_rng(0).beta(1, 3, 60) + 2
    best = snpexp.estimate(x, support=(2, 3))
    outside = np.nextafter([2, 3], [0, 9])
    assert_array_equal(
        [best.pdf(outside), best.cdf([2, 3]), best.ppf([0, 1])], [[0, 0], [0, 1], [2, 3]]
    )
    assert_array_equal(best.band(outside), 0)
    assert best.outline.table.integral() == pytest.approx(1, abs=1e-7)
    assert best.pdf(2) == pytest.approx(3, rel=0.35)


def test_zero_is_a_bound_only_for_data_that_come_near_it():
    x = SAMPLES["gamma"]
    assert snpexp.estimate(x).support() == (0, np.inf)
    assert snpexp.estimate(-x).support() == (-np.inf, 0)
    assert snpexp.estimate(x + 100).support() == (-np.inf, np.inf)
    assert snpexp.estimate(x, (-np.inf, np.inf)).cdf(0) > 0


@pytest.mark.parametrize(
    ("x", "support", "message"),
    [
        (np.arange(9), None, "10 to 1,000,000 points"),
        (np.arange(100) % 5, None, "discrete"),
        ([*range(20), np.nan], None, "NaN"),
        (np.arange(20), (1, 30), "1 of the values, such as 0, lie outside"),
        (np.arange(20), (30, 0), "from low to high"),
        (np.arange(20), (0, np.nan), "from low to high"),
        (np.arange(20), 0, "two numbers"),
        (np.arange(20), "09", "two numbers"),
        (10.0 ** np.r_[-20:0, 40:46], None, "fit their logarithms"),
    ],
)
def test_bad_input_is_named(x, support, message):
    with pytest.raises(snpexp.InputError, match=message):
        snpexp.estimate(x, support)


def test_quantile_intervals_cover():
    truth, q, covered = stats.gumbel_r(), [0.05, 0.5, 0.95], []
    for seed in range(30):
        best = snpexp.estimate(truth.rvs(200, random_state=seed))
        low, high = best.quantile_interval(q, level=0.8)
        assert np.all((low < best.ppf(q)) & (best.ppf(q) < high))
        covered.append((low < truth.ppf(q)) & (truth.ppf(q) < high))
    assert 0.72 < np.mean(covered) < 0.95
    with pytest.raises(snpexp.InputError, match="level must be"):
        best.quantile_interval(q, level=95)


def test_the_band_holds_the_estimate_and_the_truth_and_is_not_wide():
    truth, t = snpexp.density("bimodal"), np.linspace(-2, 2, 41)
    best = snpexp.estimate(truth.rvs(1000, 0))
    (low, high), (inner_low, inner_high) = best.band(t), best.band(t, level=0.5)
    assert np.all(np.diff([low, inner_low, best.pdf(t), inner_high, high], axis=0) > 0)
    assert np.mean((low < truth.pdf(t)) & (truth.pdf(t) < high)) > 0.8
    assert np.mean(high - low) < 0.1


def test_snp_blend_averages_snps_own_fits():
    x = SAMPLES["gamma"][:150]
    fits = snpexp.fit_path(x, 6)
    weights = np.exp([(fit.loglik - 2.2 * (fit.K + 2)) / 3 for fit in fits])
    expected = np.average([fit.pdf(x) for fit in fits], axis=0, weights=weights)
    assert_allclose(snp_blend(x, 6).pdf(x), expected, rtol=5e-3)


def test_a_blends_revision_includes_its_members():
    for name, family in {"mixture": mixture, "spline": spline, "snp": snp}.items():
        assert f"{name} {family.REVISION}" in blend.REVISION
    assert f"snp {snp.REVISION}" in blend.SNP_REVISION


def test_it_imports_nothing_heavy():
    code = (
        "import sys, snpexp; snpexp.estimate; "
        "assert not {'xarray', 'dask', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
