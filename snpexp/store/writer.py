"""The one writer of a store.

Numbers are written before the status that vouches for them, and a status is withdrawn before its
numbers are touched. So whenever a run is killed, all that reads as done is right.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from snpexp.errors import InputError
from snpexp.store import journal
from snpexp.store.layout import RECORDS, Layout, commit
from snpexp.store.ledger import Ledger
from snpexp.store.reader import MESSAGES
from snpexp.study.design import Study, fingerprint
from snpexp.study.manifest import Manifest
from snpexp.study.sample import Results
from snpexp.study.schema import FAULTS, SNP, STATUSES, Status, owns
from snpexp.study.stored import check_fingerprints


@contextmanager
def writing(path: Path, manifest: Manifest | None = None) -> Iterator["Writer"]:
    """Hold the store at ``path``, which is made for ``manifest`` if there is none."""
    if manifest and vacant(path):
        _create(path, manifest)
    Layout(path)  # refuses anything but a store, before a lock file lands in it
    # The kernel frees this lock when its process ends, however it ends.
    lock = FileLock(path / RECORDS / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another run. Wait for it, or stop it.") from None
    try:
        writer = Writer(path)
        yield writer
        writer.layout.sweep()  # not sooner, for the sake of readers who came before a growth
    finally:
        lock.release()


def vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def _create(path: Path, manifest: Manifest) -> None:
    """Build the empty store beside its place and move it in, so that it is never half there."""
    scratch = path.resolve().with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        scratch.mkdir(parents=True)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"cannot create {path}: {error.strerror}") from None
    try:
        commit(scratch, manifest)
        scratch.replace(path.resolve())
    except OSError:
        if not (path / RECORDS).exists():  # otherwise another run was quicker
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def admit(ledger: Ledger, study: Study, recompute: Collection[str] = ()) -> Manifest:
    """The store's design with ``study`` added; an InputError if the two must not mix."""
    try:
        manifest = ledger.manifest.grown(Manifest.of(study), recompute)
    except InputError as error:
        raise InputError(f"{ledger.layout.path} {error}") from None
    unchecked = study.truths.keys() - set(recompute)
    for d, i in ledger.cells():
        density, n, _ = ledger.cell(d, i)
        done = np.flatnonzero((ledger.codes[d, i] == Status.DONE).any(axis=1))
        if density in unchecked and done.size:
            unchecked.remove(density)
            x = study.truths[density].draw(study.seed, n, int(done[0]))
            stored = ledger.layout.arrays["fingerprint"][d, i, int(done[0])]
            check_fingerprints(stored, fingerprint(x), density)
    return manifest


