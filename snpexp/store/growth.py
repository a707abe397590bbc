"""How the design of a store grows to take in another, unless that would mix unlike results."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from snpexp.errors import InputError
from snpexp.store import schema
from snpexp.store.manifest import KINDS, Cell, Entry, Manifest, definition, searched_in

ANOTHER_STORE = "Use another --store."
UNSET = object()

Target = tuple[str, str]  # one of the manifest's KINDS, and a label


def grown(held: Manifest, new: Manifest, recompute: Collection[Target] = ()) -> Manifest:
    """``held`` together with ``new``. Only the entries to ``recompute`` may be redefined."""
    _refuse_other_methods(held, new)
    _refuse_relabelled_densities(held, new, recompute)
    tables: dict[str, Any] = {}
    for kind in KINDS:
        old_entries, new_entries = getattr(held, kind), getattr(new, kind)
        entries = _union(old_entries, new_entries)
        for label in old_entries.keys() & new_entries.keys():
            old, wanted = old_entries[label], new_entries[label]
            entries[label] = _entry(label, old, wanted, (kind, label) in recompute)
            if kind == "families":
                entries[label] |= _indices(held, label, wanted)
            if kind == "densities":
                entries[label]["swept"] = old["swept"] | wanted["swept"]
        tables[kind] = entries
    manifest = replace(
        held,
        n=sorted({*held.n, *new.n}),
        replicates=max(held.replicates, new.replicates),
        shares=sorted({*held.shares, *new.shares}),
        folds=max(held.folds, new.folds),
        leave_one_out=held.leave_one_out or new.leave_one_out,
        asked=new.asked,
        **tables,
    )
    schema.check_names(manifest)
    return manifest


def change_in(label: str, old: Entry, new: Entry) -> str | None:
    """How an entry was defined otherwise than it is now, if it was, leaving revisions aside."""
    if not _hashes(old) & _hashes(new):
        return f'was computed before the source of "{label}" changed.'
    if any(old.get(key) != new.get(key) for key in ("name", "parameters", "index")):
        return f'holds something else under the label "{label}".'
    was, now = old.get("settings", {}), new.get("settings", {})
    for key in sorted(was.keys() | now.keys()):
        if was.get(key, UNSET) != now.get(key, UNSET):
            return _difference(f"{label}.{key}", was.get(key, UNSET), now.get(key, UNSET))
    return None


def _hashes(entry: Entry) -> set[str | None]:
    """Code that came from format 1 has two."""
    return {entry["source"], entry.get("rehashed") or entry["source"]}


def _difference(key: str, was: Any, now: Any) -> str:
    was, now = ("unset" if value is UNSET else json.dumps(value) for value in (was, now))
    return f"was computed with {key} = {was}, not {now}."


def _refuse_other_methods(held: Manifest, new: Manifest) -> None:
    if held.methods_revision != new.methods_revision:
        raise InputError(
            f"was computed with revision {held.methods_revision} of the methods, not "
            f"{new.methods_revision}. Use another --store, or the snpexp release that wrote it."
        )
    if held.seed != new.seed:
        raise InputError(f"{_difference('seed', held.seed, new.seed)} {ANOTHER_STORE}")
    if not (held.families and new.families):
        return
    if held.leave_one_out != new.leave_one_out:
        change = _difference("snp.leave_one_out", held.leave_one_out, new.leave_one_out)
        raise InputError(f"{change} {ANOTHER_STORE}")
    if len(new.shares) == 1 and new.shares[0] not in held.shares:
        was = held.shares if held.shares[1:] else held.shares[0]
        change = _difference("snp.holdout", was, new.shares[0])
        raise InputError(f"{change} Use another --store, or list the old share beside the new.")


def _refuse_relabelled_densities(
    held: Manifest, new: Manifest, recompute: Collection[Target]
) -> None:
    for label, density in new.densities.items():
        for old_label, old in held.densities.items():
            same = all(old[key] == density[key] for key in ("name", "parameters"))
            if same and old_label != label:
                raise InputError(f'holds "{label}" as "{old_label}". Give it that label.')
            if not same and old_label == label and ("densities", label) not in recompute:
                raise InputError(f'holds another density under the label "{label}". Change it.')


def _union(old: dict[str, Entry], new: dict[str, Entry]) -> dict[str, Entry]:
    """Both, in the order that a fresh run would have if anything is added, else as it was."""
    labels = old if new.keys() <= old.keys() else [*new, *old]
    return {label: new.get(label) or old[label] for label in labels}


def _entry(label: str, old: Entry, new: Entry, recompute: bool) -> Entry:
    change = change_in(label, old, new)
    if change and not recompute:
        raise InputError(f"{change} To compute just that again, add --recompute {label!r}.")
    if change and old.get("index") != new.get("index"):
        raise InputError(f"{change} Give the new family another label.")
    if recompute and (change or old.get("revision") != new.get("revision")):
        if not old.get("extras", {}).keys() <= new.get("extras", {}).keys():
            return {**new, "extras": old["extras"] | new["extras"]}  # an array is never removed
        return dict(new)
    return {**new, **old, **definition(old)}


def _indices(held: Manifest, family: str, new: Entry) -> Entry:
    """A family's ``axis`` and ``searched``, and the ``settled`` state that they can go back to.

    A grid is searched just as it is listed. Otherwise a cell keeps the longest path that it has
    had, not counting one to which a run never finished raising it.
    """
    old = held.families[family]
    settled = old["settled"] or old["searched"]
    searched: dict[str, Any] = {}
    raised = False
    tables = old["searched"], new["searched"]
    for cell in sorted({Cell(d, int(n)) for table in tables for d in table for n in table[d]}):
        before, wanted = searched_in(settled, cell), searched_in(new["searched"], cell)
        paths = searched_in(old["searched"], cell) | wanted
        if not (new["grid"] or old["grid"]):
            for share in before:
                if share in wanted:
                    paths[share] = max(before[share], wanted[share], key=len)
                raised |= len(paths[share]) > len(before[share])
        searched.setdefault(cell.density, {})[str(cell.n)] = dict(sorted(paths.items()))
    in_use = [
        path for by_n in searched.values() for cell in by_n.values() for path in cell.values()
    ]
    axis = old["axis"]
    if old["settled"] and not new["grid"]:
        axis = [index for index in axis if any(index in path for path in in_use)]
    return {
        "axis": _merged(axis, new["axis"]),
        "grid": new["grid"] or old["grid"],
        "searched": searched,
        "settled": settled if raised else None,
    }


def _merged(old: list[Any], new: list[Any]) -> list[Any]:
    if set(old) <= set(new):
        return new
    if set(new) <= set(old):
        return old
    longer = max(new, old, key=len)
    return sorted({*old, *new}, reverse=longer[0] > longer[-1])
