"""Normal mixtures, fitted for each number of components."""

REVISION = 1  # raised whenever a change alters the fits
