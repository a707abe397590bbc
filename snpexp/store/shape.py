"""Giving a store the shape of a design, in a step that a kill cannot leave half done.

Readers find every array through the root ``zarr.json``, so replacing that file commits a change
at once. An array whose chunks must move is first copied under Zarr's other spelling of chunk
names, which leaves the old cube whole until the commit.
"""

import json
import math
import warnings
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from snpexp import __version__
from snpexp.store import schema
from snpexp.store.chunks import NO_VALUE, Array, DamagedChunk, as_stored
from snpexp.store.layout import FORMAT_VERSION, METADATA, Layout
from snpexp.store.lock import Claim
from snpexp.store.manifest import Manifest
from snpexp.store.schema import RECORDS, SAMPLE_DIMS, SNP, STAMPS, Status, Variable
from snpexp.store.slots import Slots

LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "zarr")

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
        self.versions = _versions([old] if old else sources)
        self.files = self._metadata(manifest)
        self.new = Layout(path, self.files[METADATA])

    def copy_moved_arrays(self, claim: Claim) -> None:
        """Put every chunk of the old layout where the new one looks for it."""
        assert self.old
        for path, target in self.new.arrays.items():
            source = self.old.arrays.get(path)
            if source and source.prefix == target.prefix:
                continue
            for position in target.written():  # by a growth that was killed before its commit
                claim.delete(target.file(*position))
            for position, chunk in self._moved_chunks(path, source, target) if source else ():
                claim.write(target.file(*position), target.encode(chunk))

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

    def _metadata(self, manifest: Manifest) -> dict[str, bytes]:
        """The content of each file that follows from the design, by its path."""
        import zarr  # a reader needs none of it
        from zarr.codecs import Crc32cCodec, ZstdCodec
        from zarr.storage import MemoryStore

        memory: dict[str, Any] = {}
        root = zarr.create_group(MemoryStore(memory), attributes=self._attributes(manifest, SNP))
        root.create_group(RECORDS)
        for family in schema.groups(manifest)[1:]:
            root.create_group(family, attributes=self._attributes(manifest, family))
        for path, stays, options in [*self._constants(manifest), *self._variables(manifest)]:
            spelling = "default"
            if self.old and path in self.old.nodes:
                spelling = self.old.nodes[path]["chunk_key_encoding"]["name"]
                if not stays:
                    spelling = "v2" if spelling == "default" else "default"
            root.create_array(
                path,
                compressors=[ZstdCodec(level=1), Crc32cCodec()],
                chunk_key_encoding={"name": spelling, "separator": "."},
                **options,
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata")
            zarr.consolidate_metadata(root.store)
        return {key: buffer.to_bytes() for key, buffer in memory.items()}

    def _constants(self, manifest: Manifest) -> Iterator[tuple[str, bool, dict[str, Any]]]:
        """Each constant's path, whether its file may stay, and its arguments to Zarr."""
        before = schema.constants(self.old.manifest) if self.old else ()
        old = {path: values for path, _, values in before}
        for path, variable, values in schema.constants(manifest):
            # Rewritten in place, a changed constant would run ahead of the commit.
            stays = path in old and old[path].dtype == values.dtype
            stays = stays and np.array_equal(old[path], values, equal_nan=values.dtype == float)
            options = _described(variable)
            if values.dtype.kind == "f":
                values = as_stored(values, variable.dtype)
            else:
                values = values.astype("T") if values.dtype.kind == "O" else values
                del options["fill_value"]
            options |= {"data": values, "chunks": values.shape}
            yield path, stays, options | {"config": {"write_empty_chunks": True}}

    def _variables(self, manifest: Manifest) -> Iterator[tuple[str, bool, dict[str, Any]]]:
        """Each other array's path, whether its chunks may stay, and its arguments to Zarr."""
        stamps = Variable("status and hash of each result", (*SAMPLE_DIMS, "slot"), "uint32")
        for path, variable in (schema.variables(manifest) | {STAMPS: stamps}).items():
            axes = _axes(self.slots, path)
            shape = tuple(len(axes[dim]) for dim in variable.dims)
            fitting = CHUNK_BYTES // (np.dtype(variable.dtype).itemsize * math.prod(shape[3:]))
            wanted = max(LEAST_ROWS, 1 << (manifest.replicates - 1).bit_length())
            rows = min(wanted, MOST_ROWS, 1 << (max(fitting, 1).bit_length() - 1))
            chunks = (1, 1, rows, *shape[3:])
            old = self.old.arrays.get(path) if self.old else None
            stays = old is not None and old.chunk_shape == chunks
            if stays:
                positions = self._positions(path, variable.dims).values()
                stays = all((places == np.arange(places.size)).all() for places in positions)
            options = {"shape": shape, "chunks": chunks, "dtype": variable.dtype}
            yield path, stays, options | _described(variable)

    def _attributes(self, manifest: Manifest, family: str) -> dict[str, Any]:
        attrs = dict(self.old.attrs) if self.old and family == SNP else {}
        attrs |= {"format_version": FORMAT_VERSION, "methods_revision": manifest.methods_revision}
        attrs |= {"seed": manifest.seed, "design": manifest.to_json()}
        attrs["versions"] = self.versions
        if entry := manifest.families.get(family):
            attrs |= {"family": family, "revision": entry["revision"]}
            attrs["holdout"] = manifest.shares if manifest.shares[1:] else manifest.shares[0]
            attrs["leave_one_out"] = manifest.leave_one_out
            attrs |= entry["settings"] if family == SNP else {}
        if swept := schema.swept_parameters(manifest):
            attrs["coordinates"] = " ".join(swept)
        return dict(sorted(attrs.items()))


def _versions(earlier: Sequence[Layout]) -> str:
    """JSON: each version of snpexp and its libraries that has written any of the results."""
    now = {"snpexp": __version__} | {library: version(library) for library in LIBRARIES}
    tables = [now, *(json.loads(layout.attrs["versions"]) for layout in earlier)]
    known = {name: {v for table in tables for v in table[name].split(", ")} for name in sorted(now)}
    return json.dumps({name: ", ".join(sorted(versions)) for name, versions in known.items()})


def _axes(slots: Slots, path: str) -> dict[str, Any]:
    group = path.rpartition("/")[0]
    if group == RECORDS:
        return schema.axes(slots.manifest) | {"slot": slots.labels}
    return schema.axes(slots.manifest, group or SNP)


def _described(variable: Variable) -> dict[str, Any]:
    attributes: dict[str, Any] = {"long_name": variable.long_name}
    if variable.loss:
        attributes["loss"] = variable.loss
    if variable.dtype == "int8":
        attributes["_FillValue"] = NO_VALUE  # so that xarray shows NaN
    if variable.dtype == "uint8":
        attributes["flag_values"] = [int(status) for status in Status]
        attributes["flag_meanings"] = " ".join(status.name.lower() for status in Status)
    fill = {"float64": np.nan, "int8": NO_VALUE}.get(variable.dtype, 0)
    return {"dimension_names": variable.dims, "fill_value": fill, "attributes": attributes}


def sweep(layout: Layout, claim: Claim) -> None:
    """Delete the files that a killed write or a growth has left, and that no reader can find."""
    for file in (layout.path / RECORDS).glob("*.partial"):
        claim.delete(file)
    for path, node in layout.nodes.items():
        if node["node_type"] == "array":
            prefixed = node["chunk_key_encoding"]["name"] == "default"
            for file in (layout.path / path).glob("[0-9]*" if prefixed else "c.*"):
                claim.delete(file)
