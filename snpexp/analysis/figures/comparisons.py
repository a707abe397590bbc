"""Estimators against each other. Error bars reach two Monte Carlo standard errors either way."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from snpexp.analysis import montecarlo, samples, summaries
from snpexp.analysis.datasets import choose
from snpexp.analysis.figures import scales, style
from snpexp.analysis.figures.looks import BUILT_IN, GREY, Look, looks
from snpexp.analysis.figures.style import AxesLike, facets, finish, panels, styled, text
from snpexp.analysis.names import density_name, sentence, split_density
from snpexp.analysis.results import Cube, Results
from snpexp.errors import unknown

# The exponent of n at which a parametric estimate's loss falls.
PARAMETRIC_RATES = {"mse": -1, "kl": -1, "l1": -0.5, "hellinger": -0.5}
ROW_HEIGHT = 0.16  # inches for each estimator, where they stand one above the other


@styled
def compare(
    cube: Cube,
    estimators: Sequence[str] | None = None,
    loss: str = "mse",
    against: str = "n",
    versus: str | None = None,
    axes: AxesLike = None,
    *,
    n: Sequence[int] | None = None,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """The mean ``loss`` of ``estimators`` with error bars, in a panel for each density.

    ``compare(study, ["cvh", "histogram:cvh", "best"], loss="l1")``. The horizontal axis has
    ``against``: "n", "holdout" or a swept parameter. If that has one value, each estimator gets a
    row instead. With ``versus``, each mean is divided by that estimator's. ``n`` chooses sizes.
    """
    results = Results.of(cube, estimators, names)
    return _compare(results, loss, against, versus, axes, n)


@styled
def versus_baseline(
    cube: Cube,
    baseline: str = "best",
    estimators: Sequence[str] | None = None,
    loss: str = "mse",
    axes: AxesLike = None,
    *,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """The mean ``loss`` of ``estimators`` over that of ``baseline``: below 1 where they win.

    ``versus_baseline(cube, "lscv")``. By default it shows the main rules, and no other baseline.
    """
    results = Results.of(cube, estimators, names)
    if results.chosen is None and results.families:
        rules = [label for label in leading(results) if label not in results.baseline_labels]
        results = Results.of(results, rules)
    return _compare(results, loss, "n", baseline, axes)


@styled
def rates(
    cube: Cube,
    loss: str = "hellinger",
    estimators: Sequence[str] | None = None,
    axes: AxesLike = None,
    *,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """The mean ``loss`` of ``estimators`` against n on log scales, beside the parametric rate.

    ``rates(cube, "mse", ["cvh", "best"])``.
    """
    return _compare(Results.of(cube, estimators, names), loss, "n", None, axes, rate=True)


def leading(results: Results) -> list[str]:
    """The chosen estimators, or as many as lines can show: the main rules and the user's own."""
    if results.chosen is not None:
        return results.shown
    labels: list[str] = []
    for family in results.families.values():
        own = [rule for rule in family.rules if rule not in BUILT_IN]
        main = ["cvh"] if labels else ["oracle", "cvh", "bic", *own]
        labels += [family.prefix + rule for rule in main if rule in family.rules]
    return labels + results.baseline_labels


def _compare(
    results: Results,
    loss: str,
    against: str,
    versus: str | None,
    axes: AxesLike,
    n: Sequence[int] | None = None,
    rate: bool = False,
) -> Figure:
    label = f"Mean {results.name('loss', loss)}"
    if versus is None:
        summary = summaries.mean_loss(results, loss)
    else:
        summary = summaries.loss_ratio(results, loss, versus)
        label = f"{sentence(results.name('loss', loss))} / {results.name('estimator', versus)}"
    parts = _along(results, choose(summary, "n", n), against)
    in_rows = all(part[against].size == 1 for _, part in parts)
    shown = [e for e in (results.shown if in_rows else leading(results)) if e != versus]
    parts = [(title, part.sel(estimator=shown)) for title, part in parts]
    parts = [(title, part) for title, part in parts if part.replicates.any()]
    shown = [e for e in shown if any(part.replicates.sel(estimator=e).any() for _, part in parts)]
    names = {e: text(results.name("estimator", e)) for e in shown}

    if in_rows:
        titles = [f"{t}, {results.name(against, part[against].item())}" for t, part in parts]
        height = 0.8 + ROW_HEIGHT * len(shown)
        axes = panels(titles, axes, height=height, small_height=height)
    else:
        axes = panels([title for title, _ in parts], axes)
    every_look = looks(results)
    for ax, (_, part) in zip(axes, parts, strict=True):
        part = part.sel(estimator=shown).transpose("estimator", against)
        if versus is not None:
            (ax.axvline if in_rows else ax.axhline)(1, color=GREY, linewidth=0.6)
        if in_rows:
            _rows(ax, part.squeeze(against), names, every_look)
        else:
            if rate and loss in PARAMETRIC_RATES:
                _parametric_rate(ax, part, PARAMETRIC_RATES[loss])
            lines(ax, part, names, every_look, log=rate or None)
    if in_rows:
        return finish(axes, text(label), "", shared="y")
    xlabel = "Hold-out share" if against == "holdout" else text(_plain(against))
    return finish(axes, xlabel, text(label), shared="" if against in results.swept else "x")


