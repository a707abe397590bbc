"""Results that the tasks of an array job leave in the store, each in a file of its own."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from snpexp.store import journal
from snpexp.store.layout import RECORDS
from snpexp.store.writer import Writer
from snpexp.study.manifest import Manifest
from snpexp.study.own import digest
from snpexp.study.sample import Results

RECORDS_AT_ONCE = 2000  # a record is about a second of work, and at most a few MB


def part_file(store: Path, manifest: Manifest, name: str) -> Path:
    """The name holds the design, so that no part is ever collected into another."""
    return store / RECORDS / f"{digest(manifest.to_json())}-{name}.part"


def write_part(part: Path, batch: Iterable[Results]) -> None:
    journal.append(part, batch)


def read_part(part: Path) -> Iterator[Results]:
    for density, n, estimator, replicates, statuses, values, messages in journal.read(part):
        arrays = {name: np.array(rows, float) for name, rows in values.items()}
        yield Results(
            density, n, estimator, np.array(replicates), np.array(statuses), arrays, messages
        )


def collect(writer: Writer) -> None:
    """Move the results of all parts into the cube."""
    pattern = part_file(writer.path, writer.ledger.manifest, "*")
    for part in sorted(pattern.parent.glob(pattern.name)):
        records = read_part(part)
        while batch := list(islice(records, RECORDS_AT_ONCE)):
            writer.write(batch)
        part.unlink()
