"""Is the last drop of the MSE curve where EMM's efficiency levels off?  Run: python emm.py

Nothing is simulated: each SNP score comes from the fit to the true density itself, by quadrature.
The table goes to results/tables/emm.csv, and the picture to results/figures/emm.png.
"""

from pathlib import Path

import pandas as pd

from snpexp import emm
from snpexp.analysis.figures import save, style
from snpexp.analysis.names import DENSITIES
from snpexp.selection.rules import last_drop

MAX_K = 24


@style.styled
def main() -> None:
    tables = {}
    axes = style.panels([DENSITIES[model] for model in emm.MODELS], None, height=2.6)
    for ax, model in zip(axes, emm.MODELS, strict=True):
        found = emm.efficiency(model, MAX_K)
        table = found.efficiency.to_pandas()
        for name in table:
            look = style.series(int(name[-1]) - 1)
            ax.plot(table[name], label=rf"Efficiency for $\rho_{name[-1]}$", **look)
        ax.plot(found.mse / found.mse[0], color="0.75", linewidth=2, label="MSE / that at K = 0")
        drop = int(last_drop(found.mse.values))
        ax.axvline(drop, color=style.GREY, linestyle=":", label="Last drop")
        style.degree_axis(ax.xaxis)
        tables[model] = table.assign(mse=found.mse.values)
        print(f"\n{model}: the MSE's last drop is at K = {drop}\n{tables[model].round(4)}")
    for folder in ("tables", "figures"):
        Path("results", folder).mkdir(parents=True, exist_ok=True)
    pd.concat(tables, names=["model"]).to_csv("results/tables/emm.csv", float_format="%.4g")
    save(style.finish(axes, "K", "Share"), "results/figures/emm.png")


if __name__ == "__main__":
    main()
