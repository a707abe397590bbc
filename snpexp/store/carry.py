"""Which of a store's results a grown design keeps. It gives up only what a run will replace."""

from collections.abc import Collection

import numpy as np

from snpexp.errors import InputError
from snpexp.store.growth import Target
from snpexp.store.ledger import Ledger, Runs
from snpexp.store.manifest import KINDS, Cell, Manifest
from snpexp.store.schema import Status
from snpexp.store.slots import SAMPLE, Mask, Measurement, Slots


def carried(
    held: Ledger, manifest: Manifest, recompute: Collection[Target] = (), retry_failed: bool = False
) -> Ledger:
    """The ledger that the store will have under ``manifest``, before anything is computed."""
    slots = Slots(manifest)
    numbers = {label: number for number, label in enumerate(slots.labels)}
    kept = [old for old, label in enumerate(held.slots.labels) if label in numbers]
    moved = [numbers[held.slots.labels[old]] for old in kept]
    runs = Ledger.empty(slots).runs
    for cell, (edges, old_codes) in held.runs.items():
        codes = np.zeros((len(old_codes), len(slots)), np.uint8)
        codes[:, moved] = old_codes[:, kept]
        runs[cell] = Runs.joined([(0, Runs(edges, codes))], manifest.replicates, len(slots))
    ledger = Ledger(slots, runs)

    for cell in held.runs:
        codes, asked = ledger.runs[cell].codes, ledger.asked(cell)
        outdated, abandoned = np.zeros((2, len(slots)), bool)
        outdated[moved] = slots[cell].keys[moved] != held.slots[cell].keys[kept]
        for family, entry in held.manifest.families.items():
            if entry["settled"]:  # the file may have gone back from a growth that never finished
                own = _where(slots, [("families", family)], cell)
                abandoned |= own & ((slots.of_rules & outdated) | ~slots[cell].used)
        codes[:, abandoned] = Status.PENDING
        _refuse_stranding(ledger, cell, (codes == Status.DONE) & outdated & ~asked)
        codes[:, outdated] = Status.PENDING
        codes[asked & _where(slots, recompute, cell)] = Status.PENDING
        if retry_failed:
            codes[ledger.failed(cell)] = Status.PENDING
        # A sample's own values go with the last of its results, since its density may have changed.
        sample = slots.places[SAMPLE].slots
        if ("densities", cell.density) in recompute:
            codes[~codes[:, sample.stop :].any(axis=1), sample] = Status.PENDING
    return ledger


def _where(slots: Slots, targets: Collection[Target], cell: Cell) -> Mask:
    """The slots of a cell whose results depend on any of ``targets``."""
    found = np.full(len(slots), ("densities", cell.density) in targets)
    for measurement, place in slots.places.items():
        if any(target in targets for target in _sources(measurement)):
            found[place.slots] = True
    return found


def _sources(measurement: Measurement) -> list[Target]:
    estimator, kind, label, _ = measurement
    own = [(table, label) for table, word in KINDS.items() if word == kind]
    return [("families", estimator), ("baselines", estimator), *own]


def _refuse_stranding(ledger: Ledger, cell: Cell, stranded: Mask) -> None:
    stranded[:, ledger.slots.places[SAMPLE].slots] = False
    if not stranded.any():
        return
    manifest, (run, slot) = ledger.manifest, np.argwhere(stranded)[0]
    measurement, index = ledger.slots.labels[slot]
    if not manifest.asked_replicates(cell):
        what = f"holds {cell.density} at n = {cell.n}"
    elif not ledger.listed(cell)[run]:
        what = f"has {manifest.replicates} replicates"
    elif ledger.slots[cell].used[slot]:
        share = f" at holdout = {measurement.share}" if manifest.shares[1:] else ""
        what = f"holds {measurement}{share if measurement.share else ''}"
    else:
        what = (
            f"holds {measurement} at {manifest.families[measurement.estimator]['index']} = {index}"
        )
    raise InputError(
        f"{what}, which the file does not ask for, and this change would erase some of those "
        "results. Ask for them again, or use another label or another --store."
    )
