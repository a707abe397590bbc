"""A study's figures and tables in a folder, with one self-contained page that shows them."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jinja2
import xarray as xr
from matplotlib.figure import Figure

from snpexp import __version__
from snpexp.analysis import figures, tables
from snpexp.analysis.samples import LOSSES, baselines, has_snp, in_memory
from snpexp.analysis.summaries import counts
from snpexp.errors import InputError
from snpexp.study.schema import Status

# The figure of Coppejans and Gallant that shows one sample's curves for each density.
PAPER_FIGURES = {"sv": 2, "orln": 3, "trimodal": 4, "gaussian": 6, "smooth_comb": 7}


class Plot(NamedTuple):
    section: str
    name: str
    caption: str
    draw: Callable[[], Figure]


def write_report(
    cube: xr.Dataset, folder: str | Path, title: str = "study", replicate: int | None = None
) -> list[Path]:
    """Write ``figures/``, ``tables/`` and ``index.html``; return the pictures, then the page.

    The figures of one sample show ``replicate``, by default the first that is finished.
    """
    folder = Path(folder)
    if replicate is not None and replicate not in cube.replicate:
        raise InputError(
            f"the study has replicates 0 to {cube.replicate.size - 1}, not {replicate}"
        )
    cube = in_memory(cube)
    found = tables.tables(cube)
    tables.write_tables(cube, found, folder / "tables", {"csv", "latex"})
    (folder / "figures").mkdir(exist_ok=True)
    sections: dict[str, list[dict[str, str]]] = {}
    pictures = []
    for plot in _plots(cube, replicate):
        try:
            figure = plot.draw()
        except InputError:  # the study holds nothing for this figure
            continue
        pictures.append(png := folder / "figures" / f"{plot.name}.png")
        figures.save(figure, png, png.with_suffix(".pdf"))
        image = base64.b64encode(png.read_bytes()).decode()
        sections.setdefault(plot.section, []).append(plot._asdict() | {"png": image})

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("report.html").render(
        title=title,
        totals={name: int(count) for name, count in counts(cube).sum().items()},
        legend=tables.LEGEND,
        advice=tables.precision_advice(cube),
        tables=found,
        sections=sections,
        provenance=_provenance(cube),
    )
    (folder / "index.html").write_text(page, encoding="utf-8")
    return [*pictures, folder / "index.html"]


def _plots(cube: xr.Dataset, replicate: int | None) -> Iterator[Plot]:
    section, losses = "Overview", tables.usual_losses(cube)
    loss = losses[0]
    yield Plot(
        section, "figure1-densities", "The true densities.", partial(figures.densities, cube)
    )
    if has_snp(cube):
        caption = (
            f"Regret: the {LOSSES[loss]} of each sample over that at the oracle's K, for all n "
            "together. Boxes show quartiles, and whiskers 5% and 95%."
        )
        yield Plot(section, "regret", caption, partial(figures.regret, cube, loss))
        for position, name in enumerate(baselines(cube)):
            caption = f"SNP against {name}: SNP is better below 1. Bars reach two standard errors."
            draw = partial(figures.versus_baseline, cube, name, loss=loss)
            yield Plot(section, f"snp-versus-{_stem(name, position)}", caption, draw)
    for name in (*losses, "hellinger") if cube.n.size > 1 else ():
        caption = f"Mean {LOSSES[name]} against n. The thick grey line has the parametric slope."
        yield Plot(section, f"rates-{name}", caption, partial(figures.rates, cube, name))
    if "chiu" in baselines(cube):
        caption = "Chiu's rule is not consistent where its L1 error grows with n and nH falls."
        yield Plot(section, "chiu", caption, partial(figures.chiu_failure, cube))
    for position, density in enumerate(cube.density.values if has_snp(cube) else []):
        yield from _density_plots(cube, density, _stem(density, position), replicate)


def _density_plots(
    cube: xr.Dataset, density: str, stem: str, replicate: int | None
) -> Iterator[Plot]:
    done = cube.status.sel(density=density) == Status.DONE
    shown = int(done.sum("n").idxmax()) if replicate is None else replicate
    prefix = f"figure{PAPER_FIGURES[density]}" if density in PAPER_FIGURES else "curves"
    caption = (
        f"Replicate {shown}: the MSE and its two estimates, with the choices of K. "
        "CVL and CVH share a noise that is the same at every K, and moves no choice."
    )
    yield Plot(density, f"{prefix}-{stem}", caption, partial(figures.curves, cube, density, shown))
    if density == "trimodal":
        n = int(abs(cube.n - 900).idxmin())  # the paper's size, or the nearest
        caption = f"Replicate {shown}: the fits as K grows, over the true density."
        draw = partial(figures.fits, cube, density, n, shown)
        yield Plot(density, "figure5-trimodal-fits", caption, draw)
    caption = "How often each rule selects each K. Hatched degrees were not searched."
    yield Plot(density, f"selected-{stem}", caption, partial(figures.selection_map, cube, density))
    caption = (
        "Means over the replicates, with bands from 10% to 90%. CVL and CVH include M₃ and the "
        "control variate. Where they are near or below zero they leave the plot."
    )
    yield Plot(density, f"bands-{stem}", caption, partial(figures.curve_bands, cube, density))


def _stem(label: str, position: int) -> str:
    """A file name for ``label``. One that loses characters gains its position, to stay unique."""
    plain = re.sub(r"[^a-z0-9_]+", "-", label.lower())[:60].strip("-")
    return plain if plain == label else f"{plain}-{position + 1}"


def _provenance(cube: xr.Dataset) -> dict[str, str]:
    """The store's attributes, with the design and the versions spread out, an entry a row."""
    rows: dict[str, object] = {}
    for key, value in cube.attrs.items():
        is_object = isinstance(value, str) and value.startswith("{")
        rows |= (
            {f"{key}: {k}": v for k, v in json.loads(value).items()} if is_object else {key: value}
        )
    rows["report written by"] = f"snpexp {__version__}"
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in rows.items()}
