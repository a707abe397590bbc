"""One table, and how a summary's numbers become its entries."""

import math
import re
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from snpexp.analysis.results import Results

ENTRIES = "Entries are estimate ± Monte Carlo standard error"
BRACKETS = "over all the samples done unless a count follows in brackets"
INFINITE = "A percentage is the share of samples on which the loss is infinite."


@dataclass(frozen=True)
class Table:
    """``cells`` is rounded text, for reading; ``data`` is tidy and in full, for further work."""

    name: str
    title: str
    caption: str  # what the entries and their errors are
    cells: pd.DataFrame
    data: pd.DataFrame
    terse: pd.DataFrame | None = None  # what a terminal shows in place of ``cells``

    def for_people(self, results: Results) -> pd.DataFrame:
        """``cells``, with people's names in place of the rows' labels."""
        index = self.cells.index
        levels = [index.get_level_values(kind) for kind in index.names]
        for place, labels in enumerate(levels):
            known = {label: results.name(labels.name, label) for label in labels.unique()}
            levels[place] = labels.map(known)
        headings = [re.sub(r"(?<=^n = )\d+$", lambda n: f"{int(n[0]):,}", h) for h in self.cells]
        return pd.DataFrame(self.cells.to_numpy(), pd.MultiIndex.from_arrays(levels), headings)


def rounded(estimate: float, se: float) -> str:
    """``estimate`` ± ``se``, to two digits of the error, or one if it starts with 3 or more."""
    if math.isnan(estimate):
        return ""
    if not 1e-7 * abs(estimate) < se < math.inf:
        return f"{estimate:.3g}" + (" ± 0" if 0 <= se < math.inf else "")
    place = math.floor(math.log10(se / 3))
    if -8 <= place <= 6:
        return " ± ".join(f"{round(v, -place) + 0:.{max(-place, 0)}f}" for v in (estimate, se))
    power = math.floor(math.log10(max(abs(estimate), se)))
    return f"({rounded(estimate / 10**power, se / 10**power)})e{power}"


def tidy(summary: xr.Dataset) -> pd.DataFrame:
    """A row for each estimate that exists, or that infinite losses leave undefined."""
    columns = [name for name in ("estimate", "se", "replicates", "infinite") if name in summary]
    columns += [str(name) for name in summary.coords if name not in summary.dims]
    frame = summary[columns].to_dataframe(summary.estimate.dims)[columns]
    return frame[frame.estimate.notna() | (frame.get("infinite", 0) > 0)].reset_index()


def entries(summary: xr.Dataset, done: xr.DataArray) -> pd.Series:
    """The rows of ``tidy`` as text, by the summary's dimensions. ``done`` counts the samples."""
    done = done.sum([dim for dim in done.dims if dim not in summary.dims])
    frame = tidy(summary.reset_coords(drop=True).assign_coords(done=done))
    texts = []
    for row in frame.itertuples():
        text = rounded(row.estimate, row.se) or "undefined"
        if (share := getattr(row, "infinite", 0)) > 0:
            text += f" ({100 * share:.4g}% inf)"
        if row.replicates != row.done:
            text += f" [{row.replicates}]"
        texts.append(text)
    return pd.Series(texts, frame.set_index(list(summary.estimate.dims)).index, dtype=object)


def across(cells: pd.Series, labels: xr.DataArray, results: Results) -> pd.DataFrame:
    """``cells`` with a column for each of ``labels``, and rows in the order that they have."""
    dim = str(labels.name)
    wide = cells.unstack(dim).reindex(cells.index.droplevel(dim).unique())
    wide = wide[[label for label in labels.values if label in wide]]
    headings = [f"n = {label}" if dim == "n" else results.name(dim, label) for label in wide]
    return wide.set_axis(headings, axis="columns").fillna("")


def legend(*shown: pd.DataFrame) -> str:
    """What the entries in the frames ``shown`` mean."""
    infinite = any("% inf" in str(entry) for frame in shown for entry in frame.to_numpy().flat)
    return f"{ENTRIES}, {BRACKETS}." + (f" {INFINITE}" if infinite else "")
