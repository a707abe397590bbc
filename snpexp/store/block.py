"""Neighbouring replicates of one cell, with all their variables in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from snpexp.store import format1, schema, stamps
from snpexp.store.chunks import DamagedChunk, encode
from snpexp.store.layout import Layout
from snpexp.store.manifest import Cell
from snpexp.store.schema import STAMPS, Status
from snpexp.store.slots import Codes, Mask, Measurement


class Results(NamedTuple):
    """One measurement of several replicates of a cell, at some of its indices.

    ``values`` have shape (replicate, index, ...). A variable that is left out is NaN.
    """

    cell: Cell
    measurement: Measurement
    indices: tuple[Any, ...]
    replicates: np.ndarray
    statuses: np.ndarray
    values: dict[str, np.ndarray]
    messages: list[tuple[int, str]]

    def only(self, chosen: Mask) -> "Results":
        """The results of the ``chosen`` replicates."""
        values = {name: column[chosen] for name, column in self.values.items()}
        replicates, statuses = self.replicates[chosen], self.statuses[chosen]
        return self._replace(replicates=replicates, statuses=statuses, values=values)

    def within(self, block: "Block") -> "Results":
        rows = self.replicates - block.first
        return self.only((rows >= 0) & (rows < block.replicates.size))


class Block:
    """The replicates of a cell from ``first`` on that share one chunk in every array.

    Blocks that are read one after another can share a ``cache``, which has each array's last chunk.
    """

    def __init__(
        self, layout: Layout, cell: Cell, first: int, cache: dict[str, Any] | None = None
    ) -> None:
        self.layout, self.cell, self.first = layout, cell, first
        self.slots = layout.slots[cell]
        self.replicates = np.arange(
            first, min(first + layout.block_rows, layout.manifest.replicates)
        )
        self.listed = self.replicates < layout.manifest.asked_replicates(cell)
        self.damaged: set[str] = set()
        self._position = layout.manifest.position(cell)
        self._chunks = {} if cache is None else cache
        self._changed: set[str] = set()

    def __getitem__(self, path: str) -> np.ndarray:
        """A view of this block's rows of an array. A damaged chunk reads as a blank one."""
        array = self.layout.arrays[path]
        number, start = divmod(self.first, array.rows)
        key = (*self._position, number)
        if path not in self._chunks or self._chunks[path][0] != key:
            try:
                self._chunks[path] = key, array.load(*key)
            except DamagedChunk:
                self._chunks[path] = key, array.blank()
                self.damaged.add(path)
        return self._chunks[path][1][start : start + self.replicates.size]

    def values(self, measurement: Measurement) -> dict[str, np.ndarray]:
        """Views of a measurement's variables, each with shape (replicate, index, ...)."""
        columns = self.layout.slots.places[measurement].columns
        return {
            name: self[path][:, *at]
            for name, (path, at) in columns.items()
            if path in self.layout.arrays  # format 1 lacks some
        }

    def claimed(self) -> Codes:
        """Each slot's status according to the store's records, which may not be true."""
        if self.layout.format == 1:
            return format1.codes(self)
        return stamps.codes(self[STAMPS])

    def put(self, results: Results) -> None:
        """Take in and stamp those of ``results`` that fall in this block."""
        results = results.within(self)
        rows = results.replicates - self.first
        if not rows.size:
            return
        place = self.layout.slots.places[results.measurement]
        slots = np.array(self.layout.slots.numbers(results.measurement, results.indices))
        at = np.ix_(rows, slots - place.slots.start)
        digests = np.zeros((at[0].size, slots.size), np.uint64)
        for name, column in self.values(results.measurement).items():
            new = np.full((*digests.shape, *column.shape[2:]), np.nan)
            if name in results.values:
                given = results.values[name]
                new[tuple(map(slice, given.shape))] = given
            column[at] = new
            digests += stamps.digest(name, new)
        if STAMPS not in self.layout.arrays:  # format 1, which is read but never saved
            return
        codes = results.statuses[:, None].astype(np.uint8)
        keys, replicates = self.slots.keys[slots], results.replicates
        self[STAMPS][np.ix_(rows, slots)] = stamps.stamp(digests, keys, replicates, codes)
        self._changed |= {STAMPS, *(column.path for column in place.columns.values())}

    def keep_only(self, codes: Codes) -> None:
        """Blank the numbers of the slots that are not done, and the stamps of the pending."""
        for measurement, place in self.layout.slots.places.items():
            if (mask := codes[:, place.slots] != Status.DONE).any():
                for name, column in self.values(measurement).items():
                    if not np.isnan(column[mask]).all():
                        column[mask] = np.nan
                        self._changed.add(place.columns[name].path)
        self.assign(STAMPS, np.where(codes == Status.PENDING, 0, self[STAMPS]))

    def assign(self, path: str, values: np.ndarray) -> None:
        if not np.array_equal(self[path], values, equal_nan=True):
            self[path][:] = values
            self._changed.add(path)

    def files(self, withdrawing: bool = False) -> Iterator[tuple[Path, bytes]]:
        """Bring the derived arrays up to date, and give each changed chunk's file and content.

        They come in the order that keeps ``status`` true for a reader who checks no stamps: last,
        unless the block is ``withdrawing`` results.
        """
        statuses = self.slots.statuses(self.claimed(), self.listed)
        for path, codes in statuses.items():
            self.assign(path, codes)
        for family in schema.groups(self.layout.manifest)[1:]:
            for name in schema.SAMPLE:
                self.assign(schema.path_of(family, name), self[name])
        last = [STAMPS, *reversed(statuses)]
        order = [*(path for path in self.layout.arrays if path not in last), *last]
        changed, self._changed, self.damaged = self._changed | self.damaged, set(), set()
        for path in reversed(order) if withdrawing else order:
            if path in changed:
                array, (key, chunk) = self.layout.arrays[path], self._chunks[path]
                yield array.file(*key), encode(chunk, array.stored_dtype)


def blocks_of(layout: Layout, cell: Cell, replicates: np.ndarray) -> Iterator[Block]:
    """The blocks that hold ``replicates``."""
    for number in np.unique(replicates // layout.block_rows).tolist():
        yield Block(layout, cell, number * layout.block_rows)


def written_blocks(layout: Layout) -> Iterator[Block]:
    """Every block that has a file. Each must be done with before the next is taken."""
    densities, cache = list(layout.manifest.densities), dict[str, Any]()
    for d, i, first in layout.written_blocks():
        yield Block(layout, Cell(densities[d], layout.manifest.n[i]), first, cache)