class Writer:
    """Changes a store, whose lock the caller holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.ledger = Ledger(Layout(path))
        self.repaired = 0

    @property
    def layout(self) -> Layout:
        return self.ledger.layout

    def reshape(
        self, manifest: Manifest, recompute: Collection[str] = (), retry_failed: bool = False
    ) -> None:
        """Withdraw whatever ``manifest`` makes stale, and then grow the store to it."""
        self.layout.sweep()
        self.repair()
        old = self.ledger
        for d, i in old.cells():
            density, n, max_K = old.cell(d, i)
            if not set(manifest.asked["estimators"]) <= set(old.estimators):
                self._hold_back(d, i, manifest)
            for e, estimator in enumerate(old.estimators):
                if density in recompute or estimator in recompute:
                    self._withdraw(d, i, e, self._variables(estimator, density in recompute))
                elif estimator == SNP and manifest.max_K(density, n) > max_K:
                    self._withdraw(d, i, e, ["selected_K"])
        layout = commit(self.path, manifest, self.layout)
        if layout.root != self.layout.root:
            self.ledger = Ledger(layout)
        for d, i in self.ledger.cells():
            codes = self.ledger.codes[d, i]
            if retry_failed:
                codes[self.ledger.asked(d, i) & np.isin(codes, FAULTS)] = Status.PENDING
            self._write_statuses(d, i)

    def repair(self) -> None:
        """Mark as pending what the ledger found damaged, and only then delete those chunks."""
        if damaged := self.ledger.damaged:
            for chunk in (chunk for chunk in damaged if chunk.parent.name in STATUSES):
                chunk.unlink(missing_ok=True)
            for d, i in self.ledger.cells():
                self._write_statuses(d, i)
            for chunk in (chunk for chunk in damaged if chunk.parent.name not in STATUSES):
                chunk.unlink(missing_ok=True)
            self.repaired += len(damaged)
            damaged.clear()

    def write(self, batch: Iterable[Results]) -> None:
        cells = defaultdict(list)
        for results in batch:
            cells[self.ledger.position(results.density, results.n)].append(results)
        for (d, i), results_here in cells.items():
            self._write_cell(d, i, results_here)

    def _write_cell(self, d: int, i: int, batch: list[Results]) -> None:
        replicates = np.concatenate([results.replicates for results in batch])
        span = slice(int(replicates.min()), int(replicates.max()) + 1)
        # Rewriting a chunk that was lost during the run would hide the loss for good.
        self.ledger.verify(d, i, span)
        self.repair()
        for name, variable in self.layout.variables.items():
            writers = [results for results in batch if owns(results.estimator, variable)]
            if writers and name not in STATUSES:
                self._edit(name, d, i, span, self._filler(name, writers))
        journal.append(self.path / MESSAGES, _message_records(batch))
        for results in batch:
            e = self.ledger.estimators.index(results.estimator)
            self.ledger.codes[d, i, results.replicates, e] = results.statuses
        self._write_statuses(d, i, span)

    def _filler(self, name: str, batch: list[Results]) -> Callable[[np.ndarray, slice], bool]:
        variable = self.layout.variables[name]

        def fill(block: np.ndarray, rows: slice) -> bool:
            touched = False
            for results in batch:
                here = (rows.start <= results.replicates) & (results.replicates < rows.stop)
                if not here.any():
                    continue
                touched = True
                at = results.replicates[here] - rows.start
                new = results.values[name][here] if name in results.values else np.array(np.nan)
                if variable.owner == "sample":
                    if name == "fingerprint":
                        check_fingerprints(block[at], new, results.density)
                    block[at] = np.where(np.isnan(new), block[at], new)
                    continue
                view = block[self._column(name, results.estimator)]
                view[at] = variable.fill
                view[at, *map(slice, new.shape[1:])] = np.where(np.isnan(new), variable.fill, new)
            return touched

        return fill

    def _edit(
        self, name: str, d: int, i: int, span: slice, change: Callable[[np.ndarray, slice], bool]
    ) -> None:
        """Let ``change`` alter each chunk that overlaps ``span``, and save it if that says so."""
        array = self.layout.arrays[name]
        for _, rows in self.layout.chunks(name, span):
            block = np.asarray(array[d, i, rows])
            if change(block, rows):
                array[d, i, rows] = block

    def _write_statuses(self, d: int, i: int, span: slice = slice(None)) -> None:
        ledger = self.ledger
        for name, where in ledger.status_columns().items():
            self._set(name, d, i, span, lambda rows, where=where: ledger.codes[d, i, rows, where])
        self._set("status", d, i, span, lambda rows: ledger.sample_status(d, i, rows))

    def _set(self, name: str, d: int, i: int, span: slice, values: Callable[..., object]) -> None:
        def assign(block: np.ndarray, rows: slice) -> bool:
            before = block.tobytes()
            block[...] = values(rows)
            return block.tobytes() != before

        self._edit(name, d, i, span, assign)

    def _hold_back(self, d: int, i: int, manifest: Manifest) -> None:
        """Mark as pending the samples that are about to get another estimator."""
        density, n, _ = self.ledger.cell(d, i)
        if density in manifest.asked["densities"] and n in manifest.asked["n"]:
            self._set("status", d, i, slice(manifest.asked["replicates"]), lambda _: Status.PENDING)

    def _withdraw(self, d: int, i: int, e: int, erase: Iterable[str]) -> None:
        """Mark one estimator as pending throughout a cell, and erase these variables of it."""
        self._set("status", d, i, slice(None), lambda _: Status.PENDING)
        self.ledger.codes[d, i, :, e] = Status.PENDING
        self._write_statuses(d, i)
        for name in erase:
            column = self._column(name, self.ledger.estimators[e])

            def blank(
                block: np.ndarray, _: slice, name: str = name, column: tuple = column
            ) -> bool:
                before = block.tobytes()
                block[column] = self.layout.variables[name].fill
                return block.tobytes() != before

            self._edit(name, d, i, slice(None), blank)

    def _variables(self, estimator: str, with_sample: bool) -> list[str]:
        return [
            name
            for name, variable in self.layout.variables.items()
            if owns(estimator, variable) and name not in STATUSES
            if with_sample or variable.owner != "sample"
        ]

    def _column(self, name: str, estimator: str) -> tuple:
        """The index of the part of a chunk that ``estimator`` writes."""
        if self.layout.variables[name].owner == "baseline":
            return slice(None), list(self.ledger.manifest.baselines).index(estimator)
        return (...,)


def _message_records(batch: list[Results]) -> list[list[object]]:
    groups = defaultdict(list)
    for results in batch:
        for replicate, message in results.messages:
            groups[results.density, results.n, results.estimator, message].append(replicate)
    return [[*key, replicates] for key, replicates in groups.items()]
