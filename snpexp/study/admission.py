"""Admitting a study to a store: its manifest, and the checks that need the study's own code."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from snpexp import METHODS_REVISION
from snpexp.errors import InputError, unknown
from snpexp.selection.folds import blocks
from snpexp.selection.rules import RULES
from snpexp.store.audit import Audit
from snpexp.store.block import blocks_of
from snpexp.store.carry import carried
from snpexp.store.growth import Target, change_in, grown
from snpexp.store.ledger import Ledger
from snpexp.store.manifest import KINDS, Manifest
from snpexp.store.schema import Status
from snpexp.store.writer import check_fingerprints
from snpexp.study.design import Entry, Estimator, Study, fingerprint
from snpexp.study.own import OwnCode


def manifest_of(study: Study) -> Manifest:
    """The design of a store that holds just ``study``."""
    densities = {
        label: {
            "name": truth.name,
            "parameters": truth.parameters,
            "source": truth.code and truth.code.hash,
            "m3": float(truth.density.m3),
            "swept": truth.swept,
        }
        for label, truth in study.truths.items()
    }
    rules = {name: _described(Entry(name, name, {}, None)) for name in RULES if study.families}
    rules |= {label: _described(rule) for label, rule in study.rules.items()}
    asked: dict[str, Any] = {"n": study.n, "replicates": study.replicates, "shares": study.shares}
    asked |= {"densities": sorted(densities), "estimators": sorted(study.estimators)}
    asked |= {"rules": sorted(rules), "losses": sorted(study.losses)}
    manifest = Manifest(
        seed=study.seed,
        methods_revision=METHODS_REVISION,
        densities=densities,
        n=study.n,
        replicates=study.replicates,
        families={k: _described(v) | _paths(v, study) for k, v in study.families.items()},
        baselines={label: _described(baseline) for label, baseline in study.baselines.items()},
        rules=rules,
        losses={label: _described(loss) for label, loss in study.losses.items()},
        shares=study.shares,
        folds=max((len(blocks(n, share)) for n in study.n for share in study.shares), default=0),
        leave_one_out=study.leave_one_out if study.families else None,
        asked=asked,
    )
    return Manifest.from_json(manifest.to_json())  # as it will be read back: lists, not tuples


def _described(entry: Entry) -> dict[str, Any]:
    described = {"name": entry.name, "settings": entry.settings, "source": None}
    if entry.own:
        described["source"] = entry.own.code.hash
    if isinstance(entry, Estimator):
        return described | {"revision": entry.family.revision, "extras": dict(entry.family.extras)}
    return described


def _paths(estimator: Estimator, study: Study) -> dict[str, Any]:
    paths = {
        str(n): {str(share): estimator.indices(n, share) for share in study.shares} for n in study.n
    }
    return {
        "index": estimator.family.index,
        "index_meaning": estimator.family.index_meaning,
        "axis": max((path for cell in paths.values() for path in cell.values()), key=len),
        "grid": estimator.grid is not None,
        "searched": dict.fromkeys(sorted(study.truths), paths),
        "settled": None,
    }


def admit(
    audit: Audit, study: Study, recompute: Collection[str] = (), retry_failed: bool = False
) -> Ledger:
    """The ledger of the store with ``study`` added; an InputError if the two must not mix."""
    held, wanted = rehashed(audit.layout.manifest, study), manifest_of(study)
    targets = [target for label in recompute for target in _targets(label, held, wanted)]
    try:
        ledger = carried(audit.ledger, grown(held, wanted, targets), targets, retry_failed)
        _refuse_old_revisions(ledger, study)
    except InputError as error:
        raise InputError(f"{audit.layout.path} {error}") from None
    for label in study.truths:
        _check_stream(audit, ledger, study, label)
    return ledger


def check_labels(recompute: Collection[str], wanted: Manifest) -> None:
    """Refuse a label to recompute that the experiment does not have."""
    for label in recompute:
        _targets(label, wanted, wanted)


def _targets(text: str, held: Manifest, wanted: Manifest) -> list[Target]:
    """What a label to recompute stands for. It may start with its kind, as in "density:sv"."""
    entries = [(kind, label) for kind in KINDS for label in getattr(wanted, kind)]
    found = [target for target in entries if target[1] == text]
    found = found or [(kind, label) for kind, label in entries if f"{KINDS[kind]}:{label}" == text]
    if not found:
        raise unknown("label to recompute", text, [label for _, label in entries])
    # Of several things with one label, it means those that have changed, or else the least costly.
    changed = [
        (kind, label)
        for kind, label in found
        if label in getattr(held, kind)
        and change_in(label, getattr(held, kind)[label], getattr(wanted, kind)[label])
    ]
    return changed or found[-1:]


def rehashed(held: Manifest, study: Study) -> Manifest:
    """``held`` with today's hash for the code of format 1 that ``study`` has unchanged."""

    def with_hashes(entries: dict[str, Any], codes: dict[str, OwnCode | None]) -> dict[str, Any]:
        updated = dict(entries)
        for label, code in codes.items():
            entry = entries.get(label, {})
            if code and entry.get("rehashed", "") is None and entry["source"] == code.released_hash:
                updated[label] = entry | {"rehashed": code.hash}
        return updated

    truths = {label: truth.code for label, truth in study.truths.items()}
    baselines = {label: b.own.code if b.own else None for label, b in study.baselines.items()}
    return replace(
        held,
        densities=with_hashes(held.densities, truths),
        baselines=with_hashes(held.baselines, baselines),
    )


def _refuse_old_revisions(ledger: Ledger, study: Study) -> None:
    """A family of another revision can gain rules and losses, but no fits."""
    for label, estimator in study.estimators.items():
        was, now = ledger.manifest.estimators[label]["revision"], estimator.family.revision
        if was == now:
            continue
        fitting = ["fit", "folds"] if estimator.family.can_rebuild else ["fit", "folds", "loss"]
        slots = [m.estimator == label and m.kind in fitting for m, _ in ledger.slots.labels]
        if any(ledger.lacking(cell)[:, slots].any() for cell in ledger.runs):
            raise InputError(
                f'holds fits of revision {was} of "{label}", and this release would add fits of '
                f"revision {now}. Add --recompute {label!r} to redo them, or use another --store."
            )


def _check_stream(audit: Audit, ledger: Ledger, study: Study, density: str) -> None:
    """Draw one of a density's stored samples again, and compare."""
    for cell in audit.ledger.runs:
        if cell.density == density:
            kept = (ledger.runs[cell].codes[:, 1:] == Status.DONE).any(axis=1)
            for first in ledger.runs[cell].edges[:-1][kept].tolist():
                (block,) = blocks_of(audit.layout, cell, np.array([first]))
                drawn = fingerprint(study.truths[density].draw(study.seed, cell.n, first))
                check_fingerprints(block["fingerprint"][first - block.first], drawn, density)
                return
