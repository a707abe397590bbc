"""Which tables a study has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import xarray as xr

from snpexp.analysis import names, papers, summaries
from snpexp.analysis.datasets import pick
from snpexp.analysis.results import Cube, Family, Results
from snpexp.analysis.samples import stack
from snpexp.analysis.tables.choices import choices_in_a_line, choices_in_columns
from snpexp.analysis.tables.table import INFINITE, Table, across, entries, tidy
from snpexp.store.schema import SNP

Described = tuple[str, str, str, xr.Dataset]  # a name, a title, what the entries are, the numbers

MEANS = "means over the samples ± their Monte Carlo standard errors"
SHARES = "shares of the samples ± their Monte Carlo standard errors"
PAIRED = "mean differences on the same samples ± their Monte Carlo standard errors"
RATIOS = "ratios of means over the same samples ± their Monte Carlo standard errors (delta method)"
MEDIANS = "medians over the samples ± their Monte Carlo standard errors (from order statistics)"
SLOPES = "least-squares slopes ± their Monte Carlo standard errors (delta method)"
MEANS_AND_MEDIANS = "means and medians over the samples ± their Monte Carlo standard errors"

# The losses that every study has, of which only the usual ones get a table unless one is asked for.
STANDARD_LOSSES = ("mse", "l1", "hellinger")


def tabled_losses(results: Results, loss: str | None) -> list[str]:
    """``loss``; or else the usual losses and those that the study added. The first is the main."""
    if loss is not None:
        results.check_loss(loss)
        return [loss]
    added = [label for label in results.losses if label not in STANDARD_LOSSES]
    return list(dict.fromkeys([*results.usual_losses, *added]))


def tables(
    cube: Cube,
    loss: str | None = None,
    estimators: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
) -> list[Table]:
    """The main tables, by default for the MSE. Those with nothing in them are left out."""
    results = Results.of(cube, estimators, names)
    losses = tabled_losses(results, loss)
    found = [_counts(results), *_filled(results, _of_losses(results, losses))]
    for family in results.families.values():
        found += _selection(results, family, losses[0])
        found += _filled(results, _of_choices(results, family, losses[0]))
    found += _filled(results, _of_the_papers(results))
    found += _filled(results, _of_rates(results, losses))
    return _with_file_names(found)


def _with_file_names(found: list[Table]) -> list[Table]:
    """Users' labels are parts of names, which must be distinct and safe as those of files."""
    stems = names.file_stems([table.name for table in found])
    return [replace(table, name=stem) for table, stem in zip(found, stems, strict=True)]


def shown(results: Results, summary: xr.Dataset, without: Sequence[str] = ()) -> xr.Dataset:
    """``summary`` for the estimators that are shown, in their order, but ``without`` some."""
    dim = "baseline" if "baseline" in summary.dims else "estimator"
    if dim not in summary.dims:
        return summary
    held = summary[dim].values.tolist()
    labels = [label for label in results.shown if label in held and label not in without]
    return summary.isel({dim: [held.index(label) for label in labels]})


def of_rules(results: Results, family: Family, summary: xr.Dataset) -> xr.Dataset:
    """``summary`` for the rules of ``family`` that are shown, in their order."""
    held = summary.rule.values.tolist()
    return summary.isel(rule=[held.index(rule) for rule in results.shown_rules(family)])


def _filled(results: Results, described: Iterator[Described]) -> Iterator[Table]:
    done = summaries.counts(results).done
    for name, title, what, summary in described:
        if (data := tidy(summary)).empty:
            continue
        texts, caption = entries(summary, done), f"Entries are {what}."
        if texts.str.endswith("]").any():
            caption += " A count in brackets is of an entry's samples, if not those done."
        if "infinite" in data and (data.infinite > 0).any():
            caption += f" {INFINITE}"
        cells = across(texts, summary["n" if "n" in summary.dims else "loss"], results)
        yield Table(name, title, f"{caption} {_replicates(done)}", cells, data)


def _replicates(done: xr.DataArray) -> str:
    least, most = int(done.where(done > 0, done.max()).min()), int(done.max())
    span = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    return f"Samples done for each density and n: {span}."


def _counts(results: Results) -> Table:
    tally = summaries.counts(results)
    columns = {name: values for name, values in tally.items() if not str(name).endswith("_failed")}
    for kind in ("family", "baseline"):
        for label in tally[kind].values.tolist() if kind in tally.dims else []:
            if (failed := pick(tally[f"{kind}_failed"], kind, label)).any():
                columns[f"no {label}"] = failed
    frame = xr.Dataset(columns).to_dataframe(tally.done.dims)
    title = "Samples, full-sample fits that did not converge, and estimators that gave no estimate"
    caption = "Entries are counts, which have no error."
    return Table("counts", title, caption, frame, frame.reset_index())


