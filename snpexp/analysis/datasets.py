"""Any dataset that has a cube's variables, put back into a cube's shape and read in blocks.

Users subset cubes with ``sel``, join them with ``xarray.concat`` and save them again. That drops
dimensions, adds others, and may lose the attributes.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from snpexp.errors import InputError, unknown
from snpexp.store.schema import SAMPLE_DIMS, Status

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)

BLOCK_BYTES = 32 * 2**20  # a reduction holds several temporaries of this size

# The variables that have one value for a sample, and those of the design with their dimensions.
ONE_PER_SAMPLE = ("status", "snp_status", "sample_m3", "fingerprint", "chiu_lambda")
OF_THE_DESIGN = {"m3": ("density",), "max_K": ("density", "n")}


def index_of(cube: xr.Dataset) -> str | None:
    """The index of the family in ``cube``, such as "K"; None if it holds only baselines."""
    choices = [str(name) for name in cube.data_vars if str(name).startswith("selected_")]
    indices = [name.removeprefix("selected_") for name in choices]
    return next((index for index in indices if index in cube.coords), None)


def of_baselines(name: object) -> bool:
    return name == "bandwidth" or str(name).startswith("baseline_")


def _has_dimension(name: str, dim: str, index: str | None) -> bool:
    """Whether the variable ``name`` has the dimension ``dim`` in a cube as it is stored."""
    if name in OF_THE_DESIGN:
        return dim in OF_THE_DESIGN[name]
    if dim == "rule":
        return name == f"selected_{index}"
    if dim == "baseline":
        return of_baselines(name)
    if dim == index:
        return not (name in ONE_PER_SAMPLE or name == f"selected_{index}" or of_baselines(name))
    return (name, dim) != ("searched", "replicate")


def in_shape(dataset: xr.Dataset) -> xr.Dataset:
    """``dataset`` with the dimensions that a stored cube's variables have, and any new ones."""
    if not isinstance(dataset, xr.Dataset):
        raise InputError(f"results must be an xarray.Dataset, not {type(dataset).__name__}")
    if "n" not in dataset.coords:
        raise InputError("this dataset holds no results of a study: it has no coordinate n")
    cube, index = dataset.copy(), index_of(dataset)
    for dim, label in {"density": "density", "replicate": 0}.items():
        if dim not in cube.coords and dim not in cube.dims:
            cube.coords[dim] = label
    for dim in filter(None, (*SAMPLE_DIMS, "rule", "baseline", index)):
        if dim in cube.coords:
            cube = _with_dimension(cube, dim, index)
    return _with_distinct_labels(cube)


def _with_dimension(cube: xr.Dataset, dim: str, index: str | None) -> xr.Dataset:
    """``dim`` back where ``sel`` took it away, and gone where ``concat`` or ``where`` put it."""
    names = [str(name) for name in cube.data_vars]
    along = [name for name in names if _has_dimension(name, dim, index)]
    if dim not in cube.dims:
        return cube.drop_vars([*along, dim]).assign(cube[along].expand_dims(dim).data_vars)
    if spread := [name for name in names if name not in along and dim in cube[name].dims]:
        return cube.assign(cube[spread].max(dim, keep_attrs=True).data_vars)
    return cube


def _with_distinct_labels(cube: xr.Dataset) -> xr.Dataset:
    """Replicates that were joined from several studies are numbered again."""
    for dim, size in cube.sizes.items():
        labels = cube.get_index(dim)
        if size == 0:
            raise InputError(f"this dataset holds no results: its dimension {dim} is empty")
        if joined := dim == "replicate" and labels.has_duplicates:
            _refuse_repeated_samples(cube)
        if joined or dim not in cube.coords:
            cube = cube.assign_coords({dim: np.arange(size)})
        elif labels.has_duplicates:
            raise InputError(
                f"this dataset has {dim} = {labels[labels.duplicated()][0]} twice. "
                "Give each a label of its own, or join the studies along replicate."
            )
        elif cube[dim].dtype.kind in "UT":  # the kinds of text do not all join with each other
            cube = cube.assign_coords({dim: cube[dim].values.astype(object)})
    return cube


def _refuse_repeated_samples(cube: xr.Dataset) -> None:
    """Studies with one seed have the same samples, which would make every error too small."""
    if "fingerprint" not in cube:
        return
    samples = cube.fingerprint.to_series().dropna().reset_index()
    if not (repeated := samples[samples.duplicated()]).empty:
        density, n, replicate = (repeated[dim].iloc[0] for dim in SAMPLE_DIMS)
        raise InputError(
            f"this dataset holds the same sample twice ({density}, n = {n}, "
            f"replicate {replicate}), as studies with one seed do. Join those with snpexp merge, "
            "or along a new dimension."
        )


def design_of(cube: xr.Dataset) -> dict[str, Any]:
    """The design among the attributes; empty if they are lost."""
    return dict(json.loads(cube.attrs.get("design", "{}")))


def withdrawn(cube: xr.Dataset) -> xr.DataArray:
    """The samples that the store once was asked for, and the latest experiment file leaves out."""
    design = design_of(cube)
    if "asked" not in design:
        return xr.DataArray(False)
    asked = design["asked"]
    return (
        cube.density.isin(list(set(design["densities"]) - set(asked["densities"])))
        | cube.n.isin(list(set(design["n"]) - set(asked["n"])))
        | ((asked["replicates"] <= cube.replicate) & (cube.replicate < design["replicates"]))
    ).reset_coords(drop=True)


def in_blocks(
    cube: xr.Dataset,
    names: Sequence[str],
    reduce: Callable[[xr.Dataset], Labelled],
    along: Sequence[str] = SAMPLE_DIMS,
) -> Labelled:
    """``reduce`` of the variables ``names``, in blocks that are halved ``along`` until they fit.

    They read as NaN where ``cube.status`` is not done, whatever a running study has written.
    """
    for name in names:
        if cube[name].nbytes < BLOCK_BYTES:
            cube.variables[name].load()  # for the next summary too
    return _reduced(cube[["status", *names]], reduce, along)


def _reduced(
    block: xr.Dataset, reduce: Callable[[xr.Dataset], Labelled], along: Sequence[str]
) -> Labelled:
    for dim in along:
        if block.nbytes > BLOCK_BYTES and (half := block.sizes[dim] // 2):
            halves = (block.isel({dim: part}) for part in (slice(half), slice(half, None)))
            return xr.concat([_reduced(part, reduce, along) for part in halves], dim)
    values, done = block.drop_vars("status").compute().astype(float), block.status == Status.DONE
    of_samples = {name: each for name, each in values.items() if "replicate" in each.dims}
    return reduce(values.assign({name: each.where(done) for name, each in of_samples.items()}))


def pick(values: Labelled, dim: str, label: object) -> Labelled:
    """``values`` at one ``label`` of ``dim``, with a clear error if the study lacks it."""
    return choose(values, dim, [label]).squeeze(dim, drop=True)


def choose(values: Labelled, dim: str, labels: Any) -> Labelled:
    """``values`` at one or several ``labels`` of ``dim`` in their order; at all for None."""
    if labels is None:
        return values
    known = values[dim].values.tolist()
    wanted = list(dict.fromkeys(np.ravel(labels).tolist()))
    for label in wanted:
        if label not in known:
            raise unknown(dim, label, [str(each) for each in known])
    return values.isel({dim: [known.index(label) for label in wanted]})
