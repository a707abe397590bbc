"""Estimates of a simulated model's parameters, with their standard errors and the J test."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.emm import intervals, verdict
from snpexp.emm.conditions import Conditions, auxiliary
from snpexp.emm.result import Result
from snpexp.emm.search import Search, Solution
from snpexp.emm.simulator import Simulate, Simulator
from snpexp.errors import InputError, whole_number

MIN_POINTS = 50
MAX_PARAMETERS = 30
MIN_DRAWS, MAX_DRAWS = 100, 10**9
DRAWS_PER_POINT = 50  # the simulation then adds 1% to the standard errors
DEFAULT_DRAWS = (50_000, 2_000_000)  # the fewest give sound slopes, and the most take seconds
ROUGH_INTERVALS = (
    "The model is far from linear here, or near an edge. An end of the interval for {} is only "
    "1.96 standard errors from the estimate, and may be too near."
)


def estimate(
    x: ArrayLike,
    simulate: Simulate,
    start: ArrayLike,
    K: int | None = None,
    draws: int | None = None,
    seed: int | np.random.Generator | None = 0,
    *,
    names: Sequence[str] | None = None,
    transform: bool = True,
) -> Result:
    """Fit a model that can be simulated to independent observations, by EMM.

    Args:
        x: The data: 50 to a million independent observations of one variable.
        simulate: ``simulate(parameters, size, rng)`` returns ``size`` independent draws from the
            model, with all of its randomness from the NumPy generator ``rng``. It need not be
            smooth in ``parameters``, and outside their range it may raise or return NaN.
        start: A first guess at the parameters, at which ``simulate`` works.
        K: The degree of the SNP density, whose score gives K + 2 conditions. By default it is the
            choice of ``last_drop``, but at least 4 and at least twice the number of parameters.
        draws: The simulated values at each trial of the parameters. By default 50 for each
            observation, within 50,000 to 2,000,000.
        seed: Sets the random numbers, which are the same at every trial.
        names: The parameters' names, for the table and for messages.
        transform: Whether SNP is fitted on the asinh scale on which ``x`` is most nearly normal.
            ``False`` fits it to ``x`` itself, as Coppejans and Gallant do.

    Raises:
        InputError: If the simulator fails at the start or ignores ``rng``, the model is not
            identified, or the optimiser does not converge.

    Example:
        >>> def simulate(parameters, size, rng):
        ...     shape, scale = parameters
        ...     return rng.gamma(shape, scale, size)
        >>> x = simulate([2, 3], 1000, np.random.default_rng(1))
        >>> result = estimate(x, simulate, start=[1, 1])
        >>> low, high = result.interval(0.95)
    """
    sample, first = as_sample(x, MIN_POINTS), _as_start(start)
    if draws is None:
        draws = int(np.clip(DRAWS_PER_POINT * sample.size, *DEFAULT_DRAWS))
    draws = whole_number("draws", draws, MIN_DRAWS, MAX_DRAWS)
    simulator = Simulator(simulate, _as_names(names, first.size), _entropy(seed))
    simulator.check(first)

    conditions = Conditions(sample, *auxiliary(sample, first.size, K, transform))
    if conditions.count < first.size:
        raise InputError(
            f"the model is not identified: K = {conditions.K} gives {conditions.count} conditions "
            f"on these data, for {first.size} parameters. Raise K, or fix a parameter."
        )
    solution = Search(sample, conditions, simulator).run(first, draws)
    notes = verdict.edges(solution, conditions, simulator)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return _infer(solution, conditions, simulator.names, notes)


def _infer(
    solution: Solution, conditions: Conditions, names: tuple[str, ...], notes: list[str]
) -> Result:
    """GMM's usual formulas. The residuals' covariance is the identity times 1/n + 1/draws."""
    end, (axes, changes), _, outcome = solution.descent
    draws = solution.residuals.draws
    variance = 1 / conditions.n + 1 / draws
    inverse = np.linalg.pinv(changes)
    influence, unfitted = axes @ inverse, np.eye(conditions.count) - changes @ inverse
    residuals = solution.residuals(end)
    if outcome == "converged":
        residuals = unfitted @ residuals
    df = conditions.count - end.size

    spreads = np.sqrt(variance) * np.linalg.norm(unfitted @ solution.root, axis=0)
    gaps = -residuals @ unfitted @ solution.root
    ratios = gaps / spreads if df else np.full(gaps.size, np.nan)

    stretches = intervals.stretches(solution, variance)
    if rough := np.array(names)[np.isnan(stretches).any(axis=0)].tolist():
        notes = [*notes, ROUGH_INTERVALS.format(", ".join(rough))]
    return Result(
        names=names,
        parameters=solution.point,
        covariance=variance * influence @ influence.T,
        stretches=np.where(np.isnan(stretches), 1.0, stretches),
        J=float(residuals @ residuals / variance),
        df=df,
        t_ratios=dict(zip(conditions.names, ratios.tolist(), strict=True)),
        K=conditions.K,
        n=conditions.n,
        draws=draws,
        notes=tuple(notes),
    )


def _as_start(start: ArrayLike) -> FloatArray:
    try:
        point = np.array(start, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"start must be a list of numbers, not {start!r:.60}") from None
    if point.ndim > 1 or not 1 <= point.size <= MAX_PARAMETERS:
        raise InputError(
            f"start must list 1 to {MAX_PARAMETERS} parameters, but its shape is {point.shape}"
        )
    if not np.isfinite(point).all():
        raise InputError(f"start must hold finite numbers, not {point.tolist()}")
    return point


def _as_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(f"parameters[{j}]" for j in range(count))
    if np.shape(names) != (count,):
        raise InputError(f"names must list one name for each of {count} parameters, not {names!r}")
    return tuple(map(str, names))


def _entropy(seed: int | np.random.Generator | None) -> int:
    """A number drawn from ``seed``, so that data simulated with the same seed are independent."""
    try:
        return int(np.random.default_rng(seed).integers(2**63))
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be a whole number from 0 up, a NumPy generator or None, not {seed!r}"
        ) from None
