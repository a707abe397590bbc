"""The unit of completion. Each sample has one *slot* for each thing that is measured on it.

A slot is one index of one measurement: SNP's full-sample fit at K = 3, its hold-out fits at K = 3
and a share of 0.1, a loss of that fit, or a rule's choice. The functions that take ``codes`` take
a Status for each slot, with shape (samples, slots).
"""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snpexp.store import schema, stamps
from snpexp.store.manifest import Cell, Manifest, definition
from snpexp.store.schema import SNP, Status, baseline_path, path_of

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

ONLY_INDEX = (0,)  # of a baseline, of a rule's choice, and of the sample's own values


class Measurement(NamedTuple):
    """``label`` names the loss or the rule. Folds and rules belong to a hold-out ``share``."""

    estimator: str
    kind: Literal["sample", "fit", "folds", "loss", "rule"]
    label: str = ""
    share: float = 0.0

    def __str__(self) -> str:
        return f"{self.kind} {self.label} on {self.estimator}" if self.label else self.estimator


SAMPLE = Measurement("", "sample")


class Column(NamedTuple):
    """Where a measurement's variable lies: ``array[:, *at]`` has shape (sample, index, ...)."""

    path: str
    at: tuple[Any, ...]


class Place(NamedTuple):
    """A measurement's slots, which index each stands for, and its variables by name."""

    slots: slice
    indices: tuple[Any, ...]
    columns: dict[str, Column]


