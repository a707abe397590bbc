"""The cube on disk: a Zarr store that survives a kill at any moment, and can grow.

This package knows nothing of statistics, so reading a store imports no Numba.
"""

from snpexp.store.messages import failures
from snpexp.store.reader import open_all, open_results

__all__ = ["failures", "open_all", "open_results"]
