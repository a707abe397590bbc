"""The design that a cube holds, and how another study may extend it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self, TypeVar

from snpexp import METHODS_REVISION
from snpexp.errors import InputError
from snpexp.selection.rules import RULES
from snpexp.snp.crossval import blocks, top_degree
from snpexp.study.design import Study
from snpexp.study.schema import SNP

ANOTHER_STORE = "Use another --store."
Entry = TypeVar("Entry")


class Cell(NamedTuple):
    """A density and a sample size, with the highest degree that is fitted there."""

    density: str
    n: int
    max_K: int


@dataclass(frozen=True)
class Manifest:
    """Everything ever asked of one store, in plain values. It never holds code.

    Each density has its ``name``, ``parameters``, ``m3``, a ``max_K`` for each n that has SNP
    fits, and for a user's code the hash of its ``source``. Each baseline has ``settings`` and
    ``source``. ``asked`` is the part of all this that the latest experiment file lists.
    """

    seed: int
    methods_revision: int
    densities: dict[str, dict[str, Any]]
    n: list[int]
    replicates: int
    baselines: dict[str, dict[str, Any]]
    snp: dict[str, Any] | None
    rules: list[str]
    asked: dict[str, Any]

    @classmethod
    def of(cls, study: Study) -> Self:
        method = study.method
        tops = {str(n): top_degree(n, study.max_K, method.holdout) for n in study.n if method}
        densities = {
            label: {
                "name": truth.name,
                "parameters": truth.parameters,
                "source": truth.code and truth.code.hash,
                "m3": float(truth.density.m3),
                "max_K": tops,
            }
            for label, truth in study.truths.items()
        }
        baselines = {
            label: {"settings": baseline.settings, "source": baseline.code and baseline.code.hash}
            for label, baseline in study.baselines.items()
        }
        asked = {
            "densities": sorted(densities),
            "n": study.n,
            "replicates": study.replicates,
            "estimators": sorted(study.estimators),
            "max_K": study.max_K if method else None,
        }
        snp = asdict(method) if method else None
        fields = densities, study.n, study.replicates, baselines, snp, list(RULES), asked
        return cls.from_json(cls(study.seed, METHODS_REVISION, *fields).to_json())

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def estimators(self) -> list[str]:
        return [SNP] * bool(self.snp) + list(self.baselines)

    def max_K(self, density: str, n: int) -> int:
        """The highest degree fitted there, or −1 without SNP."""
        return self.densities[density]["max_K"].get(str(n), -1)

    @property
    def axes(self) -> dict[str, Any]:
        """The labels along each of the cube's dimensions."""
        axes = {"density": list(self.densities), "n": self.n, "replicate": range(self.replicates)}
        if self.snp:
            tops = [(int(n), K) for d in self.densities.values() for n, K in d["max_K"].items()]
            degrees = range(max(K for _, K in tops) + 1)
            folds = range(max(len(blocks(n, self.snp["holdout"])) for n, _ in tops))
            axes |= {"K": degrees, "coefficient": degrees, "fold": folds, "rule": self.rules}
        return axes | ({"baseline": list(self.baselines)} if self.baselines else {})

    def grown(self, new: "Manifest", recompute: Collection[str] = ()) -> "Manifest":
        """This design together with ``new``, unless that would mix estimators in one cube."""
        self._refuse_a_mixture(new, recompute)
        densities = _union(self.densities, new.densities)
        sizes = sorted({*self.n, *new.n})
        for label in new.densities.keys() & self.densities.keys():
            tops = {str(n): max(self.max_K(label, n), new.max_K(label, n)) for n in sizes}
            densities[label] = densities[label] | {
                "max_K": {n: K for n, K in tops.items() if K >= 0}
            }
        replicates = max(self.replicates, new.replicates)
        baselines = _union(self.baselines, new.baselines)
        fields = densities, sizes, replicates, baselines, self.snp or new.snp, self.rules, new.asked
        return Manifest(self.seed, self.methods_revision, *fields)

    def _refuse_a_mixture(self, new: "Manifest", recompute: Collection[str]) -> None:
        if self.methods_revision != new.methods_revision:
            raise InputError(
                f"was computed with revision {self.methods_revision} of the methods, not "
                f"{new.methods_revision}. Use another --store, or the snpexp release that wrote it."
            )
        _refuse_change({"seed": self.seed}, {"seed": new.seed}, "", ANOTHER_STORE)
        _refuse_change(self.snp or {}, new.snp or {}, "snp.", ANOTHER_STORE)
        for label, density in new.densities.items():
            for old_label, old in self.densities.items():
                same = all(old[key] == density[key] for key in ("name", "parameters"))
                if same and old_label != label:
                    raise InputError(f'holds "{label}" as "{old_label}". Give it that label.')
                if not same and old_label == label and label not in recompute:
                    raise InputError(f'holds another density under the label "{label}". Change it.')
        for held, wanted in ((self.densities, new.densities), (self.baselines, new.baselines)):
            for label in (held.keys() & wanted.keys()) - set(recompute):
                way_out = f"To compute just that again, add --recompute {label!r}."
                if held[label]["source"] != wanted[label]["source"]:
                    raise InputError(
                        f'was computed before the source of "{label}" changed. {way_out}'
                    )
                settings = held[label].get("settings", {}), wanted[label].get("settings", {})
                _refuse_change(*settings, "", way_out)


def _refuse_change(
    old: Mapping[str, Any], new: Mapping[str, Any], prefix: str, way_out: str
) -> None:
    for key in old.keys() & new.keys():
        if old[key] != new[key]:
            was, now = json.dumps(old[key]), json.dumps(new[key])
            raise InputError(f"was computed with {prefix}{key} = {was}, not {now}. {way_out}")


def _union(old: dict[str, Entry], new: dict[str, Entry]) -> dict[str, Entry]:
    """Both, in the order that a fresh run would have if anything is added, else as it was."""
    return old | new if new.keys() <= old.keys() else new | old | new
