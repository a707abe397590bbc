"""Tell point masses from rounding, and undo the rounding. Either would draw a fit into spikes."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import pdtrc

from snpexp.arrays import FloatArray, IntArray
from snpexp.fitting.distribution import Bounds

FALSE_ALARM = 1e-3  # the chance that rounding alone makes any value stand out
ATOM_RATIO = (
    3.0  # a point mass has this many times the count that its neighbours lead one to expect
)
NEIGHBOURS = 8  # distinct values on each side, from which the usual count is judged
HEAP_RATIO = 1.15  # heaps have this many times the counts of the values beside them, ...
HEAP_SCORE = 4.0  # ... by this many standard errors, even without the highest few ...
HIGHEST_FEW = 3  # ... which may be point masses
MAX_TILT = 3.0  # of the log density, across one rounded value's cell


def point_masses(values: FloatArray, counts: IntArray) -> tuple[dict[float, int], float]:
    """The count of each point mass among the distinct ``values``, and the step between heaps.

    Heaps arise where some of the data are rounded more coarsely than the rest. Without them the
    step is 0.
    """
    found, step = _standing_out(counts), _heap_step(values, counts)
    if step:  # only a heap that towers over the other heaps is a point mass
        found = np.flatnonzero(counts > ATOM_RATIO * np.sort(counts)[-2])
    atoms = {}
    for j in found:
        # Amid rounded values, some of the count is the density's own.
        own = min(counts[j - 1], counts[j + 1]) if 0 < j < values.size - 1 else 0
        atoms[float(values[j])] = int(counts[j] - (own if own > 1 else 0))
    return atoms, step


def separate(x: FloatArray, bounds: Bounds) -> tuple[FloatArray, dict[float, int]]:
    """The continuous part of ``x``, sorted and without ties, and the count of each point mass."""
    values, counts = np.unique(x + 0.0, return_counts=True)  # the sum makes −0 into 0
    atoms, step = point_masses(values, counts)
    counts[np.searchsorted(values, list(atoms))] -= np.array(list(atoms.values()), dtype=int)
    values, counts = values[counts > 0], counts[counts > 0]
    width = 0.0
    while step > width:  # heaps at the fives can hide higher ones at the tens
        values, counts = _round_to_lattice(values, counts, width := step, bounds)
        step = _heap_step(values, counts)
    return _spread(values, counts, bounds), atoms


def _standing_out(counts: IntArray) -> IntArray:
    """The positions whose counts are beyond chance, and far above what the neighbours imply."""
    tied = np.flatnonzero(counts > 2)
    offsets = np.delete(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), NEIGHBOURS)
    around = np.pad(counts.astype(float), NEIGHBOURS, constant_values=np.nan)[
        tied[:, None] + NEIGHBOURS + offsets
    ]
    # Each side's trend is carried on, so that a steep peak or an edge is not taken for a mass.
    near, far = around[:, [NEIGHBOURS - 1, NEIGHBOURS]], around[:, [NEIGHBOURS - 2, NEIGHBOURS + 1]]
    trend = np.fmax((near + 5) / (far + 5), 1)
    expected = np.nanmax(near * trend, axis=1, initial=1)
    # The highest neighbour is left out of the usual count: it may be a point mass itself.
    others = np.isfinite(around).sum(axis=1) - 1
    usual = (np.nansum(around, axis=1) - np.nanmax(around, axis=1, initial=1)) / others
    repeats = np.maximum(usual, expected) - 1 + 1 / others
    chance = pdtrc(counts[tied] - 2, repeats) * counts.size
    return tied[(counts[tied] > ATOM_RATIO * expected) & (chance < FALSE_ALARM)]


def _heap_step(values: FloatArray, counts: IntArray) -> float:
    """The step of the lattice on which the counts are raised the most plainly, or 0 for none."""
    if counts.max() < 3 or values.size < 4 * HIGHEST_FEW:
        return 0.0
    padded = np.pad(counts, 1, mode="reflect")
    beside = (padded[:-2] + padded[2:]) / 2
    highest = np.argsort((beside - counts) / np.sqrt(counts + beside), kind="stable")[:8]
    low, high = np.interp([0.05, 0.95], counts.cumsum() / counts.sum(), values)
    anchor, best, found = values[highest[0]], HEAP_SCORE, 0.0
    for step in np.diff(np.sort(values[highest])):
        places = (values - anchor) / step
        on_lattice = np.abs(places - np.rint(places)) < 1e-4
        raised = np.count_nonzero(
            on_lattice & (counts > beside) & (low <= values) & (values <= high)
        )
        on_lattice[highest[:HIGHEST_FEW]] = False
        seen, expected = counts[on_lattice].sum(), beside[on_lattice].sum()
        score = (seen - expected) / np.sqrt(1.5 * expected + 1)
        most_are_raised = raised > max(0.6 * (high - low) / step, HIGHEST_FEW)
        if score > best * (1 + 1e-9) and seen > HEAP_RATIO * expected and most_are_raised:
            best, found = score, float(step)
    return found


def _round_to_lattice(
    values: FloatArray, counts: IntArray, step: float, bounds: Bounds
) -> tuple[FloatArray, IntArray]:
    """All values rounded as coarsely as the heaps are."""
    anchor = values[np.argmax(counts)]
    steps = (values - anchor) / step
    # The points of a value that lies halfway between two heaps go half to each.
    nearest = np.rint(np.append(steps - 1e-4, steps + 1e-4))
    places, cell = np.unique(nearest, return_inverse=True)
    totals = np.bincount(cell, np.append(counts // 2, counts - counts // 2)).astype(int)
    return (anchor + step * places[totals > 0]).clip(*bounds), totals[totals > 0]


def _spread(values: FloatArray, counts: IntArray, bounds: Bounds) -> FloatArray:
    """The points of each tied value, spaced across its cell along the slope of the density."""
    if counts.max() == 1:
        return values
    # A cell reaches halfway to the next value, unless that is far off only for want of data.
    gaps = np.diff(values)
    usual = median_filter(np.pad(gaps, 2, mode="reflect"), 3)
    reach = np.pad(np.minimum(gaps, np.maximum(usual[1:-3], usual[3:-1])), 1, mode="edge") / 2
    least = 4 * np.spacing(np.abs(values))  # or the cell of a huge outlier would round to nothing
    low = (values - np.maximum(reach[:-1], least)).clip(*bounds)
    high = (values + np.maximum(reach[1:], least)).clip(*bounds)
    slopes = np.gradient(np.log(counts / (high - low))) / np.gradient(values)
    # Few points say little of the slope.
    tilts = (slopes * (high - low)).clip(-MAX_TILT, MAX_TILT) * counts / (counts + 5)
    tilts[np.abs(tilts) < 1e-9] = 1e-9
    cell = np.repeat(np.arange(values.size), counts)
    share = (np.arange(cell.size) - (counts.cumsum() - counts)[cell] + 0.5) / counts[cell]
    along = np.log1p(share * np.expm1(tilts)[cell]) / tilts[cell]
    return np.where(counts[cell] > 1, low[cell] + (high - low)[cell] * along, values[cell])