def _of_losses(results: Results, losses: list[str]) -> Iterator[Described]:
    for label in losses:
        means = shown(results, summaries.mean_loss(results, label))
        yield label, f"Mean {results.name('loss', label)}", MEANS, means
    if not results.families:
        return
    loss, what = losses[0], f"Mean {results.name('loss', losses[0])}"
    oracles = results.oracles
    title = f"{what} over the oracle's" + (" of the same family" if len(oracles) > 1 else "")
    yield (
        "oracle_ratio",
        title,
        RATIOS,
        shown(results, summaries.loss_ratio(results, loss), oracles),
    )
    if (cvh := results.family().prefix + "cvh") in results.estimators:
        name = results.name("estimator", cvh)
        paired = pick(summaries.paired_difference(results, loss, [cvh]), "versus", cvh)
        title = f"{what} less that of {name}, paired"
        yield "versus_cvh", title, PAIRED, shown(results, paired, [cvh])
        if len(results.families) > 1:
            ratios = shown(results, summaries.loss_ratio(results, loss, cvh), [cvh])
            yield "cvh_ratio", f"{what} over that of {name}", RATIOS, ratios


def stem_of(family: Family) -> str:
    """What the names of a family's files start with."""
    return family.prefix.replace(":", "-")


def _title(results: Results, family: Family, title: str) -> str:
    several = len(results.families) > 1
    return f"{title} ({results.name('family', family.label)})" if several else title


def _selection(results: Results, family: Family, loss: str) -> Iterator[Table]:
    index, one = family.index, names.value_of(family.index)
    shares = of_rules(results, family, summaries.selection_frequency(results, family.label, loss))
    if shares.replicates.any():
        lines, done = choices_in_a_line(shares, index), _replicates(summaries.counts(results).done)
        yield Table(
            f"{stem_of(family)}selected_{index}",
            _title(results, family, f"How often each {one} is selected"),
            f"Entries are the extremes, quartiles and mode of the {one} that each rule selects, "
            "and the share of samples at the mode ± its Monte Carlo standard error. The oracle has "
            f"the least {results.name('loss', loss)}. {done}",
            choices_in_columns(shares, index),
            tidy(shares),
            lines.str.ljust(lines.str.len().max()).to_frame(f"{index}:times chosen"),
        )


def _of_choices(results: Results, family: Family, loss: str) -> Iterator[Described]:
    index, stem = family.index, stem_of(family)
    means = of_rules(results, family, summaries.mean_degree(results, family.label, loss))
    yield f"{stem}mean_{index}", _title(results, family, f"Mean selected {index}"), MEANS, means
    cut_off = of_rules(results, family, summaries.at_max_K(results, family.label, loss))
    title = f"Share of choices cut off at the last {names.value_of(index)} searched"
    yield f"{stem}at_max_{index}", _title(results, family, title), SHARES, cut_off


def _of_the_papers(results: Results) -> Iterator[Described]:
    if (snp := results.families.get(SNP)) and (rules := results.shown_rules(snp)):
        guides = {"last_drop": "last_drop", "cvl_drop": "cvl", "bic": "bic"}
        near = pick(papers.agreement(results, family=SNP), "statistic", "within_2")
        near = near.isel(rule=near.rule.isin([row for row in guides if guides[row] in rules]))
        title = "Share of choices within 2 of the last drop of the true MSE curve"
        yield "last_drop", _title(results, snp, title), SHARES, near
        if "cvh" in rules and "fold" in snp.cube.get("fold_mse", xr.DataArray()).dims:
            title = "MSE of the hold-out fits at the choice of CVH, over its minimum"
            ratios = papers.consistency_ratio(results, SNP)
            yield "consistency", _title(results, snp, title), MEANS_AND_MEDIANS, ratios
    if results.baselines is not None and "bandwidth" in results.baselines:
        widths = shown(results, papers.bandwidths(results))
        yield "bandwidths", "Median of n times the bandwidth", MEDIANS, widths
    if "chiu" in results.shown and "chiu_lambda" in results.root:
        title = "Median frequency at which Chiu's rule cuts off"
        yield "chiu_cutoff", title, MEDIANS, papers.chiu_cutoff(results)


def _of_rates(results: Results, losses: list[str]) -> Iterator[Described]:
    if results.root.n.size > 1:
        labels = dict.fromkeys([*results.losses, *losses])
        slopes = stack("loss", {label: summaries.rates(results, label) for label in labels})
        yield "rates", "Slope of log mean loss on log n", SLOPES, shown(results, slopes)
