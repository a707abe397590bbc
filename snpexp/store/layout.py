"""The files of a store, and the one step that changes its shape.

Readers find every array through the root ``zarr.json``, so replacing that file commits a change
at once. An array whose chunks must move is first copied under Zarr's other spelling of chunk
names (``0.1.2`` beside ``c.0.1.2``), which leaves the old cube whole until the commit.
"""

import json
import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import LocalStore, MemoryStore, StorePath

from snpexp import __version__
from snpexp.errors import InputError
from snpexp.study.manifest import Manifest
from snpexp.study.schema import CONSTANTS, DIMENSIONS, SAMPLE_DIMS, VARIABLES, Status, Variable

FORMAT_VERSION = 1
METADATA = "zarr.json"
RECORDS = "records"  # a subgroup, which xarray passes over, for all that is not an array
LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "zarr")

# Replicates in a chunk. The most keeps 10⁶ samples under 10,000 files, the least lets a small
# study grow in place, and the bytes bound the cost of rewriting a chunk as results arrive.
LEAST_ROWS, MOST_ROWS, CHUNK_BYTES = 128, 8192, 8 << 20


class Layout:
    """A store's design and arrays, as its root metadata had them at one moment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            raise InputError(f"there is no store at {path}")
        try:
            self.root = (path / METADATA).read_bytes()
            root = json.loads(self.root)
            self.attrs = root["attributes"]
            format_version, design = self.attrs["format_version"], self.attrs["design"]
            revision = self.attrs["methods_revision"]
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            raise InputError(f"{path} holds something that is not a store of snpexp") from None
        if format_version > FORMAT_VERSION:
            raise InputError(f"{path} has format {format_version}; upgrade snpexp to open it")
        self.manifest = replace(Manifest.from_json(design), methods_revision=revision)
        # Another program that edits the attributes drops the consolidated copy.
        listed = (root.get("consolidated_metadata") or {}).get("metadata") or {
            file.parent.name: json.loads(file.read_bytes()) for file in path.glob(f"*/{METADATA}")
        }
        self.arrays = {
            name: _bind(path, name, metadata)
            for name, metadata in listed.items()
            if metadata["node_type"] == "array"
        }
        self.variables = {name: spec for name, spec in VARIABLES.items() if name in self.arrays}

    def chunk_file(self, name: str, *index: int) -> Path:
        array = self.arrays[name]
        padded = index + (0,) * (array.ndim - len(index))
        return self.path / name / array.metadata.encode_chunk_key(padded)

    def chunks(self, name: str, rows: slice = slice(None)) -> Iterator[tuple[int, slice]]:
        """The number and the replicates of each chunk of a cell that overlaps ``rows``."""
        size = self.arrays[name].chunks[2]
        start, stop, _ = rows.indices(self.manifest.replicates)
        for number in range(start // size, math.ceil(stop / size)):
            yield number, slice(number * size, min((number + 1) * size, self.manifest.replicates))

    def sweep(self) -> None:
        """Delete the files that a killed write or a growth has left, and no reader can find."""
        for name in self.arrays:
            prefixed = self.chunk_file(name).name.startswith("c")
            for pattern in ("*.partial", "[0-9]*" if prefixed else "c.*"):
                for file in (self.path / name).glob(pattern):
                    file.unlink()


def shifts(path: Path) -> int:
    """How often a growth has moved labels to other positions."""
    try:
        return json.loads((path / RECORDS / METADATA).read_bytes())["attributes"]["shifts"]
    except (FileNotFoundError, ValueError, KeyError):
        return 0


def _bind(path: Path, name: str, metadata: Any) -> zarr.Array:
    # Empty chunks are written too, so that a missing file always means damage.
    config: Any = {"write_empty_chunks": True}
    return zarr.Array(zarr.AsyncArray(metadata, StorePath(LocalStore(path), name), config))


def declared(manifest: Manifest, table: dict[str, Variable]) -> dict[str, Variable]:
    """The variables that a cube of this design has."""
    owners = {"sample", "density", *manifest.estimators, *["baseline"] * bool(manifest.baselines)}
    return {name: variable for name, variable in table.items() if variable.owner in owners}


def constants(manifest: Manifest) -> dict[str, np.ndarray]:
    """The arrays that follow from the design alone."""
    values = {dim: np.asarray(labels) for dim, labels in manifest.axes.items()}
    values["m3"] = np.array([density["m3"] for density in manifest.densities.values()])
    if manifest.snp:
        tops = [[manifest.max_K(density, n) for n in manifest.n] for density in manifest.densities]
        values["max_K"] = np.array(tops, np.int8)
    return values


def commit(path: Path, manifest: Manifest, old: Layout | None = None) -> Layout:
    """Give the store at ``path`` the shape of ``manifest``, with all the results of ``old``."""
    memory: dict[str, Any] = {}
    group = zarr.create_group(MemoryStore(memory), attributes=_attributes(manifest, old))
    places = _places(old.manifest, manifest) if old else {}
    old_constants = constants(old.manifest) if old else {}
    moved = []
    for name, options in _blueprints(manifest):
        spelling = "default"
        if old and name in old.arrays:
            stays = old.arrays[name].chunks == options["chunks"] and all(
                (places[dim] == np.arange(places[dim].size)).all()
                for dim in options["dimension_names"]
            )
            if name in CONSTANTS:  # rewritten in place, it would run ahead of the commit
                stays &= np.array_equal(old_constants[name], options["data"])
            was_default = old.chunk_file(name).name.startswith("c")
            spelling = "default" if was_default == stays else "v2"
            moved += [name] * (not stays and name in VARIABLES)
        group.create_array(
            name,
            compressors=[ZstdCodec(level=1), Crc32cCodec()],
            chunk_key_encoding={"name": spelling, "separator": "."},
            **options,
        )
    shifted = any((found != np.arange(found.size)).any() for found in places.values())
    group.create_group(RECORDS, attributes={"shifts": shifts(path) + shifted})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(group.store)
    files = {key: buffer.to_bytes() for key, buffer in memory.items()}
    for name in moved:
        assert old
        _copy(old, name, _bind(path, name, json.loads(files[f"{name}/{METADATA}"])), places)
    # First the chunks, then the commit, then each array's own copy of its metadata.
    for key in sorted(files, key=lambda key: (key.endswith(METADATA), key != METADATA)):
        _replace(path, key, files[key])
    return Layout(path)


def _attributes(manifest: Manifest, old: Layout | None) -> dict[str, Any]:
    versions = json.loads(old.attrs["versions"]) if old else {}
    for library, now in {"snpexp": __version__, **{v: version(v) for v in LIBRARIES}}.items():
        versions[library] = ", ".join(sorted({now, *versions.get(library, now).split(", ")}))
    return {
        **(old.attrs if old else {}),
        "format_version": FORMAT_VERSION,
        "methods_revision": manifest.methods_revision,
        "seed": manifest.seed,
        **(manifest.snp or {}),
        "design": manifest.to_json(),
        "versions": json.dumps(versions),
    }


def _blueprints(manifest: Manifest) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each array's name, and its arguments to ``create_array``."""
    for name, values in constants(manifest).items():
        options = {"chunks": values.shape, "config": {"write_empty_chunks": True}}
        if name in CONSTANTS:
            yield name, options | _described(CONSTANTS[name], ()) | {"data": values}
        else:
            labels = values.astype("T") if values.dtype.kind == "U" else values
            named = {"dimension_names": [name], "attributes": {"long_name": DIMENSIONS[name]}}
            yield name, options | named | {"data": labels}
    sizes = {dim: len(labels) for dim, labels in manifest.axes.items()}
    for name, variable in declared(manifest, VARIABLES).items():
        inner = tuple(sizes[dim] for dim in variable.dims)
        fitting = CHUNK_BYTES // (np.dtype(variable.dtype).itemsize * math.prod(inner))
        wanted = max(LEAST_ROWS, 1 << (manifest.replicates - 1).bit_length())
        rows = min(wanted, MOST_ROWS, 1 << (fitting.bit_length() - 1))
        shape = tuple(sizes[dim] for dim in SAMPLE_DIMS) + inner
        options = {"shape": shape, "chunks": (1, 1, rows, *inner), "dtype": variable.dtype}
        yield name, options | _described(variable, SAMPLE_DIMS)


