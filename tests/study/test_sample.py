from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.integrate import quad

import snpexp
from snpexp.study import sample, stored_density, stored_fit, stored_sample

STUDY = {
    "densities": ["trimodal"],
    "n": [25, 60],
    "replicates": 2,
    "baselines": ["lscv", "chiu"],
    "snp": {"max_K": "sqrt"},
}


@pytest.fixture(scope="module")
def cube(client):
    return snpexp.run(STUDY, client=client)


def test_a_study_agrees_with_select_on_the_same_points(cube):
    x = stored_sample(cube, "trimodal", 60, 1)
    curves, row = snpexp.select(x, max_K=7, shuffle=False), cube.sel(n=60, replicate=1).squeeze()
    for name in ("loglik", "bic", "aic", "cvh", "cvl", "cv_loglik"):
        np.testing.assert_array_equal(row[name], curves[name])
    for rule in ("bic", "aic", "cvl", "cvh", "cvh_bic", "last_drop", "cv_loglik", "cvh_1se"):
        assert row.selected_K.sel(rule=rule) == curves.selected_K.sel(rule=rule)
    assert row.selected_K.sel(rule="oracle") == row.mse.argmin("K")


def test_stored_numbers_are_those_of_fits_to_the_right_points(cube):
    x, truth = stored_sample(cube, "trimodal", 60, 0), stored_density(cube, "trimodal")
    row = cube.sel(n=60, replicate=0, K=4).squeeze()
    full, held = stored_fit(cube, "trimodal", 60, 0, 4), snpexp.fit(np.delete(x, range(12, 18)), 4)
    np.testing.assert_array_equal(full.theta, snpexp.fit(x, 4).theta)
    for fit, stored in ((full, row.mse), (held, row.fold_mse.sel(fold=2))):
        mse, _ = quad(lambda t, fit=fit: (fit.pdf(t) - truth.pdf(t)) ** 2, -12, 12, limit=200)
        assert stored == pytest.approx(mse, rel=1e-6)
    assert row.fold_m2.sel(fold=2) == pytest.approx(held.pdf(x[12:18]).mean())
    assert row.sample_m3 == pytest.approx(truth.pdf(x).mean())


def test_what_was_not_computed_reads_as_nan(cube):
    assert all("long_name" in variable.attrs for variable in cube.variables.values())
    assert cube.max_K.values.tolist() == [[5, 7]]
    assert cube.converged.sel(n=25).count("K").max() == 6
    assert cube.fold_m1.sel(K=0).count("fold").values.tolist() == [[[12, 12], [10, 10]]]
    assert cube.theta.sel(n=60).count("coefficient").values[0, 0].tolist() == list(range(1, 9))
    with pytest.raises(ValueError, match="no fit is stored"):
        stored_fit(cube, "trimodal", 25, 0, 7)


def test_each_fit_as_a_task_of_its_own_gives_the_same_bits(client):
    study = STUDY | {"n": [20], "replicates": 1, "snp": {"max_K": 2, "leave_one_out": "refit"}}
    grouped, single = (snpexp.run(study, client=client, tasks=tasks) for tasks in ("auto", "fit"))
    xr.testing.assert_identical(single, grouped)
    assert grouped.cvl.notnull().all()


def test_a_failed_fit_is_recorded_and_can_be_tried_again(client, tmp_path, monkeypatch, cube):
    def failing(family, x, fold, *rest):
        if x.size == 25 and fold.number == 3:
            raise FloatingPointError("no luck")
        return fit_fold(family, x, fold, *rest)

    fit_fold, store = sample.fit_fold, tmp_path / "s.zarr"
    with monkeypatch.context() as patch:
        patch.setattr(sample, "fit_fold", failing)
        snpexp.run(STUDY, store, client=client)
    failed = snpexp.run(STUDY, store, client=client)
    assert failed.status.values.tolist() == [[[2, 2], [1, 1]]]
    assert failed.mse.sel(n=25).isnull().all()
    assert failed.baseline_mse.equals(cube.baseline_mse)
    (failure,) = (f for f in snpexp.store.failures(store) if f.estimator == "snp")
    assert "fold=3" in failure.message
    assert "FloatingPointError: no luck" in failure.message
    xr.testing.assert_identical(snpexp.run(STUDY, store, client=client, retry_failed=True), cube)


def test_the_manual_lists_each_variable_as_it_is_declared(cube):
    page = (Path(__file__).parents[2] / "docs/cube.md").read_text(encoding="utf-8")
    for name, variable in cube.items():
        if "replicate" in variable.dims:
            meaning = variable.long_name.replace("|", r"\|")
            assert f"| `{name}` | {', '.join(variable.dims[3:])} | {meaning} |" in page
