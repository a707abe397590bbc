import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

SAMPLE = ("density", "n", "replicate")
RULES = ["bic", "aic", "cvl", "cvh", "cvh_bic", "last_drop", "oracle", "cv_loglik", "cvh_1se"]
LOSSES = ["mse", "l1", "hellinger", "kl"]
CURVES = [*LOSSES, "parameters", "loglik", "bic", "cvh", "cvl", "cv_loglik"]


def random_family(rng, index, values):
    """One family's variables with random numbers, as if all samples were done."""
    coords = {"density": ["b", "a"], "n": [100, 400, 1600], "replicate": range(12)}
    coords |= {index: values, "fold": range(3), "rule": RULES}
    cube = xr.Dataset({"m3": ("density", [0.3, 0.5])}, coords)
    dims = dict.fromkeys(CURVES, (index,)) | {"fold_mse": (index, "fold"), "sample_m3": ()}
    for name, own in dims.items():
        cube[name] = SAMPLE + own, rng.uniform(0.5, 2, [cube.sizes[dim] for dim in SAMPLE + own])
    cube["converged"] = xr.ones_like(cube.mse)
    cube["status"] = xr.ones_like(cube.sample_m3, "uint8")
    cube[f"selected_{index}"] = (*SAMPLE, "rule"), rng.choice(values[:5], (2, 3, 12, 9)) * 1.0
    cube[f"selected_{index}"].loc[..., "oracle"] = cube.mse[..., :5].idxmin(index)
    cube.mse[..., 5:] += 2
    return cube


@pytest.fixture
def noise():
    """A root group of random numbers, with a pending and a failed sample that still hold some."""
    rng = np.random.default_rng(0)
    cube = random_family(rng, "K", np.arange(6)).assign_coords(baseline=["lscv", "chiu"])
    for name in ("bandwidth", *(f"baseline_{loss}" for loss in LOSSES)):
        cube[name] = (*SAMPLE, "baseline"), rng.uniform(0.5, 2, (2, 3, 12, 2))
    cube["chiu_lambda"] = cube.sample_m3 + 1
    cube["snp_status"] = cube.status.copy()
    cube["baseline_status"] = xr.ones_like(cube.bandwidth, "uint8")
    cube.status[0, 0, :2] = cube.snp_status[0, 0, :2] = [0, 2]
    cube.baseline_status[0, 0, :2] = 0
    cube.converged[0, 0, 1:3, 3] = 0
    cube.baseline_status[0, 0, 4, 0] = 5
    cube.baseline_mse[0, 0, 4, 0] = np.nan
    for name in (*CURVES, "fold_mse"):
        cube[name][:, 0, :, 5] = np.nan  # the smallest n cannot bear the highest K
    return cube


@pytest.fixture
def study(noise):
    """``noise`` and a family on a falling grid, which has no parameters and no leave-one-out."""
    smooth = random_family(np.random.default_rng(1), "h", np.array([0.8, 0.4, 0.2, 0.1]))
    for name in ("parameters", "bic", "cvl", "converged"):
        smooth[name][:] = np.nan
    smooth.selected_h.loc[..., ["bic", "aic", "cvl", "cvh_bic"]] = np.nan
    smooth.status[1, 0, 7] = 2
    return {"snp": noise, "smooth": smooth.assign_attrs(family="smooth")}


@pytest.fixture
def shares(noise):
    """``noise`` with two hold-out shares, of which the larger reaches only K = 3, and a sweep."""
    cube = noise.assign_coords(holdout=[0.1, 0.5], density=["t(df=5)", "t(df=3)"])
    cube = cube.assign_coords(df=("density", [5.0, 3.0]))
    top = xr.DataArray([5, 3], {"holdout": cube.holdout})
    cube["searched"] = (top >= cube.K).broadcast_like(cube.density).broadcast_like(cube.n) * 1
    for name in ("cvh", "fold_mse"):
        cube[name] = cube[name].where(cube.searched == 1)
    cube["selected_K"] = np.minimum(cube.selected_K, top)
    cube.selected_K.loc[{"rule": "oracle"}] = cube.mse.where(cube.searched == 1).idxmin("K")
    return cube.transpose(*SAMPLE, "holdout", ...)


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")
