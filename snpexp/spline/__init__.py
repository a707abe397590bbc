"""Log-splines: the log density is a cubic spline, fitted with a penalty on its roughness."""

REVISION = 1  # raised whenever a change alters the fits
