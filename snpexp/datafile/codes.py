"""Numbers that stand for a missing value, such as -99.99."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snpexp.arrays import FloatArray
from snpexp.datafile.grid import rough_numbers
from snpexp.errors import InputError

# The codes in common use, with either sign: runs of nines, those of surveys, the ends of 16-bit
# integers, and the fill values of climate models.
NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 10) for part in range(5)]
CODES = [*NINES, 777, 7777, 888, 8888, 998, 9998, 32767, 32768, 1e20, 1e30, 1e36, 9.96921e36]


def mask_codes(x: FloatArray, given: Sequence[str], preamble: Sequence[str] = ()) -> FloatArray:
    """``x`` with NaN for each code that the user has ``given``, or that ``preamble`` declares.

    Any other usual code that lies far from the rest is an error, unless "none" is given.
    """
    x = np.where(_is_among(x, rough_numbers(given)), np.nan, x)
    is_code = _is_among(abs(x), CODES) | (x == -1) | _is_stray_minimum(x)
    rest = x[~is_code & np.isfinite(x)]
    if "none" in given or not is_code.any() or np.unique(rest).size < 3:
        return x
    notices = " ".join(line for line in preamble if "missing" in line.lower())
    declared = rough_numbers(re.findall(r"-?\d+(?:\.\d+)?", notices))
    low, lower_quartile, upper_quartile, high = np.quantile(rest, [0, 0.25, 0.75, 1])
    for code, count in zip(*np.unique(x[is_code], return_counts=True), strict=True):
        gap = max(low - code, code - high)
        if count > 1:
            is_far = gap > 2 * (upper_quartile - lower_quartile) or (code < -1 and low >= 0)
        else:  # An outlier is as likely as a code, so it takes more.
            is_far = (gap > high - low or code < 0 <= low) and not -9 < code < 100
        is_declared = _is_among(code, declared)
        if gap > 0 and is_declared:
            x = np.where(x == code, np.nan, x)
        elif (gap > 0 and is_far) or (is_declared and abs(code) >= 99):
            times = "once" if count == 1 else f"{count:,} times"
            raise InputError(
                f"{code:.9g} occurs {times}; the other values run from {low:g} to {high:g}. "
                f"Give --missing {code:.9g} if it stands for a missing value, or --missing none "
                "if it is a measurement."
            )
    return x


def _is_stray_minimum(x: FloatArray) -> NDArray[np.bool_]:
    """Any negative number may be a code, if it repeats further off than the rest is wide."""
    lowest = np.nanmin(x, initial=0)
    rest = x[(x > lowest) & np.isfinite(x)]
    is_stray = lowest < 0 and rest.size > 0 and rest.min() - lowest > np.ptp(rest)
    return (x == lowest) & (is_stray and np.sum(x == lowest) > 1)


def _is_among(x: ArrayLike, codes: Sequence[float]) -> NDArray[np.bool_]:
    """Whether each value is one of ``codes``, which a file may hold in single precision."""
    with np.errstate(over="ignore"):
        return np.isin(x, [*codes, *np.array(codes, np.float32).tolist()])
