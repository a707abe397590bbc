"""The chunk files of an array that has a value for every sample.

They are read and written here rather than through Zarr's arrays, which take ten times as long for
each, and cannot tell a missing chunk from an empty one.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from numcodecs import Zstd

CODEC = Zstd(level=1)
NO_VALUE = -1  # how an int8 array stores NaN


class DamagedChunk(Exception):
    """A chunk's file does not hold what its checksum and its array's shape say."""


class Array:
    """A chunk holds ``rows`` replicates of one density and n. In memory, int8 becomes float."""

    def __init__(self, folder: Path, metadata: dict[str, Any]) -> None:
        self.folder, self.metadata = folder, metadata
        self.shape, self.dims = tuple(metadata["shape"]), tuple(metadata["dimension_names"])
        self.chunk_shape = tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"])
        self.stored_dtype = np.dtype(metadata["data_type"])
        self.dtype = self.stored_dtype if self.stored_dtype.kind == "u" else np.dtype(float)
        self.fill = 0 if self.dtype.kind == "u" else np.nan
        # Zarr has two spellings of chunk names: "c.0.1.2" and "0.1.2".
        self.prefix = "c." if metadata["chunk_key_encoding"]["name"] == "default" else ""

    @property
    def rows(self) -> int:
        return self.chunk_shape[2]

    def file(self, d: int, i: int, number: int) -> Path:
        return self.folder / (f"{self.prefix}{d}.{i}.{number}" + ".0" * (len(self.shape) - 3))

    def written(self) -> list[tuple[int, int, int]]:
        """The position of the density, that of n, and the number of each chunk that has a file."""
        found = []
        for name in os.listdir(self.folder) if self.folder.is_dir() else ():  # noqa: PTH208
            numbers = name.removeprefix(self.prefix).split(".")
            if name.startswith(self.prefix) and all(number.isdecimal() for number in numbers):
                d, i, number = map(int, [*numbers, "0", "0"][:3])
                if d < self.shape[0] and i < self.shape[1] and number * self.rows < self.shape[2]:
                    found.append((d, i, number))
        return found

    def blank(self) -> np.ndarray:
        return np.full(self.chunk_shape[2:], self.fill, self.dtype)

    def load(self, d: int, i: int, number: int) -> np.ndarray:
        """A chunk without its first two axes; a blank one if it has no file."""
        try:
            content = self.file(d, i, number).read_bytes()
        except FileNotFoundError:
            return self.blank()
        if not intact(content):
            raise DamagedChunk
        try:
            values = np.frombuffer(CODEC.decode(content[:-4]), self.stored_dtype)
            values = values.reshape(self.chunk_shape[2:])
        except (ValueError, RuntimeError):
            raise DamagedChunk from None
        if self.stored_dtype == np.int8:
            return np.where(values == NO_VALUE, np.nan, values)
        return values.copy()

    def encode(self, values: np.ndarray) -> bytes:
        """The content of the file of a chunk."""
        content = CODEC.encode(as_stored(values, self.stored_dtype))
        return content + crc32c(content).to_bytes(4, "little")


def intact(content: bytes) -> bool:
    """Whether the content of a chunk's file matches the checksum at its end."""
    return len(content) > 4 and crc32c(content[:-4]) == int.from_bytes(content[-4:], "little")


def as_stored(values: np.ndarray, dtype: Any) -> np.ndarray:
    if dtype == np.dtype(np.int8):
        values = np.nan_to_num(values, nan=NO_VALUE)
    return np.ascontiguousarray(values, dtype)
