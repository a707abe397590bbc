"""The tables and pictures behind results/README.md.  Run: python findings.py [STUDY ...]

Each study is read from results/STUDY.zarr, where `snpexp run STUDY.toml` puts it. The studies
`local`, `thorough` and `refit` need `paper` too.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from scipy.signal import find_peaks

import snpexp
from snpexp import analysis
from snpexp.analysis import figures, montecarlo, tables
from snpexp.analysis.samples import at_index, stack
from snpexp.selection.rules import drops

RESULTS = Path("results")
RULES = ["bic", "aic", "cvl", "cvh"]
ALL_RULES = [*RULES, "cvh_bic", "cv_loglik", "cvh_1se", "last_drop"]
PAPER_DENSITIES = ["sv", "orln", "trimodal", "gaussian", "smooth_comb"]
LOSSES = ["mse", "hellinger", "kl"]
PROMINENCE = 0.02  # that a mode must have; the trimodal's middle one stands 0.06 above its valleys

Findings = Iterator[tuple[str, xr.Dataset | Figure]]


@cache
def study(name: str) -> xr.Dataset:
    return snpexp.open_results(RESULTS / f"{name}.zarr").load()


def in_paper(cube: xr.Dataset) -> xr.Dataset:
    """The samples of ``cube`` as the study ``paper`` has them."""
    return study("paper").sel({dim: cube[dim] for dim in ("density", "n", "replicate", "K")})


def share_higher(cube: xr.Dataset, other: xr.Dataset) -> xr.DataArray:
    """The share of each sample's fits whose log-likelihood is over 0.5 above that in ``other``."""
    gain = cube.loglik - other.loglik
    return (gain > 0.5).where(gain.notnull()).mean("K")


def finds_the_gaussian(cube: xr.Dataset) -> xr.Dataset:
    return analysis.selection_frequency(cube).sel(density=["gaussian"], K=[0])


def drop_agreement(cube: xr.Dataset) -> Findings:
    """Claim 1."""
    rules = ["last_drop", "cvl_drop", "bic"]
    yield "last_drop", analysis.agreement(cube, "mse_drop").sel(rule=rules)
    yield "largest_drop", largest_drop(cube)


def comparisons(cube: xr.Dataset) -> Findings:
    """Claims 2 to 5, for any study with SNP and the kernel baselines."""
    yield "versus_oracle_K", analysis.agreement(cube, "oracle").sel(rule=RULES)
    yield "mean_K", analysis.mean_degree(cube)
    yield "at_max_K", analysis.at_max_K(cube)
    yield "gaussian_K0", finds_the_gaussian(cube)
    yield "mse", analysis.mean_loss(cube)
    for versus in ("oracle", "cvh", "best", "lscv"):
        yield f"mse_over_{versus}", analysis.loss_ratio(cube, versus=versus)
    yield "mse_over_cvh_pooled", over_densities(analysis.loss_ratio(cube, versus="cvh"))
    yield "snp-versus-best", figures.versus_baseline(cube)


def over_densities(ratios: xr.Dataset) -> xr.Dataset:
    return montecarlo.geometric_mean(ratios, "density")


def without_gaussian(ratios: xr.Dataset) -> xr.Dataset:
    """The Gaussian is the fit at K = 0, so its ratios are unlike the others' and stand apart."""
    return over_densities(ratios.drop_sel(density="gaussian"))


def rankings(cube: xr.Dataset) -> Findings:
    """The rules under each loss, against that loss's own oracle and against CVH."""
    for versus in ("oracle", "cvh"):
        by_loss = {loss: analysis.loss_ratio(cube, loss, versus) for loss in LOSSES}
        ratios = stack("loss", by_loss).sel(estimator=ALL_RULES)
        yield f"losses_over_{versus}", ratios
        yield f"losses_over_{versus}_pooled", without_gaussian(ratios)
    degrees = {loss: analysis.mean_degree(cube, loss=loss) for loss in LOSSES}
    yield "oracle_K_by_loss", stack("loss", degrees).sel(rule=["oracle"])
    yield "regret-kl", figures.regret(cube, "kl", estimators=ALL_RULES)


