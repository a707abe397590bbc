"""The efficient method of moments (EMM) with an SNP score, for independent observations."""

from snpexp.emm.asymptotic import MODELS, efficiency, population_fits
from snpexp.emm.estimation import estimate
from snpexp.emm.result import Result

__all__ = ["MODELS", "Result", "efficiency", "estimate", "population_fits"]
