"""The main tables of a study: as text rounded to its precision, as LaTeX, and in full as CSV."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from snpexp.analysis import summaries
from snpexp.analysis.montecarlo import replicates_needed
from snpexp.analysis.samples import LOSSES, baselines, has_snp, pick

LEGEND = (
    "Entries are estimate ± Monte Carlo standard error, over all the samples done "
    "unless a count follows in brackets."
)
CHOICES = "K:times chosen"
NOTHING_YET = "No sample is finished yet."


@dataclass(frozen=True)
class Table:
    """``cells`` is rounded, for reading; ``data`` is tidy and in full, for further work."""

    name: str
    title: str
    cells: pd.DataFrame
    data: pd.DataFrame

    def text(self) -> str:
        side = "left" if CHOICES in self.cells else "right"
        return re.sub(r" +$", "", f"{self.title}\n{self.cells.to_string(justify=side)}", flags=re.M)

    def html(self) -> str:
        return self.cells.to_html(border=0, escape=True, index_names=False)

    def latex(self) -> str:
        """A ``longtable`` with the rules of ``booktabs``."""
        flat = self.cells.reset_index()
        styler = flat.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
        columns = (r"p{0.6\linewidth}" if name == CHOICES else "r" for name in self.cells)
        source = styler.to_latex(
            column_format="l" * self.cells.index.nlevels + "".join(columns),
            environment="longtable",
            hrules=True,
            caption=self.title.replace("%", r"\%").replace("_", r"\_"),
            label=f"tab:{self.name}",
        )
        # After a row's \\, a label that opens with [ or * would be read as its argument.
        source = re.sub(r"(?m)^(?=[\[*])", "{}", source)
        return re.sub(r"& -(?=\d)", "& $-$", source).replace("±", r"$\pm$")


def to_csv(data: pd.DataFrame) -> str:
    # A spreadsheet would run a label that opens like a formula.
    return data.replace(r"^([=+@\t\r-])", r"'\1", regex=True).to_csv(index=False)


def rounded(estimate: float, se: float) -> str:
    """``estimate`` ± ``se``, to two digits of the error, or one if it starts with 3 or more."""
    if not math.isfinite(estimate):
        return ""
    if not se > 1e-7 * abs(estimate):
        return f"{estimate:.3g}" + (" ± 0" if se >= 0 else "")
    place = math.floor(math.log10(se / 3))
    if -8 <= place <= 6:
        return " ± ".join(f"{round(v, -place) + 0:.{max(-place, 0)}f}" for v in (estimate, se))
    power = math.floor(math.log10(max(abs(estimate), se)))
    return f"({rounded(estimate / 10**power, se / 10**power)})e{power}"


def _cells(summary: xr.Dataset, done: xr.DataArray) -> pd.Series:
    """The entries that exist, as text, by the summary's dimensions."""
    done = done if "n" in summary.dims else done.sum("n")
    frame = summary.assign(done=done).to_dataframe(summary.estimate.dims).dropna(subset="estimate")
    texts = [
        rounded(row.estimate, row.se) + (f" [{row.replicates}]" * (row.replicates != row.done))
        for row in frame.itertuples()
    ]
    return pd.Series(texts, frame.index, dtype=object)


def _across(cells: pd.Series, dim: str) -> pd.DataFrame:
    """A column for each label of ``dim``, with rows and columns in the cube's order."""
    labels = cells.index.unique(dim)
    wide = cells.unstack(dim).reindex(cells.index.droplevel(dim).unique())
    if dim == "n":
        return wide.rename(columns="n = {}".format).rename_axis(columns=None).fillna("")
    return wide[labels].rename_axis(columns=None).fillna("")


def tidy(summary: xr.Dataset) -> pd.DataFrame:
    """A row for each estimate that exists, with its error and counts."""
    columns = [
        "estimate",
        "se",
        "replicates",
        *(c for c in summary.coords if c not in summary.dims),
    ]
    frame = summary.to_dataframe(summary.estimate.dims).dropna(subset="estimate")
    return frame[columns].reset_index()


