"""What the commands print. Rows keep their labels, since those are what the options take."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from snpexp.analysis import summaries
from snpexp.analysis.montecarlo import replicates_needed
from snpexp.analysis.notes import notes
from snpexp.analysis.results import Cube, Results
from snpexp.analysis.tables.catalogue import shown, tabled_losses
from snpexp.analysis.tables.choices import choices_in_a_line
from snpexp.analysis.tables.table import Table, entries, legend

NOTHING_YET = "No sample is finished yet."


def summary_text(results: Results, found: Sequence[Table]) -> str:
    """The tables ``found``, and what their entries mean."""
    texts = []
    for table in found:
        cells, side = (table.cells, "right") if table.terse is None else (table.terse, "left")
        text = cells.rename(index=dict(results.given_names)).to_string(justify=side)
        texts.append(re.sub(r" +$", "", f"{table.title}\n{text}", flags=re.MULTILINE))
    return "\n\n".join([*texts, legend(*(table.cells for table in found))])


def precision_advice(cube: Cube, loss: str | None = None, se: float | None = None) -> str:
    """How many replicates the mean losses need for an error of ``se``, or else of 5%."""
    results = Results.of(cube)
    loss = tabled_losses(results, loss)[0]
    means = shown(results, summaries.mean_loss(results, loss))
    needed = replicates_needed(means, 0.05 * means.estimate if se is None else se).to_series()
    needed = needed[np.isfinite(needed)]
    if needed.empty:
        return "Standard errors need at least two replicates, and finite losses."
    wanted = "5%" if se is None else f"{se:g}"
    *cell, estimator = needed.idxmax()
    return (
        f"A standard error of {wanted} in the mean {results.name('loss', loss)} takes about "
        f"{needed.median():,.0f} replicates for half of the entries, and {needed.max():,.0f} for "
        f"all ({_cell(needed.index.names, cell)}, {estimator}).\n"
        f"Any frequency has an error of at most 0.05 with 100 replicates, and 0.01 with 2,500."
    )


def _cell(dims: Sequence[str], labels: Sequence[object]) -> str:
    """Such as "sv, n = 400"."""
    others = (f"{dim} = {label}" for dim, label in zip(dims[1:], labels[1:], strict=False))
    return ", ".join([str(labels[0]), *others])


def headline(cube: Cube, loss: str | None = None, estimators: Sequence[str] | None = None) -> str:
    """How often each rule chose each index, with the loss that this cost, and the baselines' loss.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss: by default, one that every density has.
    estimators
        The estimators to show, in their order.

    Examples
    --------
    >>> print(headline(cube, estimators=["cvh", "bic"]))
    """
    results = Results.of(cube, estimators)
    loss = loss or results.usual_losses[-1]
    rows = _headline_rows(results, loss)
    if rows.empty:
        return NOTHING_YET
    footer = "\n".join([legend(rows), *notes(results, [loss])])
    return "\n\n".join([*_blocks(results, rows), footer])


def _headline_rows(results: Results, loss: str) -> pd.DataFrame:
    done = summaries.counts(results).done
    means = entries(shown(results, summaries.mean_loss(results, loss)), done)
    columns = {results.name("loss", loss): means}
    if results.families and not means.empty:
        columns["/ oracle's"] = entries(summaries.loss_ratio(results, loss), done)
        lines, indices = [], dict.fromkeys(family.index for family in results.families.values())
        for family in results.families.values():
            shares = summaries.selection_frequency(results, family.label, loss)
            shares = shares.assign_coords(rule=family.estimators).rename(rule="estimator")
            shares = shares.broadcast_like(summaries.mean_loss(results, loss).estimate[..., 0])
            shares = shares.transpose(*means.index.names, family.index)
            lines.append(choices_in_a_line(shares, family.index))
        columns[f"{' or '.join(indices)}:times chosen"] = pd.concat(lines)
    return pd.DataFrame({key: each.reindex(means.index) for key, each in columns.items()}).fillna(
        ""
    )


def _blocks(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """The headline's lines for each density, n and share that has results."""
    tally, dims = summaries.counts(results), rows.index.names[:-1]
    wording = {
        "baseline_failed": "missing among the baselines",
        "family_failed": "missing among the families",
    }
    tally = tally.sum({"baseline", "family"} & set(tally.dims)).rename(
        {name: words for name, words in wording.items() if name in tally}
    )
    for cell, group in rows.groupby(level=dims, sort=False):
        here = tally.sel({d: label for d, label in zip(dims, cell, strict=True) if d in tally.dims})
        counts = [f"{int(count):,} {name}" for name, count in here.items() if count > 0]
        lines = [["", *rows.columns], *([key[-1], *row] for key, *row in group.itertuples())]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        yield "\n".join([f"{_cell(dims, cell)}: {', '.join(counts)}", *body])
