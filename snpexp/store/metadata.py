"""The documents by which Zarr, in its format 3, describes a store's groups and arrays.

They are written here, since Zarr's own functions would add half a second to each run. The tests
read every kind of store with Zarr itself.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from snpexp import __version__
from snpexp.store import schema
from snpexp.store.chunks import CODEC, NO_VALUE
from snpexp.store.layout import FORMAT_VERSION, Layout
from snpexp.store.manifest import Manifest
from snpexp.store.schema import SNP, Status, Variable

Node = dict[str, Any]

LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "zarr")
FILL_VALUES = {"float64": "NaN", "int8": NO_VALUE, "string": ""}


def array(variable: Variable, shape: Sequence[int], chunk: Sequence[int], spelling: str) -> Node:
    """``spelling`` is that of the chunks' names: "default" or "v2"."""
    attributes: dict[str, Any] = {"long_name": variable.long_name}
    if variable.loss:
        attributes["loss"] = variable.loss
    if variable.dtype == "int8":
        attributes["_FillValue"] = NO_VALUE  # so that xarray shows NaN
    if variable.dtype == "uint8":
        attributes["flag_values"] = [int(status) for status in Status]
        attributes["flag_meanings"] = " ".join(status.name.lower() for status in Status)
    serialiser: Node = {"name": "bytes", "configuration": {"endian": "little"}}
    if variable.dtype == "string":
        serialiser = {"name": "vlen-utf8", "configuration": {}}
    compressor = {"name": "zstd", "configuration": {"level": CODEC.level, "checksum": False}}
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "dimension_names": list(variable.dims),
        "data_type": variable.dtype,
        "fill_value": FILL_VALUES.get(variable.dtype, 0),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(chunk)}},
        "chunk_key_encoding": {"name": spelling, "configuration": {"separator": "."}},
        "codecs": [serialiser, compressor, {"name": "crc32c"}],
        "attributes": attributes,
    }


def group(attributes: dict[str, Any]) -> Node:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def consolidated(parent: Node, nodes: dict[str, Node]) -> Node:
    """A group's document with a copy of those of all ``nodes`` below it."""
    listed = {
        path: consolidated(nodes[path], {}) if nodes[path]["node_type"] == "group" else nodes[path]
        for path in sorted(nodes, key=lambda path: (path.count("/"), path))
    }
    copy = {"kind": "inline", "must_understand": False, "metadata": listed}
    return parent | {"consolidated_metadata": copy}


def attributes(manifest: Manifest, family: str, earlier: Sequence[Layout]) -> dict[str, Any]:
    """Those of a family's group, in a store that holds the results of the ``earlier`` ones."""
    found: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "methods_revision": manifest.methods_revision,
        "seed": manifest.seed,
        "design": manifest.to_json(),
        "versions": _versions(earlier),
    }
    if entry := manifest.families.get(family):
        found |= {"family": family, "revision": entry["revision"]}
        found["holdout"] = manifest.shares if len(manifest.shares) > 1 else manifest.shares[0]
        found["leave_one_out"] = manifest.leave_one_out
        if family == SNP:
            found |= entry["settings"]
    if swept := schema.swept_parameters(manifest):
        found["coordinates"] = " ".join(swept)
    return found


def _versions(earlier: Sequence[Layout]) -> str:
    """JSON: each version of snpexp and its libraries that has written any of the results."""
    tables = [_installed(), *(json.loads(layout.attrs["versions"]) for layout in earlier)]
    known = {name: {v for table in tables for v in table[name].split(", ")} for name in tables[0]}
    return json.dumps({name: ", ".join(sorted(versions)) for name, versions in known.items()})


@cache
def _installed() -> dict[str, str]:
    return {"snpexp": __version__} | {library: version(library) for library in LIBRARIES}
