"""The one writer of a store.

Numbers are written before the status that vouches for them, and a status is withdrawn before its
numbers are touched. So whenever a run is killed, all that reads as done is right.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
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
from snpexp.study.schema import SNP, STATUSES, VARIABLES, Status, owns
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
        density, n, max_K = ledger.cell(d, i)
        if (
            manifest.max_K(density, n) > max_K >= 0
            and ledger.codes[d, i, study.replicates :, 0].any()
        ):
            raise InputError(
                f"{ledger.layout.path} has {manifest.replicates} replicates, and a higher max_K "
                "must redo them all. Ask for that many, or use another --store."
            )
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
        self._repair()
        for d, i in self.ledger.cells():
            self._withdraw(d, i, manifest, recompute)
        layout = commit(self.path, manifest, self.layout)
        if layout.root != self.layout.root:
            self.ledger = Ledger(layout)
        for d, i in self.ledger.cells():
            if retry_failed:
                self.ledger.codes[d, i][self.ledger.failed(d, i)] = Status.PENDING
            self._write_statuses(d, i)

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
        self._repair()
        for name, variable in self.layout.variables.items():
            owners = [results for results in batch if owns(results.estimator, variable)]
            if owners and name not in STATUSES:
                for rows, block in self._editing(name, d, i, span, create=True):
                    for results in owners:
                        self._fill(name, rows, block, results)
        journal.append(self.path / MESSAGES, _message_records(batch))
        for results in batch:
            e = self.ledger.estimators.index(results.estimator)
            self.ledger.codes[d, i, results.replicates, e] = results.statuses
        self._write_statuses(d, i, span)

    def _fill(self, name: str, rows: slice, block: np.ndarray, results: Results) -> None:
        """Put into ``block``, a chunk of the variable ``name``, the results that fall in it."""
        variable = VARIABLES[name]
        here = (rows.start <= results.replicates) & (results.replicates < rows.stop)
        at = results.replicates[here] - rows.start
        new = results.values[name][here] if name in results.values else np.array(np.nan)
        if name == "fingerprint":
            check_fingerprints(block[at], new, results.density)
        if variable.owner == "sample":  # the first estimator's values stay
            block[at] = np.where(np.isnan(block[at]), new, block[at])
        else:
            own = self._column(name, block, results.estimator)
            own[at] = variable.fill
            own[at, *map(slice, new.shape[1:])] = np.where(np.isnan(new), variable.fill, new)

    def _column(self, name: str, block: np.ndarray, estimator: str) -> np.ndarray:
        """A view of the part of a chunk that ``estimator`` writes."""
        if VARIABLES[name].owner == "baseline":
            return block[:, list(self.ledger.manifest.baselines).index(estimator)]
        return block

    def _write_statuses(self, d: int, i: int, span: slice = slice(None)) -> None:
        for name, columns in self.ledger.status_columns().items():
            for rows, block in self._editing(name, d, i, span):
                block[:] = self.ledger.codes[d, i, rows, columns]
        for rows, block in self._editing("status", d, i, span):
            block[:] = self.ledger.sample_status(d, i, rows)

    def _withdraw(self, d: int, i: int, new: Manifest, recompute: Collection[str]) -> None:
        """Take back all that a cell claims and that would be untrue under the design ``new``."""
        density, n, max_K = self.ledger.cell(d, i)
        stale = {}  # by estimator, the variables to erase
        for estimator in self.ledger.estimators:
            if density in recompute or estimator in recompute:
                stale[estimator] = [
                    name
                    for name, variable in self.layout.variables.items()
                    if owns(estimator, variable) and name not in STATUSES
                    if density in recompute or variable.owner != "sample"
                ]
            elif estimator == SNP and new.max_K(density, n) > max_K:
                stale[estimator] = ["selected_K"]  # the curves stay true until they are replaced
        joined = not set(new.estimators) <= set(self.ledger.estimators)
        if stale or joined:
            for _, block in self._editing("status", d, i):
                block[:] = Status.PENDING
        for estimator, names in stale.items():
            for name in ["snp_status" if estimator == SNP else "baseline_status", *names]:
                for _, block in self._editing(name, d, i):
                    self._column(name, block, estimator)[:] = VARIABLES[name].fill
            self.ledger.codes[d, i, :, self.ledger.estimators.index(estimator)] = Status.PENDING

    def _repair(self) -> None:
        """Mark as pending what the ledger found damaged, and only then delete those chunks."""
        if damaged := self.ledger.damaged:
            statuses = {chunk for chunk in damaged if chunk.parent.name in STATUSES}
            for chunk in statuses:
                chunk.unlink(missing_ok=True)
            for d, i in self.ledger.cells():
                self._write_statuses(d, i)
            for chunk in damaged - statuses:
                chunk.unlink(missing_ok=True)
            self.repaired += len(damaged)
            damaged.clear()

    def _editing(
        self, name: str, d: int, i: int, span: slice = slice(None), create: bool = False
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each chunk of a cell that overlaps ``span``, to be saved once the caller has changed it.

        With ``create``, a chunk that has no file yet gets one even if it holds only NaN.
        """
        array = self.layout.arrays[name]
        for number, rows in self.layout.chunks(name, span):
            block = np.asarray(array[d, i, rows])
            before = block.tobytes()
            yield rows, block
            absent = create and not self.layout.chunk_file(name, d, i, number).exists()
            if absent or block.tobytes() != before:
                array[d, i, rows] = block


def _message_records(batch: list[Results]) -> list[list[object]]:
    groups = defaultdict(list)
    for results in batch:
        for replicate, message in results.messages:
            groups[results.density, results.n, results.estimator, message].append(replicate)
    return [[*key, replicates] for key, replicates in groups.items()]
