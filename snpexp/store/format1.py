"""Reading format 1, which has status variables but no stamps, and SNP as its only family."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from snpexp.store.manifest import Entry, Manifest
from snpexp.store.schema import SNP, Status
from snpexp.store.slots import SAMPLE, Codes

if TYPE_CHECKING:
    from snpexp.store.block import Block

SNP_EXTRAS = {
    "mu": ["location of the full-sample fit", None, "float64"],
    "sigma": ["scale of the full-sample fit", None, "float64"],
    "converged": ["1 if the full-sample fit is at a maximum, else 0", None, "int8"],
    "theta": ["Hermite coefficients of the full-sample fit", "coefficient", "float64"],
}
CHIU_EXTRAS = {"chiu_lambda": ["frequency at which Chiu's rule cuts off", None, "float64"]}
# The variables that format 1 lacks. Unlike its parameters, the curves cannot be derived.
NEWER_CURVES = ("cv_loglik", "fold_loglik")
NEWER = ("parameters", *NEWER_CURVES)


def manifest(text: str, folds: int) -> Manifest:
    """The manifest that a design of format 1 amounts to."""
    old = json.loads(text)
    snp, asked = old["snp"], old["asked"]
    shares = [snp["holdout"]] if snp else []
    densities: dict[str, Entry] = {
        label: {key: entry[key] for key in ("name", "parameters", "m3")}
        | {"swept": {}, **_source(entry)}
        for label, entry in old["densities"].items()
    }
    baselines = {
        label: {"name": None if entry["source"] else label, "settings": entry["settings"]}
        | {"revision": 1, "extras": CHIU_EXTRAS if label == "chiu" else {}, **_source(entry)}
        for label, entry in old["baselines"].items()
    }
    rules: dict[str, Entry] = {
        name: {"name": name, "settings": {}, "source": None} for name in old["rules"]
    }
    return Manifest(
        seed=old["seed"],
        methods_revision=old["methods_revision"],
        densities=densities,
        n=old["n"],
        replicates=old["replicates"],
        families={SNP: _snp(old)} if snp else {},
        baselines=baselines,
        rules=rules if snp else {},
        losses={},
        shares=shares,
        folds=folds,
        leave_one_out=snp and snp["leave_one_out"],
        asked={key: asked[key] for key in ("densities", "n", "replicates", "estimators")}
        | {"shares": shares, "rules": old["rules"], "losses": []},
    )


def _source(entry: dict[str, Any]) -> dict[str, Any]:
    """Code was hashed in another way. ``rehashed`` gets today's hash once the code is seen."""
    return {"source": entry["source"], **({"rehashed": None} if entry["source"] else {})}


def _snp(old: dict[str, Any]) -> dict[str, Any]:
    share = str(old["snp"]["holdout"])
    tops = {label: entry["max_K"] for label, entry in old["densities"].items()}
    return {
        "name": SNP,
        "settings": {"search": old["snp"]["search"]},
        "source": None,
        "revision": 1,
        "extras": SNP_EXTRAS,
        "index": "K",
        "index_meaning": "degree of the SNP polynomial",
        "axis": list(range(max(K for by_n in tops.values() for K in by_n.values()) + 1)),
        "grid": False,
        "searched": {
            label: {n: {share: list(range(K + 1))} for n, K in by_n.items()}
            for label, by_n in tops.items()
        },
        "settled": None,
    }


def parameters(aic: Any, loglik: Any) -> Any:
    """SNP's count of parameters, which format 1 has only inside its criteria."""
    return (aic / 2 + loglik).round()


def codes(block: "Block") -> Codes:
    """What the status variables claim for each slot."""
    layout = block.layout
    found = np.zeros((block.replicates.size, len(layout.slots)), np.uint8)
    baselines = list(layout.manifest.baselines)
    for measurement, place in layout.slots.places.items():
        if measurement.estimator in baselines:
            column = baselines.index(measurement.estimator)
            found[:, place.slots] = block["baseline_status"][:, column, None]
        elif measurement.estimator == SNP:
            found[:, place.slots] = block["snp_status"][:, None]
            if measurement.kind == "rule":
                choice = found[:, place.slots]
                choice[choice > Status.DONE] = Status.PENDING
                if measurement.label == "cvl" and layout.manifest.leave_one_out == "off":
                    choice[choice == Status.DONE] = Status.NO_ANSWER
    found *= block.slots.used
    found[:, layout.slots.places[SAMPLE].slots] = found.any(axis=1, keepdims=True)
    return found


def plausible(block: "Block", claimed: Codes) -> np.ndarray:
    """Which slots hold the numbers that their status promises. Without stamps, no more is known."""
    manifest = block.layout.manifest
    optional = {*NEWER, *(["cvl"] if manifest.leave_one_out == "off" else [])}
    if not np.isfinite(manifest.densities[block.cell.density]["m3"]):
        optional |= {"mse", "fold_mse"}
    found = claimed != Status.DONE
    for measurement, place in block.layout.slots.places.items():
        present = [
            ~np.isnan(values.reshape(*values.shape[:2], -1)[..., 0])
            for name, values in block.values(measurement).items()
            if name not in optional
        ]
        # Any one of a baseline's losses may not exist.
        combine = np.any if measurement.estimator in manifest.baselines else np.all
        found[:, place.slots] |= combine(present, axis=0)
    # A sample that could not be drawn has no values of its own.
    sample = block.layout.slots.places[SAMPLE].slots
    found[~(claimed[:, sample.stop :] == Status.DONE).any(axis=1), sample] = True
    return found