def largest_drop(cube: xr.Dataset) -> xr.Dataset:
    """How often each curve's largest fall below its best so far is at the same K as the MSE's."""

    def place(curve: xr.DataArray) -> xr.DataArray:
        best = curve.copy(data=np.fmin.accumulate(curve.values, axis=curve.get_axis_num("K")))
        return best.diff("K").idxmin("K")

    truth = place(cube.mse)
    same = {
        name: montecarlo.frequency(place(cube[name]) == truth, truth) for name in ("cvl", "cvh")
    }
    return stack("curve", same)


def modes_and_drops(cube: xr.Dataset) -> xr.Dataset:
    """Do the MSE's drops fall on the degrees where a fit first has two, and three, modes?"""
    grid = np.linspace(-2, 2, 201)

    def modes(mu: float, sigma: float, theta: np.ndarray) -> int:
        if np.isnan(mu):
            return 0
        fit = snpexp.SNPFit(mu, sigma, theta[~np.isnan(theta)], np.nan, True)
        return find_peaks(fit.pdf(grid), prominence=PROMINENCE)[0].size

    core = [[], [], ["coefficient"]]
    count = xr.apply_ufunc(
        modes, cube.mu, cube.sigma, cube.theta, input_core_dims=core, vectorize=True
    )
    dropped = xr.DataArray(drops(cube.mse.values), cube.mse.isel(K=slice(1, None)).coords)
    first = {m: (count >= m).idxmax("K").where((count >= m).any("K")) for m in (2, 3)}
    at_a_mode = (first[2] == dropped.K) | (first[3] == dropped.K)
    found = {
        "share of drops at a new mode": montecarlo.ratio_of_means(
            (dropped & at_a_mode).sum("K"), dropped.sum("K")
        )
    }
    for m, K in first.items():
        found[f"mean first K with {m} modes"] = montecarlo.mean(K)
        hit = (dropped & (dropped.K == K)).any("K")
        found[f"mode {m} comes with a drop"] = montecarlo.frequency(hit, K)
        fall = at_index(cube.mse, K - 1) - at_index(cube.mse, K)
        whole = cube.mse.sel(K=0, drop=True) - cube.mse.min("K")
        found[f"share of the whole fall at mode {m}"] = montecarlo.mean(fall / whole)
    return stack("statistic", found)


def paper() -> Findings:
    cube = study("paper")
    yield from drop_agreement(cube)
    yield from comparisons(cube)
    yield from rankings(cube)
    yield "regret", figures.regret(cube, estimators=ALL_RULES)
    yield "trimodal_modes", modes_and_drops(cube.sel(density=["trimodal"]))
    yield "cv_bias", analysis.cv_bias(cube).sel(K=[4, 8, 16])
    yield "figure1", figures.densities(cube)
    for number, name in zip((2, 3, 4, 6, 7), cube.density.values, strict=True):
        yield f"figure{number}", figures.curves(cube, name)
    yield "figure5", figures.fits(cube, "trimodal", 900)
    for name in ("sv", "gaussian", "smooth_comb"):
        yield f"selected-{name}", figures.selection_map(cube, name)
    for name in ("sv", "trimodal"):
        yield f"bands-{name}", figures.curve_bands(cube, name)


def marron_wand() -> Findings:
    yield from drop_agreement(study("marron_wand"))
    yield from comparisons(study("marron_wand"))


def local() -> Findings:
    cube = study("local")
    yield from comparisons(cube)
    usual = in_paper(cube)
    ratios = montecarlo.ratio_of_means(analysis.sample_losses(cube), analysis.sample_losses(usual))
    yield "mse_over_default", ratios.sel(estimator=[*RULES, "oracle"])
    yield "loglik_missed", montecarlo.mean(share_higher(usual, cube))


