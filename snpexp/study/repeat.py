"""The study that a store holds, as far as this release can compute it again."""

from collections.abc import Collection

from snpexp import METHODS_REVISION
from snpexp.errors import InputError
from snpexp.families import FAMILIES
from snpexp.store.growth import grown
from snpexp.store.layout import Layout
from snpexp.study.admission import manifest_of, rehashed
from snpexp.study.baselines import BASELINES
from snpexp.study.design import Entry, Estimator, Study
from snpexp.study.experiment import Experiment, read_study
from snpexp.study.stored import stored_truth

OWN_CODE = "it is own code, which is run only when you give it"


def repeatable_study(
    layout: Layout, densities: Collection[str], experiment: Experiment | None
) -> tuple[Study, dict[str, str]]:
    """The store's study on ``densities``, and the reason for each entry that is left out of it.

    Users' code comes from ``experiment`` alone, and must be as it was.
    """
    held = layout.manifest
    if held.methods_revision != METHODS_REVISION:
        raise InputError(
            f"{layout.path} was computed with revision {held.methods_revision} of the methods, "
            f"which this release, at revision {METHODS_REVISION}, cannot repeat"
        )
    own = read_study(experiment) if experiment else None
    if own:
        try:
            grown(rehashed(held, own), manifest_of(own))
        except InputError as error:
            raise InputError(f"{layout.path} {error}") from None
    left_out: dict[str, str] = {}
    tables: dict[str, dict] = {"families": {}, "baselines": {}, "rules": {}, "losses": {}}
    for kind, found in tables.items():
        for label, stored in getattr(held, kind).items():
            name, settings = stored["name"], stored["settings"]
            if not name:
                entry = getattr(own, kind).get(label) if own else None
            elif kind in ("families", "baselines"):
                family = (FAMILIES if kind == "families" else BASELINES)[name](**settings)
                entry = Estimator(label, name, settings, None, family)
            else:
                entry = Entry(label, name, settings, None)
            if entry is None:
                left_out[label] = OWN_CODE
            elif isinstance(entry, Estimator) and entry.family.revision != stored["revision"]:
                left_out[label] = (
                    f"it was computed with revision {stored['revision']}, which this release, at "
                    f"revision {entry.family.revision}, cannot repeat"
                )
            else:
                found[label] = entry
    study = Study(
        seed=held.seed,
        truths={label: stored_truth(held, label, experiment) for label in densities},
        n=held.n,
        replicates=held.replicates,
        families=tables["families"],
        baselines=tables["baselines"],
        rules=tables["rules"],
        losses=tables["losses"],
        shares=held.shares,
        leave_one_out=held.leave_one_out or "off",
    )
    return study, left_out
