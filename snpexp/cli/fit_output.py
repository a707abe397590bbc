"""What ``snpexp fit`` prints: the estimate and its quantiles, and then SNP's criteria and fit."""

import json
import math
import textwrap
from functools import partial

import numpy as np

from snpexp.blend.result import DensityEstimate
from snpexp.selection.choice import CRITERIA, Selection
from snpexp.snp.fitted import SNPFit

WIDTH = 90
FAMILY_NAMES = {
    "spline": "log-splines",
    "mixture": "normal mixtures",
    "snp": "SNP",
    "laplace": "Laplace",
}


def as_json(
    best: DensityEstimate,
    levels: list[float],
    selection: Selection,
    fit: SNPFit,
    rule: str | None,
    notes: list[str],
) -> str:
    intervals = np.transpose(best.quantile_interval(levels))
    return json.dumps(
        {
            "n": best.n,
            "quantiles": dict(zip(levels, best.ppf(levels).tolist(), strict=True)),
            "quantile_intervals": dict(zip(levels, intervals.tolist(), strict=True)),
            "selected_K": selection.selected_K,
            "rule": rule,
            **fit.to_dict(),
            "criteria": {name: selection.curves[name].tolist() for name in CRITERIA},
            "notes": notes,
            "estimate": best.to_dict(),
        }
    )


def estimate_text(best: DensityEstimate, levels: list[float], support_given: bool) -> str:
    shares = [
        f"{FAMILY_NAMES[name]} {share:.0%}" for name, share in best.weights.items() if share > 0.005
    ]
    weight, heaviest = best.members[0]
    facts = [("weights", ", ".join(shares)), ("heaviest", f"{weight:.0%}: {heaviest.name}")]
    low, high = best.support()
    if support_given or math.isfinite(low) or math.isfinite(high):
        source = "as given" if support_given else "judged from the data; --support sets it"
        facts.append(("support", f"{low:.10g} to {high:.10g}, {source}"))
    facts += [
        ("point mass", f"{100 * mass:.3g}% at {value:.10g}") for value, mass in best.atoms.items()
    ]
    if best.outliers:
        listed = ", ".join(f"{value:.10g}" for value in best.outliers)
        facts.append(("outliers", f"{listed}, kept apart from the body"))

    number = partial(_number, spread=best.scale.width)
    rows = zip(levels, best.ppf(levels), *best.quantile_interval(levels), strict=True)
    return "\n".join(
        [
            f"n = {best.n:,}",
            "",
            f"Estimate: a blend of {len(best.members)} fit{'s' if len(best.members) > 1 else ''}",
            *(f"  {name:<12}{text}" for name, text in facts),
            "",
            f"{'level':>9} {'quantile':>14}    95% interval",
            *(f"{q:>9} {number(x):>14}    {number(a)} to {number(b)}" for q, x, a, b in rows),
        ]
    )


def _number(value: float, spread: float) -> str:
    """``value`` to four digits, and to more if it is far from zero for data of this ``spread``."""
    digits = 4 + int(math.log10(abs(value) / spread + 1))
    if 10 ** (digits - 1) <= abs(value) < 1e12:  # a whole number reads better than an exponent
        return f"{value:.0f}"
    return f"{value:#.{digits}g}" if value else "0"


def snp_text(selection: Selection, fit: SNPFit, reason: str, support_given: bool) -> str:
    curves = selection.curves
    lines = [
        "SNP alone, to which --support does not apply" if support_given else "SNP alone",
        f"{'K':>3}{'loglik':>14}{'BIC':>14}{'AIC':>14}{'CVL':>14}{'CVH':>14}",
    ]
    for K in range(len(selection.fits)):
        row = [f"{curves[name][K]:14.2f}" for name in ("loglik", "bic", "aic")]
        row += [f"{curves[name][K]:#14.5g}" for name in ("cvl", "cvh")]
        rules = [rule for rule, chosen in selection.selected_K.items() if chosen == K]
        lines.append(f"{K:3}{''.join(row)}{'  <- ' if rules else ''}{', '.join(rules)}")
    choices = ", ".join(f"{rule} {K}" for rule, K in selection.selected_K.items())
    # Enough digits to place mu to a millionth of sigma, however far it is from zero.
    digits = 7 + max(0, int(math.log10(abs(fit.mu) / fit.sigma + 1)))
    theta = "  theta   " + " ".join(f"{value:9.6f}" for value in fit.theta).lstrip()
    lines += [
        f"\nSelected K: {choices}\n",
        f"Fit at K = {fit.K}, {reason}",
        f"  mu      {fit.mu:.{digits}g}",
        f"  sigma   {fit.sigma:.7g}",
        textwrap.fill(theta, WIDTH, subsequent_indent=" " * 10),
        f"  loglik  {fit.loglik:.3f}",
    ]
    return "\n".join(lines)
