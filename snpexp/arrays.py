"""Array types, and the checks that samples and other arguments pass on their way in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snpexp.errors import InputError

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]

MAX_POINTS = 1_000_000
MAX_MAGNITUDE = 1e150  # squares of the values, and of their reciprocal spread, stay finite


def refuse_masked(values: ArrayLike) -> None:
    """Refuse masked values, since a plain array would show whatever lies under the mask."""
    rows = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(row, np.ma.MaskedArray) and np.ma.is_masked(row) for row in rows):
        raise InputError("the data hold masked values; drop them first, with .compressed()")


def as_sample(values: ArrayLike, least: int = 2) -> FloatArray:
    """``values`` as a vector of at least ``least`` finite floats that are not all equal."""
    refuse_masked(values)
    try:
        given = np.asarray(values)
        if given.dtype.kind in "cmM":
            raise TypeError(f"their type is {given.dtype}")
        x = given.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be real numbers: {error}") from None
    if x.squeeze().ndim > 1:
        raise InputError(f"the data must be one column of numbers, not of shape {x.shape}")
    x = x.ravel()
    if not least <= x.size <= MAX_POINTS:
        raise InputError(f"the data must hold {least} to {MAX_POINTS:,} points, not {x.size:,}")
    if (bad := np.flatnonzero(~np.isfinite(x))).size:
        raise InputError(
            f"the data hold NaN or infinite values ({bad.size:,}), the first at index {bad[0]}"
        )
    low, high = x.min(), x.max()
    if low == high:
        raise InputError(f"the data have no spread: every value is {low:g}")
    if max(-low, high) > MAX_MAGNITUDE or high - low < 1 / MAX_MAGNITUDE:
        raise InputError(f"the data run from {low:g} to {high:g}: rescale them to ordinary units")
    return x


def mass_in_each_tail(confidence: ArrayLike) -> FloatArray:
    """What an interval that holds ``confidence`` leaves out on either side."""
    share = np.asarray(confidence, dtype=float)
    if np.any((share < 0) | (share > 1)):
        raise InputError(f"confidence must be from 0 to 1, not {share}")
    return (1 - share) / 2


def as_generator(random_state: Any) -> Any:
    """A source of random numbers from a seed, a NumPy generator or a RandomState, as in SciPy."""
    legacy = isinstance(random_state, np.random.RandomState)
    return random_state if legacy else np.random.default_rng(random_state)
