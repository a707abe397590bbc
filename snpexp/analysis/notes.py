"""Why a rule or a loss has no value on samples where its estimator is done."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from snpexp.analysis.datasets import pick
from snpexp.analysis.results import Family, Results
from snpexp.analysis.samples import choices, sample_losses
from snpexp.store.schema import Status

NO_PARAMETERS = "it needs a count of parameters, which the family does not give"
NO_LEAVE_ONE_OUT = "it needs leave-one-out fits, which are off, or too costly for the family"
FORMAT_1 = "the samples come from a store of format 1, which kept no held-out log-likelihoods"
NO_FINITE_CRITERION = "its criterion is infinite or unknown at every index"
USERS_RULE = "the rule chose nothing; `snpexp status` shows whether it failed or is pending"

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
    found = [note for family in results.families.values() for note in _rules(results, family)]
    return found + [note for loss in losses for note in _loss(results, loss)]


def _samples(where: xr.DataArray) -> int:
    """How many samples have ``where`` true, at any share or for any estimator."""
    return int(where.any({"holdout", "estimator"} & set(where.dims)).sum())


def _note(labels: Sequence[str], what: str, count: int, reason: str) -> str:
    samples = "1 sample" if count == 1 else f"{count:,} samples"
    return f"{', '.join(labels)}: {what} on {samples}, since {reason}."


def _rules(results: Results, family: Family) -> Iterator[str]:
    unchosen = choices(family).isnull() & (family.cube.status == Status.DONE)
    if family.cube.attrs.get("format_version") == 1 and "cv_loglik" not in family.rules:
        yield _note(["cv_loglik"], "NaN", _samples(family.cube.status == Status.DONE), FORMAT_1)
    alike: dict[tuple[int, str], list[str]] = {}
    for rule in results.shown_rules(family):
        if rule != "oracle" and (missing := pick(unchosen, "rule", rule)).any():
            for reason, where in _reasons(family, rule, missing).items():
                if count := _samples(where):
                    alike.setdefault((count, reason), []).append(family.prefix + rule)
    for (count, reason), labels in alike.items():
        yield _note(labels, "NaN", count, reason)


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


def _loss(results: Results, loss: str) -> Iterator[str]:
    unmeasured = "it is still pending, has failed, or does not exist, as for a signed estimate"
    for family in results.families.values():
        yield from _family_loss(results, family, loss, unmeasured)
    if results.baselines is not None:
        done = results.baselines.status.broadcast_like(results.baselines.baseline) == Status.DONE
        for label in results.baseline_labels:
            values = pick(sample_losses(results, loss), "estimator", label)
            count = _samples(values.isnull() & pick(done, "baseline", label))
            if count and label in results.shown:
                yield _note([label], f"no {loss}", count, unmeasured)


def _family_loss(results: Results, family: Family, loss: str, unmeasured: str) -> Iterator[str]:
    def reduce(block: xr.Dataset) -> xr.Dataset:
        curve = block[loss]
        absent, finite = curve.isnull().all(family.index), (curve < np.inf).any(family.index)
        return xr.Dataset({"absent": absent, "infinite": ~absent & ~finite})

    if results.shown_rules(family):
        found = family.read([loss], reduce)
        if count := _samples(found.absent & (family.cube.status == Status.DONE)):
            yield _note([family.label], f"no {loss}", count, unmeasured)
        if count := _samples(found.infinite):
            reason = f"{loss} is infinite at every {family.index}"
            yield _note([family.prefix + "oracle"], "NaN", count, reason)