def holdout() -> Findings:
    cube = study("holdout")
    yield "mean_K", analysis.mean_degree(cube).sel(rule=["cvh", "oracle"])
    yield "gaussian_K0", finds_the_gaussian(cube)
    yield "mse_over_oracle", analysis.loss_ratio(cube).sel(estimator=["cvh"])
    losses = analysis.sample_losses(cube).sel(estimator=["cvh"])
    ratios = montecarlo.ratio_of_means(losses, losses.sel(holdout=0.1, drop=True))
    yield "mse_over_tenth", ratios
    yield "mse_over_tenth_pooled", without_gaussian(ratios)
    yield "mse", figures.compare(cube, ["cvh", "bic"], against="holdout", versus="oracle", n=[900])


def blend() -> Findings:
    families = snpexp.open_all(RESULTS / "blend.zarr")
    rules = ("bic", "cvh", "oracle")
    shown = [*rules, *(f"{family}:{rule}" for family in list(families)[1:] for rule in rules)]
    shown += families["snp"].baseline.values.tolist()
    by_loss = {
        loss: analysis.loss_ratio(families, loss, "cvh") for loss in ("mse", "l1", "hellinger")
    }
    ratios = stack("loss", by_loss).sel(estimator=shown)
    yield "over_cvh", ratios
    yield "at_max_K", analysis.at_max_K(families).sel(rule=["cvh"])
    yield "over_cvh_pooled", over_densities(ratios)
    yield "over_cvh_paper", over_densities(ratios.sel(density=PAPER_DENSITIES))
    usable = [label for label in shown if label.endswith(":cvh") or "blend" in label]
    yield "mse", figures.compare(families, [*usable, "sheather_jones"], versus="cvh")


def rates() -> Findings:
    cube = study("rates")
    yield "slopes", analysis.rates(cube).sel(estimator=["oracle", "cvh", "bic"])
    yield "hellinger", analysis.mean_loss(cube, "hellinger").sel(estimator=["oracle", "cvh", "bic"])
    yield "consistency", analysis.consistency_ratio(cube)
    yield "at_max_K", analysis.at_max_K(cube).sel(rule=["oracle", "cvh"])
    yield "gaussian_K0", finds_the_gaussian(cube)
    yield "hellinger", figures.rates(cube)


def chiu() -> Findings:
    cube = study("chiu")
    yield "l1", analysis.mean_loss(cube, "l1")
    yield "nH", analysis.bandwidths(cube)
    yield "cutoff", analysis.chiu_cutoff(cube)
    yield "failure", figures.chiu_failure(cube)


def check(name: str) -> Findings:
    """The study ``name`` against the same samples of ``paper``, pooled over densities and n."""
    other = study(name)
    usual = in_paper(other)

    def pooled(values: xr.DataArray) -> xr.DataArray:
        renamed = values.rename(replicate="draw")
        return renamed.stack(replicate=["density", "n", "draw"], create_index=False)

    new, old = (pooled(analysis.sample_degrees(cube)) for cube in (other, usual))
    yield "same_K", montecarlo.frequency(new == old, new)
    new, old = (pooled(analysis.sample_losses(cube)) for cube in (other, usual))
    yield "mse_ratio", montecarlo.mean(new / old)
    higher = montecarlo.mean(pooled(share_higher(other, usual)))
    yield "higher_loglik", stack("statistic", {"share of fits higher by over 0.5": higher})


STUDIES = {
    "paper": paper,
    "marron_wand": marron_wand,
    "local": local,
    "holdout": holdout,
    "blend": blend,
    "rates": rates,
    "chiu": chiu,
    "thorough": lambda: check("thorough"),
    "refit": lambda: check("refit"),
}


def main(names: list[str]) -> None:
    for folder in ("tables", "figures"):
        (RESULTS / folder).mkdir(parents=True, exist_ok=True)
    for name in names or STUDIES:
        for title, finding in STUDIES[name]():
            if isinstance(finding, Figure):
                figures.save(finding, path := RESULTS / f"figures/{name}-{title}.png")
            else:
                path = RESULTS / f"tables/{name}-{title}.csv"
                tables.tidy(finding).to_csv(path, index=False, float_format="%.4g")
            print(path)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except snpexp.InputError as error:
        sys.exit(str(error))
