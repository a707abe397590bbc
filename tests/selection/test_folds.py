import numpy as np
import pytest
from numpy.testing import assert_allclose

import snpexp
from snpexp.families import Context
from snpexp.families.snp import SNPFamily
from snpexp.selection import folds
from snpexp.selection.criteria import along_index
from snpexp.selection.folds import FULL, Fold


def fit_fold(x, fold, degrees):
    path = list(folds.fit_fold(SNPFamily(), x, fold, degrees, "fast", Context()))
    return [fit.estimate for fit, _ in path], along_index([scores for _, scores in path])


@pytest.mark.parametrize(
    ("n", "holdout", "sizes"),
    [
        (25, 0.1, [2] * 11 + [3]),
        (100, 0.29, [29, 29, 42]),
        (20, 0.01, [1] * 20),
        (21, 0.5, [10, 11]),
    ],
)
def test_blocks(n, holdout, sizes):
    blocks = [np.arange(n)[block] for block in folds.blocks(n, holdout)]
    assert [block.size for block in blocks] == sizes
    assert np.array_equal(np.concatenate(blocks), np.arange(n))


@pytest.mark.parametrize(
    ("n", "max_K", "top"), [(20, 24, 7), (400, "sqrt", 20), (10**4, "sqrt", 64), (400, 3, 3)]
)
def test_top_degree(n, max_K, top):
    assert folds.bearable_indices(SNPFamily(max_K), n, 0.1)[-1] == top


def test_a_hold_out_fit_is_fit_path_on_the_training_points():
    x = np.random.default_rng(0).gamma(3, size=105)
    fits, scores = fit_fold(x, Fold("block", 9, 0.1), range(2, 7))
    alone = snpexp.fit_path(x[:90], 6)[2:]
    assert [fit.to_dict() for fit in fits] == [fit.to_dict() for fit in alone]
    assert list(scores["m2"]) == [fit.pdf(x[90:]).mean() for fit in alone]
    assert_allclose(scores["loglik"], [fit.logpdf(x[90:]).sum() for fit in alone])


def test_fast_leave_one_out_comes_near_the_optimism_of_refits():
    rng, fast, refit = np.random.default_rng(1), 0, 0
    for name in ("trimodal", "sv", "gaussian", "orln"):
        x = snpexp.density(name).rvs(80, rng)
        x /= x.std()
        fits, scores = fit_fold(x, FULL, range(6))
        left_out = [fit_fold(x, Fold("point", i), range(6))[1]["m2"] for i in range(80)]
        in_sample = np.array([fit.pdf(x).mean() for fit in fits])
        fast, refit = fast + in_sample - scores["m2"], refit + in_sample - np.mean(left_out, axis=0)
    assert_allclose(fast, refit, rtol=0.1)