class Slots:
    """The slots of a design."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.places: dict[Measurement, Place] = {}
        self.labels: list[tuple[Measurement, Any]] = []
        for measurement, indices, columns in _measurements(manifest):
            slots = slice(len(self.labels), len(self.labels) + len(indices))
            self.places[measurement] = Place(slots, tuple(indices), columns)
            self.labels += [(measurement, index) for index in indices]
        self.of_rules = np.array([measurement.kind == "rule" for measurement, _ in self.labels])
        self._cells: dict[Cell, CellSlots] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, cell: Cell) -> "CellSlots":
        if cell not in self._cells:
            self._cells[cell] = CellSlots(self, cell)
        return self._cells[cell]

    def numbers(self, measurement: Measurement, indices: Any) -> list[int]:
        """The slots of ``indices`` of a measurement."""
        place = self.places[measurement]
        return [place.slots.start + place.indices.index(index) for index in indices]


def _measurements(manifest: Manifest) -> Iterator[tuple[Measurement, Any, dict[str, Column]]]:
    every, new = slice(None), np.newaxis
    yield SAMPLE, ONLY_INDEX, {name: Column(name, (new,)) for name in schema.SAMPLE}
    for family, entry in manifest.families.items():

        def columns(names: Any, *at: Any, family: str = family) -> dict[str, Column]:
            return {name: Column(path_of(family, name), (every, *at)) for name in names}

        yield Measurement(family, "fit"), entry["axis"], columns([*schema.FIT, *entry["extras"]])
        for loss in manifest.losses:
            yield Measurement(family, "loss", loss), entry["axis"], columns([loss])
        for s, share in enumerate(manifest.shares):
            at = (s,) if len(manifest.shares) > 1 else ()
            yield Measurement(family, "folds", "", share), entry["axis"], columns(schema.FOLDS, *at)
            for r, rule in enumerate(manifest.rules):
                column = Column(schema.selected_path(manifest, family), (r, *at, new))
                yield Measurement(family, "rule", rule, share), ONLY_INDEX, {"selected": column}
    variables = schema.variables(manifest)
    for b, (baseline, entry) in enumerate(manifest.baselines.items()):
        names = {Measurement(baseline, "fit"): [*schema.BASELINE, *entry["extras"]]}
        names |= {Measurement(baseline, "loss", loss): [loss] for loss in manifest.losses}
        for measurement in names:
            found = {}
            for name in names[measurement]:
                path = baseline_path(baseline, name)
                found[name] = Column(
                    path, (b, new) if "baseline" in variables[path].dims else (new,)
                )
            yield measurement, ONLY_INDEX, found


class CellSlots:
    """What the slots mean for the samples of one density and n."""

    def __init__(self, slots: Slots, cell: Cell) -> None:
        self.slots, self.manifest, self.cell = slots, slots.manifest, cell
        self._inputs: dict[tuple[str, float], list[int]] = {}
        # The slots that this cell has a use for, and those that the experiment file asks of it.
        self.used, self.asked = np.zeros((2, len(slots)), bool)
        for measurement in slots.places:
            self.used[slots.numbers(measurement, self.indices(measurement))] = True
            if _is_asked(measurement, self.manifest.asked):
                asked = self.indices(measurement, self.manifest.asked["shares"])
                self.asked[slots.numbers(measurement, asked)] = True

    def indices(self, measurement: Measurement, shares: list[float] | None = None) -> Any:
        """The indices of a measurement that this cell has a use for, at ``shares`` or at any."""
        estimator, kind, _, share = measurement
        if estimator not in self.manifest.families:
            return ONLY_INDEX
        if kind in ("fit", "loss"):
            return self.manifest.fitted(estimator, self.cell, shares)
        searched = self.manifest.searched(estimator, self.cell, share)
        return ONLY_INDEX if searched and kind == "rule" else searched

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """For each slot, a hash of all that its result depends on, but for the replicate."""
        manifest, keys = self.manifest, []
        sample = manifest.seed, definition(manifest.densities[self.cell.density]), self.cell.n
        for measurement, place in self.slots.places.items():
            estimator, kind, label, share = measurement
            facts: list[Any] = [sample, measurement]
            if estimator:
                facts.append(definition(manifest.estimators[estimator]))
            if estimator in manifest.families:
                facts.append(manifest.leave_one_out)
            if kind == "loss":
                facts.append(definition(manifest.losses[label]))
            if kind == "rule":
                searched = manifest.searched(estimator, self.cell, share)
                facts += [definition(manifest.rules[label]), list(map(float, searched))]
            keys.append(stamps.keys(json.dumps(facts, sort_keys=True), place.indices))
        return np.concatenate(keys)

    def inputs(self, family: str, share: float) -> list[int]:
        """The slots whose results a family's rules read at one share."""
        if (family, share) not in self._inputs:
            searched = self.manifest.searched(family, self.cell, share)
            curves = Measurement(family, "fit"), Measurement(family, "folds", "", share)
            numbers = [n for each in curves for n in self.slots.numbers(each, searched)]
            self._inputs[family, share] = numbers
        return self._inputs[family, share]

    def ready(self, codes: Codes, family: str, share: float) -> Mask:
        """The samples that have all the curves that a family's rules read at one share."""
        return (codes[:, self.inputs(family, share)] == Status.DONE).all(axis=1)

    def lacking(self, codes: Codes) -> Mask:
        """The slots that a run would fill: not the losses of failed fits, nor their rules."""
        lacking = self.asked & (codes == Status.PENDING)
        if (failed := codes > Status.DONE).any():
            for (estimator, kind, _, share), place in self.slots.places.items():
                if kind == "loss":
                    fit = self.slots.places[Measurement(estimator, "fit")]
                    lacking[:, place.slots] &= ~failed[:, fit.slots]
                elif kind == "rule":
                    spoilt = failed[:, self.inputs(estimator, share)].any(axis=1)
                    lacking[spoilt, place.slots] = False
        return lacking

    def statuses(self, codes: Codes, listed: Mask) -> dict[str, Codes]:
        """Each status variable by its path. The experiment file has the ``listed`` samples."""
        manifest = self.manifest
        own = {label: self._status_of(label, codes, listed) for label in manifest.estimators}
        status = np.zeros(len(codes), np.uint8)
        for label, code in own.items():
            # An exception or a missing answer is the estimator's own affair, unless it is SNP.
            excused = [Status.FAILED, Status.NO_ANSWER] if label != SNP else []
            if label != SNP and label not in manifest.asked["estimators"]:
                excused.append(Status.CRASHED)
            status = np.maximum(status, np.where(np.isin(code, excused), Status.DONE, code))
        status[listed & self.lacking(codes).any(axis=1)] = Status.PENDING
        if SNP in manifest.asked["estimators"] and manifest.fitted(SNP, self.cell):
            status[own[SNP] == Status.PENDING] = Status.PENDING
        found = {"status": status.astype(np.uint8)}
        found |= {schema.status_path(family): own[family] for family in manifest.families}
        if manifest.baselines:
            found["baseline_status"] = np.column_stack([own[name] for name in manifest.baselines])
        return found

    def _status_of(self, estimator: str, codes: Codes, listed: Mask) -> Codes:
        """The state of an estimator's fits, whatever has become of its losses and rules.

        With several shares, it is that of the one that has fared best.
        """
        fits, folds = np.zeros((2, len(self.slots)), bool)
        by_share = []
        for measurement, place in self.slots.places.items():
            if measurement.estimator == estimator and measurement.kind == "fit":
                fits[place.slots] = True
            elif measurement.estimator == estimator and measurement.kind == "folds":
                folds[place.slots] = True
                by_share.append(codes[:, place.slots].max(axis=1))
        status = codes[:, fits & self.used].max(axis=1, initial=0)
        if by_share:
            begun = np.where(np.equal(by_share, Status.PENDING), max(Status), by_share)
            status = np.maximum(status, begun.min(axis=0) * np.any(by_share, axis=0))
        pending = codes == Status.PENDING
        waiting = pending[:, fits & self.used].any(axis=1)
        if (asked := (fits | folds) & self.asked).any():
            waiting = np.where(listed, pending[:, asked].any(axis=1), waiting)
        return np.where(waiting, Status.PENDING, status).astype(np.uint8)


def _is_asked(measurement: Measurement, asked: dict[str, Any]) -> bool:
    estimator, kind, label, share = measurement
    if estimator not in asked["estimators"] or (share and share not in asked["shares"]):
        return False
    return not label or label in asked["losses" if kind == "loss" else "rules"]
