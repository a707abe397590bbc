"""`recompute` may erase only what it will compute again."""

import numpy as np
import pytest
import xarray as xr

import snpexp


def normal(x, h=1):
    return lambda t: np.exp(-(((t - x.mean()) / h) ** 2) / 2) / (h * np.sqrt(2 * np.pi))


STUDY = {
    "densities": {"mine": "gaussian", "other": "bimodal"},
    "n": [20, 30],
    "replicates": 2,
    "baselines": {"mine": normal, "scott": "scott"},
    "snp": False,
}
WIDER = {"mine": {"name": normal, "h": 2}, "scott": "scott"}
LESS = [{"densities": {"mine": "gaussian"}}, {"n": [30]}, {"replicates": 1}]


@pytest.fixture
def run(tmp_path, client, computed):
    def run(**keys):
        computed.clear()
        return snpexp.run(STUDY, tmp_path / "s.zarr", client=client, **keys)

    return run


@pytest.mark.parametrize("less", LESS)
def test_results_that_are_not_asked_for_again_stay(run, computed, tmp_path, less):
    before = run()
    xr.testing.assert_equal(run(**less, recompute="scott"), before)
    assert len(computed) == 4
    with pytest.raises(snpexp.InputError, match="which the file does not ask for"):
        run(**less, baselines=WIDER, recompute="mine")
    xr.testing.assert_equal(snpexp.open_results(tmp_path / "s.zarr").load(), before)


def test_a_density_keeps_the_results_of_an_estimator_that_is_no_longer_listed(run):
    before = run()
    xr.testing.assert_equal(run(baselines=["scott"], recompute="other"), before)
    with pytest.raises(snpexp.InputError, match="holds mine, which the file does not ask for"):
        run(densities={"other": "claw"}, baselines=["scott"], recompute="other")


def test_a_baseline_is_told_from_a_density_of_the_same_label(run, computed, client):
    run()
    assert run(baselines=WIDER, recompute="mine").equals(
        snpexp.run(STUDY, baselines=WIDER, client=client)
    )
    run(baselines=WIDER, recompute="mine")
    assert {piece.estimator for *_, piece in computed} == {"mine"}
    run(baselines=WIDER, recompute="density:mine")
    assert {cell.density for cell, *_ in computed} == {"mine"} and len(computed) == 8


def test_a_changed_density_is_replaced_whole(run, client):
    run()
    changed = {"mine": "claw", "other": "bimodal"}
    fresh = snpexp.run(STUDY, densities=changed, client=client)
    xr.testing.assert_identical(run(densities=changed, recompute="mine"), fresh)


def test_a_part_cannot_erase_the_others(run):
    with pytest.raises(snpexp.InputError, match="other parts"):
        run(recompute="scott", part="1/2")
