"""The distribution of a rule's choices: in a line for the terminal, and in columns for print."""

import numpy as np
import pandas as pd
import xarray as xr

from snpexp.analysis.tables.table import rounded

QUANTILES = {"Least": 0, "25%": 0.25, "Median": 0.5, "75%": 0.75, "Greatest": 1}


def _times(shares: xr.Dataset, index: str) -> pd.DataFrame:
    """How many samples choose each value of ``index``, in a row for each rule that has chosen."""
    times = (shares.estimate * shares.replicates).round().fillna(0).astype(int)
    rows = pd.MultiIndex.from_product([times.get_index(dim) for dim in times.dims[:-1]])
    frame = pd.DataFrame(times.values.reshape(len(rows), -1), rows, times[index].values)
    return frame[frame.any(axis="columns")]


def choices_in_a_line(shares: xr.Dataset, index: str) -> pd.Series:
    """Entries like "2:5 4:11", for K = 2 five times and K = 4 eleven."""
    times = _times(shares, index)
    values = times.columns.tolist()
    lines = [
        " ".join(f"{value:g}:{count}" for value, count in zip(values, row, strict=True) if count)
        for row in times.to_numpy().tolist()
    ]
    return pd.Series(lines, times.index, dtype=object)


def choices_in_columns(shares: xr.Dataset, index: str) -> pd.DataFrame:
    """The quartiles of the choices, the most frequent one, and its share of the samples."""
    frame = _times(shares, index).sort_index(axis="columns")
    times, values = frame.to_numpy(), np.array([f"{value:g}" for value in frame.columns])
    total, so_far = times.sum(axis=1, keepdims=True), times.cumsum(axis=1)
    columns = {
        heading: values[(so_far >= np.maximum(share * total, 1)).argmax(axis=1)]
        for heading, share in QUANTILES.items()
    }
    columns["Mode"] = values[times.argmax(axis=1)]
    share = times.max(axis=1) / total[:, 0]
    se = np.sqrt(share * (1 - share) / np.where(total > 1, total - 1, np.nan)[:, 0])
    columns["Share at the mode"] = np.array(list(map(rounded, share, se)))
    return pd.DataFrame(columns, frame.index)
