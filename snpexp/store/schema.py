"""The cube's variables, declared once. The store, the workers and the manual follow this.

SNP and the baselines share the root group. Each other family has a group with the same names.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from snpexp.errors import InputError
from snpexp.store.manifest import Manifest

SNP = "snp"  # the label of the family that lives in the root group
SAMPLE_DIMS = ("density", "n", "replicate")
RECORDS = "records"  # a subgroup for all that is not a result
STAMPS = f"{RECORDS}/stamps"
INDEX = "index"  # stands for a family's own index in the tables below

DIMENSIONS = {
    "density": "true density",
    "n": "sample size",
    "replicate": "replicate",
    "holdout": "share of the sample in a held-out block",
    "fold": "held-out block",
    "rule": "rule that selects the index",
    "baseline": "estimator without an index",
}


class Status(IntEnum):
    """What became of a sample, or of one measurement on it."""

    PENDING = 0
    DONE = 1
    FAILED = 2  # the code raised an exception, or ran out of time
    CRASHED = 3  # it ended its process, again and again
    NO_SAMPLE = 4  # the density raised an exception or drew unusable values
    NO_ANSWER = 5  # a rule has none on this sample, which is a finding and no fault

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


FAULTS = (Status.FAILED, Status.CRASHED, Status.NO_SAMPLE)


class Variable(NamedTuple):
    """An array of the cube. In the tables below, ``dims`` are those after SAMPLE_DIMS."""

    long_name: str
    dims: tuple[str, ...] = ()
    dtype: str = "float64"
    loss: str | None = None


SAMPLE = {
    "sample_m3": Variable("mean of the true density over the sample"),
    "fingerprint": Variable("weighted mean of |x|, which identifies the sample"),
}
FIT = {
    "mse": Variable("integrated squared error of the full-sample fit", (INDEX,), loss="mse"),
    "l1": Variable("L1 distance of the full-sample fit from the truth", (INDEX,), loss="l1"),
    "hellinger": Variable(
        "Hellinger distance of the full-sample fit from the truth", (INDEX,), loss="hellinger"
    ),
    "risk": Variable("M1 - 2 M2 of the full-sample fit: mse without M3", (INDEX,)),
    "loglik": Variable("log-likelihood of the sample", (INDEX,)),
    "parameters": Variable("number of free parameters", (INDEX,)),
    "bic": Variable("Bayesian information criterion", (INDEX,)),
    "aic": Variable("Akaike information criterion", (INDEX,)),
    "cvl": Variable("leave-one-out cross-validation, without M3", (INDEX,)),
}
_BY_FOLD = (INDEX, "holdout", "fold")
FOLDS = {
    "cvh": Variable("hold-out cross-validation, without M3", (INDEX, "holdout")),
    "cv_loglik": Variable("log-likelihood of all held-out blocks", (INDEX, "holdout")),
    "fold_m1": Variable("integral of the squared hold-out fit", _BY_FOLD),
    "fold_m2": Variable("mean of the hold-out fit over its held-out block", _BY_FOLD),
    "fold_loglik": Variable("log-likelihood of the held-out block", _BY_FOLD),
    "fold_mse": Variable("integrated squared error of the hold-out fit", _BY_FOLD),
}
BASELINE = {
    "bandwidth": Variable("bandwidth of the baseline", ("baseline",)),
    "mse": Variable("integrated squared error of the baseline", ("baseline",), loss="mse"),
    "l1": Variable("L1 distance of the baseline", ("baseline",), loss="l1"),
    "hellinger": Variable("Hellinger distance of the baseline", ("baseline",), loss="hellinger"),
}


def path_of(family: str, name: str) -> str:
    """Where the variable ``name`` of a family lies in the store."""
    return name if family == SNP else f"{family}/{name}"


def status_path(family: str) -> str:
    return "snp_status" if family == SNP else path_of(family, "status")


def selected_path(manifest: Manifest, family: str) -> str:
    return path_of(family, f"selected_{manifest.families[family]['index']}")


def baseline_path(baseline: str, name: str) -> str:
    """Where a baseline's number lies. Two such variables go without the prefix."""
    plain = name == "bandwidth" or (baseline, name) == ("chiu", "chiu_lambda")
    return name if plain else f"baseline_{name}"


def axes(manifest: Manifest, family: str = SNP) -> dict[str, Any]:
    """The labels along each dimension of a family's group, with ``holdout`` even if it has one."""
    found: dict[str, Any] = {"density": list(manifest.densities), "n": manifest.n}
    found["replicate"] = range(manifest.replicates)
    if entry := manifest.families.get(family):
        found[entry["index"]] = entry["axis"]
        found |= {dim: range(len(entry["axis"])) for _, dim, _ in entry["extras"].values() if dim}
        found |= {"holdout": manifest.shares, "fold": range(manifest.folds)}
        found["rule"] = list(manifest.rules)
    if family == SNP and manifest.baselines:
        found["baseline"] = list(manifest.baselines)
    return found


def variables(manifest: Manifest) -> dict[str, Variable]:
    """Each array that has a value for every sample, by its path and with all its dimensions."""
    return {
        path: variable._replace(dims=SAMPLE_DIMS + variable.dims)
        for path, variable in _sample_variables(manifest)
    }


