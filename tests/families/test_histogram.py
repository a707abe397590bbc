import numpy as np
import pytest
from numpy.testing import assert_allclose

from snpexp.families import Context
from snpexp.families.histogram import HistogramFamily


def fit(x, bins):
    return next(HistogramFamily().path(x, [bins], Context()))


@pytest.mark.parametrize("bins", [1, 2, 7, 200])
@pytest.mark.parametrize("decimals", [0, 9])
def test_against_numpy_and_against_refits(bins, decimals):
    x = np.random.default_rng(bins).normal(0, 3, 60).round(decimals)
    heights, edges = np.histogram(x, bins, density=True)
    estimate = fit(x, bins).estimate
    assert_allclose(estimate.pdf((edges[1:] + edges[:-1]) / 2), heights)
    assert_allclose(estimate.pdf([x.min() - 1e-9, x.max(), x.max() + 1e-9]), [0, heights[-1], 0])
    assert estimate.m3 == pytest.approx(heights**2 @ np.diff(edges))
    refits = [fit(np.delete(x, i), bins).estimate.pdf(x[i]) for i in range(x.size)]
    assert fit(x, bins).leave_one_out() == pytest.approx(np.mean(refits))
