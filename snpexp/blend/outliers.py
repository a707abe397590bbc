"""Set far outliers aside, each with its own share of the mass, so that none can move the body."""

import numpy as np

from snpexp.arrays import FloatArray

MOST = 5  # outliers on one side; more are a cluster, which the members can fit
SHARE = 0.02  # and no more than this share of the sample, though one is always allowed
BODY_GAP = 0.75  # an outlier lies this many spans of the other points beyond them, and ...
TAIL_GAP = 8.0  # ... this many times the span of the five outermost, which a heavy tail spreads out
GAPS_AN_SD = 4.0  # an outlier's normal density then all but ends where the body begins


def set_aside(x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The body of the sorted ``x``, the outliers, and a standard deviation for each of them."""
    most = min(max(int(SHARE * x.size), 1), MOST)
    if x.size < 2 * most + 10:
        return x, x[:0], x[:0]
    below, above = _count(-x[::-1], most), _count(x, most)
    body = x[below : x.size - above]
    outliers = np.append(x[:below], x[x.size - above :])
    return body, outliers, np.abs(outliers - outliers.clip(body[0], body[-1])) / GAPS_AN_SD


def _count(x: FloatArray, most: int) -> int:
    """How many of the greatest points are outliers."""
    for count in range(most, 0, -1):
        last = x.size - count - 1
        gap = x[last + 1] - x[last]
        if gap > max(BODY_GAP * (x[last] - x[most]), TAIL_GAP * (x[last] - x[last - 4])):
            return count
    return 0
