"""Kernel estimates, the rules that choose their bandwidth, and their exact theory."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.densities import Density
from snpexp.errors import InputError, unknown
from snpexp.kernel import rules
from snpexp.kernel.characteristic import empirical_cf
from snpexp.kernel.estimate import KernelDensity, SincEstimate
from snpexp.kernel.rules import CHIU_CONSTANT, NoBandwidth
from snpexp.kernel.theory import WatsonLeadbetter, mise, mise_bandwidth

__all__ = [
    "BASELINES",
    "CHIU_CONSTANT",
    "RULES",
    "KernelDensity",
    "NoBandwidth",
    "SincEstimate",
    "WatsonLeadbetter",
    "bandwidth",
    "baseline",
    "empirical_cf",
    "mise",
    "mise_bandwidth",
]

# The rules that need nothing but the sample.
_PLAIN: dict[str, Callable[[FloatArray], float]] = {
    "lscv": rules.lscv,
    "bcv": rules.bcv,
    "sheather_jones": rules.sheather_jones,
    "park_marron": rules.park_marron,
    "davis": rules.davis,
    "silverman": rules.silverman,
    "scott": rules.scott,
}
RULES = (*_PLAIN, "chiu")
BASELINES = (*RULES, "best")


def bandwidth(x: ArrayLike, rule: str = "lscv", *, chiu_constant: float = CHIU_CONSTANT) -> float:
    """The bandwidth that a rule chooses, in the units of ``x``.

    Raises ``NoBandwidth`` where the rule has no answer.

    Parameters
    ----------
    x
        The sample.
    rule
        "lscv", "bcv", "sheather_jones", "park_marron", "silverman", "scott" or "chiu" for the
        Gaussian kernel; "davis" for the sinc kernel.
    chiu_constant
        Chiu's rule cuts off where |φₙ|² first falls to this over n. It is at least 1.

    Examples
    --------
    >>> snpexp.bandwidth(x, "sheather_jones")
    """
    if rule == "best":
        raise InputError('"best" needs the true density: use kernel.baseline("best", x, truth)')
    if rule not in RULES:
        raise unknown("bandwidth rule", rule, RULES)
    x = as_sample(x)
    return rules.chiu(x, chiu_constant)[0] if rule == "chiu" else float(_PLAIN[rule](x))


def baseline(
    name: str, x: ArrayLike, truth: Density | None = None, *, chiu_constant: float = CHIU_CONSTANT
) -> KernelDensity | SincEstimate:
    """The kernel estimate whose bandwidth a rule chooses.

    Parameters
    ----------
    name
        A rule of ``bandwidth``; or "best", for the least ∫(f̂ − f)² on this sample.
    x
        The sample.
    truth
        The true density, which only "best" needs.
    chiu_constant
        Chiu's rule cuts off where |φₙ|² first falls to this over n. It is at least 1.

    Examples
    --------
    >>> baseline("best", x, snpexp.density("claw")).bandwidth
    """
    if name not in BASELINES:
        raise unknown("baseline", name, BASELINES)
    x = as_sample(x)
    if name == "chiu":
        return KernelDensity(x, *rules.chiu(x, chiu_constant))
    if name == "best" and truth is not None:
        return KernelDensity(x, rules.best(x, truth))
    return (SincEstimate if name == "davis" else KernelDensity)(x, bandwidth(x, name))
