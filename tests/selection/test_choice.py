import numpy as np
import pytest
import xarray as xr

import snpexp

X = np.random.default_rng(5).gamma(2, size=47)


def test_select_matches_the_definitions():
    curves = snpexp.select(X, max_K=3, holdout=0.25, leave_one_out="refit", shuffle=False)
    full, blocks = snpexp.fit(X, 3), np.split(np.arange(47), [11, 22, 33])
    held = [snpexp.fit(np.delete(X, block), 3) for block in blocks]
    m2 = sum(fit.pdf(X[block]).sum() for fit, block in zip(held, blocks, strict=True)) / 47
    left_out = [snpexp.fit(np.delete(X, i), 3).pdf(X[i]) for i in range(47)]
    assert curves.cvh[3] == pytest.approx(np.mean([fit.m1 for fit in held]) - 2 * m2)
    assert curves.cvl[3] == pytest.approx(full.m1 - 2 * np.mean(left_out))
    assert curves.bic[3] == pytest.approx(-2 * full.loglik + 5 * np.log(47))
    assert curves.selected_K.sel(rule="aic") == curves.aic.idxmin()


def test_the_order_of_the_data_does_not_matter():
    xr.testing.assert_identical(snpexp.select(X, max_K=4), snpexp.select(np.sort(X), max_K=4))


def test_degrees_that_the_sample_cannot_bear_are_nan():
    curves = snpexp.select(X[:20], max_K=9, leave_one_out="off")
    assert curves.bic.notnull().values.tolist() == [True] * 8 + [False] * 2
    assert "cvl" not in curves.rule
    assert snpexp.select(X, max_K="sqrt").K[-1] == 6


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[:19], {}, "20 to 1,000,000 points"),
        (X, {"max_K": 65}, "max_K"),
        (X, {"holdout": 1}, "holdout"),
        (X, {"leave_one_out": "quick"}, "leave_one_out"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(snpexp.InputError, match=message):
        snpexp.select(x, **options)
