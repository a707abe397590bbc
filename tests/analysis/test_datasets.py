"""Whatever users do to a cube, it gives the same numbers, and tables and figures."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from snpexp import InputError, analysis
from snpexp.analysis import tables
from snpexp.analysis.figures import gallery
from snpexp.analysis.results import Results


def joined(cube, dim):
    halves = [cube.isel({dim: part}) for part in (slice(1), slice(1, None))]
    return xr.concat(halves, dim, data_vars="all")


SAME = {
    **{dim: lambda cube, dim=dim: joined(cube, dim) for dim in ("n", "replicate", "rule", "K")},
    "masked": lambda cube: cube.where(cube.status == 1),
    "transposed": lambda cube: cube.transpose("K", "replicate", "rule", "n", ...),
    "few variables": lambda cube: cube[["mse", "selected_K", "snp_status", "baseline_mse"]],
}
PARTS = {
    "one sample": lambda cube: cube.sel(
        density="a", n=400, replicate=3, rule="cvh", baseline="chiu"
    ),
    "one degree": lambda cube: cube.sel(K=2, density="a", n=400, rule=["cvh"], baseline=["lscv"]),
    "no status": lambda cube: cube[["mse", "selected_K"]].isel(density=[1], n=[1], rule=[3]),
    "a new dimension": lambda cube: xr.concat(
        [cube.isel(density=[1], n=[1], rule=[3], baseline=[1])] * 2,
        pd.Index(["full", "local"], name="search"),
    ),
    "other sizes": lambda cube: xr.concat(
        [cube.isel(density=[d], n=[d], rule=[3], baseline=[1]) for d in (0, 1)],
        "density",
        join="outer",
    ),
}


@pytest.mark.parametrize("change", SAME.values(), ids=list(SAME))
def test_a_cube_that_was_taken_apart_gives_the_same_means(noise, change):
    rules = {"estimator": noise.rule.values}
    means = [analysis.mean_loss(cube).estimate.sel(rules) for cube in (change(noise), noise)]
    np.testing.assert_allclose(*means)


@pytest.mark.parametrize("change", PARTS.values(), ids=list(PARTS))
def test_any_part_has_tables_and_figures(noise, change):
    results = Results.of(change(noise.drop_vars(["hellinger", "baseline_hellinger"])))
    assert "Mean MSE" in tables.summary_text(results, tables.tables(results))
    assert "cvh" in analysis.headline(results)
    plots = gallery.gallery(results, ["mse"], None, every=False)
    assert len([plot.draw() for plot in plots if isinstance(plot, gallery.Plot)]) >= 4


def test_replicates_of_two_studies_all_count(noise):
    first, second = (noise.assign(fingerprint=noise.sample_m3 + seed) for seed in (0, 1))
    twice = analysis.mean_loss(xr.concat([first, second], "replicate", data_vars="all"))
    assert (twice.replicates == 2 * analysis.mean_loss(noise).replicates).all()
    with pytest.raises(InputError, match="density = b twice"):
        analysis.mean_loss(xr.concat([noise, noise], "density"))


def test_the_same_sample_never_counts_twice(noise):
    cube = noise.assign(fingerprint=noise.sample_m3)
    with pytest.raises(InputError, match=r"the same sample twice .*replicate 4"):
        analysis.mean_loss(xr.concat([cube, cube.sel(replicate=[4])], "replicate", data_vars="all"))


def test_a_density_from_a_second_study_is_left_out_with_that_reason(noise):
    noise.attrs["design"] = json.dumps({"densities": {"c": {}}})
    left_out = next(gallery.gallery(Results.of(noise), ["mse"], None, every=False))
    assert left_out.name == "figure1-densities, for b, a" and "after a join" in left_out.reason


def test_a_sample_is_pending_only_if_the_experiment_still_lists_it(noise):
    noise.status[:] = 0
    held = {"densities": ["b", "a"], "n": [100, 400, 1600], "replicates": 12}
    asked = {"densities": ["a"], "n": [100, 400], "replicates": 5}
    noise.attrs["design"] = json.dumps(held | {"asked": asked})
    assert analysis.counts(noise).pending.values.tolist() == [[0, 0, 0], [5, 5, 0]]
