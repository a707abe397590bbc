"""How do EMM's estimates and intervals depend on K in samples?  Run: python emm_samples.py

SNP is fitted to the data themselves, as in the paper, at fixed degrees and at each rule's choice.
It writes results/tables/emm-samples.csv and results/figures/emm-samples.png.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from rich.progress import track
from scipy.optimize import minimize
from scipy.special import ndtri

import snpexp
from snpexp import emm
from snpexp.analysis import montecarlo
from snpexp.analysis.figures import save, style
from snpexp.analysis.names import DENSITIES, ESTIMATORS

SEED, N, REPLICATES, DRAWS = 15, 1000, 150, 20_000
DEGREES = [2, 4, 6, 8, 12, 16]
RULES = ["bic", "last_drop", "cvh"]
SYMBOLS = {"rho1": r"$\rho_1$", "rho2": r"$\rho_2$", "rho3": r"$\rho_3$"}


def sv(rho, size, rng):
    return rho[0] + np.exp(rho[1] + rho[2] * rng.normal(size=size)) * rng.normal(size=size)


def orln(rho, size, rng):
    """The second largest of 100 lognormal values, above which lies a Beta(2, 99) share."""
    return np.exp(rho[0] - rho[1] * ndtri(rng.beta(2, 99, size)))


MODELS = {"sv": (sv, [0, -0.5, 0.3]), "orln": (orln, [-2.5, 0.8])}  # each with a start


def truth(model):
    return np.array(list(emm.MODELS[model].rho.values()))


def maximum_likelihood(model, x):
    family, names = emm.MODELS[model]

    def cost(rho):
        return -np.log(family(**dict(zip(names, rho, strict=True))).pdf(x)).mean()

    return minimize(cost, truth(model), bounds=[(r - 0.4, r + 0.4) for r in truth(model)]).x


def replicate(model, number):
    """One sample's errors and intervals at each choice of K, on ``choice`` and ``parameter``."""
    (simulate, start), rho = MODELS[model], truth(model)
    x = simulate(rho, N, np.random.default_rng([SEED, number]))
    selected = snpexp.select(x, DEGREES[-1], leave_one_out="off").selected_K
    # A lower degree than the first would not identify the volatility model.
    choices = {str(K): K for K in DEGREES}
    choices |= {rule: max(int(selected.sel(rule=rule)), DEGREES[0]) for rule in RULES}
    at_degree = {
        K: emm.estimate(x, simulate, start, K, DRAWS, number, transform=False)
        for K in set(choices.values())
    }
    results = {label: at_degree[K] for label, K in choices.items()}
    results["default"] = emm.estimate(x, simulate, start, draws=DRAWS, seed=number)
    low, high = np.stack([result.interval() for result in results.values()], axis=1)
    both = ("choice", "parameter")
    return xr.Dataset(
        {
            "error": (both, [result.parameters - rho for result in results.values()]),
            "covered": (both, 1.0 * ((low <= rho) & (rho <= high))),
            "rejected": ("choice", [float(result.p_value < 0.05) for result in results.values()]),
            "K": ("choice", [result.K for result in results.values()]),
            "likelihood_error": ("parameter", maximum_likelihood(model, x) - rho),
        },
        coords={"choice": list(results), "parameter": list(emm.MODELS[model].rho)},
    )


def rmse_ratio(error, other):
    """The ratio of two root mean squared errors, with the delta method's error."""
    squared = montecarlo.ratio_of_means(error**2, other**2)
    root = squared.estimate**0.5
    return squared.assign(estimate=root, se=squared.se / (2 * root))


def summarise(samples):
    """A row for each choice and parameter, with a Monte Carlo error beside each figure."""
    measures = {
        "K": montecarlo.mean(samples.K),
        "rmse": rmse_ratio(samples.error, xr.ones_like(samples.error)),
        "rmse_over_ml": rmse_ratio(samples.error, samples.likelihood_error),
        "coverage": montecarlo.mean(samples.covered),
        "J_rejects": montecarlo.mean(samples.rejected),
    }
    columns = {}
    for name, measure in measures.items():
        columns |= {name: measure.estimate, f"{name}_se": measure.se}
    return xr.Dataset(columns).to_dataframe(["choice", "parameter"])


@style.styled
def figure(tables):
    """Fixed degrees as lines, and each rule to their right. Bars reach two standard errors."""
    measures = {"rmse_over_ml": ("RMSE over ML's", 1.0), "coverage": ("coverage at 95%", 0.95)}
    cells = [(measure, model) for measure in measures for model in tables]
    titles = [f"{DENSITIES[model]}: {measures[measure][0]}" for measure, model in cells]
    axes = style.panels(titles, None, columns=2)
    others = [*(ESTIMATORS[rule] for rule in RULES), "Default"]
    places = [*DEGREES, *(DEGREES[-1] + 4.5 * np.arange(1, len(others) + 1))]
    for ax, (measure, model) in zip(axes, cells, strict=True):
        for name, rows in tables[model].groupby("parameter"):
            position = list(SYMBOLS).index(name)
            look, at = style.series(position), np.add(places, 0.35 * (position - 1))
            values, errors = rows[measure].to_numpy(), rows[f"{measure}_se"].to_numpy()
            ax.errorbar(at, values, 2 * errors, elinewidth=0.6, **look | {"linestyle": ""})
            ax.plot(at[: len(DEGREES)], values[: len(DEGREES)], label=SYMBOLS[name], **look)
        ax.axhline(measures[measure][1], color=style.GREY, linewidth=0.6, zorder=0)
        ax.set_xticks(places, [*map(str, DEGREES), *(rule.replace(" ", "\n") for rule in others)])
    return style.finish(axes, "K, or the rule that chooses it", "")


def main():
    tables = {}
    for model in MODELS:
        samples = [replicate(model, number) for number in track(range(REPLICATES), model)]
        tables[model] = summarise(xr.concat(samples, "replicate"))
        print(f"\n{model}\n{tables[model].round(3).to_string()}")
    for folder in ("tables", "figures"):
        Path("results", folder).mkdir(parents=True, exist_ok=True)
    table = pd.concat(tables, names=["model"])
    table.to_csv("results/tables/emm-samples.csv", float_format="%.4g")
    save(figure(tables), "results/figures/emm-samples.png")


if __name__ == "__main__":
    main()
