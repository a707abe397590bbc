"""Joining stores into the one that a single run of all their studies would have given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from snpexp.errors import InputError
from snpexp.store import format1, journal
from snpexp.store.agreement import TOLERANCE, relative_difference
from snpexp.store.audit import Audit, audited
from snpexp.store.block import Block, Results, blocks_of, written_blocks
from snpexp.store.growth import grown
from snpexp.store.layout import vacant
from snpexp.store.ledger import Ledger
from snpexp.store.manifest import KINDS, Manifest
from snpexp.store.messages import MESSAGES
from snpexp.store.schema import Status
from snpexp.store.writer import Writer, creating
from snpexp.wording import sample_name


def merge(stores: Sequence[Path], out: Path) -> Ledger:
    """Write a new store with the results of all ``stores``, which are only read."""
    if not vacant(out):
        raise InputError(f"{out} exists already. Merging writes a new store: choose another --out.")
    for store in stores:
        if out.resolve().is_relative_to(store.resolve()):
            raise InputError(f"{out} lies inside {store}. Choose another --out.")
    audits = [audited(store) for store in stores]
    manifest = audits[0].layout.manifest
    for store, audit in zip(stores[1:], audits[1:], strict=True):
        try:
            manifest = _joined(audit.layout.manifest, manifest)
        except InputError as error:
            # The advice after the first sentence is for a run.
            reason = str(error).partition(". ")[0].rstrip(".")
            raise InputError(f"{store} {reason}, unlike the stores before it") from None
    with creating(out, manifest, [audit.layout for audit in audits]) as writer:
        for store, audit in zip(stores, audits, strict=True):
            _copy(store, audit, writer)
        return writer.check().ledger


def _joined(later: Manifest, earlier: Manifest) -> Manifest:
    """Both designs, with all that either asks for, and with the labels of ``earlier`` first."""
    for label in later.estimators.keys() & earlier.estimators.keys():
        was, other = later.estimators[label]["revision"], earlier.estimators[label]["revision"]
        if was != other:
            raise InputError(f'has revision {was} of "{label}", not {other}.')
    for family in later.families.keys() & earlier.families.keys():
        for cell in set(later.cells()) & set(earlier.cells()):
            for share in set(later.shares) & set(earlier.shares):
                paths = [manifest.searched(family, cell, share) for manifest in (later, earlier)]
                if all(paths) and paths[0] != paths[1]:
                    raise InputError(f'has searched other indices of "{family}": {paths[0]}.')
    later, earlier = _settled(later), _settled(earlier)
    joined = grown(later, replace(earlier, shares=sorted({*later.shares, *earlier.shares})))
    asked = {"replicates": max(later.asked["replicates"], earlier.asked["replicates"])}
    for key in later.asked.keys() - {"replicates"}:
        asked[key] = sorted({*later.asked[key], *earlier.asked[key]})
    tables: dict[str, Any] = {}
    for kind in KINDS:
        labels = [*getattr(earlier, kind), *getattr(later, kind)]
        tables[kind] = {label: getattr(joined, kind)[label] for label in labels}
    for entry in tables["families"].values():
        # A density that neither has at some n is searched there as far as any other.
        by_n = {n: paths for table in entry["searched"].values() for n, paths in table.items()}
        sizes = sorted(by_n, key=int)
        entry["searched"] = {
            label: {n: entry["searched"].get(label, {}).get(n, by_n[n]) for n in sizes}
            for label in sorted(tables["densities"])
        }
    return replace(joined, asked={key: asked[key] for key in later.asked}, **tables)


def _settled(manifest: Manifest) -> Manifest:
    families = {label: {**entry, "settled": None} for label, entry in manifest.families.items()}
    return replace(manifest, families=families)


def _copy(store: Path, audit: Audit, writer: Writer) -> None:
    journal.append(writer.path / MESSAGES, journal.read(audit.layout.path / MESSAGES))
    for source in written_blocks(audit.layout):
        batch = list(_results_in(source, audit.ledger))
        for block in blocks_of(writer.layout, source.cell, source.replicates):
            writer.follow_up(block, partial(_new, store, batch))


def _results_in(block: Block, ledger: Ledger) -> Iterator[Results]:
    """All that a block holds, in groups of replicates that hold the same."""
    codes = ledger.runs[block.cell].at(block.replicates)
    for measurement, place in block.layout.slots.places.items():
        values, own = block.values(measurement), codes[:, place.slots]
        if block.layout.format == 1 and "aic" in values:
            values["parameters"] = format1.parameters(values["aic"], values["loglik"])
        for pattern in np.unique(own, axis=0):
            rows = np.flatnonzero((own == pattern).all(axis=1))
            for status in np.unique(pattern[pattern > 0]):
                at = np.flatnonzero(pattern == status)
                numbers = {name: column[np.ix_(rows, at)] for name, column in values.items()}
                yield Results(
                    block.cell,
                    measurement,
                    tuple(place.indices[position] for position in at),
                    block.replicates[rows],
                    np.full(rows.size, status),
                    numbers if status == Status.DONE else {},
                    [],
                )


def _new(store: Path, batch: list[Results], block: Block) -> list[Results]:
    """The part of ``batch`` that ``block`` lacks. Where both have a result, the two must agree."""
    found, codes = [], block.claimed()
    for results in (results.within(block) for results in batch):
        slots = block.layout.slots.numbers(results.measurement, results.indices)
        at = np.array(slots) - block.layout.slots.places[results.measurement].slots.start
        rows = results.replicates - block.first
        held = codes[np.ix_(rows, slots)] == Status.DONE
        for row in np.flatnonzero(held.any(axis=1) & (results.statuses == Status.DONE)):
            for name, column in block.values(results.measurement).items():
                if name in results.values:
                    old, new = (
                        column[rows[row], at[held[row]]],
                        results.values[name][row, held[row]],
                    )
                    _refuse_conflict(store, results, results.replicates[row], name, old, new)
        # A fit that failed on one machine, say for lack of time, yields to one that did not.
        wanted = np.where(results.statuses == Status.DONE, ~held.all(axis=1), ~held.any(axis=1))
        found.append(results.only(wanted))
    return found


def _refuse_conflict(
    store: Path, results: Results, replicate: int, name: str, old: np.ndarray, new: np.ndarray
) -> None:
    old = old[tuple(map(slice, new.shape))]
    # Format 1 lacks some variables, and a sample that could not be drawn has no values.
    optional = name in format1.NEWER or not results.measurement.estimator
    if optional and (np.isnan(old).all() or np.isnan(new).all()):
        return
    if (difference := relative_difference(old, new)) > TOLERANCE:
        raise InputError(
            f"{store} conflicts with the stores before it: "
            f"for {sample_name(*results.cell, replicate)}, {name} of "
            f"{results.measurement or 'the sample'} differs by a relative {difference:.2g}"
        )
