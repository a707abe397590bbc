"""Results that the tasks of an array job leave in the store, each in a file of its own."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from snpexp.store import journal
from snpexp.store.block import Results
from snpexp.store.manifest import Cell, Manifest
from snpexp.store.schema import RECORDS
from snpexp.store.slots import Measurement
from snpexp.store.writer import Writer

BATCH_BYTES = 1 << 26  # of results that are collected in one write


def part_file(store: Path, manifest: Manifest, name: str) -> Path:
    """The name holds the design, so that no part is ever collected into another."""
    design = hashlib.sha256(manifest.to_json().encode()).hexdigest()[:16]
    return store / RECORDS / f"{design}-{name}.part"


def waiting_parts(store: Path, manifest: Manifest) -> list[Path]:
    return sorted((store / RECORDS).glob(part_file(store, manifest, "*").name))


def write_part(part: Path, batch: list[Results]) -> None:
    """One record for the whole batch, so that a kill never leaves half of a sample."""
    if batch:
        journal.append(part, [batch])


def read_part(part: Path) -> Iterator[Results]:
    return (_results(results) for record in journal.read(part) for results in record)


def _results(record: list[Any]) -> Results:
    cell, measurement, indices, replicates, statuses, values, messages = record
    arrays = {name: np.array(rows, float) for name, rows in values.items()}
    what = Cell(*cell), Measurement(*measurement), tuple(indices)
    return Results(*what, np.array(replicates), np.array(statuses), arrays, messages)


def collect(writer: Writer) -> None:
    """Move the results of all parts into the cube."""
    files = waiting_parts(writer.path, writer.layout.manifest)
    if not files:
        return
    # Each part has some of every cell. In the cube's order, a chunk is not rewritten for each.
    places = sorted(
        (record[0][0], record[0][3][0], file, offset)  # the first cell, and its first replicate
        for file in files
        for offset, record in journal.scan(file)
    )
    batch: list[Results] = []
    size = 0
    for *_, file, offset in places:
        for results in map(_results, next(journal.scan(file, offset))[1]):
            batch.append(results)
            size += sum(values.nbytes + 1000 for values in results.values.values())
        if size > BATCH_BYTES:
            writer.write(batch)
            batch, size = [], 0
    writer.write(batch)
    for file in files:
        writer.claim.delete(file)
    writer.check()