def _described(variable: Variable, outer: tuple[str, ...]) -> dict[str, Any]:
    attributes: dict[str, Any] = {"long_name": variable.long_name}
    if variable.dtype == "int8":
        attributes["_FillValue"] = variable.fill  # so xarray shows NaN
    if variable.dtype == "uint8":
        attributes["flag_values"] = [int(status) for status in Status]
        attributes["flag_meanings"] = " ".join(status.name.lower() for status in Status)
    dims = outer + variable.dims
    return {"dimension_names": dims, "fill_value": variable.fill, "attributes": attributes}


def _places(old: Manifest, new: Manifest) -> dict[str, np.ndarray]:
    """For each old dimension, the new position of each of its labels."""
    axes = new.axes
    return {dim: pd.Index(axes[dim]).get_indexer(labels) for dim, labels in old.axes.items()}


def _copy(old: Layout, name: str, target: zarr.Array, places: dict[str, np.ndarray]) -> None:
    inner: Any = np.ix_(*(places[dim] for dim in old.variables[name].dims))
    for d, i in np.ndindex(old.arrays[name].shape[:2]):
        for number, rows in old.chunks(name):
            if old.chunk_file(name, d, i, number).exists():
                values = np.asarray(old.arrays[name][d, i, rows])
                padded = np.full((len(values), *target.shape[3:]), target.fill_value, target.dtype)
                padded[:, *inner] = values
                target[places["density"][d], places["n"][i], rows] = padded


def _replace(path: Path, key: str, content: bytes) -> None:
    """Write a file whole or not at all, unless it has this content already."""
    target, scratch = path / key, path / RECORDS / "next.partial"
    if target.is_file() and target.read_bytes() == content:
        return
    for folder in (target.parent, scratch.parent):
        folder.mkdir(exist_ok=True)
    with scratch.open("wb") as file:
        file.write(content)
        if key == METADATA:  # the one file that no rerun could make again after a power cut
            file.flush()
            os.fsync(file.fileno())
    scratch.replace(target)
