"""The SNP estimator: the fitted density, and the search for the maximum."""

# The search is part of the estimator, so this is raised whenever a change alters a fit.
REVISION = 2
