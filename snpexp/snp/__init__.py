"""The SNP estimator: the fitted density, the search for the maximum, cross-validation."""
