"""Names for people: "CVH" for cvh, "Best kernel" for best, and "t, 3 df" for t(df=3)."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

ESTIMATORS = {
    "bic": "BIC",
    "aic": "AIC",
    "cvl": "CVL",
    "cvh": "CVH",
    "cvh_bic": "CVH–BIC",
    "cvh_1se": "CVH 1-SE",
    "cv_loglik": "Likelihood CV",
    "last_drop": "Last drop",
    "cvl_drop": "Last drop of CVL",
    "mse_drop": "Last drop of MSE",
    "oracle": "Oracle",
    "best": "Best kernel",
    "lscv": "LSCV kernel",
    "bcv": "BCV kernel",
    "sheather_jones": "Sheather–Jones",
    "park_marron": "Park–Marron",
    "davis": "Davis",
    "silverman": "Silverman",
    "scott": "Scott",
    "chiu": "Chiu",
    "blend": "Blend",
    "snp_blend": "SNP blend",
}
BUILT_IN = {
    "estimator": ESTIMATORS,
    "rule": ESTIMATORS,
    "baseline": ESTIMATORS,
    "family": {"snp": "SNP", "histogram": "Histogram", "mixture": "Mixture", "spline": "Spline"},
    # These stand within sentences.
    "loss": {
        "mse": "MSE",
        "l1": "L1 error",
        "hellinger": "Hellinger distance",
        "kl": "Kullback–Leibler loss",
        "quantile": "quantile error",
    },
    "statistic": {"mean": "Mean", "median": "Median"},
}
DENSITIES = {
    "sv": "Stochastic volatility",
    "orln": "Second largest lognormal",
    "norm": "Normal",
    "lognorm": "Lognormal",
    "expon": "Exponential",
    "gumbel_r": "Gumbel",
    "chi2": "Chi-squared",
    "t": "t",
}


def name(kind: str, label: Any, given: Mapping[str, str]) -> str:
    """What people call the ``label`` of a dimension ``kind``. The ``given`` names come first."""
    if label in given:
        return str(given[label])
    if kind in BUILT_IN:
        return BUILT_IN[kind].get(label, str(label))
    if kind == "density":
        return _density(str(label), given)
    if kind == "n":
        return f"n = {label:,.0f}"
    if kind == "holdout":
        return f"{100 * label:.3g}% held out"
    return f"{kind} = {label}"


def split_density(label: str) -> tuple[str, dict[str, str]]:
    """A label such as "t(df=3, scale=2)", as its stem and its parameters."""
    if not (call := re.fullmatch(r"(.+?)\((\w+=.*)\)", label)):
        return label, {}
    pairs = [pair.partition("=") for pair in re.split(r", (?=\w+=)", call[2])]
    return call[1], {key: re.sub(r"\.0$", "", value) for key, _, value in pairs}


def density_name(stem: str, parameters: Mapping[str, str], given: Mapping[str, str]) -> str:
    plain = stem.removeprefix("scipy.stats.")
    if re.fullmatch(r"[a-z]+(_[a-z]+)*", plain):  # any other is spelled as its user wants it
        plain = DENSITIES.get(plain, plain.replace("_", " ").capitalize())
    else:
        plain = DENSITIES.get(plain, plain)
    listed = [f"{v} df" if key == "df" else f"{key} = {v}" for key, v in parameters.items()]
    return ", ".join([str(given.get(stem, plain)), *listed])


def _density(label: str, given: Mapping[str, str]) -> str:
    return density_name(*split_density(label), given)


def value_of(index: str) -> str:
    """One value of an index, for a sentence: "K", but "value of bins"."""
    return index if len(index) == 1 else f"value of {index}"


def sentence(text: str) -> str:
    """``text`` with a capital first letter."""
    return text[:1].upper() + text[1:]


def file_stems(labels: Iterable[str]) -> list[str]:
    """A safe file name for each label, with its position added if an earlier one has that name."""
    stems: list[str] = []
    for position, label in enumerate(labels, 1):
        plain = re.sub(r"[^A-Za-z0-9_]+", "-", str(label))[:80].strip("-")
        taken = plain.lower() in map(str.lower, stems)  # some file systems ignore case
        stems.append(f"{plain}--{position}" if taken or not plain else plain)
    return stems
