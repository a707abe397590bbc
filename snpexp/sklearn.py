"""Estimators for scikit-learn. They need the extra: ``pip install "snpexp[sklearn]"``."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from snpexp.arrays import FloatArray, refuse_masked
from snpexp.blend.automatic import estimate
from snpexp.errors import InputError, unknown
from snpexp.selection.choice import Method, cross_validate
from snpexp.selection.rules import DATA_RULES
from snpexp.snp import path


class _OneFeatureDensity(DensityMixin, BaseEstimator):
    """The methods of ``KernelDensity``, for the distribution that ``fit`` stores as ``fit_``."""

    fit_: Any

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """The log density at each sample."""
        check_is_fitted(self, "fit_")
        return self.fit_.logpdf(self._column(X, reset=False))

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The total log-likelihood, as ``KernelDensity.score`` gives it."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> FloatArray:
        """Draws from the fit, with shape (``n_samples``, 1)."""
        check_is_fitted(self, "fit_")
        modern = isinstance(random_state, np.random.Generator)
        rng = random_state if modern else check_random_state(random_state)
        return self.fit_.rvs((n_samples, 1), rng)

    def _column(self, X: ArrayLike, reset: bool) -> FloatArray:
        refuse_masked(X)
        table = validate_data(self, np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X, reset=reset)
        if table.shape[1] != 1:
            raise InputError(f"{type(self).__name__} takes one feature, not {table.shape[1]}")
        return table[:, 0]


class BlendDensity(_OneFeatureDensity):
    """The automatic estimate of one feature's density, within ``support`` if that is given.

    After ``fit``, ``fit_`` is what ``snpexp.estimate`` returns. ``X`` is a column or a vector.
    """

    def __init__(self, support: tuple[float | None, float | None] | None = None) -> None:
        self.support = support

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self.fit_ = estimate(self._column(X, reset=True), self.support)
        return self


class SNPDensity(_OneFeatureDensity):
    """An SNP density of one feature, at degree ``K`` or at the one that ``rule`` selects.

    After ``fit``, ``fit_`` is the ``SNPFit`` and ``K_`` its degree. ``X`` is a column or a vector.
    """

    def __init__(
        self,
        K: int | None = None,
        *,
        rule: str = "cvh_bic",
        max_K: int = 24,
        holdout: float = 0.1,
        search: path.Search = "default",
    ) -> None:
        self.K = K
        self.rule = rule
        self.max_K = max_K
        self.holdout = holdout
        self.search = search

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        if self.rule not in DATA_RULES:
            raise unknown("rule", self.rule, DATA_RULES)
        x = self._column(X, reset=True)
        if self.K is None:
            selection = cross_validate(x, self.max_K, Method(self.holdout, search=self.search))
            selection.warn()
            self.fit_ = selection.fits[selection.selected_K[self.rule]]
        else:
            self.fit_ = path.fit(x, self.K, search=self.search)
        self.K_ = self.fit_.K
        return self
