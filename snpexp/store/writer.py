"""The one writer of a store."""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from snpexp.errors import InputError
from snpexp.store import format1, messages, stamps, zipped
from snpexp.store.audit import Audit, digests_of
from snpexp.store.block import Block, Results, blocks_of, written_blocks
from snpexp.store.layout import FORMAT_VERSION, Layout, vacant
from snpexp.store.ledger import Ledger
from snpexp.store.lock import Claim, claimed
from snpexp.store.manifest import Cell, Manifest
from snpexp.store.schema import RECORDS, SNP, STAMPS, Status
from snpexp.store.shape import Reshaping, sweep
from snpexp.store.slots import SAMPLE

# Samples agree if their fingerprints do to this share: processors differ in the last bits only.
FINGERPRINT_TOLERANCE = 1e-9

Sequel = Callable[[Block], list[Results]]  # gives the results that follow from a block's others


@contextmanager
def writing(path: Path, manifest: Manifest | None = None) -> Iterator["Writer"]:
    """Hold the store at ``path``, which is made for ``manifest`` if there is none."""
    if zipped.is_package(path):
        raise InputError(f"{path} is a zip, which can only be read. Unpack it first.")
    if manifest and vacant(path):
        try:
            with creating(path, manifest):
                pass
        except OSError:
            if not (path / RECORDS).exists():  # otherwise another run was quicker
                raise
    Layout.read(path)  # refuses anything but a store, before a lock file lands in it
    with claimed(path) as claim:
        writer = Writer(claim)
        yield writer
        sweep(writer.layout, claim)  # not sooner, for the sake of readers who came before a growth


@contextmanager
def creating(path: Path, manifest: Manifest, sources: Sequence[Layout] = ()) -> Iterator["Writer"]:
    """Build a store beside its place and then move it in, so that it is never half there.

    It records the versions of the libraries that wrote its ``sources``.
    """
    scratch = path.resolve().with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        scratch.mkdir(parents=True)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"cannot create {path}: {error.strerror}") from None
    try:
        with claimed(scratch) as claim:
            Reshaping(scratch, manifest, sources=sources).commit(claim)
            yield Writer(claim)
        scratch.replace(path.resolve())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_fingerprints(stored: np.ndarray | float, drawn: np.ndarray | float, density: str) -> None:
    """Refuse samples that are not the stored ones. NaN stands for a sample not yet drawn."""
    if np.any(np.abs(stored - drawn) > FINGERPRINT_TOLERANCE * stored):
        raise InputError(
            f'the random stream of "{density}" has changed: it no longer draws the stored samples. '
            "Install the library versions in the cube's attributes, or use another --store."
        )


class Writer:
    """Changes a store. ``audit`` and ``ledger`` are as of the last call of ``check``."""

    def __init__(self, claim: Claim) -> None:
        self.claim, self.path = claim, claim.path
        self.layout = Layout.read(self.path)
        self.results_written = self._sequel_interrupted = False
        self.check()

    def check(self) -> Audit:
        """Find out again what the store holds."""
        self.claim.check()
        self.audit = Audit(self.layout)
        self.ledger = self.audit.ledger
        return self.audit

    def reshape(self, ledger: Ledger) -> None:
        """Give the store the design of ``ledger``, and erase whatever is pending there."""
        sweep(self.layout, self.claim)
        if self.layout.format < FORMAT_VERSION:
            self._upgrade()
        reshaping = Reshaping(self.path, ledger.manifest, self.layout)
        reshaping.copy_moved_arrays(self.claim)
        doubtful = self.audit.damaged or self.audit.untidy
        for block in written_blocks(reshaping.new):
            codes = ledger.runs[block.cell].at(block.replicates)
            if doubtful or (block.claimed() != codes).any():
                block.keep_only(codes)
            self._save(block, withdrawing=True)
        reshaping.commit(self.claim)
        self.layout, self.ledger = reshaping.new, ledger

    def settle(self) -> None:
        """Note that a run has finished, so that there is no going back to lower indices."""
        manifest = self.layout.manifest
        if any(entry["settled"] for entry in manifest.families.values()):
            families = {
                name: {**entry, "settled": None} for name, entry in manifest.families.items()
            }
            reshaping = Reshaping(self.path, replace(manifest, families=families), self.layout)
            reshaping.commit(self.claim)
            self.layout = reshaping.new

    def write(self, batch: Iterable[Results], sequel: Sequel | None = None) -> None:
        """Save ``batch``, and then the ``sequel`` of each block that it touches."""
        cells: dict[Cell, list[Results]] = defaultdict(list)
        for results in batch:
            cells[results.cell].append(results)
        replicates = {c: np.concatenate([r.replicates for r in here]) for c, here in cells.items()}
        for cell, here in cells.items():
            self._record_messages(here)
            for block in blocks_of(self.layout, cell, replicates[cell]):
                for results in here:
                    block.put(_unseen(block, results) if results.measurement == SAMPLE else results)
                self._save(block)
        # Only now, and not again after an interrupt: a sequel may run users' code that hangs.
        if sequel and not self._sequel_interrupted:
            self._sequel_interrupted = True
            for cell in cells:
                for block in blocks_of(self.layout, cell, replicates[cell]):
                    self.follow_up(block, sequel)
            self._sequel_interrupted = False

    def follow_up(self, block: Block, sequel: Sequel) -> bool:
        """Save the ``sequel`` of a block, and say whether it has one."""
        if batch := sequel(block):
            self._record_messages(batch)
            for results in batch:
                block.put(results)
            self._save(block)
        return bool(batch)

    def _record_messages(self, batch: list[Results]) -> None:
        self.claim.check()
        messages.record(self.path, batch)
        self.results_written = True

    def _save(self, block: Block, withdrawing: bool = False) -> None:
        for file, content in block.files(withdrawing):
            self.claim.write(file, content)

    def _upgrade(self) -> None:
        """Stamp the results of a store of format 1, which stays one until the commit."""
        reshaping = Reshaping(self.path, self.layout.manifest, self.layout)
        reshaping.copy_moved_arrays(self.claim)
        for block in written_blocks(reshaping.new):
            codes = self.ledger.runs[block.cell].at(block.replicates)
            if SNP in self.layout.manifest.families:
                block.assign("parameters", format1.parameters(block["aic"], block["loglik"]))
            digests = digests_of(block)[1] * (codes == Status.DONE)
            block.assign(STAMPS, stamps.stamp(digests, block.slots.keys, block.replicates, codes))
            self._save(block)
        reshaping.commit(self.claim)
        self.layout = reshaping.new


def _unseen(block: Block, results: Results) -> Results:
    """The part of a sample's own values that the block lacks: the first to be stored stay."""
    results = results.within(block)
    stored = block["fingerprint"][results.replicates - block.first]
    if "fingerprint" in results.values:
        check_fingerprints(stored, results.values["fingerprint"][:, 0], results.cell.density)
    return results.only(np.isnan(stored))
