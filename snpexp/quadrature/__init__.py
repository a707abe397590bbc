"""The adaptive mesh that densities and losses share."""