def counts_table(cube: xr.Dataset) -> Table:
    tally = summaries.counts(cube)
    columns = {name: tally[name] for name in tally.data_vars if name != "baseline_failed"}
    for name in baselines(cube):
        if (failed := pick(tally.baseline_failed, "baseline", name)).any():
            columns[f"no {name}"] = failed
    frame = xr.Dataset(columns).to_dataframe(["density", "n"])
    title = "Samples, full-sample fits that did not converge, and baselines that gave no estimate"
    return Table("counts", title, frame, frame.reset_index())


def _choices(shares: xr.Dataset) -> pd.Series:
    """Each rule's choices in a line, like "2:5 4:11", for K = 2 five times and K = 4 eleven."""
    times = (shares.estimate * shares.replicates).round().to_series()
    rows = times[times > 0].groupby(["density", "n", "rule"], sort=False)
    return rows.agg(lambda row: " ".join(f"{key[-1]}:{count:.0f}" for key, count in row.items()))


def _summaries(cube: xr.Dataset, losses: list[str]) -> Iterator[tuple[str, str, xr.Dataset]]:
    """The name, title and numbers of each table that the study can fill."""
    loss, what = losses[0], LOSSES[losses[0]]
    for name in losses:
        yield name, f"Mean {LOSSES[name]}", summaries.mean_loss(cube, name)
    if has_snp(cube):
        ratio = summaries.loss_ratio(cube, loss).drop_sel(estimator="oracle")
        yield "oracle_ratio", f"Mean {what} over the oracle's", ratio
        paired = pick(summaries.paired_difference(cube, loss), "versus", "cvh")
        yield (
            "versus_cvh",
            f"Mean {what} less that of cvh, paired",
            paired.drop_sel(estimator="cvh"),
        )
        yield "mean_K", "Mean selected K", summaries.mean_degree(cube)
        yield "at_max_K", "Share of choices cut off at the highest K", summaries.at_max_K(cube)
        drops = summaries.agreement(cube).sel(rule=["last_drop", "cvl_drop", "bic"])
        title = "Share of choices within 2 of the last drop of the true MSE curve"
        yield "last_drop", title, pick(drops, "statistic", "within_2")
        title = "MSE of the hold-out fits at the choice of CVH, over its minimum"
        yield "consistency", title, summaries.consistency_ratio(cube)
    if baselines(cube):
        yield "bandwidths", "Median of n times the bandwidth", summaries.bandwidths(cube)
    if "chiu" in baselines(cube):
        yield "chiu_cutoff", "Median frequency at which chiu cuts off", summaries.chiu_cutoff(cube)
    slopes = {name: summaries.rates(cube, name) for name in LOSSES}
    yield "rates", "Slope of log mean loss on log n", summaries.stack("loss", slopes)


def usual_losses(cube: xr.Dataset) -> list[str]:
    """The MSE if any density has one, then the L1 error if any has none. The first is the main."""
    infinite = np.isinf(cube.m3.values)
    return ["mse"] * (not infinite.all()) + ["l1"] * bool(infinite.any())


def tables(cube: xr.Dataset, loss: str | None = None) -> list[Table]:
    """The main tables, by default for the MSE. Those with nothing in them are left out."""
    done, found = summaries.counts(cube).done, [counts_table(cube)]
    for name, title, summary in _summaries(cube, [loss] if loss else usual_losses(cube)):
        if summary.estimate.notnull().any():
            cells = _across(_cells(summary, done), "n" if "n" in summary.dims else "loss")
            found.append(Table(name, title, cells, tidy(summary)))
    if has_snp(cube) and (shares := summaries.selection_frequency(cube)).replicates.any():
        choices = _choices(shares)
        cells = choices.str.ljust(choices.str.len().max()).to_frame(CHOICES)
        found.insert(2, Table("selected_K", "How often each K is selected", cells, tidy(shares)))
    return found


