"""Whether a search ended at an estimate and, if it did not, why."""

import numpy as np
from scipy.special import chdtrc

from snpexp.arrays import FloatArray
from snpexp.emm.conditions import Conditions
from snpexp.emm.descent import MAX_STEPS
from snpexp.emm.search import Solution, for_slopes
from snpexp.emm.simulator import NoDraws, Simulator
from snpexp.errors import InputError

INVOLVED = 0.2  # of the largest effect along a flat direction, for a parameter to be named
MISFIT = 1e-4  # a p-value below which a message mentions the poor fit too
FAR = 10  # a parameter has run off if this many of its extents further on change nothing
NEAR = 0.5  # and is at an edge if the simulator fails within this many
# A search that is stuck has still converged if it could gain no more than this much of J, and this
# share of J besides. The slopes' own errors promise a gain in proportion to a wrong model's J.
SLACK, SLACK_SHARE = 4.0, 0.25
RUNAWAY = 16.0  # of J promised beyond a limit that the model only nears: four standard errors


def edges(solution: Solution, conditions: Conditions, simulator: Simulator) -> list[str]:
    """A note for each parameter that ended at an edge of the model.

    Raises ``InputError`` if the solution is not identified, or is no minimum.
    """
    point, secants, step, outcome = solution.descent
    residuals, where = solution.residuals, simulator.describe(point)
    variance = 1 / conditions.n + 1 / residuals.draws
    J = residuals.cost(point) / variance
    advice = f"There J = {J:,.1f}. Try another start, or another model."
    if outcome == "exhausted":
        raise InputError(
            f"the optimiser did not converge in {MAX_STEPS} steps, and stopped at {where}. {advice}"
        )
    if solution.unidentified.axes.size:
        cause = f"the model is not identified at {where}: {_flat_direction(solution, simulator)}."
        if chdtrc(conditions.count, J) < MISFIT:
            raise InputError(f"{cause} Nor does it fit the data. {advice}")
        raise InputError(
            f"{cause} Fix or remove a parameter. If all of them do matter, try another start, "
            f"a K above {conditions.K}, or more draws."
        )
    if outcome == "converged":
        return []

    promised = np.square(secants.changes @ np.linalg.solve(secants.axes, step)).sum() / variance
    notes = []
    for name, push in zip(simulator.names, np.diag(np.sign(step) * secants.extents), strict=True):
        try:
            residuals(point + NEAR * push)
        except NoDraws as failure:
            notes.append(f"{name} is at an edge of the model, beyond which {failure}.")
            continue
        if residuals.distance(point, point + FAR * push) < for_slopes(residuals).target:
            if promised > RUNAWAY:
                raise InputError(
                    f"the optimiser did not converge: {name} runs off without bound, as the data "
                    f"lie beyond what any value of it gives. It stopped at {where}. {advice}"
                )
            side = "above" if push.sum() > 0 else "below"
            notes.append(f"The data do not bound {name} from {side}: it has no useful estimate.")
    if not notes and promised > SLACK + SLACK_SHARE * J:
        raise InputError(
            f"the optimiser did not converge: no step from {where} brings the gain that the slopes "
            f"promise, as when a model jumps or has a kink in its parameters. {advice}"
        )
    return notes


def _flat_direction(solution: Solution, simulator: Simulator) -> str:
    """Which parameters can change without an effect, in words."""
    point, residuals = solution.descent.point, for_slopes(solution.residuals)
    names = np.array(simulator.names)

    def effects(extents: FloatArray) -> FloatArray:
        """The larger change that each parameter makes by itself, on a side where there is one."""
        both = [
            [residuals.distance(point, point + s * e) for s in (1, -1)] for e in np.diag(extents)
        ]
        return np.nan_to_num(both, posinf=0).max(axis=1)

    if (idle := effects(solution.descent.secants.extents) < residuals.noise).any():
        return f"the draws' distribution does not depend on {' or '.join(names[idle])}"
    alone = effects(solution.unidentified.extents)
    first, *others = names[alone >= INVOLVED * alone.max()]
    return f"a change in {first} is offset by {' and '.join(others) or 'other parameters'}"
