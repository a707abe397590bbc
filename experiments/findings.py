"""The tables and pictures behind results/README.md.  Run: python findings.py [STUDY ...]

Each study is read from results/STUDY.zarr, where `snpexp run STUDY.toml` puts it. The checks
`thorough` and `refit` need `paper` too.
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
PROMINENCE = 0.02  # that a mode must have; the trimodal's middle one stands 0.06 above its valleys

Findings = Iterator[tuple[str, xr.Dataset | Figure]]


@cache
def study(name: str) -> xr.Dataset:
    return snpexp.open_results(RESULTS / f"{name}.zarr").load()


def comparisons(cube: xr.Dataset) -> Findings:
    """Claims 1 to 4, for any study with SNP and the kernel baselines."""
    rules = ["last_drop", "cvl_drop", "bic"]
    yield "last_drop", analysis.agreement(cube, "mse_drop").sel(rule=rules)
    yield "largest_drop", largest_drop(cube)
    yield "versus_oracle_K", analysis.agreement(cube, "oracle").sel(rule=RULES)
    yield "mean_K", analysis.mean_degree(cube)
    yield "at_max_K", analysis.at_max_K(cube)
    yield "mse", analysis.mean_loss(cube)
    for versus in ("oracle", "cvh", "best", "lscv"):
        yield f"mse_over_{versus}", analysis.loss_ratio(cube, versus=versus)
    yield "mse_over_cvh_pooled", over_densities(analysis.loss_ratio(cube, versus="cvh"))
    yield "regret", figures.regret(cube)
    yield "snp-versus-best", figures.versus_baseline(cube)


def over_densities(summary: xr.Dataset) -> xr.Dataset:
    """The mean of a summary over the densities, whose samples are independent."""
    se = (summary.se**2).sum("density") ** 0.5 / summary.density.size
    return montecarlo.estimates(
        summary.estimate.mean("density"), se, summary.replicates.sum("density")
    )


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
    yield from comparisons(cube)
    yield "gaussian_K0", analysis.selection_frequency(cube).sel(density=["gaussian"], K=[0])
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
    yield from comparisons(study("marron_wand"))


def rates() -> Findings:
    cube = study("rates")
    yield "slopes", analysis.rates(cube).sel(estimator=["oracle", "cvh", "bic"])
    yield "hellinger", analysis.mean_loss(cube, "hellinger").sel(estimator=["oracle", "cvh", "bic"])
    yield "consistency", analysis.consistency_ratio(cube)
    yield "at_max_K", analysis.at_max_K(cube).sel(rule=["oracle", "cvh"])
    yield "gaussian_K0", analysis.selection_frequency(cube).sel(density=["gaussian"], K=[0])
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
    usual = study("paper").sel(n=other.n, replicate=other.replicate, K=other.K)

    def pooled(values: xr.DataArray) -> xr.DataArray:
        renamed = values.rename(replicate="draw")
        return renamed.stack(replicate=["density", "n", "draw"], create_index=False)

    new, old = (pooled(analysis.sample_degrees(cube)) for cube in (other, usual))
    yield "same_K", montecarlo.frequency(new == old, new)
    new, old = (pooled(analysis.sample_losses(cube)) for cube in (other, usual))
    yield "mse_ratio", montecarlo.mean(new / old)
    gain = other.loglik - usual.loglik
    higher = montecarlo.mean(pooled((gain > 0.5).where(gain.notnull()).mean("K")))
    yield "higher_loglik", stack("statistic", {"share of fits higher by over 0.5": higher})


STUDIES = {
    "paper": paper,
    "marron_wand": marron_wand,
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
