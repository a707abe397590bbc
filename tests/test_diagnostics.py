import numpy as np
import pytest
from scipy import stats

import snpexp
from snpexp.diagnostics import dependence, doubts


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_counts_get_a_smooth_fit_and_a_warning(rng):
    x = rng.poisson(5, 600)
    with pytest.warns(UserWarning, match="spikes at the ties"):
        curves = snpexp.select(x, max_K=14)
    fit = snpexp.fit(x, int(curves.selected_K.max()))
    between = np.arange(1.5, 9)
    expected = (stats.poisson.pmf(between - 0.5, 5) + stats.poisson.pmf(between + 0.5, 5)) / 2
    assert fit.pdf(between) == pytest.approx(expected, rel=0.3)
    assert np.isnan(curves.cvh[-1])


@pytest.mark.filterwarnings("error")
def test_fine_rounding_changes_nothing(rng):
    assert snpexp.select(rng.normal(70, 13, 300).round(), max_K=12).cvh.notnull().all()


def test_categories_are_refused(rng):
    with pytest.raises(snpexp.InputError, match="discrete, with 5 distinct values"):
        snpexp.select(rng.integers(1, 6, 200))


def test_a_point_mass_is_named(rng):
    with pytest.warns(UserWarning, match="25% of the data are ties at 0"):
        snpexp.select(np.r_[np.zeros(50), rng.gamma(3, size=150)], max_K=2)


def test_a_fit_that_an_outlier_ruins_is_doubted(rng):
    x = rng.normal(size=200)
    assert doubts(x, snpexp.fit(x, 4)) == []
    x[0] = 1e4
    assert "The SNP fit is poor" in doubts(x, snpexp.fit(x, 4))[0]


def test_only_rows_that_are_plainly_dependent_are_doubted(rng):
    assert not any(dependence(rng.standard_t(3, n).round(1)) for n in (20, 100, 5000) * 30)
    noise = rng.normal(size=1000)
    assert "values have a rank correlation of 0.4" in dependence(noise[1:] + noise[:-1])
    volatile = noise * np.exp(np.repeat(rng.normal(size=50), 20))
    assert "distances from the median" in dependence(volatile)
    assert "sorted" in dependence(np.sort(noise))
