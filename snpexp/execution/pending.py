"""The work that a store lacks, in batches of replicates that lack the same."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from snpexp.store.block import blocks_of
from snpexp.store.layout import Layout
from snpexp.store.ledger import Ledger
from snpexp.store.manifest import Cell
from snpexp.store.slots import Mask, Measurement, Slots
from snpexp.study.design import Study
from snpexp.study.pieces import Needs, Piece
from snpexp.study.sample import StoredFits

# The replicates go in up to this many rounds over all cells, so that a partial cube is balanced,
# but in no rounds so small that writing them costs much.
ROUNDS, LEAST_ROUND = 8, 25


class PendingBatch(NamedTuple):
    """Replicates of a cell that have the same ``needs``. ``layout`` leads to what they have."""

    cell: Cell
    needs: Needs
    replicates: np.ndarray
    layout: Layout | None = None

    def stored_fits(
        self, study: Study, work: list[Piece], replicates: list[int]
    ) -> dict[int, StoredFits]:
        """For each replicate, the stored fits that ``work`` scores without fitting them again."""
        known = {piece.estimator for piece in work if piece.known}
        labels = [label for label in known if study.estimators[label].family.can_rebuild]
        if not (labels and self.layout):
            return {}
        found: dict[int, StoredFits] = {}
        for block in blocks_of(self.layout, self.cell, np.array(replicates)):
            for replicate in set(replicates) & set(block.replicates.tolist()):
                fits = found[replicate] = {}
                for label in labels:
                    values = block.values(Measurement(label, "fit"))
                    names = ["loglik", *study.estimators[label].family.extras]
                    fits[label] = {name: values[name][replicate - block.first] for name in names}
                    fits[label]["indices"] = self.layout.manifest.families[label]["axis"]
        return found


def whole_batches(ledger: Ledger, layout: Layout | None) -> list[PendingBatch]:
    """All that workers have to compute: one batch for each cell and each set of needs."""
    found = []
    for cell in ledger.runs:
        lacking = ledger.lacking(cell) & ~ledger.slots.of_rules
        for pattern in np.unique(lacking[lacking.any(axis=1)], axis=0):
            runs = ledger.replicates(cell, (lacking == pattern).all(axis=1))
            replicates = np.concatenate([np.arange(r.start, r.stop, dtype=np.int32) for r in runs])
            found.append(PendingBatch(cell, _needs(ledger.slots, pattern), replicates, layout))
    return found


def pending_batches(ledger: Ledger, layout: Layout | None) -> list[PendingBatch]:
    """The same work in the order to compute it."""
    batches, replicates = whole_batches(ledger, layout), ledger.manifest.asked["replicates"]
    stride = max(LEAST_ROUND, math.ceil(replicates / ROUNDS))
    found = []
    for start in range(0, replicates, stride):
        for batch in batches:
            first, stop = batch.replicates.searchsorted([start, start + stride])
            if first < stop:
                found.append(batch._replace(replicates=batch.replicates[first:stop]))
    return found


def _needs(slots: Slots, lacking: Mask) -> Needs:
    indices = defaultdict(list)
    for slot in np.flatnonzero(lacking):
        measurement, index = slots.labels[slot]
        indices[measurement].append(index)
    return tuple((measurement, tuple(listed)) for measurement, listed in indices.items())
