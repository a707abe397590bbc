"""Several hold-out shares, and densities swept over their parameters."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import snpexp

pytestmark = pytest.mark.filterwarnings("error")

# At n = 22 the shares bear different degrees: up to 8, 5 and 3.
STUDY = {"densities": "claw", "n": 22, "replicates": 3, "families": "histogram"}
SHARES = [0.1, 0.25, 0.5]


def with_shares(holdout):
    return STUDY | {"snp": {"holdout": holdout}}


@pytest.fixture(scope="module")
def together(tmp_path_factory, client):
    path = tmp_path_factory.mktemp("together") / "s.zarr"
    snpexp.run(with_shares(SHARES[::-1]), path, client=client)
    return path


@pytest.mark.parametrize("share", SHARES[1:])
def test_each_share_equals_a_study_of_its_own_and_grows_to_all(
    together, tmp_path, client, computed, share
):
    store = tmp_path / "s.zarr"
    snpexp.run(with_shares(share), store, client=client)
    for family, alone in snpexp.open_all(store).items():
        assert "holdout" not in alone.dims
        cube = snpexp.open_results(together, family).sel(holdout=share, drop=True)
        xr.testing.assert_equal(cube.sel({dim: alone[dim] for dim in alone.dims}), alone)
    top = int(snpexp.open_results(store).max_K.item())
    computed.clear()
    snpexp.run(with_shares(SHARES), store, client=client)
    for family, grown in snpexp.open_all(store).items():
        xr.testing.assert_identical(grown, snpexp.open_results(together, family))
    snp = [piece for *_, piece in computed if piece.estimator == "snp"]
    assert all(piece.fold.share != share for piece in snp)
    assert {piece.indices[0] for piece in snp if piece.fold.kind == "full"} == {top + 1}


def test_the_shares_are_a_dimension_of_what_depends_on_them(together):
    cube = xr.open_zarr(together)
    assert cube.holdout.values.tolist() == SHARES
    assert cube.max_K.values.tolist() == [[[8, 5, 3]]]
    names = {name for name in cube if "holdout" in cube[name].dims}
    folds = {"fold_m1", "fold_m2", "fold_mse", "fold_loglik"}
    assert names == {"cvh", "cv_loglik", "selected_K", "max_K", "searched", *folds}
    assert (cube.selected_K.fillna(0) <= cube.max_K).all()
    tried = snpexp.add_rule(cube, lambda curves: np.argmin(curves["aic"]), "again").selected_K
    assert (tried.sel(rule="again") == tried.sel(rule="aic")).all()


def test_a_sweep_gives_the_densities_of_its_points_and_their_coordinates(tmp_path, client):
    def scaled(sigma):
        return stats.norm(0, sigma)

    study = {"n": 20, "replicates": 1, "snp": False, "baselines": "scott"}
    plain = snpexp.run(study, tmp_path / "s.zarr", densities={"name": "t", "df": 5}, client=client)
    densities = [
        "sv",
        {"name": "t", "sweep": {"df": [3, 5], "scale": [1, 2]}},
        {"name": scaled, "label": "own", "sweep": {"sigma": [2]}},
    ]
    cube = snpexp.run(study, tmp_path / "s.zarr", densities=densities, client=client)
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "s.zarr").load(), cube)
    assert cube.density.values.tolist()[3:] == ["t(df=5.0)", "t(df=5.0, scale=2.0)", "own(sigma=2)"]
    np.testing.assert_array_equal(cube.coords["df"], [np.nan, 3, 3, 5, 5, np.nan])
    assert cube.coords["density_sigma"][-1] == 2  # since sigma is SNP's
    assert cube.m3[-1] == pytest.approx(1 / (4 * np.sqrt(np.pi)))
    assert cube.baseline_mse.sel(density="t(df=5.0)").item() == plain.baseline_mse.item()
