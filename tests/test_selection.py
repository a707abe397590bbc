import numpy as np
import pytest
import xarray as xr

import snpexp
from snpexp.selection.rules import RULES, choose, last_drop

X = np.random.default_rng(5).gamma(2, size=47)


def test_ties_go_to_the_smaller_degree_and_padding_is_ignored():
    curves = {"bic": [3, 2, 1, 1], "aic": [1, 1, 1, 1], "cvh": [2, 1, 1, 3], "risk": [2, 2, 3, 0]}
    padded = {name: np.r_[curve, np.nan] for name, curve in curves.items()}
    padded["cvl"] = np.full(5, np.nan)
    padded["fold_m1"], padded["fold_m2"] = np.c_[padded["cvh"], padded["cvh"]], np.zeros((5, 2))
    expected = {
        "bic": 2,
        "aic": 0,
        "cvl": None,
        "cvh": 1,
        "cvh_bic": 2,
        "last_drop": 1,
        "oracle": 3,
    }
    assert choose(padded) == expected
    assert choose({}) == dict.fromkeys(RULES)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([10, 9.9, 4, 3.9, 1, 0.9, 0.8], 4),
        ([10, 2, 8, 1.9, np.nan], 1),  # coming back from a bump is no drop
        ([1, 2, 3], 0),
        ([1], 0),
    ],
)
def test_last_drop(curve, expected):
    assert last_drop(np.array(curve, dtype=float)) == expected


@pytest.mark.parametrize(("scatter", "expected"), [(1.5, 3), (2.0, 1)])
def test_a_drop_must_stand_out_from_the_scatter_of_the_blocks(scatter, expected):
    cvh = np.array([10.0, 5, 7, 4])
    folds = cvh[:, None] + [100, -100, 0, 0, np.nan]  # what all degrees share does not count
    folds[3] += scatter * np.array([1, -1, 1, -1, np.nan])  # an error of scatter / √3
    assert choose({"cvh": cvh, "fold_m1": folds, "fold_m2": 0 * folds})["last_drop"] == expected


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
