"""Results that the tasks of an array job leave in the store, each in a file of its own."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from snpexp.store import journal
from snpexp.store.layout import RECORDS
from snpexp.store.writer import Writer
from snpexp.study.manifest import Manifest
from snpexp.study.sample import Results
from snpexp.study.source import digest

BATCH_BYTES = 1 << 26  # of results that are collected in one write


def part_file(store: Path, manifest: Manifest, name: str) -> Path:
    """The name holds the design, so that no part is ever collected into another."""
    return store / RECORDS / f"{digest(manifest.to_json())}-{name}.part"


def waiting_parts(store: Path, manifest: Manifest) -> list[Path]:
    return sorted((store / RECORDS).glob(part_file(store, manifest, "*").name))


def write_part(part: Path, batch: Iterable[Results]) -> None:
    journal.append(part, batch)


def read_part(part: Path) -> Iterator[Results]:
    return map(_results, journal.read(part))


def _results(record: list[Any]) -> Results:
    density, n, estimator, replicates, statuses, values, messages = record
    arrays = {name: np.array(rows, float) for name, rows in values.items()}
    return Results(
        density, n, estimator, np.array(replicates), np.array(statuses), arrays, messages
    )


def collect(writer: Writer) -> None:
    """Move the results of all parts into the cube."""
    files = waiting_parts(writer.path, writer.ledger.manifest)
    # Each part has some of every cell. In the cube's order, a chunk is not rewritten for each.
    places = sorted(
        (density, n, replicates[0], file, offset)
        for file in files
        for offset, (density, n, _, replicates, *_) in journal.scan(file)
    )
    batch, size = [], 0
    for *_, file, offset in places:
        batch.append(_results(next(journal.scan(file, offset))[1]))
        size += sum(values.nbytes + 1000 for values in batch[-1].values.values())
        if size > BATCH_BYTES:
            writer.write(batch)
            batch, size = [], 0
    writer.write(batch)
    for file in files:
        file.unlink()
