import numpy as np
import pytest
import xarray as xr

from snpexp.selection.rules import RULES
from snpexp.study.schema import SAMPLE_DIMS, VARIABLES


@pytest.fixture
def noise():
    """A cube of random numbers, with a pending and a failed sample that still hold some."""
    rng = np.random.default_rng(0)
    coords = {
        "density": ["b", "a"],
        "n": [100, 400, 1600],
        "replicate": range(12),
        "K": range(6),
        "coefficient": range(6),
        "fold": range(3),
        "rule": list(RULES),
        "baseline": ["lscv", "chiu"],
    }
    cube = xr.Dataset({"m3": ("density", [0.3, 0.5])}, coords)
    for name, variable in VARIABLES.items():
        dims = SAMPLE_DIMS + variable.dims
        values = rng.uniform(0.5, 2, [cube.sizes[dim] for dim in dims])
        cube[name] = dims, values if variable.dtype == "float64" else np.ones_like(values)
    cube.selected_K[:] = rng.integers(0, 5, cube.selected_K.shape)
    cube.status[0, 0, :2] = cube.snp_status[0, 0, :2] = [0, 2]
    cube.baseline_status[0, 0, :2] = 0
    cube.converged[0, 0, 1:3, 3] = 0
    cube.baseline_status[0, 0, 4, 0] = 5
    cube.baseline_mse[0, 0, 4, 0] = np.nan
    for name in ("loglik", "mse", "cvh", "cvl", "fold_mse"):
        cube[name][:, 0, :, 5] = np.nan  # the smallest n cannot bear the highest K
    return cube
