import os
import shutil
import signal
import time

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.integrate import quad

import snpexp
from snpexp.families import snp
from snpexp.store import failures
from snpexp.study import stored_fit, stored_sample

pytestmark = pytest.mark.filterwarnings("error")

STUDY = {
    "densities": ["bimodal"],
    "n": [60],
    "replicates": 3,
    "families": [{"name": "histogram", "grid": {"bins": [2, 4, 8]}}],
    "baselines": ["scott"],
    "snp": {"max_K": 3},
}


def hq(curves):
    return np.nanargmin(curves["parameters"] * np.log(np.log(curves["n"])) - curves["loglik"])


def peak(estimate, truth, at=0.0):
    return abs(estimate.pdf(at) - truth.pdf(at))


ADDED = {
    "rules": [hq],
    "losses": ["kl", {"name": "quantile", "p": 0.1, "label": "q"}, {"name": peak, "at": 1.0}],
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, client):
    path = tmp_path_factory.mktemp("original") / "s.zarr"
    snpexp.run(STUDY, path, client=client)
    return path


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "s.zarr")


def test_adding_them_repeats_no_search_and_equals_one_run(store, tmp_path, client, monkeypatch):
    snpexp.run(STUDY | ADDED, tmp_path / "fresh.zarr", client=client)

    monkeypatch.setattr(snp, "solutions", None)
    snpexp.run(STUDY | ADDED, store, client=client)
    for family, cube in snpexp.open_all(store).items():
        xr.testing.assert_identical(cube, snpexp.open_results(tmp_path / "fresh.zarr", family))
    assert not failures(store)


def test_their_values_are_those_of_their_definitions(store, client):
    cube = snpexp.run(STUDY | ADDED, store, client=client)
    truth, fit = snpexp.density("bimodal"), stored_fit(cube, "bimodal", 60, 2, 3)
    row = cube.sel(replicate=2).squeeze()
    kl, _ = quad(lambda t: truth.pdf(t) * (np.log(truth.pdf(t)) - fit.logpdf(t)), -9, 9, limit=400)
    assert_allclose(row.kl.sel(K=3), kl, rtol=1e-4)
    assert_allclose(row.q.sel(K=3), abs(fit.ppf(0.1) - truth.ppf(0.1)))
    assert_allclose(row.peak.sel(K=3), peak(fit, truth, 1.0))
    kernel = snpexp.kernel.baseline("scott", stored_sample(cube, "bimodal", 60, 2))
    assert_allclose(row.baseline_peak, peak(kernel, truth, 1.0))
    penalised = (cube.K + 2) * np.log(np.log(60)) - cube.loglik
    assert (cube.selected_K.sel(rule="hq") == penalised.idxmin("K")).all()


def test_a_rule_needs_no_workers_and_can_be_tried_without_the_store(store, computed):
    tried = {name: snpexp.add_rule(cube, hq) for name, cube in snpexp.open_all(store).items()}
    assert "hq" not in snpexp.open_results(store).rule
    snpexp.run(STUDY, store, rules=[hq], scheduler="never contacted")
    for name, cube in snpexp.open_all(store).items():
        xr.testing.assert_equal(tried[name], cube)
    assert not computed


@pytest.mark.parametrize("secret", ["mse", "risk", "l1", "fold_mse", "m3"])
def test_a_rule_never_sees_the_truth(store, client, secret):
    cube = snpexp.run(STUDY, store, rules={"cheat": lambda c: c[secret].argmin()}, client=client)
    assert cube.selected_K.sel(rule="cheat").isnull().all()
    assert "a rule sees only n, index" in failures(store)[0].message
    with pytest.raises(KeyError, match="a rule sees only"):
        snpexp.add_rule(cube, lambda curves: curves[secret].argmin())


def test_a_failed_rule_or_loss_harms_nothing_else_and_can_be_replaced(store, client):
    before = snpexp.open_results(store).load()
    broken = {"rules": {"mine": lambda _: 1 / 0}, "losses": {"own": lambda *_: "text", "kl": "kl"}}
    cube = snpexp.run(STUDY | broken, store, client=client)
    assert cube.mse.equals(before.mse) and (cube.status == 1).all()
    assert cube.own.isnull().all() and cube.kl.notnull().all()
    messages = {failure.estimator: failure.message for failure in failures(store)}
    assert "ZeroDivisionError" in messages["rule mine on snp"]
    assert "must return one number" in messages["loss own on scott"]
    mended = STUDY | {"rules": {"mine": hq}, "losses": {"own": peak, "kl": "kl"}}
    with pytest.raises(snpexp.InputError, match="--recompute 'mine'"):
        snpexp.run(mended, store, client=client)
    cube = snpexp.run(mended, store, client=client, recompute=["mine", "own"])
    assert cube.own.notnull().all() and not failures(store)


def test_kl_is_infinite_for_snp_on_the_cauchy(client):
    study = {"densities": "cauchy", "n": 50, "replicates": 2, "snp": {"max_K": 2}, "losses": "kl"}
    assert np.isposinf(snpexp.run(study, client=client).kl).all()


def test_a_rule_or_a_loss_that_hangs_times_out_alone(tmp_path, client):
    study = {"densities": "bimodal", "n": 20, "replicates": 1, "snp": {"max_K": 0}, "timeout": 1}
    hanging = {
        "rules": {"slow": lambda _: time.sleep(600)},
        "losses": {"stuck": lambda *_: time.sleep(600)},
    }
    cube = snpexp.run(study | hanging, tmp_path / "s.zarr", client=client)
    assert cube.status == 1 and cube.mse > 0 and cube.stuck.isnull()
    messages = {failure.estimator: failure.message for failure in failures(tmp_path / "s.zarr")}
    assert messages.keys() == {"rule slow on snp", "loss stuck on snp"}
    assert all("timed out" in message for message in messages.values())


def test_sigterm_ends_a_rule_that_hangs_and_keeps_the_fits(store, client, capsys):
    def hangs(_):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(600)

    with pytest.raises(KeyboardInterrupt):
        snpexp.run(STUDY, store, rules=[hangs], client=client)
    assert "Stopped in rule hangs on snp" in capsys.readouterr().err
    assert (snpexp.open_results(store).snp_status == 1).all()
