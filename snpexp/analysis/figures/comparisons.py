"""Estimators against each other. Error bars reach two Monte Carlo standard errors either way."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from snpexp.analysis import montecarlo, samples, summaries
from snpexp.analysis.datasets import choose
from snpexp.analysis.figures import marks
from snpexp.analysis.figures.looks import BUILT_IN, GREY, looks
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

    Parameters
    ----------
    cube
        The results.
    estimators
        The estimators to show, in their order: by default, the main ones.
    loss
        The label of a loss.
    against
        The horizontal axis: "n", "holdout" or a swept parameter. If that has one value, each
        estimator gets a row instead.
    versus
        An estimator by whose mean loss the others are divided.
    axes
        One for each panel: by default, a new figure's.
    n
        The sizes to show: by default, all.
    names
        Names for people, by label.

    Examples
    --------
    >>> compare(study, ["cvh", "histogram:cvh", "best"], loss="l1")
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

    Parameters
    ----------
    cube
        The results.
    baseline
        A baseline, or any other estimator.
    estimators
        The estimators to show, in their order: by default, the main rules.
    loss
        The label of a loss.
    axes
        One for each panel: by default, a new figure's.
    names
        Names for people, by label.

    Examples
    --------
    >>> versus_baseline(cube, "lscv")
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

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.
    estimators
        The estimators to show, in their order: by default, the main ones.
    axes
        One for each panel: by default, a new figure's.
    names
        Names for people, by label.

    Examples
    --------
    >>> rates(cube, "mse", ["cvh", "best"])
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
        if versus is not None and part.estimate.isnull().all() and (part.infinite > 0).any():
            ax.text(0.5, 0.5, "Both means are infinite", ha="center", transform=ax.transAxes)
        elif versus is not None:
            (ax.axvline if in_rows else ax.axhline)(1, color=GREY, linewidth=0.6)
        if in_rows:
            marks.rows(ax, part.squeeze(against), names, every_look)
        else:
            if rate and loss in PARAMETRIC_RATES:
                _parametric_rate(ax, part, PARAMETRIC_RATES[loss])
            marks.lines(ax, part, names, every_look, log=rate or None)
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

    A box or whisker that reaches an infinite ratio runs off the panel, beside the sign ∞.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.
    axes
        One for each panel: by default, a new figure's.
    estimators
        The estimators to show, in their order.
    names
        Names for people, by label.

    Examples
    --------
    >>> regret(cube, "hellinger", estimators=["cvh", "bic"])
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
        marks.boxes(ax, quantiles.values, [every_look[label] for label in labels])
        marks.name_rows(ax, [text(results.name("estimator", label)) for label in labels])
    return finish(axes, text(f"{sentence(results.name('loss', loss))} / oracle's"), "", shared="y")
