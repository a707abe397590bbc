"""Which figures a report has. Whether one applies is settled here, before anything is drawn."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from snpexp.analysis import figures, samples, summaries
from snpexp.analysis.figures.comparisons import leading
from snpexp.analysis.figures.papers import true_densities
from snpexp.analysis.names import value_of
from snpexp.analysis.results import Family, Results
from snpexp.analysis.tables.catalogue import stem_of
from snpexp.store.schema import SAMPLE_DIMS, SNP

# The figure of Coppejans and Gallant that shows one sample's curves for each density.
PAPER_FIGURES = {"sv": 2, "orln": 3, "trimodal": 4, "gaussian": 6, "smooth_comb": 7}
PAPER_SIZE = 900  # the n of their Figure 5

# A study is large if it has more densities than this, and their own figures would have more panels
# than this, which take half a minute to draw.
MOST_DENSITIES = 8
MOST_PANELS = 400

OVERVIEW = "Overview"
BARS = "Bars reach two Monte Carlo standard errors either way, and ∞ marks an infinite mean."
CURVES = (
    "the MSE and its two estimates, with the choices. CVL and CVH include M₃ and the control "
    "variate, which are the same at every index and move no choice."
)
BANDS = (
    "Means over the replicates, with bands from 10% to 90%: shaded for the MSE, and outlined for "
    "CVL and CVH. The scale is logarithmic, but linear near zero."
)
HATCHED = "Hatched cells were not searched."
UNFINISHED = "no finished sample has these results"


class Plot(NamedTuple):
    """A figure to draw. Its files have the ``name``, and the page's contents list the ``title``."""

    section: str
    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


class LeftOut(NamedTuple):
    """A figure that the study cannot fill, and why."""

    name: str
    reason: str


Entries = Iterator[Plot | LeftOut]


def gallery(results: Results, losses: list[str], replicate: int | None, every: bool) -> Entries:
    """The figures of ``losses``, of which the first is the main, then those along each index."""
    families = [family for family in results.families.values() if results.shown_rules(family)]
    panels = sum(_panels(results, family) for family in families)
    large = not every and results.root.density.size > MOST_DENSITIES and panels > MOST_PANELS
    yield from _true_densities(results)
    yield from _mean_losses(results, losses, large)
    if results.families:
        yield _regret(results, losses[0])
        yield from _rivals(results, losses[0], large)
    yield from _factors(results, losses[0], large)
    yield from _chiu(results)
    if large:
        yield LeftOut(
            "the figures of single densities, sizes and rivals",
            "the study is large, so each figure here shows all densities; --all-figures draws them",
        )
        for family in families:
            yield from _all_densities(results, family, losses[0], replicate)
        return
    for density in results.root.density.values.tolist():
        for family in families:
            if family.label == SNP and density in PAPER_FIGURES:
                yield from _of_the_paper(results, family, density, replicate)
            else:
                yield _curves(results, family, density, replicate)
            yield from _spread(results, family, density, losses[0])


def _panels(results: Results, family: Family) -> int:
    """How many panels the family's curves, bands and heat maps have, for all densities."""
    sizes = family.cube[family.selected].sizes
    rows = np.prod([size for dim, size in sizes.items() if dim not in ("n", "replicate", "rule")])
    return int(rows) * (2 * sizes["n"] + len(results.shown_rules(family)))


def _plot_if(applies: object, plot: Plot, reason: str = UNFINISHED) -> Plot | LeftOut:
    return plot if applies else LeftOut(plot.name, reason)


def _titled(results: Results, family: Family, subject: str) -> str:
    return f"{results.name('family', family.label)}: {subject}"


def _true_densities(results: Results) -> Entries:
    truths, reasons = true_densities(results)
    if truths:
        draw = partial(figures.densities, results)
        yield Plot(OVERVIEW, "figure1-densities", "True densities", "The true densities.", draw)
    for reason in dict.fromkeys(reasons.values()):
        labels = ", ".join(str(label) for label in reasons if reasons[label] == reason)
        yield LeftOut(f"figure1-densities, for {labels}", reason)


def _mean_losses(results: Results, losses: list[str], large: bool) -> Entries:
    several = results.root.n.size > 1
    shown = leading(results) if several else results.shown
    if "hellinger" in results.losses and not large:  # the loss of the papers' rates
        losses = [*losses, "hellinger"]
    for loss in dict.fromkeys(losses):
        title = f"Mean {results.name('loss', loss)}"
        if several:
            name, draw = f"rates-{loss}", partial(figures.rates, results, loss)
            title += " against n"
        else:
            name, draw = f"compare-{loss}", partial(figures.compare, results, loss=loss)
        plot = Plot(OVERVIEW, name, title, f"{title}. {BARS}", draw)
        done = summaries.mean_loss(results, loss).replicates.sel(estimator=shown)
        yield _plot_if(done.any(), plot)


