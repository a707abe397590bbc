"""The cube on disk: a Zarr store that survives a kill at any moment, and can grow."""

from snpexp.store.reader import failures, open_results

__all__ = ["failures", "open_results"]
