"""Which results a store really holds: every slot's numbers, checked against its stamp."""

import os
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from snpexp.errors import DamageWarning
from snpexp.store import format1, stamps
from snpexp.store.block import Block, written_blocks
from snpexp.store.layout import Layout
from snpexp.store.ledger import Ledger, Runs
from snpexp.store.manifest import Cell
from snpexp.store.schema import STAMPS, Status
from snpexp.store.slots import SAMPLE, Codes
from snpexp.wording import counted


class Audit:
    """One pass over a store.

    ``ledger`` has the status of each slot, which is pending unless its stamp matches. ``damaged``
    counts the blocks that claim more than that, and ``untidy`` says whether any block holds numbers
    that are no results. ``totals`` has a hash of the results in each chunk, by path and position.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.damaged, self.untidy = 0, False
        self.totals = Counter[tuple[str, Cell, int]]()
        runs: dict[Cell, list[tuple[int, Runs]]] = defaultdict(list)
        for block in written_blocks(layout):
            runs[block.cell].append((block.first, Runs.of(self._check(block))))
        size = layout.manifest.replicates, len(layout.slots)
        cells = {cell: Runs.joined(runs[cell], *size) for cell in layout.manifest.cells()}
        self.ledger = Ledger(layout.slots, cells)

    @property
    def damage(self) -> str:
        """The count of damaged blocks, in words."""
        return f"{counted(self.damaged, 'damaged or missing block')} of results"

    def _check(self, block: Block) -> Codes:
        # A run writes numbers, then stamps, then statuses. Read the other way round, none is ahead.
        shown = {path: block[path] for path, a in self.layout.arrays.items() if a.dtype == np.uint8}
        claimed = block.claimed()
        by_variable, digests = digests_of(block)
        if self.layout.format == 1:
            sound = format1.plausible(block, claimed)
        else:
            sound = block[STAMPS] == stamps.stamp(
                digests, block.slots.keys, block.replicates, claimed
            )
        codes = claimed * sound
        # Results are of no use without the fingerprint that says which sample they are from.
        codes *= codes[:, self.layout.slots.places[SAMPLE].slots] == Status.DONE
        for (family, kind, _, share), place in self.layout.slots.places.items():
            if kind == "rule":  # nor is a choice without the curves that it was made from
                codes[~block.slots.ready(codes, family, share), place.slots] = Status.PENDING

        statuses = block.slots.statuses(codes, block.listed)
        # Format 1 summed up a sample's status a little differently.
        exact = self.layout.format > 1
        untrue = any(
            ((shown[path] > 0) & (shown[path] != true if exact else true == 0)).any()
            for path, true in statuses.items()
        )
        self.damaged += bool(block.damaged or untrue or (codes != claimed).any())
        self.untidy |= bool(digests[codes != Status.DONE].any())
        for path, slots, hashes in by_variable:
            number = block.first // self.layout.arrays[path].rows
            done = codes[:, slots] == Status.DONE
            self.totals[path, block.cell, number] += total(hashes, done, block.replicates)
        return codes


def digests_of(block: Block) -> tuple[list[tuple[str, slice, stamps.Hashes]], stamps.Hashes]:
    """The path, slots and digests of each variable, and then each slot's sum of them."""
    by_variable = []
    sums = np.zeros((block.replicates.size, len(block.layout.slots)), np.uint64)
    for measurement, place in block.layout.slots.places.items():
        for name, values in block.values(measurement).items():
            hashes = stamps.digest(name, values)
            by_variable.append((place.columns[name].path, place.slots, hashes))
            sums[:, place.slots] += hashes
    return by_variable, sums


def total(hashes: stamps.Hashes, done: np.ndarray, replicates: np.ndarray) -> int:
    """One number for the results among ``hashes``. Those of several blocks add up."""
    weights = replicates.astype(np.uint64) * np.uint64(2) + np.uint64(1)
    return int((((hashes * done).sum(axis=1) * weights) >> np.uint64(24)).sum())


def audited(store: str | os.PathLike[str]) -> Audit:
    """The audit of a store that is about to be read, with a warning if it has lost results."""
    audit = Audit(Layout.read(Path(store).expanduser().absolute()))
    if audit.damaged:
        warnings.warn(
            f"{store} has {audit.damage}, whose samples read as pending. "
            "Run the study again to recompute them.",
            DamageWarning,
            stacklevel=3,
        )
    return audit