def _along(results: Results, summary: xr.Dataset, against: str) -> list[tuple[str, xr.Dataset]]:
    """The panels' titles and numbers, by estimator and along the factor ``against``."""
    if against in ("n", "holdout") and against in summary.dims:
        return facets(results, summary.sortby(against), ["estimator", against])
    if against not in results.swept:
        factors = [dim for dim in ("n", "holdout") if dim in summary.dims]
        raise unknown("factor", against, [*factors, *results.swept])
    parts = []
    for title, labels in _sweeps(results, against).items():
        swept = summary.sel(density=labels).swap_dims(density=against).sortby(against)
        parts += facets(results, swept, ["estimator", against], title)
    return parts


def _plain(parameter: str) -> str:
    """A swept parameter's own name, to which the cube adds a prefix if it uses that name itself."""
    return parameter.removeprefix("density_")


def _sweeps(results: Results, parameter: str) -> dict[str, list[str]]:
    """The labels of the densities that differ in ``parameter`` alone, under a name for them."""
    labels = results.swept[parameter].dropna("density").density.values.tolist()
    split = {label: split_density(str(label)) for label in labels}
    stems = {stem for stem, parameters in split.values() if parameters}
    groups: dict[str, list[str]] = {}
    for label, (stem, parameters) in split.items():
        others = {key: value for key, value in parameters.items() if key != _plain(parameter)}
        title = density_name(stem, others, results.given_names) if stem in stems else ""
        groups.setdefault(title, []).append(label)
    return groups


def lines(
    ax: Axes,
    summary: xr.Dataset,
    names: Mapping[str, str],
    every_look: Mapping[str, Look],
    log: bool | None = None,
) -> None:
    """A line for each label in ``names``, the first dimension of ``summary``, along its second."""
    against = summary.estimate.dims[1]
    x = summary[against].values.astype(float)
    log_x = x[0] > 0 and (against == "n" or x[-1] > 15 * x[0])
    places = scales.side_by_side(x, len(names), log_x) if np.ptp(x) else [x] * len(names)
    rows = zip(names, places, summary.estimate.values, 2 * summary.se.fillna(0).values, strict=True)
    infinite = [
        label
        for label, row in zip(names, summary.estimate.values, strict=True)
        if np.isinf(row).any()
    ]
    for label, at, means, bars in rows:
        look, known = every_look[label], ~np.isnan(means)
        look = (
            look | {"markersize": 2.2, "linewidth": 0.6} if style.inches_across(ax) < 1.2 else look
        )
        finite = np.where(np.isinf(means), np.nan, means)
        ax.errorbar(at[known], finite[known], bars[known], label=names[label], **look)
        for place in at[np.isinf(means)]:
            corner = (place, 1 - 0.06 * infinite.index(label))
            _infinity(ax, corner, ("data", "axes fraction"), look, ha="center", va="top")
    ax.update_datalim([(np.min(places), 1), (np.max(places), 1)], updatey=False)
    ax.set_xscale("log" if log_x else "linear")
    ax.autoscale_view()
    ticks = [f"{100 * v:.3g}%" if against == "holdout" else f"{v:,.7g}" for v in x]
    scales.factor_axis(ax, x, ticks)
    scales.value_axis(ax, "y", summary.estimate.values, log)


def _infinity(ax: Axes, place: Any, coordinates: Any, look: Look, **alignment: Any) -> None:
    """An infinite value, as its sign at the edge of the panel."""
    ax.annotate("∞", place, xycoords=coordinates, color=look["color"], fontsize=9, **alignment)


