"""One set of checks, run over every registered family and baseline."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import snpexp
from snpexp import losses
from snpexp.families import FAMILIES, Context
from snpexp.kernel import SincEstimate
from snpexp.selection.folds import FULL, fit_fold
from snpexp.study.baselines import BASELINES

TRUTH = snpexp.density("bimodal")
X = TRUTH.rvs(120, random_state=4)
GRID = np.linspace(-40, 40, 400_001)


def some_indices(family):
    indices = list(family.indices(X.size, X.size))
    return indices[: min(len(indices), 7) : 2]


def path(family, x=X, indices=None):
    return list(family.path(x, indices or some_indices(family), Context(truth=TRUTH)))


every_family = pytest.mark.parametrize("family", [f() for f in FAMILIES.values()], ids=FAMILIES)
every_estimator = pytest.mark.parametrize(
    "family", [f() for f in (FAMILIES | BASELINES).values()], ids=FAMILIES | BASELINES
)


@every_estimator
def test_each_fit_is_a_density_that_the_losses_score_rightly(family):
    for fit in path(family):
        if not isinstance(fit.estimate, SincEstimate):
            heights = fit.estimate.pdf(GRID)
            assert heights.min() >= 0
            assert np.trapezoid(heights, GRID) == pytest.approx(1, abs=1e-3)
            mse = np.trapezoid((heights - TRUTH.pdf(GRID)) ** 2, GRID)
            assert losses.distances(fit.estimate, TRUTH).mse == pytest.approx(mse, rel=5e-3)
        assert family.extras.keys() <= fit.extras.keys()


@every_estimator
def test_a_fit_depends_on_its_points_and_its_index_alone(family):
    x = X.copy()
    together = path(pickle.loads(pickle.dumps(family)), x)
    assert_array_equal(x, X)
    for index, fit in reversed(list(zip(some_indices(family), together, strict=True))):
        (alone,) = path(family, X, [index])
        assert_array_equal(alone.estimate.pdf(X), fit.estimate.pdf(X))


@every_family
def test_fits_are_free_of_units_and_of_the_order_of_the_points(family):
    t = np.linspace(-2, 2, 23) + 0.001
    for fit, moved in zip(path(family), path(family, 1000 * X[::-1] + 50), strict=True):
        assert_allclose(1000 * moved.estimate.pdf(1000 * t + 50), fit.estimate.pdf(t), atol=1e-4)


@every_family
def test_more_points_only_add_indices_at_the_end(family):
    paths = [list(family.indices(n, n // 2)) for n in (20, 50, 400, 10_000, 10**6)]
    assert all(len(shorter) > 0 and paths[-1][: len(shorter)] == shorter for shorter in paths)
    assert len(set(paths[-1])) == len(paths[-1])
    assert len(path(family, X[:10], paths[0])) == len(paths[0])


@every_family
def test_the_scores_are_those_of_the_estimate(family):
    for fit, scores in fit_fold(family, X, FULL, some_indices(family), "fast", Context()):
        assert scores["loglik"] == pytest.approx(np.log(fit.estimate.pdf(X)).sum(), abs=0.1)
        squares = fit.estimate.pdf(GRID) ** 2
        assert scores["m1"] == pytest.approx(np.trapezoid(squares, GRID), rel=1e-3)
        assert not scores["m2"] > fit.estimate.pdf(X).mean()  # a point flatters its own fit


@every_family
def test_a_rebuilt_fit_is_the_fit(family):
    for index, fit in zip(some_indices(family), path(family), strict=True):
        if family.can_rebuild:
            rebuilt = family.rebuild(index, {**fit.extras, "loglik": fit.loglik})
        else:
            rebuilt = path(family, X, [index])[0].estimate
        assert_array_equal(rebuilt.pdf(X), fit.estimate.pdf(X))


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"snp"}))
def test_it_runs_in_a_study(name, tmp_path, client):
    grid = {FAMILIES[name].index: some_indices(FAMILIES[name]())}
    study = {"densities": "bimodal", "n": 40, "replicates": 1, "snp": False, "holdout": 0.5}
    snpexp.run(study, tmp_path / "s.zarr", families={"name": name, "grid": grid}, client=client)
    cube = snpexp.open_results(tmp_path / "s.zarr", family=name).squeeze()
    assert cube.status == 1
    index = FAMILIES[name].index
    assert cube[f"selected_{index}"].sel(rule="oracle") == cube.mse.idxmin(index)
