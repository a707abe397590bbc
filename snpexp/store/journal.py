"""Append-only files of JSON records, in which a torn or damaged line costs only itself."""

import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def append(path: Path, records: Iterable[Any]) -> None:
    lines = [
        json.dumps(record, default=lambda array: array.tolist()).encode() for record in records
    ]
    if lines:
        with path.open("ab") as file:
            # The newline comes first, to part each record from one that a kill cut short.
            file.write(b"".join(b"\n%08x %s" % (zlib.crc32(line), line) for line in lines))


def scan(path: Path, offset: int = 0) -> Iterator[tuple[int, Any]]:
    """The sound records from byte ``offset`` on, each with its own offset."""
    if path.exists():
        with path.open("rb") as file:
            file.seek(offset)
            for line in file:
                checksum, _, text = line.rstrip().partition(b" ")
                if text and checksum == b"%08x" % zlib.crc32(text):
                    yield offset, json.loads(text)
                offset += len(line)


def read(path: Path) -> Iterator[Any]:
    return (record for _, record in scan(path))
