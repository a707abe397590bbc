import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from snpexp.densities import MARRON_WAND, density
from snpexp.errors import InputError

DATA = Path(__file__).parents[1] / "data" / "reference"
REFERENCE = pd.read_csv(DATA / "densities.csv")
NAMED = ["sv", "orln", *MARRON_WAND]
CASES = [
    *((name, {}) for name in NAMED),
    ("sv", {"mean": 3, "variance": 4, "kurtosis": 40}),
    ("sv", {"kurtosis": 3}),
    ("orln", {"N": 2, "rho2": 1, "rho3": 0.3}),
    *(("gamma_difference", {"a": a}) for a in (0.01, 0.1, 0.3, 0.5, 1, 50)),
    ("normal_mixture", {"weights": [0.25, 0.75], "means": [0, 1e3], "sds": [1e-3, 2]}),
]


@pytest.mark.parametrize("name", NAMED)
def test_pdf_and_m3_match_the_reference(name):
    rows = REFERENCE[REFERENCE.density == name].set_index("quantity")
    assert density(name).pdf(rows["at"]["pdf"]) == pytest.approx(
        rows.value["pdf"].values, rel=1e-10
    )
    assert density(name).m3 == pytest.approx(rows.value["int_f2"], rel=1e-10)


def test_marron_wand_components_match_the_reference():
    table = pd.read_csv(DATA / "marron_wand.csv")
    assert list(MARRON_WAND) == list(table.name.unique())
    components = np.concatenate(list(MARRON_WAND.values()))
    np.testing.assert_allclose(components, table[["weight", "mean", "sd"]], atol=1e-13)


@pytest.mark.parametrize(("name", "parameters"), CASES)
def test_pdf_cdf_cf_and_sampler_describe_one_distribution(name, parameters):
    f = density(name, **parameters)
    x = f.rvs(5000, random_state=1)
    assert stats.kstest(x, f.cdf).pvalue > 1e-3
    assert f.outline.table.integral() == pytest.approx(1, abs=1e-11)
    np.testing.assert_allclose(f.outline.cdf(x), f.cdf(x), atol=1e-9)
    assert f.outline.square == pytest.approx(f.m3, rel=1e-9)
    t = np.array([0, 0.5, -2]) / x.std()
    np.testing.assert_allclose(f.outline.table.fourier(t), f.cf(t), atol=1e-9)
    np.testing.assert_allclose(np.exp(1j * np.outer(t, x)).mean(axis=1), f.cf(t), atol=0.05)


@pytest.mark.parametrize(("name", "parameters"), CASES)
def test_limits_shapes_and_round_trips(name, parameters):
    f = density(name, **parameters)
    np.testing.assert_array_equal(f.pdf([-np.inf, np.inf, np.nan]), [0, 0, np.nan])
    np.testing.assert_array_equal(f.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
    assert all(isinstance(value, float) for value in (f.pdf(1), f.cdf(1), f.rvs()))
    assert f.pdf(f.rvs((2, 3))).shape == f.cdf(np.ones((2, 3))).shape == (2, 3)
    for twin in (pickle.loads(pickle.dumps(f)), density(f.name, **f.parameters)):
        np.testing.assert_array_equal(twin.rvs(5, 1), f.rvs(5, np.random.default_rng(1)))


def test_sv_has_the_moments_that_it_is_given():
    f = density("sv", mean=1, variance=2, kurtosis=12)
    u = np.linspace(-2000, 2000, 40_001)
    second, fourth = (np.trapezoid(u**k * f.pdf(1 + u), u) for k in (2, 4))
    assert (second, fourth / second**2) == pytest.approx((2, 12), rel=1e-5)


def test_gamma_difference_against_closed_forms():
    x = np.array([-30, -2, -1e-3, 0, 0.4, 5])
    np.testing.assert_allclose(density("gamma_difference", a=1).pdf(x), stats.laplace.pdf(x))
    np.testing.assert_allclose(
        density("gamma_difference", a=1).cdf(x), stats.laplace.cdf(x), atol=1e-14
    )

    x, order = np.array([1e-40, 1e-19, 1e-5, 0.3, 4]), 0.1 - 0.5
    struve = special.kv(order, x) * special.modstruve(order - 1, x)
    struve += special.kv(order - 1, x) * special.modstruve(order, x)
    np.testing.assert_allclose(density("gamma_difference", a=0.1).cdf(x), (1 + x * struve) / 2)
    assert (
        density("gamma_difference", a=0.25).m3
        == density("gamma_difference", a=0.5).pdf(0)
        == np.inf
    )


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("trimodel", {}, 'Did you mean "trimodal"'),
        ("cauchi", {}, 'Did you mean "cauchy"'),
        ("scipy.stats.poisson", {"mu": 1}, "unknown continuous"),
        (3, {}, "must be a string"),
        ("claw", {"a": 1}, "takes no parameters"),
        ("sv", {"kurtosys": 5}, 'Did you mean "kurtosis"'),
        ("sv", {"kurtosis": 2}, "kurtosis must be"),
        ("orln", {"N": 2.5}, "whole number"),
        ("gamma_difference", {}, "needs a value for a"),
        ("gamma_difference", {"a": "0.1"}, "a must be"),
        ("gamma_difference", {"a": np.nan}, "a must be"),
        ("t", {"df": -1}, "not defined for df = -1"),
        ("normal_mixture", {"weights": [0.5, 0.4], "means": [0, 1], "sds": [1, 1]}, "add up to 1"),
        ("normal_mixture", {"weights": [1], "means": [0, 1], "sds": [1]}, "equally long"),
        ("normal_mixture", {"weights": [1], "means": [0], "sds": [0]}, r"sds\[0\] must be"),
        ("normal_mixture", {"weights": 1, "means": [0], "sds": [1]}, "must be a list"),
    ],
)
def test_bad_input_names_its_cause(name, parameters, message):
    with pytest.raises(InputError, match=message):
        density(name, **parameters)
