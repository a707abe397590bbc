"""Users' families and baselines in a study, against naive computations."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import snpexp
from snpexp.store import failures
from snpexp.study import stored_sample

pytestmark = pytest.mark.filterwarnings("error")

STUDY = {"densities": "gaussian", "n": 20, "replicates": 2, "snp": False, "holdout": 0.25}


class Normal:
    """A normal density around the sample's mean. It is quicker to make than SciPy's."""

    def __init__(self, x, h):
        self.mean, self.h = x.mean(), h

    def pdf(self, t):
        return np.exp(-(((t - self.mean) / self.h) ** 2) / 2) / (self.h * np.sqrt(2 * np.pi))


def family(function=Normal, h=(2, 1, 0.5), **keys):
    return {"families": [{"name": function, "label": "own", "grid": {"h": h}, **keys}]}


@pytest.fixture
def run(tmp_path, client):
    def run(**keys):
        snpexp.run(STUDY, tmp_path / "s.zarr", client=client, **keys)
        return snpexp.open_results(tmp_path / "s.zarr", family="own").load()

    return run


def test_curves_and_choices_are_those_of_their_definitions(run, tmp_path):
    cube = run(**family())
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "s.zarr", group="own").load(), cube)
    x, row = stored_sample(cube, "gaussian", 20, 1), cube.sel(replicate=1).squeeze()
    assert row.h.values.tolist() == [2, 1, 0.5]
    for h in row.h.values:
        held = [(stats.norm(np.delete(x, j).mean(), h), x[j]) for j in np.arange(20).reshape(4, 5)]
        m1 = 1 / (2 * h * np.sqrt(np.pi))
        at = row.sel(h=h)
        assert_allclose(at.cvh, m1 - 2 * np.mean([f.pdf(points) for f, points in held]))
        assert_allclose(at.fold_loglik, [f.logpdf(points).sum() for f, points in held])
        assert_allclose(at.cv_loglik, at.fold_loglik.sum())
        assert_allclose(at.loglik, stats.norm(x.mean(), h).logpdf(x).sum())
        overlap = stats.norm.pdf(x.mean(), scale=np.hypot(1, h))
        assert_allclose(at.mse, m1 - 2 * overlap + row.m3, rtol=1e-6)
    chosen = row.selected_h.to_series()
    assert chosen["cvh"] == row.cvh.idxmin() and chosen["oracle"] == row.mse.idxmin()
    assert chosen["cv_loglik"] == row.cv_loglik.idxmax()
    assert chosen[["bic", "aic", "cvl", "cvh_bic"]].isna().all()
    assert (cube.status == 1).all() and not failures(tmp_path / "s.zarr")


def test_each_fit_is_a_piece_and_a_longer_grid_computes_only_the_new(run, computed, client):
    run(**family(h=[2, 0.5]))
    assert len(computed) == 2 * 2 * 5 and all(piece.fits == 1 for *_, piece in computed)
    computed.clear()
    grown = run(**family())
    assert {piece.indices for *_, piece in computed} == {(1,)}
    xr.testing.assert_identical(run(**family(), recompute="own", tasks="fit"), grown)
    # A value that is removed keeps its numbers, and no rule chooses it.
    computed.clear()
    shorter = run(**family(h=[2, 0.5]))
    assert shorter.mse.equals(grown.mse) and not computed
    assert (grown.selected_h == 1).any() and not (shorter.selected_h == 1).any()


def test_an_estimate_can_count_its_parameters_and_record_numbers(run, tmp_path):
    def counted(x, h, shift):
        estimate = Normal(x + shift, h)
        estimate.n_parameters = 3
        return estimate

    baseline = {"name": counted, "label": "fixed", "h": 1, "shift": 5, "record": "mean"}
    cube = run(**family(counted, shift=5, record=["mean"]), baselines=[baseline, "scott"])
    x, root = stored_sample(cube, "gaussian", 20, 0), snpexp.open_results(tmp_path / "s.zarr")
    assert_allclose(cube.bic, 3 * np.log(20) - 2 * cube.loglik)
    assert_allclose(cube["mean"].sel(replicate=0), x.mean() + 5)
    assert_allclose(root.baseline_mean.sel(replicate=0).squeeze(), [x.mean() + 5, np.nan])
    assert_allclose(root.baseline_mse.sel(baseline="fixed"), cube.mse.sel(h=1))
    with pytest.raises(snpexp.InputError, match=r"fixed\.h = 1, not 2\..*--recompute 'fixed'"):
        run(baselines=[baseline | {"h": 2}])


def test_a_setting_of_none_is_a_change_and_any_label_or_record_will_do(client, tmp_path):
    def histogram(x, h=1):
        estimate = Normal(x, h or 2)
        estimate.loglik = -3
        return estimate

    entry, store = {"name": histogram, "record": "loglik"}, tmp_path / "s.zarr"
    cube = snpexp.run(STUDY, store, baselines=[entry], client=client)
    assert (cube.baseline_loglik.sel(baseline="histogram") == -3).all()
    with pytest.raises(snpexp.InputError, match="h = unset, not null"):
        snpexp.run(STUDY, store, baselines=[entry | {"h": None}], client=client)


def test_a_share_whose_folds_fail_leaves_the_others_as_they_are_alone(run, client, tmp_path):
    def needs_points(x, h):
        assert x.size > 12
        return Normal(x, h)

    cube = run(**family(needs_points, h=[1]), holdout=[0.25, 0.5])
    alone = snpexp.run(STUDY, client=client, **family(needs_points, h=[1])).encoding["source"]
    xr.testing.assert_equal(cube.sel(holdout=0.25, drop=True), snpexp.open_results(alone, "own"))
    assert cube.selected_h.sel(holdout=0.5).isnull().all() and failures(tmp_path / "s.zarr")


def test_refits_give_any_family_its_cvl(run):
    cube = run(**family(h=[1]), leave_one_out="refit")
    x = stored_sample(cube, "gaussian", 20, 0)
    left_out = [stats.norm.pdf(x[i], np.delete(x, i).mean()) for i in range(20)]
    assert_allclose(cube.cvl[0, 0, 0], 1 / (2 * np.sqrt(np.pi)) - 2 * np.mean(left_out))


def test_a_failed_fit_fails_that_family_alone(run, tmp_path):
    def fussy(x, h):
        if h == 1 and x.size == 15:
            raise ValueError("not this one")
        return Normal(x, h)

    cube = run(**family(fussy), baselines="scott")
    assert (cube.status == 2).all() and cube.selected_h.isnull().all()
    assert (snpexp.open_results(tmp_path / "s.zarr").baseline_mse > 0).all()
    (failure,) = failures(tmp_path / "s.zarr")
    assert "own-h=1-fold=0" in failure.message and "not this one" in failure.message


def test_draws_from_the_global_generators_are_the_same_in_every_run(run, tmp_path):
    def noisy(x, h=1):
        return Normal(x + np.random.normal(), h)  # noqa: NPY002

    np.random.seed(1)  # noqa: NPY002
    first = run(**family(noisy, record="mean"), baselines={"noisy": noisy})
    assert np.random.random() == np.random.RandomState(1).random()  # noqa: NPY002
    root = snpexp.open_results(tmp_path / "s.zarr").load()
    again = run(**family(noisy, record="mean"), baselines={"noisy": noisy}, recompute="gaussian")
    xr.testing.assert_identical(again, first)
    xr.testing.assert_identical(snpexp.open_results(tmp_path / "s.zarr").load(), root)
    assert np.unique(first["mean"]).size == 6


def test_bad_estimates_fail_with_their_cause_and_scikit_learns_work(client, tmp_path):
    from sklearn.neighbors import KernelDensity

    def counts(x):
        heights, edges = np.histogram(x, 5)
        return lambda t: np.r_[0, heights, 0][np.searchsorted(edges, t)]

    baselines = {
        "counts": counts,
        "infinite": lambda x: lambda t: np.where(abs(t) < 0.1, np.inf, stats.norm.pdf(t)),
        "far": lambda x: lambda t: 0.9 * stats.norm.pdf(t) + 0.1 * stats.norm.pdf(t, 1e4, 1e-3),
        "sklearn": lambda x: KernelDensity(bandwidth=0.5).fit(x[:, None]),
        "scipy": lambda x: stats.gaussian_kde(x, 0.5 / x.std(ddof=1)),
    }
    cube = snpexp.run(STUDY, tmp_path / "s.zarr", baselines=baselines, client=client)
    assert (cube.baseline_status == [2, 2, 2, 1, 1]).all()
    assert_allclose(cube.baseline_mse[..., 3], cube.baseline_mse[..., 4], rtol=1e-6)
    messages = {failure.estimator: failure.message for failure in failures(tmp_path / "s.zarr")}
    assert "mass" in messages["counts"] and "mass" in messages["far"]
    assert "finite" in messages["infinite"]


def test_a_pdf_that_shifts_its_argument_shifts_no_sample(client):
    class Shifted:
        def pdf(self, x):
            x -= 3
            return stats.norm.pdf(x)

        def rvs(self, size, random_state):
            return random_state.normal(3, size=size)

    keys = {"densities": Shifted(), "n": 400, "baselines": "silverman"}
    assert (snpexp.run(STUDY | keys, client=client).baseline_mse < 0.01).all()


def test_indices_pass_127_and_a_histogram_diverges_on_the_normal(tmp_path, client):
    histogram = {"name": "histogram", "grid": {"bins": [130, 300]}}
    snpexp.run(STUDY, tmp_path / "s.zarr", families=[histogram], losses="kl", client=client)
    cube = xr.open_zarr(tmp_path / "s.zarr", group="histogram")
    assert (cube.selected_bins.sel(rule="oracle") == 130).all()
    assert np.isposinf(cube.kl).all() and cube.selected_bins.sel(rule="cv_loglik").isnull().all()