def _regret(results: Results, loss: str) -> Plot | LeftOut:
    others = [label for label in results.shown if label not in results.oracles]
    caption = (
        f"Regret: the {results.name('loss', loss)} of each sample over the least that its family "
        "offers, for all n together. Boxes show quartiles, and whiskers 5% and 95%."
    )
    plot = Plot(OVERVIEW, "regret", "Regret", caption, partial(figures.regret, results, loss))
    known = samples.regret(results, loss).sel(estimator=others).notnull().any()
    return _plot_if(known, plot, "no estimator that is shown has a sample with a finite oracle")


def _rivals(results: Results, loss: str, large: bool) -> Entries:
    """The first family against each other family and baseline; in a large study, all at once."""
    first = results.family()
    rivals = {f.prefix + "cvh": f.label for f in results.families.values() if f is not first}
    rivals |= {label: label for label in results.baseline_labels}
    own = [label for label in leading(results) if label in first.estimators]
    pairs = [(f"{first.label}-versus-{stem}", own, rival) for rival, stem in rivals.items()]
    if large:
        pairs = [("versus-cvh", leading(results), first.prefix + "cvh")]
    for name, shown, rival in pairs:
        if rival in results.shown and (shown := [label for label in shown if label != rival]):
            what, other = results.name("loss", loss), results.name("estimator", rival)
            title = f"Mean {what} over that of {other}"
            caption = f"{title}: an estimator is better below 1. {BARS}"
            draw = partial(figures.versus_baseline, results, rival, shown, loss)
            paired = summaries.loss_ratio(results, loss, rival).replicates.sel(estimator=shown)
            yield _plot_if(paired.any(), Plot(OVERVIEW, name, title, caption, draw))


def _factors(results: Results, loss: str, large: bool) -> Entries:
    """The mean loss against the hold-out share, and against each swept parameter."""
    counts = summaries.mean_loss(results, loss).replicates.sel(estimator=leading(results))
    factors = {name: counts.where(values.notnull(), 0) for name, values in results.swept.items()}
    if counts.sizes.get("holdout", 0) > 1:
        factors["holdout"] = counts
    for factor, known in factors.items():
        words = "the hold-out share" if factor == "holdout" else factor
        title = f"Mean {results.name('loss', loss)} against {words}"
        n = _largest_n(known > 0) if large and factor == "holdout" else None
        draw = partial(figures.compare, results, loss=loss, against=factor, n=n)
        plot = Plot(OVERVIEW, f"against-{factor}", title, f"{title}. {BARS}", draw)
        yield _plot_if(known.any(), plot)


def _largest_n(known: xr.DataArray) -> list[int]:
    """The largest of the sizes that have results for the most densities."""
    densities = known.any(set(known.dims) - {"density", "n"}).sum("density")
    return [int(densities.n[densities == densities.max()].max())]


def _chiu(results: Results) -> Entries:
    if "chiu" in results.shown:
        caption = "Chiu's rule is not consistent where its L1 error grows with n and nH falls."
        plot = Plot(
            OVERVIEW, "chiu", "Chiu's rule", caption, partial(figures.chiu_failure, results)
        )
        if "l1" in results.losses and "bandwidth" in results.root:
            done = summaries.mean_loss(results, "l1").replicates.sel(estimator="chiu")
            yield _plot_if(done.any(), plot)
        else:
            yield LeftOut(plot.name, "the dataset lacks baseline_l1 or bandwidth")


def _finite_mse(results: Results, family: Family) -> xr.DataArray:
    """Whether each sample has an MSE curve to draw."""
    if (key := ("finite mse", family.label)) not in results.remembered:
        finite = family.read(["mse"], lambda block: np.isfinite(block.mse).any(family.index))
        results.remembered[key] = finite.any(set(finite.dims) - set(SAMPLE_DIMS))
    return results.remembered[key]


def _example(finite: xr.DataArray, replicate: int | None) -> tuple[int, xr.DataArray]:
    """The replicate to show, by default the first of those that are most complete, and its part."""
    if replicate is None:
        replicate = int(finite.sum(set(finite.dims) - {"replicate"}).idxmax())
    return replicate, finite.sel(replicate=replicate)


