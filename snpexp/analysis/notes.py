"""Why a rule or a loss has no value on samples where its estimator is done."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import xarray as xr

from snpexp.analysis.datasets import pick
from snpexp.analysis.results import Family, Results
from snpexp.analysis.samples import choices, sample_losses
from snpexp.store.schema import Status
from snpexp.wording import counted

NO_PARAMETERS = "it needs a count of parameters, which the family does not give"
NO_LEAVE_ONE_OUT = "it needs leave-one-out fits, which are off, or too costly for the family"
FORMAT_1 = "the samples come from a store of format 1, which kept no held-out log-likelihoods"
NO_FINITE_CRITERION = "its criterion is infinite or unknown at every index"
USERS_RULE = "the rule chose nothing; `snpexp status` shows whether it failed or is pending"
UNMEASURED = "it is pending, has failed, or does not exist, as for a signed estimate"
NO_MSE = "the square of the true density has no finite integral"

# What lacks a value, what it lacks, on which samples, and why.
Gap = tuple[str, str, xr.DataArray, str]

# The curve that a built-in rule needs, and the reason to give where the family lacks it.
NEEDS = {
    "bic": ("bic", NO_PARAMETERS),
    "aic": ("bic", NO_PARAMETERS),
    "cvh_bic": ("bic", NO_PARAMETERS),
    "cvl": ("cvl", NO_LEAVE_ONE_OUT),
    "cv_loglik": ("cv_loglik", FORMAT_1),
    "cvh": ("cvh", NO_FINITE_CRITERION),
    "cvh_1se": ("cvh", NO_FINITE_CRITERION),
    "last_drop": ("cvh", NO_FINITE_CRITERION),
}


def notes(results: Results, losses: Sequence[str]) -> list[str]:
    """A sentence for each reason why estimators that are shown count on fewer samples."""
    gaps = [gap for family in results.families.values() for gap in _rules(results, family)]
    gaps += [gap for loss in losses for gap in _loss(results, loss)]
    alike: dict[tuple[str, int, str], list[str]] = {}
    for label, what, where, reason in gaps:
        if count := int(where.any({"holdout"} & set(where.dims)).sum()):
            alike.setdefault((what, count, reason), []).append(label)
    sentences = []
    for (what, count, reason), labels in alike.items():
        samples = counted(count, "sample")
        sentences.append(f"{', '.join(labels)}: {what} on {samples}, since {reason}.")
    return sentences


def _rules(results: Results, family: Family) -> Iterator[Gap]:
    done = family.cube.status == Status.DONE
    if family.cube.attrs.get("format_version") == 1 and "cv_loglik" not in family.rules:
        yield "cv_loglik", "NaN", done, FORMAT_1
    unchosen = choices(family).isnull() & done
    for rule in results.shown_rules(family):
        if rule != "oracle" and (missing := pick(unchosen, "rule", rule)).any():
            for reason, where in _reasons(family, rule, missing).items():
                yield family.prefix + rule, "NaN", where, reason


def _reasons(family: Family, rule: str, missing: xr.DataArray) -> dict[str, xr.DataArray]:
    """The samples among ``missing`` to which each reason applies."""

    def lacks(curve: str) -> xr.DataArray:
        return family.read([curve], lambda block: block[curve].isnull().all(family.index))

    if rule not in NEEDS:
        absent = [curve for curve in ("parameters", "cvl") if (lacks(curve) | ~missing).all()]
        if absent:
            return {f"it may need {' or '.join(absent)}, which the family lacks": missing}
        return {USERS_RULE: missing}
    curve, reason = NEEDS[rule]
    if reason == NO_FINITE_CRITERION:
        return {reason: missing}
    lacking = lacks(curve) if curve == "cvl" else lacks(curve) & ~lacks("loglik")
    return {reason: missing & lacking, NO_FINITE_CRITERION: missing & ~lacking}


def _loss(results: Results, loss: str) -> Iterator[Gap]:
    def reduce(block: xr.Dataset, index: str) -> xr.Dataset:
        absent, finite = block[loss].isnull().all(index), (block[loss] < np.inf).any(index)
        return xr.Dataset({"absent": absent, "infinite": ~absent & ~finite})

    unmeasured = {}
    for family in filter(results.shown_rules, results.families.values()):
        found = family.read([loss], partial(reduce, index=family.index))
        unmeasured[family.label] = found.absent & (family.cube.status == Status.DONE)
        yield family.prefix + "oracle", "NaN", found.infinite, f"{loss} is infinite at every index"
    if results.baselines is not None:
        done = results.baselines.status.broadcast_like(results.baselines.baseline) == Status.DONE
        for label in (label for label in results.baseline_labels if label in results.shown):
            values = pick(sample_losses(results, loss), "estimator", label)
            unmeasured[label] = values.isnull() & pick(done, "baseline", label)
    diverges = (results.root.get("m3", xr.DataArray(0.0)) == np.inf) & (loss == "mse")
    for label, where in unmeasured.items():
        yield label, f"no {loss}", where & diverges, NO_MSE
        yield label, f"no {loss}", where & ~diverges, UNMEASURED
