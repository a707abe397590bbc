"""Which results a store really holds: its status codes, checked against its chunks."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from google_crc32c import value as crc32c

from snpexp.store.layout import Layout
from snpexp.study.manifest import Cell
from snpexp.study.schema import FAULTS, SNP, STATUSES, Status, owns


def intact(chunk: Path) -> bool:
    """Whether a chunk exists and matches the checksum at its end."""
    try:
        content = chunk.read_bytes()
    except FileNotFoundError:
        return False
    return len(content) > 4 and crc32c(content[:-4]) == int.from_bytes(content[-4:], "little")


class Ledger:
    """``codes`` has the status of each (density, n, replicate, estimator).

    It counts a result as pending if a chunk that should hold it is damaged or missing, and
    sorts the chunks into ``sound`` and ``damaged``.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, self.manifest = layout, layout.manifest
        self.estimators = self.manifest.estimators
        self.codes = np.zeros((*layout.arrays["status"].shape, len(self.estimators)), np.uint8)
        self.sound: set[Path] = set()
        self.damaged: set[Path] = set()
        for d, i in self.cells():
            for name, columns in self.status_columns().items():
                for number, rows in layout.chunks(name):
                    if intact(layout.chunk_file(name, d, i, number)):
                        self.codes[d, i, rows, columns] = layout.arrays[name][d, i, rows]
            self.verify(d, i)

    def status_columns(self) -> dict[str, int | slice]:
        """Where in ``codes`` each estimator's status variable belongs."""
        columns: dict[str, int | slice] = {
            "snp_status": 0,
            "baseline_status": slice(int(SNP in self.estimators), None),
        }
        return {name: where for name, where in columns.items() if name in self.layout.arrays}

    def verify(self, d: int, i: int, within: slice = slice(None)) -> None:
        """Check the chunks of one cell that overlap the replicates ``within``."""
        claimed = self.codes[d, i].copy()
        for name, variable in self.layout.variables.items():
            owners = [owns(estimator, variable) for estimator in self.estimators]
            for number, rows in self.layout.chunks(name, within):
                chunk = self.layout.chunk_file(name, d, i, number)
                needed = name not in STATUSES and claimed[rows, owners].any()
                if not (needed or chunk.exists()):
                    continue
                if intact(chunk):
                    self.sound.add(chunk)
                else:
                    self.damaged.add(chunk)
                    if name not in STATUSES:
                        self.codes[d, i, rows, owners] = Status.PENDING

    def asked(self, d: int, i: int, rows: slice = slice(None)) -> np.ndarray:
        """For each (replicate, estimator) of a cell, whether the experiment file lists it."""
        asked = self.manifest.asked
        density, n, _ = self.cell(d, i)
        listed = density in asked["densities"] and n in asked["n"]
        replicates = np.arange(*rows.indices(self.manifest.replicates)) < asked["replicates"]
        return np.outer(replicates & listed, np.isin(self.estimators, asked["estimators"]))

    def todo(self, d: int, i: int, rows: slice = slice(None)) -> np.ndarray:
        return self.asked(d, i, rows) & (self.codes[d, i, rows] == Status.PENDING)

    def failed(self, d: int, i: int) -> np.ndarray:
        return self.asked(d, i) & np.isin(self.codes[d, i], FAULTS)

    def sample_status(self, d: int, i: int, rows: slice = slice(None)) -> np.ndarray:
        """The ``status`` of samples. A baseline's exception or missing answer is its own affair."""
        codes = self.codes[d, i, rows].copy()
        baselines = codes[:, int(SNP in self.estimators) :]
        baselines[np.isin(baselines, (Status.FAILED, Status.NO_ANSWER))] = Status.DONE
        removed = ~np.isin(list(self.manifest.baselines), self.manifest.asked["estimators"])
        baselines[removed & (baselines == Status.CRASHED)] = Status.DONE
        status = codes.max(axis=1)
        status[self.todo(d, i, rows).any(axis=1)] = Status.PENDING
        if self.manifest.asked["max_K"] is not None and self.cell(d, i).max_K >= 0:
            status[codes[:, 0] == Status.PENDING] = Status.PENDING
        return status

    def statuses(self) -> np.ndarray:
        """The ``status`` of every sample."""
        return np.reshape(
            [self.sample_status(*cell) for cell in self.cells()], self.codes.shape[:3]
        )

    def counts(self, d: int, i: int) -> tuple[int, int, int]:
        """A cell's done, pending and failed samples. Pending are those that a run would do."""
        status = self.sample_status(d, i)
        kinds = status == Status.DONE, self.todo(d, i).any(axis=1), status > Status.DONE
        done, pending, failed = (int(samples.sum()) for samples in kinds)
        return done, pending, failed

    def faults(self) -> int:
        """On how many samples an estimator that the experiment file lists has failed."""
        return sum(int(self.failed(*cell).any(axis=1).sum()) for cell in self.cells())

    def cell(self, d: int, i: int) -> Cell:
        density, n = list(self.manifest.densities)[d], self.manifest.n[i]
        return Cell(density, n, self.manifest.max_K(density, n))

    def cells(self) -> Iterator[tuple[int, int]]:
        return product(range(len(self.manifest.densities)), range(len(self.manifest.n)))

    def position(self, density: str, n: int) -> tuple[int, int]:
        return list(self.manifest.densities).index(density), self.manifest.n.index(n)