def _details(cube: xr.Dataset, loss: str | None) -> dict[str, pd.DataFrame]:
    """The summaries that are too long to print."""
    loss = loss or usual_losses(cube)[0]
    long = {"paired_difference": summaries.paired_difference(cube, loss)}
    if has_snp(cube):
        for summarise in (summaries.cv_bias, summaries.agreement):
            long[summarise.__name__] = summarise(cube)
        long["mean_curves"] = summaries.mean_curves(cube).drop_dims("quantile")
    return {name: tidy(summary) for name, summary in long.items()}


def write_tables(
    cube: xr.Dataset, found: list[Table], folder: Path, formats: set[str], loss: str | None = None
) -> None:
    """Write ``found`` as "csv" and "latex"; ``all_tables.tex`` is a document that inputs them."""
    files: dict[str, str] = {}
    if "csv" in formats:
        frames = {table.name: table.data for table in found} | _details(cube, loss)
        files |= {f"{name}.csv": to_csv(frame) for name, frame in frames.items()}
    if "latex" in formats:
        files |= {f"{table.name}.tex": table.latex() for table in found}
        lines = [
            r"\documentclass{article}",
            r"\usepackage[landscape,margin=2cm]{geometry}",
            r"\usepackage{booktabs,longtable}",
            r"\begin{document}",
            LEGEND.replace("±", r"$\pm$"),
            *(rf"\input{{{table.name}}}" for table in found),
            r"\end{document}",
        ]
        files["all_tables.tex"] = "\n".join(lines) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def precision_advice(cube: xr.Dataset, loss: str | None = None, se: float | None = None) -> str:
    """How many replicates the mean losses need for an error of ``se``, or else of 5%."""
    loss = loss or usual_losses(cube)[0]
    means = summaries.mean_loss(cube, loss)
    needed = (
        replicates_needed(means, 0.05 * means.estimate if se is None else se).to_series().dropna()
    )
    if needed.empty:
        return "Standard errors need at least two replicates."
    wanted = "5%" if se is None else f"{se:g}"
    density, n, estimator = needed.idxmax()
    return (
        f"A standard error of {wanted} in the mean {LOSSES[loss]} takes about "
        f"{needed.median():,.0f} replicates for half of the entries, and {needed.max():,.0f} for "
        f"all ({density}, n = {n}, {estimator}).\n"
        f"Any frequency has an error of at most 0.05 with 100 replicates, and 0.01 with 2,500."
    )


def headline(cube: xr.Dataset) -> str:
    """How often each rule chose each K, with the loss that this cost, and the baselines' loss."""
    blocks = list(_blocks(cube, usual_losses(cube)[-1]))  # the loss that every density has
    return "\n\n".join([*blocks, LEGEND]) if blocks else NOTHING_YET


def _blocks(cube: xr.Dataset, loss: str) -> Iterator[str]:
    """The headline's lines for each density and n that has results."""
    tally = summaries.counts(cube)
    means = _cells(summaries.mean_loss(cube, loss), tally.done)
    columns = {LOSSES[loss]: means}
    if has_snp(cube) and not means.empty:
        columns["/ oracle's"] = _cells(summaries.loss_ratio(cube, loss), tally.done)
        columns[CHOICES] = _choices(summaries.selection_frequency(cube))
    rows = pd.concat(columns, axis=1).reindex(means.index).fillna("")
    for (density, n), group in rows.groupby(level=[0, 1], sort=False):
        here = tally.sel(density=density, n=n).sum().to_pandas()
        here = here[here > 0].rename({"baseline_failed": "missing among the baselines"})
        notes = [f"{count:,} {name}" for name, count in here.items()]
        lines = [["", *columns], *([key[-1], *row] for key, *row in group.itertuples())]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        yield "\n".join([f"{density}, n = {n}: {', '.join(notes)}", *body])