def _sample_variables(manifest: Manifest) -> Iterator[tuple[str, Variable]]:
    yield "status", Variable("state of the sample", dtype="uint8")
    yield from SAMPLE.items()
    for family, entry in manifest.families.items():
        own = [*FIT.items(), *FOLDS.items(), *([] if family == SNP else SAMPLE.items())]
        for name, (meaning, dim, dtype) in entry["extras"].items():
            own.append((name, Variable(meaning, (INDEX, dim) if dim else (INDEX,), dtype)))
        for loss in manifest.losses:
            own.append((loss, Variable(f"{loss} of the full-sample fit", (INDEX,), loss=loss)))
        dtype = "int8" if family == SNP else "float64"
        selected = Variable(f"{entry['index']} that the rule selects", ("rule", "holdout"), dtype)
        own.append((f"selected_{entry['index']}", selected))
        for name, variable in own:
            yield path_of(family, name), _with_own_dims(variable, manifest, family)
        yield status_path(family), Variable("state of the family's fits", dtype="uint8")
    if manifest.baselines:
        yield "baseline_status", Variable("state of the baseline", ("baseline",), "uint8")
        yield from ((baseline_path("", name), variable) for name, variable in BASELINE.items())
        for loss in manifest.losses:
            variable = Variable(f"{loss} of the baseline", ("baseline",), loss=loss)
            yield baseline_path("", loss), variable
        recorded = {}  # several baselines may record a number of the same name
        for baseline, entry in manifest.baselines.items():
            for name, (meaning, _, _) in entry["extras"].items():
                path = baseline_path(baseline, name)
                recorded[path] = Variable(meaning, () if path == name else ("baseline",))
        yield from recorded.items()


def _with_own_dims(variable: Variable, manifest: Manifest, family: str) -> Variable:
    dims = [dim for dim in variable.dims if dim != "holdout" or len(manifest.shares) > 1]
    index = manifest.families[family]["index"]
    return variable._replace(dims=tuple(index if dim == INDEX else dim for dim in dims))


def groups(manifest: Manifest) -> list[str]:
    """The families that have a group: SNP's, the root, is there even in a study without it."""
    return [SNP, *(family for family in manifest.families if family != SNP)]


def swept_parameters(manifest: Manifest) -> list[str]:
    return sorted({name for entry in manifest.densities.values() for name in entry["swept"]})


def constants(manifest: Manifest) -> Iterator[tuple[str, Variable, np.ndarray]]:
    """The path, description and values of each array that follows from the design alone."""
    densities = manifest.densities.values()
    for family in groups(manifest):
        entry, meanings = manifest.families.get(family), dict(DIMENSIONS)
        if entry:
            meanings[entry["index"]] = entry["index_meaning"]
        for dim, labels in axes(manifest, family).items():
            if dim != "holdout" or len(labels) > 1:
                values = _array(labels)
                dtype = "string" if values.dtype == object else values.dtype.name
                yield path_of(family, dim), Variable(meanings.get(dim, dim), (dim,), dtype), values
        m3 = Variable("integral of the squared true density", ("density",))
        yield path_of(family, "m3"), m3, np.array([density["m3"] for density in densities])
        for name in swept_parameters(manifest):
            values = np.array([density["swept"].get(name, np.nan) for density in densities], float)
            yield path_of(family, name), Variable("swept parameter", ("density",)), values
        if entry:
            yield from _searched(manifest, family)


def _array(labels: Any) -> np.ndarray:
    if isinstance(labels, range):
        return np.arange(len(labels))
    return np.array(labels, object if isinstance(labels[0], str) else None)


def _searched(manifest: Manifest, family: str) -> Iterator[tuple[str, Variable, np.ndarray]]:
    axis, shares = manifest.families[family]["axis"], manifest.shares
    cells = [[manifest.searched(family, cell, s) for s in shares] for cell in manifest.cells()]
    shape = [len(manifest.densities), len(manifest.n), *([len(shares)] if shares[1:] else [])]
    dims = ("density", "n", "holdout")
    flags = np.array([[np.isin(axis, indices) for indices in cell] for cell in cells], float)
    variable = Variable("1 if the rules choose among this index, else 0", (*dims, INDEX), "int8")
    variable = _with_own_dims(variable, manifest, family)
    yield path_of(family, "searched"), variable, flags.reshape(*shape, -1)
    if family == SNP:
        tops = [[max(indices, default=np.nan) for indices in cell] for cell in cells]
        variable = _with_own_dims(Variable("highest degree searched", dims, "int8"), manifest, SNP)
        yield "max_K", variable, np.array(tops, float).reshape(shape)


def check_names(manifest: Manifest) -> None:
    """Refuse labels that would give two things in the cube one name."""
    paths = [RECORDS, "zarr.json", *groups(manifest)[1:]]
    paths += [path for path, _ in _sample_variables(manifest)]
    paths += [path for path, _, _ in constants(manifest)]
    for family, entry in manifest.families.items():
        # A later growth may need these, and an index named like a dimension would replace it.
        if entry["index"] in DIMENSIONS:
            paths += [path_of(family, entry["index"])] * 2
    paths += [name for name in (*manifest.losses, *groups(manifest)) if name in DIMENSIONS] * 2
    # Paths are compared without case, as some file systems do.
    labels = [*manifest.families, *manifest.baselines, *manifest.rules]
    for names in ([path.casefold() for path in paths], labels):
        seen = set()
        for name in names:
            if name in seen:
                raise InputError(
                    f'the name "{name.rpartition("/")[2]}" would stand for two things in the cube. '
                    "Choose another label."
                )
            seen.add(name)
