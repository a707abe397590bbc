import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import snpexp
from snpexp.sklearn import BlendDensity, SNPDensity

rng = np.random.default_rng(0)
X = (rng.normal(size=200) + rng.choice([-3, 3], 200))[:, None]


def test_it_wraps_fit_and_select():
    model = SNPDensity(K=3).fit(X)
    assert_array_equal(model.score_samples(X), snpexp.fit(X, 3).logpdf(X[:, 0]))
    assert model.score(X[:, 0]) == pytest.approx(model.fit_.loglik)
    assert_array_equal(model.sample(5, random_state=1), model.sample(5, random_state=1))
    assert model.sample(5).shape == (5, 1)
    chosen = snpexp.select(X, max_K=4).selected_K.sel(rule="bic")
    assert chosen == SNPDensity(rule="bic", max_K=4).fit(X).K_


def test_a_grid_search_over_a_pipeline_finds_the_two_modes():
    pipeline = make_pipeline(StandardScaler(), SNPDensity())
    search = GridSearchCV(pipeline, {"snpdensity__K": [0, 4]}, cv=3).fit(X)
    assert search.best_params_ == {"snpdensity__K": 4}


def test_misuse_is_named():
    with pytest.raises(NotFittedError):
        SNPDensity().score_samples(X)
    with pytest.raises(ValueError, match="one feature"):
        SNPDensity(K=1).fit(np.c_[X, X])
    with pytest.raises(ValueError, match="unknown rule"):
        SNPDensity(rule="oracle").fit(X)


@pytest.mark.parametrize("method", ["fit", "score_samples", "score"])
@pytest.mark.parametrize("form", [np.ma.asarray, np.ma.ravel, list])
def test_values_under_a_mask_are_never_used(method, form):
    model = SNPDensity(K=0).fit(form(np.ma.masked_greater(X, np.inf)))
    assert model.fit_.mu == pytest.approx(X.mean())
    with pytest.raises(snpexp.InputError, match="masked values"):
        getattr(model, method)(form(np.ma.masked_greater(X, 4)))


def test_the_blend_is_the_estimate_and_works_in_cross_validation():
    x = np.random.default_rng(3).gamma(2, size=90)
    model = BlendDensity(support=(0, 50))
    assert_array_equal(model.fit(x).score_samples(x), snpexp.estimate(x, (0, 50)).logpdf(x))
    assert model.sample(5, random_state=0).shape == (5, 1)
    assert np.isfinite(cross_val_score(model, x[:, None], cv=3)).all()
    with pytest.raises(snpexp.InputError, match="BlendDensity takes one feature"):
        model.fit(x.reshape(-1, 2))
