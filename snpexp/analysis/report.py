"""A study's figures and tables in a folder, with one self-contained page that shows them."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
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
        for name, stem in _stems(baselines(cube)).items():
            caption = f"SNP against {name}: SNP is better below 1. Bars reach two standard errors."
            draw = partial(figures.versus_baseline, cube, name, loss=loss)
            yield Plot(section, f"snp-versus-{stem}", caption, draw)
    for name in (*losses, "hellinger") if cube.n.size > 1 else ():
        caption = f"Mean {LOSSES[name]} against n. The thick grey line has the parametric slope."
        yield Plot(section, f"rates-{name}", caption, partial(figures.rates, cube, name))
    if "chiu" in baselines(cube):
        caption = "Chiu's rule is not consistent where its L1 error grows with n and nH falls."
        yield Plot(section, "chiu", caption, partial(figures.chiu_failure, cube))
    for density, stem in _stems(cube.density.values if has_snp(cube) else []).items():
        yield from _density_plots(cube, density, stem, replicate)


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


def _stems(labels: Iterable[str]) -> dict[str, str]:
    """A file name for each label, with its position added if an earlier one has that name."""
    stems: dict[str, str] = {}
    for position, label in enumerate(labels, 1):
        plain = re.sub(r"[^a-z0-9_]+", "-", label.lower())[:60].strip("-")
        stems[label] = f"{plain}--{position}" if plain in stems.values() else plain
    return stems


def _provenance(cube: xr.Dataset) -> dict[str, str]:
    """The store's attributes and design, with a row for each density and baseline."""
    facts = dict(cube.attrs)
    facts |= json.loads(facts.pop("design", "{}"))
    for key in ("densities", "baselines"):
        facts |= {f"{key}: {name}": entry for name, entry in facts.pop(key, {}).items()}
    facts["versions"] = json.loads(facts.pop("versions", "{}"))
    facts["report written by"] = f"snpexp {__version__}"
    return {key: _plain(value) for key, value in facts.items()}


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({_plain(item)})" if isinstance(item, dict | list) else f"{key} = {item}"
            for key, item in value.items()
            if item not in (None, {})
        )
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
