"""One family along its index: a sample's curves, their spread, and the rules' choices."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from snpexp.analysis import samples, summaries
from snpexp.analysis.curves import curves_of
from snpexp.analysis.datasets import choose, in_blocks, pick
from snpexp.analysis.figures import scales, style
from snpexp.analysis.figures.looks import looks
from snpexp.analysis.figures.style import CURVES, AxesLike, facets, finish, panels, styled, text
from snpexp.analysis.results import Cube, Family, Results

# What Coppejans and Gallant mark in their figures, and so what is marked unless the user chooses.
MARKED = ("bic", "cvl", "cvh", "lscv", "best")


def _name(results: Results, curve: str) -> str:
    return text(results.name("loss" if curve == "mse" else "rule", curve))


def _finish(results: Results, family: Family, axes: Sequence[Axes]) -> Figure:
    for ax in axes:
        scales.index_axis(ax.xaxis, family.cube[family.index])
    alike = len(axes) > style.MANY_PANELS and len({ax.get_xlim() for ax in axes}) == 1
    return finish(axes, text(family.index), _name(results, "mse"), shared="x" if alike else "")


def _lead(results: Results, family: Family) -> str:
    """What the titles start with, where the figure could be of another family."""
    return results.name("family", family.label) if family.prefix else ""


@styled
def curves(
    cube: Cube,
    density: str | Sequence[str],
    replicate: int = 0,
    n: Sequence[int] | None = None,
    centred: bool = True,
    axes: AxesLike = None,
    *,
    family: str | None = None,
    estimators: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """The MSE of one ``replicate`` and its estimates CVL + M₃ and CVH + M₃, for each of ``n``.

    Parameters
    ----------
    cube
        The results.
    density
        The label of a density, or a list of them.
    replicate
        The sample to show.
    n
        The sizes to show: by default, all.
    centred
        Whether to take from CVL and CVH most of the noise that they share at every index.
    axes
        One for each panel: by default, a new figure's.
    family
        The label of a family: by default, the first.
    estimators
        The rules whose choices get a vertical line, and the baselines whose MSE gets a horizontal
        one.
    names
        Names for people, by label.

    Examples
    --------
    >>> curves(cube, "sv", replicate=2)  # the paper's Figure 2
    """
    results = Results.of(cube, estimators, names)
    where = {"density": density, "n": n, "replicate": [replicate]}
    own = results.family(family).only(**where)
    found = own.read(["mse", "cvl", "cvh", own.selected, "sample_m3", "m3"], lambda block: block)
    for name in ("cvl", "cvh"):
        found[name] = samples.estimated_mse(found, name, centred)
    found["place"] = samples.positions(found[own.selected], found[own.index])
    found["levels"] = _baseline_levels(results, where)
    within = [own.index, "rule", "baseline"]
    parts = facets(results, found.squeeze("replicate"), within, _lead(results, own))
    parts = [(title, part) for title, part in parts if np.isfinite(part.mse).any()]
    axes = panels([title for title, _ in parts], axes, columns=2, height=2.4)

    x = scales.index_places(found[own.index])
    marked = [rule for rule in results.shown_rules(own) if results.chosen or rule in MARKED]
    every_look = looks(results)
    for ax, (_, sample) in zip(axes, parts, strict=True):
        for name, line in CURVES.items():
            if sample[name].notnull().any():
                label = _name(results, name) + ("" if name == "mse" else " + M₃")
                ax.plot(x, sample[name].values, label=label, **line)
        for name, level in sample.levels.to_series().items():
            if np.isfinite(level):
                label = text(results.name("estimator", name))
                ax.axhline(level, label=label, **every_look[str(name)]).set_marker("")
        places = sample.place.to_series().reindex(marked).dropna().astype(int)
        style.mark_choices(ax, {results.name("rule", rule): x[i] for rule, i in places.items()})
        scales.value_axis(ax, "y", sample.mse.values, log=False)
    return _finish(results, own, axes)


def _baseline_levels(results: Results, where: Mapping[str, object]) -> xr.DataArray:
    """The MSE of the baselines to mark, on the samples ``where``."""
    marked = [b for b in results.baseline_labels if b in (results.chosen or MARKED)]
    if results.baselines is None or "baseline_mse" not in results.baselines or not marked:
        return xr.DataArray([np.nan], {"baseline": [""]})
    baselines = results.baselines
    for dim, labels in {**where, "baseline": marked}.items():
        baselines = choose(baselines, dim, labels)
    return in_blocks(baselines, ["baseline_mse"], lambda block: block.baseline_mse)


@styled
def curve_bands(
    cube: Cube,
    density: str | Sequence[str],
    axes: AxesLike = None,
    *,
    n: Sequence[int] | None = None,
    family: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """The mean MSE, CVL and CVH along the index, with bands from 10% to 90%, for each of ``n``.

    The MSE's band is shaded, and those of CVL and CVH are outlined. The scale is logarithmic, but
    linear near zero, since CVL and CVH can be negative.

    Parameters
    ----------
    cube
        The results.
    density
        The label of a density, or a list of them.
    axes
        One for each panel: by default, a new figure's.
    n
        The sizes to show: by default, all.
    family
        The label of a family: by default, the first.
    names
        Names for people, by label.

    Examples
    --------
    >>> curve_bands(cube, "sv")
    """
    results = Results.of(cube, names=names)
    own = results.family(family).only(density=density, n=n)
    means = curves_of(own, (0.1, 0.9))
    parts = facets(results, means, [own.index, "curve", "quantile"], _lead(results, own))
    parts = [(title, part) for title, part in parts if np.isfinite(part.estimate).any()]
    axes = panels([title for title, _ in parts], axes, columns=2, height=2.4)

    x = scales.index_places(means[own.index])
    for ax, (_, part) in zip(axes, parts, strict=True):
        for name, line in CURVES.items():
            curve, label = pick(part, "curve", name), _name(results, name)
            if curve.estimate.notnull().any():
                low, high = curve.band.transpose("quantile", own.index).values
                ax.plot(x, curve.estimate.values, label=label, linewidth=1.4, **line)
                label = f"{label}, 10% to 90%"
                if name == "mse":
                    ax.fill_between(x, low, high, color="0.85", linewidth=0, label=label)
                else:
                    ax.plot(x, low, label=label, linewidth=0.55, **line)
                    ax.plot(x, high, linewidth=0.55, **line)
        sizes = abs(part.estimate.sel(curve="mse").values)
        if (sizes := sizes[np.isfinite(sizes) & (sizes > 0)]).size:
            scales.through_zero(ax, sizes.min())
    return _finish(results, own, axes)


@styled
def selection_map(
    cube: Cube,
    density: str | Sequence[str],
    axes: AxesLike = None,
    *,
    family: str | None = None,
    loss: str = "mse",
    estimators: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """Heat maps of how often each index is selected, by n, for each rule among ``estimators``.

    Parameters
    ----------
    cube
        The results.
    density
        The label of a density, or a list of them.
    axes
        One for each panel: by default, a new figure's.
    family
        The label of a family: by default, the first.
    loss
        The loss whose oracle is shown.
    estimators
        The estimators to show, in their order.
    names
        Names for people, by label.

    Examples
    --------
    >>> selection_map(study, "sv", family="histogram")
    """
    results = Results.of(cube, estimators, names)
    own = results.family(family).only(density=density)
    if loss != "mse":
        results.check_loss(loss)
    shares = summaries.shares_of(own, loss).estimate.where(summaries.searched(own))
    shares = shares.sel(rule=results.shown_rules(own)).dropna("n", how="all").sortby("n")
    # What all panels have in common goes beside the colour bar.
    common = [dim for dim in ("density", "rule") if shares.sizes[dim] == 1][:1]
    subject = [results.name(dim, shares[dim].item()) for dim in common]
    parts = facets(results, shares.squeeze(common), ["n", own.index])
    parts = [(title, part) for title, part in parts if part.notnull().any()]
    axes = panels([title for title, _ in parts], axes, 5 if len(parts) > 8 else 4, height=1.9)

    x, y = np.arange(shares.n.size), scales.index_places(shares[own.index])
    for ax, (_, part) in zip(axes, parts, strict=True):
        edges = (np.append(places - 0.5, places[-1] + 0.5) for places in (x, y))
        cells = part.transpose(own.index, "n").values
        # The root keeps rare choices visible beside a sure one.
        image = ax.pcolormesh(*edges, cells, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
        if np.isnan(cells).any():
            ax.patch.set(hatch="////", edgecolor="0.8", linewidth=0)  # where nothing was searched
        scales.factor_axis(ax, x, [f"{n:,}" for n in shares.n.values])
        scales.index_axis(ax.yaxis, shares[own.index])
    figure = finish(axes, "n", text(f"Selected {own.index}"), shared="xy")
    label = ", ".join(filter(None, ["Share of samples", _lead(results, own), *subject]))
    figure.colorbar(image, ax=axes, label=text(label), aspect=30, pad=0.02)
    return figure
