"""The chunk files of a store's arrays.

They are read and written here rather than through Zarr's arrays, which take ten times as long for
each, and cannot tell a missing chunk from an empty one.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from numcodecs import VLenUTF8, Zstd

CODEC = Zstd(level=1)
PREFIXES = {"default": "c.", "v2": ""}
NO_VALUE = -1  # how an int8 array stores NaN


class DamagedChunk(Exception):
    """A chunk's file does not hold what its checksum and its array's shape say."""


class Array:
    """An array that has a value for every sample. In memory, int8 becomes float.

    A chunk holds ``rows`` replicates of one density and n.
    """

    def __init__(self, folder: Path, metadata: dict[str, Any]) -> None:
        self.folder, self.metadata = folder, metadata
        self.shape, self.dims = tuple(metadata["shape"]), tuple(metadata["dimension_names"])
        self.chunk_shape = tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"])
        self.stored_dtype: str = metadata["data_type"]
        self.dtype = np.dtype(self.stored_dtype if self.stored_dtype.startswith("u") else float)
        self.fill = 0 if self.dtype.kind == "u" else np.nan
        self.spelling: str = metadata["chunk_key_encoding"]["name"]

    @property
    def rows(self) -> int:
        return self.chunk_shape[2]

    def file(self, d: int, i: int, number: int) -> Path:
        return self.folder / chunk_name(self.spelling, (d, i, number, *[0] * len(self.shape[3:])))

    def written(self) -> list[tuple[int, int, int]]:
        """The position of the density, that of n, and the number of each chunk that has a file."""
        found, prefix = [], PREFIXES[self.spelling]
        for name in os.listdir(self.folder) if self.folder.is_dir() else ():  # noqa: PTH208
            numbers = name.removeprefix(prefix).split(".")
            if name.startswith(prefix) and all(number.isdecimal() for number in numbers):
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
        try:
            values = np.frombuffer(unpack(content), self.stored_dtype).reshape(self.chunk_shape[2:])
        except ValueError:  # the chunk of an array of another shape
            raise DamagedChunk from None
        if self.stored_dtype == "int8":
            return np.where(values == NO_VALUE, np.nan, values)
        return values.copy()


def unpack(content: bytes) -> bytes:
    """The bytes of a chunk's values, from its file: compressed, and followed by a checksum."""
    if len(content) <= 4 or crc32c(content[:-4]) != int.from_bytes(content[-4:], "little"):
        raise DamagedChunk
    try:
        return CODEC.decode(content[:-4])
    except RuntimeError:
        raise DamagedChunk from None


def encode(values: np.ndarray, dtype: str) -> bytes:
    """The content of the file of a chunk whose array has this data type."""
    if dtype == "string":
        content = CODEC.encode(VLenUTF8().encode(values))
    else:
        stored = np.nan_to_num(values, nan=NO_VALUE) if dtype == "int8" else values
        content = CODEC.encode(np.ascontiguousarray(stored, dtype))
    return content + crc32c(content).to_bytes(4, "little")


def chunk_name(spelling: str, position: tuple[int, ...]) -> str:
    """Zarr has two spellings: the "default" c.0.1.2, and that of "v2", 0.1.2."""
    return PREFIXES[spelling] + ".".join(map(str, position))
