"""The papers' own figures: Coppejans and Gallant's Figures 1 and 5, and Devroye's example."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from snpexp.analysis import papers, summaries
from snpexp.analysis.datasets import design_of, pick
from snpexp.analysis.figures import scales, style
from snpexp.analysis.figures.marks import lines
from snpexp.analysis.figures.style import AxesLike, facets, finish, panels, styled, text
from snpexp.analysis.results import Cube, Results
from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError
from snpexp.store.schema import SNP
from snpexp.study import stored_density, stored_fit


def true_densities(results: Results) -> tuple[dict[str, Density], dict[str, str]]:
    """The densities that can be built again, and for each of the others the reason why not."""
    if "truths" not in results.remembered:
        truths, reasons = results.remembered["truths"] = {}, {}
        described = design_of(results.root).get("densities", {})
        for label in results.root.density.values.tolist():
            if label not in described:
                reasons[label] = "the dataset's attributes do not describe it, as after a join"
                continue
            try:
                truths[label] = stored_density(results.root, label)
            except InputError as error:
                reasons[label] = str(error)
    return results.remembered["truths"]


@styled
def densities(
    cube: Cube, names: Sequence[str] | Mapping[str, str] | None = None, axes: AxesLike = None
) -> Figure:
    """Figure 1 of the SNP paper: the true densities, but for those in users' code.

    Parameters
    ----------
    cube
        The results.
    names
        A list of the densities to draw; or names for people, by label.
    axes
        One for each panel: by default, a new figure's.

    Examples
    --------
    >>> densities(cube, ["sv", "trimodal"])
    """
    results = Results.of(cube, names=names if isinstance(names, Mapping) else None)
    if names is None or isinstance(names, Mapping):
        truths, reasons = true_densities(results)
        if not truths:
            raise InputError(next(iter(reasons.values())))
    else:
        truths = {label: stored_density(results.root, label) for label in np.ravel(names).tolist()}
    titles = [results.name("density", label) for label in truths]
    axes = panels(titles, axes, height=1.6, small_height=1.15)
    for ax, truth in zip(axes, truths.values(), strict=True):
        grid = _grid(truth)
        heights = truth.pdf(grid)
        ax.fill_between(grid, heights, facecolor="0.85", edgecolor="0.3", linewidth=0.7)
        ax.set_ylim(bottom=0)
        scales.value_axis(ax, "y", heights, log=False)
    return finish(axes, "x", "Density")


@styled
def fits(
    cube: Cube,
    density: str,
    n: int,
    replicate: int = 0,
    degrees: Sequence[int] | None = None,
    axes: AxesLike = None,
    *,
    names: Mapping[str, str] | None = None,
) -> Figure:
    """Figure 5 of the SNP paper: one sample's fits over the true density.

    Parameters
    ----------
    cube
        The results.
    density
        The label of a density.
    n
        The size of the sample.
    replicate
        The sample to show.
    degrees
        The K of each panel: by default 0 to 10, and the highest.
    axes
        One for each panel: by default, a new figure's.
    names
        Names for people, by label.

    Examples
    --------
    >>> fits(cube, "trimodal", n=900)
    """
    results = Results.of(cube, names=names)
    if degrees is None:
        sample = results.family(SNP).only(density=density, n=n, replicate=replicate)
        searched = summaries.searched(sample)
        fitted = searched.K.values[searched.any(set(searched.dims) - {"K"}).values]
        degrees = [*fitted[:-1][:11], *fitted[-1:]]
    truth = stored_density(results.root, density)
    grid, label = _grid(truth), text(results.name("density", density))
    fits = [stored_fit(results.root, density, n, replicate, int(K)) for K in degrees]
    axes = panels([f"K = {K}" for K in degrees], axes, columns=4, height=1.5)
    for ax, fit in zip(axes, fits, strict=True):
        ax.plot(grid, fit.pdf(grid), color="black", label=f"SNP fit, n = {n:,}")
        ax.fill_between(grid, truth.pdf(grid), color="0.85", linewidth=0, label=label)
        ax.set_ylim(bottom=0)
    return finish(axes, "x", "Density", shared="x")


def _grid(truth: Density) -> FloatArray:
    return style.grid_across(truth.rvs(2000, random_state=np.random.default_rng(0)))


@styled
def chiu_failure(
    cube: Cube, axes: AxesLike = None, *, names: Mapping[str, str] | None = None
) -> Figure:
    """Devroye's Theorem 2: where Chiu's rule fails, its L1 error grows with n while nH falls.

    Parameters
    ----------
    cube
        The results.
    axes
        One for each panel: by default, a new figure's.
    names
        Names for people, by label.

    Examples
    --------
    >>> chiu_failure(cube)  # with a line for each density
    """
    results = Results.of(cube, names=names)
    errors = summaries.mean_loss(results, "l1")
    widths = pick(papers.bandwidths(results), "baseline", "chiu")
    shown = [
        ("Chiu's rule", "Mean L1 error", pick(errors, "estimator", "chiu")),
        ("Chiu's bandwidth", "Median nH", widths),
    ]
    if "silverman" in results.estimators:
        shown.append(("Silverman's rule", "Mean L1 error", pick(errors, "estimator", "silverman")))
    parts = []
    for lead, ylabel, summary in shown:
        if "holdout" in summary.dims:  # on which no baseline depends
            summary = summary.isel(holdout=0, drop=True)
        panel = facets(results, summary.sortby("n"), ["density", "n"], lead)
        parts += [(title, ylabel, part) for title, part in panel if part.replicates.any()]
    axes = panels([title for title, _, _ in parts], axes, height=2.8)

    labels = errors.density.values.tolist()
    density_names = {label: text(results.name("density", label)) for label in labels}
    density_looks = {label: style.series(place) for place, label in enumerate(labels)}
    for ax, (_, ylabel, part) in zip(axes, parts, strict=True):
        lines(ax, part.sel(density=labels), density_names, density_looks, log=True)
        ax.set_ylabel(ylabel)
    return finish(axes, "n", "")
