"""A study's results as the analysis sees them: its families, its baselines and its losses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import xarray as xr

from snpexp.analysis import datasets, names
from snpexp.analysis.datasets import Labelled
from snpexp.errors import InputError, unknown
from snpexp.store.schema import SAMPLE_DIMS, SNP, Status

KNOWN_LOSSES = ("mse", "l1", "hellinger", "kl")  # recognised even where attributes are lost


@dataclass(frozen=True)
class Family:
    """One family's variables. In ``cube``, ``status`` is the family's own."""

    label: str
    index: str
    prefix: str  # makes an estimator's label of a rule's: "smooth:" for "smooth:cvh"
    cube: xr.Dataset

    @property
    def selected(self) -> str:
        """The name of the variable that holds the rules' choices."""
        return f"selected_{self.index}"

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys([*self.cube.rule.values.tolist(), "oracle"]))

    @property
    def estimators(self) -> list[str]:
        return [self.prefix + rule for rule in self.rules]

    def only(self, **labels: Any) -> Self:
        """The family at some labels of each dimension that is named; at all of them for None."""
        cube = self.cube
        for dim, chosen in labels.items():
            cube = datasets.choose(cube, dim, chosen)
        return replace(self, cube=cube)

    def read(
        self,
        variables: Sequence[str],
        reduce: Callable[[xr.Dataset], Labelled],
        along: Sequence[str] = SAMPLE_DIMS,
    ) -> Labelled:
        """``reduce`` of the finished samples of ``variables``, block by block.

        A curve is NaN at the indices that the rules do not choose among, and so is all of a curve
        that the dataset lacks.
        """
        present: list[str] = [
            name for name in (*variables, "searched") if name in self.cube.data_vars
        ]

        def complete(block: xr.Dataset) -> Labelled:
            dims = (*SAMPLE_DIMS, self.index)
            sizes = {dim: block.sizes[dim] for dim in dims}
            for name in variables:
                if name not in block:
                    block[name] = dims, np.full(list(sizes.values()), np.nan)
                elif "searched" in block and self.index in block[name].dims:
                    block[name] = block[name].where(block.searched != 0)
            return reduce(block)

        return datasets.in_blocks(self.cube, [*present, self.index], complete, along)


@dataclass(frozen=True)
class Results:
    """What ``Results.of`` makes of one dataset, or of a mapping from families' labels to theirs."""

    root: xr.Dataset  # the first dataset, whose status and attributes stand for the study's
    families: dict[str, Family]
    baselines: xr.Dataset | None  # where ``status`` is each baseline's own
    given_names: Mapping[str, str] = field(default_factory=dict)
    chosen: Sequence[str] | None = None
    remembered: dict[Any, Any] = field(default_factory=dict)  # what several tables need

    @staticmethod
    def of(
        cube: "Cube",
        estimators: Sequence[str] | None = None,
        names: Mapping[str, str] | None = None,
    ) -> "Results":
        """The results in ``cube``, with the ``estimators`` to show and the user's ``names``."""
        results = cube if isinstance(cube, Results) else _read(cube)
        if estimators is not None:
            chosen = [estimators] if isinstance(estimators, str) else list(estimators)
            if not chosen:
                raise InputError("estimators is empty: name one at least, or leave it out")
            for label in chosen:
                if label not in results.estimators:
                    raise unknown("estimator", label, results.estimators)
            results = replace(results, chosen=list(dict.fromkeys(chosen)))
        return replace(results, given_names={**results.given_names, **(names or {})})

    def family(self, label: str | None = None) -> Family:
        """The family ``label``, by default the first."""
        if not self.families:
            raise InputError("this study has no SNP fits, nor any other family")
        if label is not None and label not in self.families:
            raise unknown("family", label, self.families)
        return self.families[label or next(iter(self.families))]

    @property
    def baseline_labels(self) -> list[str]:
        return [] if self.baselines is None else self.baselines.baseline.values.tolist()

    @property
    def estimators(self) -> list[str]:
        """Each family at the choice of each rule, then the baselines."""
        rules = [label for family in self.families.values() for label in family.estimators]
        return rules + self.baseline_labels

    @property
    def oracles(self) -> list[str]:
        return [family.prefix + "oracle" for family in self.families.values()]

    @property
    def shown(self) -> list[str]:
        """The estimators that the user chose, in that order; or else all."""
        return list(self.chosen or self.estimators)

    def shown_rules(self, family: Family) -> list[str]:
        own = family.estimators
        return [label.removeprefix(family.prefix) for label in self.shown if label in own]

    @property
    def losses(self) -> list[str]:
        """The labels of the losses that a family or a baseline has."""
        found: dict[str, bool] = {}
        for cube in (*(family.cube for family in self.families.values()), self.root):
            for name, variable in cube.data_vars.items():
                label = str(name).removeprefix("baseline_")
                found[label] = found.get(label) or "loss" in variable.attrs
        known = [label for label in KNOWN_LOSSES if label in found]
        return known + [label for label, is_loss in found.items() if is_loss and label not in known]

    @property
    def usual_losses(self) -> list[str]:
        """The MSE if any density has a finite one, then the L1 error if any has not."""
        diverges = np.isinf(self.root.get("m3", xr.DataArray(0.0)).values)
        wanted = {"mse": not diverges.all(), "l1": diverges.any()}
        usual = [label for label in self.losses if wanted.get(label)] or self.losses[:1]
        if not usual:
            raise InputError("this dataset has no loss, such as mse: name the variable to use")
        return usual

    def check_loss(self, loss: str) -> None:
        curves = [f.cube[loss].dims for f in self.families.values() if loss in f.cube.data_vars]
        on_an_index = any(f.index in dims for f in self.families.values() for dims in curves)
        if not on_an_index and f"baseline_{loss}" not in self.root:
            raise unknown("loss", loss, self.losses)

    @property
    def swept(self) -> dict[str, xr.DataArray]:
        """The values of each swept parameter along ``density``."""
        return {
            str(name): values.reset_coords(drop=True).compute()
            for name, values in self.root.coords.items()
            if values.dims == ("density",) and values.dtype.kind in "iuf" and name != "density"
            if values.notnull().any()
        }

    @property
    def labels(self) -> list[str]:
        """Everything that a user can give a name to."""
        densities = self.root.density.values.astype(str).tolist()
        stems = [names.split_density(label)[0] for label in densities]
        every = [*self.estimators, *self.families, *densities, *stems, *self.losses]
        return list(dict.fromkeys(every))

    def name(self, kind: str, label: Any) -> str:
        """What people call ``label``, which is a density, estimator, loss or the like."""
        if kind == "estimator" and len(self.families) > 1 and label not in self.given_names:
            for family in self.families.values():
                if label in family.estimators:
                    rule = self.name("rule", label.removeprefix(family.prefix))
                    return f"{self.name('family', family.label)}, {rule}"
        return names.name(kind, label, self.given_names)


