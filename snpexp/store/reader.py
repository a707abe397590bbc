"""Reading a store, which is safe during a run and never runs code from it."""

import os
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import LocalStore

from snpexp.store import journal
from snpexp.store.layout import METADATA, RECORDS, Layout, constants, shifts
from snpexp.store.ledger import Ledger
from snpexp.study.schema import CONSTANTS, SAMPLE_DIMS, STATUSES, Status

MESSAGES = Path(RECORDS, "messages.log")


class _Snapshot(LocalStore):
    """A store as it was when opened: its shape then, and the chunks that were sound then."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger.layout.path.resolve(), read_only=True)
        self.metadata = ledger.layout.root
        self.sound = {f"{chunk.parent.name}/{chunk.name}" for chunk in ledger.sound}
        self.shifts = shifts(self.root)

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        if key == METADATA:
            return default_buffer_prototype().buffer.from_bytes(self.metadata)
        if key not in self.sound and not key.endswith(METADATA):
            return None
        content = await super().get(key, prototype, byte_range)
        # After a second shift, the old name of a chunk belongs to another cell.
        if key in self.sound and (content is None or shifts(self.root) > self.shifts + 1):
            raise OSError(f"{self.root} has changed since it was opened; open it again")
        return content


def open_results(store: str | os.PathLike[str]) -> xr.Dataset:
    """The cube in ``store``, to be read lazily. Results in a damaged chunk read as pending."""
    ledger = Ledger(Layout(Path(store)))
    manifest = ledger.manifest
    if ledger.damaged:
        warnings.warn(
            f"{store} has {len(ledger.damaged)} damaged or missing chunks, whose samples read as "
            "pending. Run the study again to recompute them.",
            stacklevel=2,
        )
    cube = xr.open_zarr(_Snapshot(ledger), zarr_format=3, create_default_indexes=False)
    # The design and the ledger are checked already, and cannot run ahead of the numbers.
    known = constants(manifest) | {"status": ledger.statuses()}
    known |= {name: ledger.codes[..., where] for name, where in ledger.status_columns().items()}
    if "max_K" in known:
        known["max_K"] = np.where(known["max_K"] < 0, np.nan, known["max_K"]).astype(np.float32)
    variables = {
        name: (cube[name].dims, known[name], cube[name].attrs)
        for name in known
        if name in cube.variables
    }
    coords = {name: variables.pop(name) for name in known.keys() - {*CONSTANTS, *STATUSES}}
    return cube.assign(variables).assign_coords(coords).transpose(*SAMPLE_DIMS, ...)


class Failure(NamedTuple):
    """The replicates of one cell on which an estimator ended with the same message."""

    density: str
    n: int
    estimator: str
    status: Status
    message: str
    replicates: list[int]


def failures(store: str | os.PathLike[str] | Ledger) -> list[Failure]:
    """Every failure and missing answer that still stands, with its message."""
    ledger = store if isinstance(store, Ledger) else Ledger(Layout(Path(store)))
    messages: dict[tuple[str, int, str, int], str] = {}
    for density, n, estimator, message, replicates in journal.read(ledger.layout.path / MESSAGES):
        messages |= dict.fromkeys(((density, n, estimator, r) for r in replicates), message)
    groups = defaultdict(list)
    for d, i, replicate, e in np.argwhere(ledger.codes > Status.DONE).tolist():
        key = (*ledger.cell(d, i)[:2], ledger.estimators[e])
        message = messages.get((*key, replicate), "(the message is lost)")
        groups[*key, Status(ledger.codes[d, i, replicate, e]), message].append(replicate)
    return [Failure(*key, replicates) for key, replicates in groups.items()]