def _curves(
    results: Results, family: Family, density: str, replicate: int | None, stem: str = "curves"
) -> Plot | LeftOut:
    shown, finite = _example(_finite_mse(results, family).sel(density=density), replicate)
    draw = partial(figures.curves, results, density, shown, family=family.label)
    name, caption = f"{stem_of(family)}{stem}-{density}", f"Replicate {shown}: {CURVES}"
    title = _titled(results, family, "curves of one sample")
    plot = Plot(results.name("density", density), name, title, caption, draw)
    return _plot_if(finite.any(), plot, f"replicate {shown} is unfinished, or has no finite MSE")


def _of_the_paper(results: Results, snp: Family, density: str, replicate: int | None) -> Entries:
    yield _curves(results, snp, density, replicate, f"figure{PAPER_FIGURES[density]}")
    if density != "trimodal":
        return
    name = "figure5-trimodal-fits"
    shown, finite = _example(_finite_mse(results, snp).sel(density=density), replicate)
    stored = {"mu", "sigma", "theta", "loglik", "converged"} <= set(snp.cube.data_vars)
    if reason := true_densities(results)[1].get(density):
        yield LeftOut(name, reason)
    elif not stored or set(snp.cube.theta.dims) != {*SAMPLE_DIMS, "K", "coefficient"}:
        yield LeftOut(name, "the dataset does not hold one fit for each sample and K")
    elif not finite.any():
        yield LeftOut(name, f"replicate {shown} is unfinished")
    else:
        n = int(abs(finite.n[finite] - PAPER_SIZE).idxmin())
        caption = f"Replicate {shown}: the fits as K grows, over the true density."
        draw = partial(figures.fits, results, density, n, shown)
        title = _titled(results, snp, "fits to one sample")
        yield Plot(results.name("density", density), name, title, caption, draw)


def _has_choices(family: Family, loss: str, rules: list[str]) -> bool:
    known = samples.choices(family, loss).sel(rule=rules).isin(family.cube[family.index])
    return bool((known.any(["replicate", "rule"]) & summaries.searched(family)).any())


def _spread(results: Results, family: Family, density: str, loss: str) -> Entries:
    section, stem = results.name("density", density), stem_of(family)
    caption = f"How often each rule selects each {value_of(family.index)}. {HATCHED}"
    draw = partial(figures.selection_map, results, density, family=family.label, loss=loss)
    chosen = _has_choices(family.only(density=density), loss, results.shown_rules(family))
    title = _titled(results, family, "choices")
    yield _plot_if(chosen, Plot(section, f"{stem}selected-{density}", title, caption, draw))
    draw = partial(figures.curve_bands, results, density, family=family.label)
    finite = _finite_mse(results, family).sel(density=density).any()
    title = _titled(results, family, "mean curves")
    plot = Plot(section, f"{stem}bands-{density}", title, BANDS, draw)
    yield _plot_if(finite, plot, "no finished sample has a finite MSE")


def _all_densities(results: Results, family: Family, loss: str, replicate: int | None) -> Entries:
    """The three figures along the index, each with a panel for every density."""
    section, stem, own = "All densities", stem_of(family), family.label
    densities, finite = family.cube.density.values.tolist(), _finite_mse(results, family)
    n = _largest_n(finite)
    shown, example = _example(finite.sel(n=n), replicate)
    draw = partial(figures.curves, results, densities, shown, n, family=own)
    caption = f"Replicate {shown} at n = {n[0]:,}: {CURVES}"
    title = _titled(results, family, "curves of one sample")
    yield _plot_if(example.any(), Plot(section, f"{stem}curves", title, caption, draw))

    rules = results.shown_rules(family)
    rule = "cvh" if "cvh" in rules else rules[0]
    only = [family.prefix + rule]
    draw = partial(
        figures.selection_map, results, densities, loss=loss, estimators=only, family=own
    )
    caption = f"How often {results.name('rule', rule)} selects each {value_of(family.index)}."
    title = _titled(results, family, "choices")
    plot = Plot(section, f"{stem}selected", title, f"{caption} {HATCHED}", draw)
    yield _plot_if(_has_choices(family, loss, [rule]), plot)

    draw = partial(figures.curve_bands, results, densities, n=n, family=own)
    title = _titled(results, family, "mean curves")
    plot = Plot(section, f"{stem}bands", title, f"At n = {n[0]:,}. {BANDS}", draw)
    yield _plot_if(finite.any(), plot)
