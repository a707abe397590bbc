"""Reading a store, which is safe during a run and never runs code from it."""

import os
import uuid
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from snpexp.errors import unknown
from snpexp.store import schema, stamps
from snpexp.store.audit import Audit, audited, total
from snpexp.store.chunks import DamagedChunk
from snpexp.store.layout import SavedCube
from snpexp.store.manifest import Cell
from snpexp.store.schema import SAMPLE_DIMS, SNP, Status, path_of

if TYPE_CHECKING:
    import xarray as xr

ENCODING = ("_FillValue", "coordinates")  # attributes that xarray takes as instructions


def open_results(store: str | os.PathLike[str], family: str | None = None) -> "xr.Dataset":
    """The cube in a store, to be read lazily. Numbers that cannot be vouched for read as pending.

    Parameters
    ----------
    store
        The path of the store.
    family
        The label of a family. By default, SNP and the baselines.

    Examples
    --------
    >>> snpexp.open_results("results/study.zarr", family="histogram").cvh
    """
    cubes = open_all(store)
    if family is not None and family not in cubes:
        raise unknown("family", family, cubes)
    return cubes[family or SNP]


def open_all(store: str | os.PathLike[str]) -> dict[str, "xr.Dataset"]:
    """Each family's cube by its label. The first, "snp", has the baselines too.

    Parameters
    ----------
    store
        The path of the store.

    Examples
    --------
    >>> snpexp.analysis.mean_loss(open_all("results/study.zarr"))
    """
    try:
        audit = audited(store)
    except SavedCube:
        import xarray as xr

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Failed to open Zarr store with consolidated")
            groups = xr.open_groups(store, engine="zarr", chunks={})
        found = {name.strip("/") or SNP: cube for name, cube in groups.items()}
        return {name: cube for name, cube in found.items() if name != schema.RECORDS}
    return cubes(audit)


def cubes(audit: Audit) -> dict[str, "xr.Dataset"]:
    """Each family's results, as they were at the time of ``audit``."""
    import xarray as xr

    layout, manifest = audit.layout, audit.layout.manifest
    data = {path: (variable.dims, values) for path, variable, values in schema.constants(manifest)}
    for path, values in _statuses(audit).items():
        data[path] = layout.arrays[path].dims, values
    for path, array in layout.arrays.items():
        if array.dtype.kind == "f":
            name = path.rpartition("/")[2]  # each group has a copy of the sample's own values
            data[path] = array.dims, _lazily(audit, name if name in schema.SAMPLE else path)
    found = {}
    for family in schema.groups(manifest):
        names = {path.rpartition("/")[2]: None for path in data}
        variables = {
            name: (*data[path], _attributes(layout.nodes[path]["attributes"]))
            for name in names
            if (path := path_of(family, name)) in data and path in layout.nodes
        }
        attrs = layout.attrs if family == SNP else layout.nodes[family]["attributes"]
        cube = xr.Dataset(variables, attrs=_attributes(attrs))
        cube = cube.set_coords(schema.swept_parameters(manifest))
        found[family] = cube.transpose(*SAMPLE_DIMS, ...)
        found[family].encoding["source"] = str(layout.path)
    return found


def _attributes(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if key not in ENCODING}


def _statuses(audit: Audit) -> dict[str, np.ndarray]:
    layout, found = audit.layout, {}
    for cell, runs in audit.ledger.runs.items():
        for path, codes in audit.ledger.statuses(cell).items():
            if path not in found:
                found[path] = np.empty(layout.arrays[path].shape, np.uint8)
            found[path][layout.manifest.position(cell)] = np.repeat(codes, runs.lengths, axis=0)
    return found


def _lazily(audit: Audit, path: str) -> Any:
    import dask.array

    array = audit.layout.arrays[path]
    return dask.array.map_blocks(
        lambda block_id: _results_in_chunk(audit, path, *block_id[:3])[np.newaxis, np.newaxis],
        chunks=dask.array.core.normalize_chunks(array.chunk_shape, array.shape),
        meta=np.empty((0,) * len(array.shape)),
        name=f"{path}-{uuid.uuid4().hex}",
    )


def _results_in_chunk(audit: Audit, path: str, d: int, i: int, number: int) -> np.ndarray:
    """The results that ``audit`` found in a chunk, and NaN for all else that it may hold by now."""
    layout, manifest, array = audit.layout, audit.layout.manifest, audit.layout.arrays[path]
    cell, first = Cell(list(manifest.densities)[d], manifest.n[i]), number * array.rows
    replicates = np.arange(first, min(first + array.rows, manifest.replicates))
    try:
        values = array.load(d, i, number)[: replicates.size]
    except DamagedChunk:
        values = array.blank()[: replicates.size]
    done, found = audit.ledger.runs[cell].at(replicates) == Status.DONE, 0
    shown = np.full_like(values, np.nan)
    for place in layout.slots.places.values():
        for name, column in place.columns.items():
            if column.path == path:
                mask, numbers = done[:, place.slots], values[:, *column.at]
                shown[:, *column.at][mask] = numbers[mask]
                found += total(stamps.digest(name, numbers), mask, replicates)
    if found != audit.totals[path, cell, number]:
        raise OSError(f"{layout.path} has changed since it was opened; open it again")
    return shown
