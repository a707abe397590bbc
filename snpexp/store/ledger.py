"""The status of every slot of a store, in memory, and what a run has still to do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snpexp.arrays import IntArray
from snpexp.store.manifest import Cell
from snpexp.store.schema import FAULTS, Status
from snpexp.store.slots import Codes, Mask, Slots


class Runs(NamedTuple):
    """The codes of a cell's slots, with one row for each run of replicates that agree in all.

    Run r has the replicates from ``edges[r]`` up to ``edges[r + 1]``.
    """

    edges: IntArray
    codes: Codes

    @classmethod
    def of(cls, codes: Codes) -> "Runs":
        starts = np.flatnonzero(np.append(True, (codes[1:] != codes[:-1]).any(axis=1)))
        return cls(np.append(starts, len(codes)), codes[starts])

    @classmethod
    def joined(cls, parts: Sequence[tuple[int, "Runs"]], replicates: int, slots: int) -> "Runs":
        """The runs of a cell from parts, each with its first replicate. Gaps are pending."""
        edges, codes, pending = [0], [], np.zeros((1, slots), np.uint8)
        for first, part in parts:
            if first > edges[-1]:
                edges.append(first)
                codes.append(pending)
            edges += (first + part.edges[1:]).tolist()
            codes.append(part.codes)
        if replicates > edges[-1]:
            edges.append(replicates)
            codes.append(pending)
        return cls(np.array(edges), np.concatenate(codes))

    @property
    def lengths(self) -> IntArray:
        return np.diff(self.edges)

    def at(self, replicates: np.ndarray) -> Codes:
        return self.codes[np.searchsorted(self.edges, replicates, "right") - 1]

    def replicates(self, chosen: Mask) -> np.ndarray:
        """The replicates of the ``chosen`` runs."""
        if not chosen.any():
            return np.empty(0, np.int32)
        return np.flatnonzero(np.repeat(chosen, self.lengths)).astype(np.int32)

    def cut(self, replicate: int) -> "Runs":
        """The same codes, with a run that begins at ``replicate``."""
        edges = np.union1d(self.edges, [replicate])
        return Runs(edges, self.at(edges[:-1]))


class Counts(NamedTuple):
    done: int
    pending: int  # of the samples that the latest experiment file lists
    failed: int


class Ledger:
    """``runs`` has each cell's codes. No run mixes samples that are listed with others."""

    def __init__(self, slots: Slots, runs: dict[Cell, Runs]) -> None:
        self.slots, self.manifest = slots, slots.manifest
        self.runs = {cell: runs[cell].cut(self.manifest.asked_replicates(cell)) for cell in runs}

    @classmethod
    def empty(cls, slots: Slots) -> "Ledger":
        nothing = Runs.joined([], slots.manifest.replicates, len(slots))
        return cls(slots, dict.fromkeys(slots.manifest.cells(), nothing))

    def listed(self, cell: Cell) -> Mask:
        """Which of a cell's runs the latest experiment file lists."""
        return self.runs[cell].edges[:-1] < self.manifest.asked_replicates(cell)

    def asked(self, cell: Cell) -> Mask:
        """Which slots of each run the latest experiment file asks for."""
        return np.outer(self.listed(cell), self.slots[cell].asked)

    def lacking(self, cell: Cell) -> Mask:
        """Which slots of each run a run of the study would fill."""
        return self.listed(cell)[:, None] & self.slots[cell].lacking(self.runs[cell].codes)

    def failed(self, cell: Cell) -> Mask:
        return self.asked(cell) & np.isin(self.runs[cell].codes, FAULTS)

    @property
    def complete(self) -> bool:
        return not any(self.lacking(cell).any() for cell in self.runs)

    def statuses(self, cell: Cell) -> dict[str, Codes]:
        """Each status variable by its path, with a row for each run."""
        return self.slots[cell].statuses(self.runs[cell].codes, self.listed(cell))

    def counts(self, cell: Cell) -> Counts:
        status, lengths = self.statuses(cell)["status"], self.runs[cell].lengths
        kinds = status == Status.DONE, self.listed(cell) & (status == 0), status > Status.DONE
        return Counts(*(int(lengths[runs].sum()) for runs in kinds))

    def faults(self) -> int:
        """On how many samples something that the experiment file lists has failed."""
        cells = self.runs.items()
        return sum(int(runs.lengths[self.failed(cell).any(axis=1)].sum()) for cell, runs in cells)
