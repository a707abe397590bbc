"""When two computations of one result count as the same."""

import numpy as np

from snpexp.arrays import FloatArray

TOLERANCE = 1e-6  # of a sample's largest value of a variable: another processor rounds differently


def relative_differences(first: FloatArray, second: FloatArray) -> FloatArray:
    """For each row, the largest difference as a share of the largest finite value.

    It is infinite where only one side is NaN or infinite.
    """
    both = np.stack([first, second]).reshape(2, len(first), -1)
    same = (both[0] == both[1]) | np.isnan(both).all(axis=0)
    finite = np.where(np.isfinite(both), both, 0)
    gaps = np.where(np.isfinite(both).all(axis=0), np.abs(finite[0] - finite[1]), np.inf)
    scale = np.abs(finite).max(axis=(0, 2), initial=np.finfo(float).tiny)
    return np.where(same, 0, gaps).max(axis=1, initial=0) / scale


def relative_difference(first: FloatArray, second: FloatArray) -> float:
    """The same for the values of one sample."""
    return float(relative_differences(first[np.newaxis], second[np.newaxis])[0])