def _rows(
    ax: Axes, summary: xr.Dataset, names: Mapping[str, str], every_look: Mapping[str, Look]
) -> None:
    bars = 2 * summary.se.fillna(0).values
    for row, (label, mean, bar) in enumerate(
        zip(names, summary.estimate.values, bars, strict=True)
    ):
        look: Look = {**every_look[label], "linestyle": "none"}
        if np.isinf(mean):
            _infinity(ax, (1, row), ("axes fraction", "data"), look, ha="right", va="center")
        elif not np.isnan(mean):
            ax.errorbar(mean, row, xerr=bar, **look)
    _name_rows(ax, list(names.values()))
    scales.value_axis(ax, "x", summary.estimate.values)


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Names beside the panels at the left edge; ticks are costly, and the others need none."""
    place = ax.get_subplotspec()
    if place is None or place.is_first_col() or not ax.figure.get_constrained_layout():
        ax.set_yticks(range(len(names)), names)
    else:
        ax.set_yticks([])
    ax.set_ylim(len(names) - 0.4, -0.6)


def _parametric_rate(ax: Axes, summary: xr.Dataset, exponent: float) -> None:
    """A line with that slope, from just below the lowest mean at the first n that has one."""
    means = summary.estimate.where(np.isfinite(summary.estimate) & (summary.estimate > 0))
    lowest = means.dropna("n", how="all").fillna(np.inf).min("estimator")
    if lowest.size:
        n, label = lowest.n.values, "Slope of 1/n" if exponent == -1 else "Slope of 1/√n"
        rate = 0.85 * float(lowest[0]) * (n / n[0]) ** exponent
        ax.plot(n, rate, color="0.75", linewidth=2, zorder=0, label=label)


@styled
def regret(
    cube: Cube,
    loss: str = "mse",
    axes: AxesLike = None,
    *,
    estimators: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """Each ``loss`` over the oracle's, pooled over n: quartiles, and whiskers at 5% and 95%.

    ``regret(cube, "hellinger", estimators=["cvh", "bic"])``. A box or whisker that reaches an
    infinite ratio runs off the panel, beside the sign ∞.
    """
    results = Results.of(cube, estimators, names)
    ratios = samples.regret(results, loss)
    ratios = ratios.sel(estimator=[e for e in results.shown if e not in results.oracles])
    ratios = ratios.rename(replicate="draw").stack(replicate=["n", "draw"], create_index=False)
    shares = {share: montecarlo.quantile(ratios, share) for share in (0.05, 0.25, 0.5, 0.75, 0.95)}
    boxes = samples.stack("quantile", shares).dropna("estimator", how="all")
    parts = facets(
        results, boxes.transpose(..., "quantile", "estimator"), ["quantile", "estimator"]
    )
    parts = [(title, part) for title, part in parts if part.notnull().any()]

    labels, every_look = boxes.estimator.values.tolist(), looks(results)
    height = 0.8 + ROW_HEIGHT * len(labels)
    axes = panels([title for title, _ in parts], axes, height=height, small_height=0.8 * height)
    for ax, (_, quantiles) in zip(axes, parts, strict=True):
        _boxes(ax, quantiles.values, [every_look[label] for label in labels])
        _name_rows(ax, [text(results.name("estimator", label)) for label in labels])
    return finish(axes, text(f"{sentence(results.name('loss', loss))} / oracle's"), "", shared="y")


def _boxes(ax: Axes, quantiles: np.ndarray, row_looks: Sequence[Look]) -> None:
    """A box in each row, from five ``quantiles`` with shape (quantile, row)."""
    rows, colours = np.arange(len(row_looks)), [look["color"] for look in row_looks]
    edge = 1.5 * np.max(quantiles, where=np.isfinite(quantiles), initial=1)
    least, lower, median, upper, most = np.minimum(quantiles, edge)
    ax.axvline(1, color=GREY, linewidth=0.6, zorder=0)
    ax.hlines(rows, least, most, colours, linewidth=0.8)
    ax.hlines(rows, lower, upper, colours, linewidth=5)
    ax.plot(median, rows, "o", color="white", markeredgecolor="black", markeredgewidth=0.6)
    for row in rows[np.isinf(quantiles[-1])]:
        _infinity(ax, (1, row), ("axes fraction", "data"), row_looks[row], ha="left", va="center")
    scales.value_axis(ax, "x", np.minimum(quantiles, edge), log=True)
