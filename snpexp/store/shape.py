"""Giving a store the shape of a design, in a step that a kill cannot leave half done.

Readers find every array through the root ``zarr.json``, so replacing that file commits a change
at once. An array whose chunks must move is first copied under Zarr's other spelling of chunk
names, which leaves the old cube whole until the commit.
"""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from snpexp.store import metadata, schema
from snpexp.store.chunks import Array, DamagedChunk, chunk_name, encode
from snpexp.store.layout import METADATA, Layout
from snpexp.store.lock import Claim
from snpexp.store.manifest import Manifest
from snpexp.store.schema import RECORDS, SAMPLE_DIMS, SNP, STAMPS, Variable
from snpexp.store.slots import Slots

# Replicates in a chunk. The most keeps 10⁶ samples under 10,000 files, the least lets a small
# study grow in place, and the bytes bound the cost of rewriting a chunk as results arrive.
LEAST_ROWS, MOST_ROWS, CHUNK_BYTES = 128, 8192, 8 << 20


class Reshaping:
    """A store on its way from the layout ``old`` to that of ``manifest``, which is ``new``."""

    def __init__(
        self,
        path: Path,
        manifest: Manifest,
        old: Layout | None = None,
        sources: Sequence[Layout] = (),
    ) -> None:
        self.old, self.slots = old, Slots(manifest)
        self.files = self._files([old] if old else sources)
        self.new = Layout(path, self.files[METADATA])

    def copy_moved_arrays(self, claim: Claim) -> None:
        """Put every chunk of the old layout where the new one looks for it."""
        assert self.old
        for path, target in self.new.arrays.items():
            source = self.old.arrays.get(path)
            if source and source.spelling == target.spelling:
                continue
            for position in target.written():  # by a growth that was killed before its commit
                claim.delete(target.file(*position))
            for position, chunk in self._moved_chunks(path, source, target) if source else ():
                claim.write(target.file(*position), encode(chunk, target.stored_dtype))

    def commit(self, claim: Claim) -> None:
        # First the design's own arrays, then the commit, then each array's copy of its metadata.
        for key in sorted(self.files, key=lambda key: (key.endswith(METADATA), key != METADATA)):
            file = self.new.path / key
            if not (file.is_file() and file.read_bytes() == self.files[key]):
                # The root is the one file that no rerun could make again after a power cut.
                claim.write(file, self.files[key], durable=key == METADATA)

    def _moved_chunks(self, path: str, source: Array, target: Array) -> Iterator[Any]:
        assert self.old
        positions = self._positions(path, target.dims)
        inner = [positions[dim] for dim in target.dims[3:]]
        kept: Any = np.ix_(*(np.flatnonzero(places >= 0) for places in inner))
        placed: Any = np.ix_(*(places[places >= 0] for places in inner))
        wanted = {
            (d, i, row // target.rows)
            for d, i, number in source.written()
            for row in range(number * source.rows, (number + 1) * source.rows, target.rows)
            if row < source.shape[2]
        }
        for d, i, number in sorted(wanted):
            chunk, step = target.blank(), min(source.rows, target.rows)
            for row in range(0, min(target.rows, source.shape[2] - number * target.rows), step):
                old_number, start = divmod(number * target.rows + row, source.rows)
                try:
                    values = source.load(d, i, old_number)[start : start + step]
                except DamagedChunk:
                    continue
                # One hold-out share has no axis of its own.
                values = values.reshape(step, *map(len, inner))
                chunk[row : row + step, *placed] = values[:, *kept]
            yield (positions["density"][d], positions["n"][i], number), chunk

    def _positions(self, path: str, dims: tuple[str, ...]) -> dict[str, np.ndarray]:
        """For each of ``dims``, the new position of each old label, or −1 if it is dropped."""
        assert self.old
        old, new = _axes(self.old.slots, path), _axes(self.slots, path)
        found = {}
        for dim in set(dims) - {"replicate"}:
            places = {label: place for place, label in enumerate(new[dim])}
            found[dim] = np.array([places.get(label, -1) for label in old[dim]], int)
        return found

    def _files(self, earlier: Sequence[Layout]) -> dict[str, bytes]:
        """The content of each file that follows from the design, by its path."""
        manifest = self.slots.manifest
        nodes = {RECORDS: metadata.group({})}
        for family in schema.groups(manifest)[1:]:
            nodes[family] = metadata.group(metadata.attributes(manifest, family, earlier))
        files = {}
        before = schema.constants(self.old.manifest) if self.old else ()
        old_contents = {path: encode(values, variable.dtype) for path, variable, values in before}
        for path, variable, values in schema.constants(manifest):
            content = encode(values, variable.dtype)
            # Rewritten in place, a changed constant would run ahead of the commit.
            spelling = self._spelling(path, stays=old_contents.get(path) == content)
            nodes[path] = metadata.array(variable, values.shape, values.shape, spelling)
            files[f"{path}/{chunk_name(spelling, (0,) * values.ndim)}"] = content
        stamps = Variable("status and hash of each result", (*SAMPLE_DIMS, "slot"), "uint32")
        for path, variable in (schema.variables(manifest) | {STAMPS: stamps}).items():
            nodes[path] = self._array(path, variable)
        # The root keeps any attributes that a user has given it.
        attributes = {
            **(self.old.attrs if self.old else {}),
            **metadata.attributes(manifest, SNP, earlier),
        }
        root = metadata.consolidated(metadata.group(dict(sorted(attributes.items()))), nodes)
        documents = {METADATA: root} | {f"{path}/{METADATA}": nodes[path] for path in nodes}
        return files | {path: json.dumps(node).encode() for path, node in documents.items()}

    def _array(self, path: str, variable: Variable) -> metadata.Node:
        axes = _axes(self.slots, path)
        shape = [len(axes[dim]) for dim in variable.dims]
        fitting = CHUNK_BYTES // (np.dtype(variable.dtype).itemsize * math.prod(shape[3:]))
        wanted = max(LEAST_ROWS, 1 << (shape[2] - 1).bit_length())
        rows = min(wanted, MOST_ROWS, 1 << (max(fitting, 1).bit_length() - 1))
        chunk = (1, 1, rows, *shape[3:])
        old = self.old.arrays.get(path) if self.old else None
        stays = old is not None and old.chunk_shape == chunk
        if stays:
            positions = self._positions(path, variable.dims).values()
            stays = all((places == np.arange(places.size)).all() for places in positions)
        return metadata.array(variable, shape, chunk, self._spelling(path, stays))

    def _spelling(self, path: str, stays: bool) -> str:
        """How an array's chunks are named: as before, unless they do not stay as they are."""
        if not (self.old and path in self.old.nodes):
            return "default"
        before = self.old.nodes[path]["chunk_key_encoding"]["name"]
        return before if stays else {"default": "v2", "v2": "default"}[before]


def _axes(slots: Slots, path: str) -> dict[str, Any]:
    group = path.rpartition("/")[0]
    if group == RECORDS:
        return schema.axes(slots.manifest) | {"slot": slots.labels}
    return schema.axes(slots.manifest, group or SNP)


def sweep(layout: Layout, claim: Claim) -> None:
    """Delete the files that a killed write or a growth has left, and that no reader can find."""
    for file in (layout.path / RECORDS).glob("*.partial"):
        claim.delete(file)
    for path, node in layout.nodes.items():
        if node["node_type"] == "array":
            prefixed = node["chunk_key_encoding"]["name"] == "default"
            for file in (layout.path / path).glob("[0-9]*" if prefixed else "c.*"):
                claim.delete(file)
