"""The cube's variables, declared once. The store, the assembly and the manual follow this."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

SNP = "snp"  # the SNP estimator's name, wherever it stands beside the baselines
SAMPLE_DIMS = ("density", "n", "replicate")

DIMENSIONS = {
    "density": "true density",
    "n": "sample size",
    "replicate": "replicate",
    "K": "degree of the SNP polynomial",
    "coefficient": "degree of the Hermite term",
    "fold": "held-out block",
    "rule": "rule that selects K",
    "baseline": "estimator scored beside SNP",
}


class Status(IntEnum):
    """What became of a sample, or of one estimator on it."""

    PENDING = 0
    DONE = 1
    FAILED = 2  # the estimator raised an exception
    CRASHED = 3  # it ended its process, twice
    NO_SAMPLE = 4  # the density raised an exception or drew unusable values
    NO_ANSWER = 5  # a bandwidth rule has none on this sample, which is a finding and no fault


FAULTS = (Status.FAILED, Status.CRASHED, Status.NO_SAMPLE)


class Variable(NamedTuple):
    """``dims`` follow (density, n, replicate). ``owner`` is the estimator that computes it:
    "snp", "chiu", "baseline" for each baseline, or "sample" for whichever comes first."""

    owner: str
    dims: tuple[str, ...]
    long_name: str
    dtype: str = "float64"

    @property
    def fill(self) -> float:
        """What a cell without a result holds."""
        return {"float64": np.nan, "int8": -1, "uint8": int(Status.PENDING)}[self.dtype]


VARIABLES = {
    "status": Variable("sample", (), "state of the sample", "uint8"),
    "sample_m3": Variable("sample", (), "mean of the true density over the sample"),
    "fingerprint": Variable("sample", (), "weighted mean of |x|, which identifies the sample"),
    "snp_status": Variable(SNP, (), "state of the SNP fits", "uint8"),
    "mse": Variable(SNP, ("K",), "integrated squared error of the full-sample fit"),
    "l1": Variable(SNP, ("K",), "L1 distance of the full-sample fit from the truth"),
    "hellinger": Variable(SNP, ("K",), "Hellinger distance of the full-sample fit from the truth"),
    "risk": Variable(SNP, ("K",), "M1 - 2 M2 of the full-sample fit: mse without M3"),
    "loglik": Variable(SNP, ("K",), "log-likelihood of the sample"),
    "bic": Variable(SNP, ("K",), "Bayesian information criterion"),
    "aic": Variable(SNP, ("K",), "Akaike information criterion"),
    "cvh": Variable(SNP, ("K",), "hold-out cross-validation, without M3"),
    "cvl": Variable(SNP, ("K",), "leave-one-out cross-validation, without M3"),
    "mu": Variable(SNP, ("K",), "location of the full-sample fit"),
    "sigma": Variable(SNP, ("K",), "scale of the full-sample fit"),
    "converged": Variable(SNP, ("K",), "1 if the full-sample fit is at a maximum, else 0", "int8"),
    "theta": Variable(SNP, ("K", "coefficient"), "Hermite coefficients of the full-sample fit"),
    "fold_m1": Variable(SNP, ("K", "fold"), "integral of the squared hold-out fit"),
    "fold_m2": Variable(SNP, ("K", "fold"), "mean of the hold-out fit over its held-out block"),
    "fold_mse": Variable(SNP, ("K", "fold"), "integrated squared error of the hold-out fit"),
    "selected_K": Variable(SNP, ("rule",), "degree that the rule selects", "int8"),
    "baseline_status": Variable("baseline", ("baseline",), "state of the baseline", "uint8"),
    "bandwidth": Variable("baseline", ("baseline",), "bandwidth of the baseline"),
    "baseline_mse": Variable("baseline", ("baseline",), "integrated squared error of the baseline"),
    "baseline_l1": Variable("baseline", ("baseline",), "L1 distance of the baseline"),
    "baseline_hellinger": Variable("baseline", ("baseline",), "Hellinger distance of the baseline"),
    "chiu_lambda": Variable("chiu", (), "frequency at which Chiu's rule cuts off"),
}
STATUSES = ("status", "snp_status", "baseline_status")

# Variables of the design rather than of a sample, with all their dimensions.
CONSTANTS = {
    "m3": Variable("density", ("density",), "integral of the squared true density"),
    "max_K": Variable(SNP, ("density", "n"), "highest degree searched", "int8"),
}


def owns(estimator: str, variable: Variable) -> bool:
    """Whether ``estimator`` writes ``variable`` when it is done with a sample."""
    return variable.owner in ("sample", estimator, SNP if estimator == SNP else "baseline")
