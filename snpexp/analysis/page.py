"""A study's figures and tables in a folder, with one self-contained page that shows them."""

import base64
import contextlib
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from snpexp import __version__
from snpexp.analysis import tables
from snpexp.analysis.names import file_stems
from snpexp.analysis.notes import notes
from snpexp.analysis.results import Cube, Results
from snpexp.analysis.summaries import counts
from snpexp.analysis.tables.catalogue import tabled_losses
from snpexp.analysis.tables.files import make_folder
from snpexp.errors import InputError


class Report(NamedTuple):
    """What ``report`` wrote: the page, each figure's PNG, and why any other was not drawn."""

    page: Path
    figures: list[Path]
    left_out: list[str]


def report(
    cube: Cube,
    folder: str | Path,
    title: str = "study",
    replicate: int | None = None,
    *,
    loss: str | None = None,
    estimators: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
    all_figures: bool = False,
) -> Report:
    """Write ``figures/``, ``tables/`` and ``index.html`` into ``folder``.

    Parameters
    ----------
    cube
        The results.
    folder
        Where to write. It is made if need be.
    title
        The page's heading.
    replicate
        The sample in the figures of one sample: by default, the first that is finished.
    loss
        The loss to compare by: by default the MSE, with the means of those that the study added.
    estimators
        The estimators to show, in their order: by default, all.
    names
        Names for people, by the label of an estimator, family, density or loss.
    all_figures
        Whether to draw every density at every n, even if the study is large.

    Examples
    --------
    >>> report(cube, "paper", estimators=["cvh", "best"], names={"cvh": "Hold-out CV"})
    """
    import jinja2

    results, folder = Results.of(cube, estimators, names), Path(folder)
    replicates = results.root.replicate.values
    if replicate is not None and replicate not in replicates:
        raise InputError(
            f"the study has replicates {replicates.min()} to {replicates.max()}, not {replicate}"
        )
    losses, found = tabled_losses(results, loss), tables.tables(results, loss)
    tables.write_tables(results, found, make_folder(folder) / "tables", {"csv", "latex"}, loss)
    drawn, left_out = _draw(results, losses, replicate, all_figures, folder / "figures")
    sections: dict[str, list[_Picture]] = {}
    for picture in drawn:
        sections.setdefault(picture.section, []).append(picture)

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("page.html").render(
        title=title,
        totals={name: int(count) for name, count in counts(results).sum().items()},
        notes=notes(results, losses),
        advice=tables.precision_advice(results, loss),
        tables=[(table, table.for_people(results)) for table in found],
        sections=sections,
        left_out=left_out,
        names={label: results.name("estimator", label) for label in results.shown},
        provenance=_provenance(results.root.attrs),
    )
    (folder / "index.html").write_text(page, encoding="utf-8")
    return Report(folder / "index.html", [picture.path for picture in drawn], left_out)


class _Picture(NamedTuple):
    section: str
    title: str
    caption: str
    path: Path

    def embedded(self) -> str:
        """The PNG in base 64, with a palette of 256 colours, at a third of the size."""
        from PIL import Image

        with Image.open(self.path) as image, io.BytesIO() as small:
            image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(small, "png")
            return base64.b64encode(small.getvalue()).decode()


def _draw(
    results: Results, losses: list[str], replicate: int | None, every: bool, folder: Path
) -> tuple[list[_Picture], list[str]]:
    """Save each figure that applies, and say why the others do not."""
    from snpexp.analysis.figures import gallery, save  # summaries need no Matplotlib or Numba

    entries = list(gallery.gallery(results, losses, replicate, every))
    plots = [entry for entry in entries if isinstance(entry, gallery.Plot)]
    make_folder(folder)
    drawn = []
    for plot, stem in zip(plots, file_stems(plot.name.lower() for plot in plots), strict=True):
        save(plot.draw(), folder / f"{stem}.png", folder / f"{stem}.pdf")
        drawn.append(_Picture(plot.section, plot.title, plot.caption, folder / f"{stem}.png"))
    return drawn, [f"{e.name}: {e.reason}" for e in entries if isinstance(e, gallery.LeftOut)]


def _provenance(attributes: Mapping[str, Any]) -> dict[str, str]:
    """The attributes and the design, with a row for each density, family and the like."""
    facts = dict(attributes)
    for key in ("design", "versions"):
        with contextlib.suppress(KeyError):
            facts[key] = json.loads(facts[key])
    facts |= facts.pop("design", {})
    for key in ("densities", "families", "baselines", "rules", "losses"):
        if isinstance(facts.get(key), dict):
            facts |= {f"{key}: {label}": entry for label, entry in facts.pop(key).items()}
    facts["report written by"] = f"snpexp {__version__}"
    return {key: _plain(value) or "built in" for key, value in facts.items()}


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({_plain(item)})" if isinstance(item, dict | list) else f"{key} = {item}"
            for key, item in value.items()
            if item not in (None, {}) and key != "searched"  # a long table, which the maps show
        )
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
