"""The work that a store lacks, in batches of replicates that lack the same."""

import math
import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from snpexp.errors import InputError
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


class Part(NamedTuple):
    """Every ``of``-th sample of a study, from the ``number``-th on."""

    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, text: str | None) -> "Part":
        if text is None:
            return WHOLE
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(text).replace(" ", ""))
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"part must be I/N, with I from 1 to N, such as 2/3, not {text!r}")
        return cls(int(found[1]), int(found[2]))

    def share(self, batch: PendingBatch, asked: dict[str, Any]) -> PendingBatch:
        """This part's samples of a batch. They depend on the experiment, and not on the store."""
        density, n = batch.cell
        cell = asked["densities"].index(density) * len(asked["n"]) + asked["n"].index(n)
        turns = (batch.replicates + np.int64(cell) * asked["replicates"]) % self.of
        return batch._replace(replicates=batch.replicates[turns == self.number - 1])


WHOLE = Part()


def whole_batches(ledger: Ledger, layout: Layout | None) -> list[PendingBatch]:
    """All that workers have to compute: one batch for each cell and each set of needs."""
    found = []
    for cell in ledger.runs:
        lacking = ledger.lacking(cell) & ~ledger.slots.of_rules
        for pattern in np.unique(lacking[lacking.any(axis=1)], axis=0):
            replicates = ledger.runs[cell].replicates((lacking == pattern).all(axis=1))
            found.append(PendingBatch(cell, _needs(ledger.slots, pattern), replicates, layout))
    return found


def pending_batches(ledger: Ledger, layout: Layout, part: Part = WHOLE) -> list[PendingBatch]:
    """The same work, or a part of it, in the order to compute it."""
    asked, replicates = ledger.manifest.asked, ledger.manifest.asked["replicates"]
    batches = [part.share(batch, asked) for batch in whole_batches(ledger, layout)]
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
