"""A store's design and arrays, as its root metadata had them at one moment."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from snpexp.errors import InputError
from snpexp.store import format1, schema, zipped
from snpexp.store.chunks import Array
from snpexp.store.manifest import Manifest
from snpexp.store.schema import RECORDS, STAMPS
from snpexp.store.slots import Slots

FORMAT_VERSION = 2
METADATA = "zarr.json"


class SavedCube(InputError):
    """The path holds a cube that another program has saved, without a store's records."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is a cube that another program has saved. It can be analysed, but it lacks "
            "the records of a run."
        )


class Layout:
    """``root`` is the content of the root's metadata file, which describes every node."""

    def __init__(self, path: Path, root: bytes) -> None:
        self.path, self.root = path, root
        try:
            parsed = json.loads(root)
            self.attrs: dict[str, Any] = parsed["attributes"]
            # Another program that edits the attributes drops the consolidated copy.
            self.nodes: dict[str, Any] = (parsed.get("consolidated_metadata") or {}).get(
                "metadata"
            ) or _nodes_on_disk(path)
            if status := self.nodes.get("status"):
                separator = status["chunk_key_encoding"]["configuration"]["separator"]
                if RECORDS not in self.nodes or separator != ".":
                    raise SavedCube(path)
            self.format: int = self.attrs["format_version"]
            if self.format > FORMAT_VERSION:
                raise InputError(f"{path} has format {self.format}; upgrade snpexp to open it")
            folds = self.nodes["fold"]["shape"][0] if "fold" in self.nodes else 0
            self.manifest = manifest_in(self.attrs, folds)
            self.arrays = {
                name: Array(path / name, self.nodes[name])
                for name in (*schema.variables(self.manifest), STAMPS)
                if self.format > 1 or name in self.nodes
            }
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise _not_a_store(path) from None
        self.slots = Slots(self.manifest)
        # Chunks have a power of two of rows, so these replicates lie in one chunk of each array.
        self.block_rows = min(array.rows for array in self.arrays.values())

    @classmethod
    def read(cls, path: Path) -> Self:
        """The store at ``path``, or the one in the replication package there."""
        if not path.exists():
            raise InputError(f"there is no store at {path}")
        if zipped.is_package(path):
            path = zipped.unpacked(path, only=zipped.STORE) / zipped.STORE
        try:
            return cls(path, (path / METADATA).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            if (path / "status/.zarray").exists():  # Zarr's format 2
                raise SavedCube(path) from None
            raise _not_a_store(path) from None

    def written_blocks(self) -> list[tuple[int, int, int]]:
        """The density's position, n's position and the first replicate of each block with files."""
        found = set()
        for array in self.arrays.values():
            for d, i, number in array.written():
                stop = min((number + 1) * array.rows, self.manifest.replicates)
                found |= {(d, i, row) for row in range(number * array.rows, stop, self.block_rows)}
        return sorted(found)


def manifest_in(attrs: Mapping[Any, Any], folds: int) -> Manifest:
    """The design in a cube's attributes. Format 1 left the number of ``folds`` to the arrays."""
    design = attrs["design"]
    old = attrs["format_version"] == 1
    manifest = format1.manifest(design, folds) if old else Manifest.from_json(design)
    return replace(manifest, methods_revision=attrs["methods_revision"])


def vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def _nodes_on_disk(path: Path) -> dict[str, Any]:
    files = [*path.glob(f"*/{METADATA}"), *path.glob(f"*/*/{METADATA}")]
    return {f.parent.relative_to(path).as_posix(): json.loads(f.read_bytes()) for f in files}


def _not_a_store(path: Path) -> InputError:
    return InputError(f"{path} holds something that is not a store of snpexp")
