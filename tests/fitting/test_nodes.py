import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from snpexp.fitting.nodes import Nodes
from snpexp.fitting.scale import Rescaled, Scale, bending_gain, normalising_scale, standardise
from snpexp.mixture.density import Mixture


def test_a_small_sample_is_its_own_nodes():
    nodes = Nodes.of(np.array([3.0, 1, 3, 2]))
    assert_array_equal([nodes.values, nodes.weights], [[1, 2, 3], [1, 1, 2]])


@pytest.mark.parametrize("truth", [stats.norm(), stats.cauchy(), stats.gamma(1.5)])
@pytest.mark.parametrize("n", [1000, 200_000])
def test_nodes_keep_the_extremes_the_moments_and_the_likelihood(truth, n):
    x = truth.rvs(n, random_state=1)
    nodes = Nodes.of(x)
    assert nodes.values.size < 30 * n ** (1 / 3)
    assert np.all(np.diff(nodes.values) > 0)
    assert (nodes.values[0], nodes.values[-1], nodes.n) == (x.min(), x.max(), n)
    assert nodes.weights @ nodes.values**3 == pytest.approx(np.sum(x**3), rel=1e-9)
    assert nodes.weights @ truth.logpdf(nodes.values) == pytest.approx(
        truth.logpdf(x).sum(), abs=0.5
    )


@pytest.mark.parametrize("truth", [stats.lognorm(1), stats.lognorm(4), stats.johnsonsu(1, 0.7)])
def test_the_scale_makes_a_sample_normal_where_one_can(truth):
    x = truth.rvs(2000, random_state=2)
    standard, nodes = standardise(x)
    scale = normalising_scale(nodes)
    y = scale.forward(standard.forward(x))
    assert stats.kstest(stats.zscore(y), "norm").statistic < 0.025
    assert bending_gain(nodes, scale) > 100


def test_a_normal_on_a_bent_scale_is_johnsons_distribution():
    ours = Rescaled(Mixture([[1], [-0.5], [0.5]]), Scale(3, 2, bent=True))
    theirs = stats.johnsonsu(1, 2, loc=3, scale=2)
    x, q = np.linspace(-30, 15, 40), np.array([0, 1e-9, 0.01, 0.5, 0.99, 1, 2, np.nan])
    for method in ("pdf", "logpdf", "cdf", "sf"):
        assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), rtol=1e-6, atol=1e-14)
    for method in ("ppf", "isf"):
        assert_allclose(getattr(ours, method)(q), getattr(theirs, method)(q), rtol=1e-6)
    for method in ("mean", "var", "std", "median"):
        assert getattr(ours, method)() == pytest.approx(getattr(theirs, method)())
    assert ours.moment(3) == pytest.approx(theirs.moment(3))
    assert ours.interval(0.9) == pytest.approx(theirs.interval(0.9))
    assert stats.kstest(ours.rvs(5000, random_state=0), theirs.cdf).pvalue > 0.01
