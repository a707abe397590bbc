"""The stores in tests/data are frozen. The first was grown, and has failed and pending cells."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import snpexp
from snpexp.store import failures
from snpexp.store.lock import Claim
from snpexp.study import stored_fit

pytestmark = pytest.mark.filterwarnings("error")

DATA = Path(__file__).parents[1] / "data"
EXPECTED = xr.Dataset.from_dict(json.loads((DATA / "format1.json").read_text()))
STUDY = {"seed": 3, "densities": "gaussian", "n": [20], "replicates": 3, "snp": {"max_K": 2}}


def hq(curves):
    return np.argmin(curves["parameters"] * np.log(np.log(curves["n"])) - curves["loglik"])


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(DATA / "format1.zarr", tmp_path / "old.zarr")


def assert_whole(cube, names=tuple(EXPECTED)):
    old = cube[list(names)].sel(rule=EXPECTED.rule, baseline=EXPECTED.baseline)
    xr.testing.assert_equal(old.load(), EXPECTED[list(names)])


def test_it_opens_whole():
    store = DATA / "format1.zarr"
    for cube in (snpexp.open_results(store), xr.open_zarr(store)):
        xr.testing.assert_equal(cube[list(EXPECTED)].load(), EXPECTED)
        assert cube.attrs["format_version"] == 1
    assert stored_fit(cube, "gaussian", 30, 1, 2).loglik == EXPECTED.loglik[0, 1, 1, 2]
    assert "ValueError: the first point is positive" in failures(store)[0].message


def test_it_gains_a_rule_a_loss_and_a_rival_without_a_search(store, client, computed):
    tried = snpexp.add_rule(snpexp.open_results(store), hq)
    additions = {"rules": [hq], "losses": ["kl"], "families": ["histogram"], "baselines": ["chiu"]}
    cube = snpexp.run(STUDY | additions, store, client=client)
    assert cube.attrs["format_version"] == 2
    for opened in (cube, xr.open_zarr(store)):
        assert_whole(opened)
    assert all(piece.known for *_, piece in computed if piece.estimator == "snp")
    asked = cube.sel(n=20)
    assert (asked.parameters == asked.K + 2).all() and (asked.kl > 0).all()
    assert asked.selected_K.sel(rule="cv_loglik").isnull().all()
    assert asked.selected_K.sel(rule="cvh_1se").notnull().all()
    assert (asked.selected_K.sel(rule="hq") == tried.selected_K.sel(n=20, rule="hq")).all()
    assert "the first point is positive" in failures(store)[0].message


def test_an_upgrade_cut_off_at_any_write_loses_nothing(store, tmp_path, client, monkeypatch):
    def photographing(self, file, content, durable=False):
        write(self, file, content, durable)
        if durable or file.parent.name in ("stamps", "parameters", "status", "rule"):
            moments.append(shutil.copytree(store, tmp_path / f"{len(moments)}.zarr"))

    write, moments = Claim.write, []
    with monkeypatch.context() as patch:
        patch.setattr(Claim, "write", photographing)
        upgraded = snpexp.run(STUDY, store, client=client)
    assert {xr.open_zarr(moment).attrs["format_version"] for moment in moments} == {1, 2}
    for moment in moments:
        assert_whole(snpexp.open_results(moment), [name for name in EXPECTED if name != "status"])
    for moment in moments[::4]:
        xr.testing.assert_identical(snpexp.run(STUDY, moment, client=client), upgraded)


def test_a_chunk_older_than_its_status_is_no_result(store):
    shutil.copy(store / "mse/0.1.0.0", store / "mse/0.0.0.0")  # which lacks the third replicate
    with pytest.warns(match="1 damaged"):
        assert snpexp.open_results(store).snp_status.sel(n=20, replicate=2) == 0


def test_an_unedited_file_matches_and_an_edited_one_does_not(tmp_path, client):
    store = shutil.copytree(DATA / "format1-own/own.zarr", tmp_path / "own.zarr")
    for name in ("own.toml", "mine.py"):
        shutil.copy(DATA / "format1-own" / name, tmp_path)
    before, source = snpexp.open_results(store).load(), (tmp_path / "mine.py").read_text()

    def grow():
        return snpexp.run(tmp_path / "own.toml", store, client=client, replicates=3)

    for _ in range(2):  # before the upgrade, and after it
        (tmp_path / "mine.py").write_text(source.replace("1.5", "2.5"))
        with pytest.raises(snpexp.InputError, match="before the source of"):
            grow()
        (tmp_path / "mine.py").write_text(source)
        cube = grow()
    assert (cube.status == 1).all()
    xr.testing.assert_equal(cube.baseline_mse.sel(replicate=[0, 1]), before.baseline_mse)