Cube: TypeAlias = xr.Dataset | Mapping[str, xr.Dataset] | Results


def _read(cube: xr.Dataset | Mapping[str, xr.Dataset]) -> Results:
    if isinstance(cube, xr.Dataset):
        groups, unprefixed = {cube.attrs.get("family", SNP): cube}, cube.attrs.get("family", SNP)
    elif isinstance(cube, Mapping) and cube:
        groups, unprefixed = dict(cube), SNP
    else:
        raise InputError(
            "results must be a dataset, as from snpexp.open_results, or a mapping of datasets, as "
            f"from snpexp.open_all; not {type(cube).__name__}"
        )
    shaped = {label: _with_status(datasets.in_shape(group)) for label, group in groups.items()}
    families = {}
    for label, group in shaped.items():
        if index := datasets.index_of(group):
            own = group.reset_coords(drop=True).assign(status=_own_status(group, "snp_status"))
            families[label] = Family(label, index, "" if label == unprefixed else f"{label}:", own)
    root, baselines = shaped.get(SNP, next(iter(shaped.values()))), None
    if "baseline" in root.dims:
        baselines = root.reset_coords(drop=True).assign(status=_own_status(root, "baseline_status"))
    elif not families:
        raise InputError("this dataset has neither selected_K nor baselines, so nothing to compare")
    return Results(root, families, baselines)


def _own_status(cube: xr.Dataset, name: str) -> xr.DataArray:
    return cube.get(name, cube.status).reset_coords(drop=True)


def _with_status(cube: xr.Dataset) -> xr.Dataset:
    """``cube`` with one reading of each status, so that all tables count the same samples."""
    statuses = {
        name: cube[name].compute()
        for name in ("status", "snp_status", "baseline_status")
        if name in cube
    }
    if "status" not in statuses:  # then a sample is done if it has a choice or a baseline's value
        done = xr.DataArray(False).broadcast_like(cube.density).broadcast_like(cube.n)
        done = done.broadcast_like(cube.replicate)
        for name, values in cube.data_vars.items():
            if str(name).startswith(("selected_", "baseline_")) and name not in statuses:
                done = done | values.notnull().any({"rule", "baseline"} & set(values.dims))
        statuses["status"] = xr.where(done.compute(), Status.DONE, Status.PENDING)
    return cube.assign(statuses)
