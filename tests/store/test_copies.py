"""Stores that were put together from the files of different moments."""

import shutil
import warnings

import numpy as np
import pytest
import xarray as xr

import snpexp

STUDY = {
    "densities": ["gaussian"],
    "n": [30, 40],
    "replicates": 4,
    "baselines": ["scott"],
    "snp": {"max_K": 1},
}
EARLIER = STUDY | {"replicates": 2}


@pytest.fixture(scope="module")
def moments(tmp_path_factory, client):
    """A store with half of the replicates, the same store with all, and the final cube."""
    folder = tmp_path_factory.mktemp("moments")
    snpexp.run(EARLIER, folder / "early.zarr", client=client)
    shutil.copytree(folder / "early.zarr", folder / "late.zarr")
    cube = snpexp.run(STUDY, folder / "late.zarr", client=client)
    return folder / "early.zarr", folder / "late.zarr", cube


def assert_shows_only_true_results(store, truth):
    with warnings.catch_warnings(action="ignore"):
        cube = snpexp.open_results(store).load()
    for name in (name for name in cube if "status" not in name and "replicate" in cube[name].dims):
        shown = cube[name].notnull() | (cube.status == 1)
        xr.testing.assert_equal(cube[name].where(shown), truth[name].where(shown))
    return cube


@pytest.mark.parametrize(
    "older", ["mse", "theta", "selected_K", "bandwidth", "fingerprint", "records/stamps"]
)
def test_a_chunk_older_than_its_status_is_no_result(moments, tmp_path, client, computed, older):
    early, late, truth = moments
    copy = shutil.copytree(late, tmp_path / "copy.zarr")
    for chunk in (early / older).glob("c.*"):
        shutil.copy(chunk, copy / older)
    with pytest.warns(match="2 damaged"):
        snpexp.open_results(copy)
    status = assert_shows_only_true_results(copy, truth).status
    assert status.values.tolist() == [[[1, 1, 0, 0]] * 2]
    snpexp.run(STUDY, copy, client=client)
    xr.testing.assert_identical(xr.open_zarr(copy).load(), truth)
    assert {replicate for _, replicate, _ in computed} <= {2, 3}


def test_a_whole_cell_in_the_place_of_another_is_no_result(moments, tmp_path, client):
    _, late, truth = moments
    copy = shutil.copytree(late, tmp_path / "copy.zarr")
    for chunk in copy.rglob("c.0.0.0*"):
        if not chunk.parent.name.startswith("searched"):
            shutil.copy(chunk, chunk.with_name(chunk.name.replace("c.0.0.", "c.0.1.", 1)))
    status = assert_shows_only_true_results(copy, truth).status
    assert status.values.tolist() == [[[1] * 4, [0] * 4]]
    snpexp.run(STUDY, copy, client=client)
    xr.testing.assert_identical(xr.open_zarr(copy).load(), truth)


def test_a_grown_store_laid_over_an_older_copy(moments, tmp_path, client):
    """After two moves the chunks have their first names again, and stand for other cells."""
    store = shutil.copytree(moments[1], tmp_path / "s.zarr")
    snpexp.run(STUDY | {"n": [25, 30, 40]}, store, client=client)
    final = STUDY | {"n": [20, 25, 30, 40]}
    with snpexp.execution.driver.prepared(snpexp.study.experiment.read_study(final), store):
        pass
    backup = shutil.copytree(moments[1], tmp_path / "backup.zarr")
    shutil.copytree(store, backup, dirs_exist_ok=True)
    truth = snpexp.run(final, store, client=client)
    assert assert_shows_only_true_results(backup, truth).mse.sel(n=20).isnull().all()
    snpexp.run(final, backup, client=client)
    xr.testing.assert_identical(xr.open_zarr(backup).load(), truth)


@pytest.mark.parametrize("seed", range(3))
def test_any_mixture_of_two_moments_shows_only_true_results(moments, tmp_path, client, seed):
    early, late, truth = moments
    copy, rng = shutil.copytree(late, tmp_path / "copy.zarr"), np.random.default_rng(seed)
    for chunk in sorted(early.rglob("c.0.?.0*")):
        if rng.random() < 0.1:
            shutil.copy(chunk, copy / chunk.relative_to(early))
        elif rng.random() < 0.02:
            (copy / chunk.relative_to(early)).unlink()
    assert_shows_only_true_results(copy, truth)
    xr.testing.assert_identical(snpexp.run(STUDY, copy, client=client), truth)
