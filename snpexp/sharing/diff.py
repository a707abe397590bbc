"""How two stores differ, in their designs and in their numbers."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from snpexp.store.agreement import TOLERANCE, relative_differences
from snpexp.store.audit import audited
from snpexp.store.manifest import KINDS, Manifest, definition
from snpexp.store.reader import cubes
from snpexp.store.schema import SAMPLE_DIMS, Status, path_of
from snpexp.wording import counted, sample_name

MOST_BYTES = 1 << 24  # of a variable that are compared at once


def differences(first: Path, second: Path) -> list[str]:
    """A line for each difference. The order of labels, and the libraries' versions, are none."""
    audits = audited(first), audited(second)
    lines = list(_of_designs(audits[0].layout.manifest, audits[1].layout.manifest))
    ours, theirs = map(cubes, audits)
    for family in (family for family in ours if family in theirs):
        left, right = xr.align(ours[family], theirs[family], join="inner")
        for states in _of_states(left.status, right.status):
            lines.append(f"{path_of(family, 'status')}: {states}")
        left = left.assign_coords(same_state=left.status == right.status)
        for name in (str(name) for name in left if name in right and name != "status"):
            if line := _of_numbers(left[name], right[name]):
                lines.append(f"{path_of(family, name)}: {line}")
    return lines


def _of_designs(first: Manifest, second: Manifest) -> Iterator[str]:
    for key in ("seed", "methods_revision", "n", "replicates", "shares", "leave_one_out"):
        yield from _of_values(
            key.replace("shares", "holdout"), getattr(first, key), getattr(second, key)
        )
    for kind, word in KINDS.items():
        ours, theirs = getattr(first, kind), getattr(second, kind)
        yield from (f"{word} {label}: only in the first" for label in ours if label not in theirs)
        yield from (f"{word} {label}: only in the second" for label in theirs if label not in ours)
        for label in (label for label in ours if label in theirs):
            a, b = (_defined(entries[label]) for entries in (ours, theirs))
            for key in a:
                yield from _of_values(f"{word} {label}, {key}", a[key], b.get(key))


def _defined(entry: dict[str, Any]) -> dict[str, Any]:
    found = definition(entry) | {"source": entry.get("rehashed") or entry["source"]}
    return found | ({"indices": entry["axis"]} if "axis" in entry else {})


def _of_values(what: str, first: Any, second: Any) -> Iterator[str]:
    if first != second:
        yield f"{what}: {json.dumps(first)} against {json.dumps(second)}"


def _of_states(left: xr.DataArray, right: xr.DataArray) -> Iterator[str]:
    """The samples that are, say, pending in one store and done in the other."""
    ours, theirs = left.values, right.values
    for first in map(Status, np.unique(ours[ours != theirs])):
        for second in map(Status, np.unique(theirs[(ours == first) & (theirs != first)])):
            found = (ours == first) & (theirs == second)
            samples = counted(int(found.sum()), "sample")
            yield f"{first.words} against {second.words} in {samples} ({_largest(left, found)})"


def _of_numbers(left: xr.DataArray, right: xr.DataArray) -> str | None:
    """How a variable differs on the samples and labels that both stores have.

    Where the states of a sample differ, that explains a value which one store lacks.
    """
    if "replicate" not in left.dims or set(left.dims) != set(right.dims) or not left.size:
        return None
    differing = one_sided = 0
    worst, example, is_status = 0.0, "", "flag_meanings" in left.attrs
    for a, b in _in_memory(left, right):
        same_state = a.same_state.values.reshape(-1, 1)
        rows = np.stack([a.values, b.values], dtype=float).reshape(2, len(same_state), -1)
        explained = ~same_state & (is_status | np.isnan(rows).any(axis=0))
        gaps = relative_differences(*np.where(explained, np.nan, rows))
        differing += int((gaps > TOLERANCE).sum())
        one_sided += int(np.isinf(gaps).sum())
        if gaps.max() > max(worst, TOLERANCE):
            worst, example = gaps.max(), _largest(a, gaps)
    if not differing:
        return None
    size = "" if is_status else f", by up to a relative {worst:.2g}"
    if one_sided:
        size = f", {one_sided:,} of them with a value in one store only"
    return f"differs in {counted(differing, 'sample')}{size} ({example})"


def _largest(samples: xr.DataArray, sizes: np.ndarray) -> str:
    """Name the first of the ``samples`` that has the largest of their ``sizes``."""
    at = samples[np.unravel_index(sizes.argmax(), samples.shape[:3])]
    return sample_name(at.density.item(), at.n.item(), at.replicate.item())


def _in_memory(left: xr.DataArray, right: xr.DataArray) -> Iterator[tuple[xr.DataArray, ...]]:
    """Both arrays in matching parts, halved until they are small enough."""
    dim = next((dim for dim in SAMPLE_DIMS if left.sizes[dim] > 1), None)
    if left.nbytes <= MOST_BYTES or dim is None:
        yield left.compute(scheduler="synchronous"), right.compute(scheduler="synchronous")
        return
    middle = left.sizes[dim] // 2
    for half in (slice(middle), slice(middle, None)):
        yield from _in_memory(left.isel({dim: half}), right.isel({dim: half}))
