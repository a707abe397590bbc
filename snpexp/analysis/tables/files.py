"""Tables on disk."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd

from snpexp.analysis import curves, names, papers, summaries
from snpexp.analysis.notes import notes
from snpexp.analysis.results import Results
from snpexp.analysis.tables import latex
from snpexp.analysis.tables.catalogue import shown, stem_of, tabled_losses
from snpexp.analysis.tables.table import Table, tidy
from snpexp.errors import InputError

FORMULA = ("=", "+", "-", "@", "\t", "\r")  # how a spreadsheet's formula may start


def make_folder(folder: Path) -> Path:
    """Make ``folder``, unless a file or a store is in its way."""
    for place in (folder, *folder.resolve().parents):
        if place.is_file() or (place / "zarr.json").exists():
            raise InputError(f"cannot write to {folder}: {place} is a file or a store")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def to_csv(data: pd.DataFrame) -> str:
    """``data`` as CSV, where a quote keeps a spreadsheet from running a label as a formula."""

    def as_text(label: object) -> object:
        return f"'{label}" if isinstance(label, str) and label.startswith(FORMULA) else label

    texts = data.select_dtypes(exclude="number")
    safe = {name: each.map({v: as_text(v) for v in each.unique()}) for name, each in texts.items()}
    return data.assign(**safe).rename(columns=as_text).to_csv(index=False)


def _details(results: Results, loss: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The summaries that are too long to print."""
    yield "paired_difference", tidy(shown(results, summaries.paired_difference(results, loss)))
    for label, family in results.families.items():
        if results.shown_rules(family):
            stem = stem_of(family)
            yield f"{stem}cv_bias", tidy(curves.cv_bias(results, label))
            yield f"{stem}agreement", tidy(papers.agreement(results, family=label))
            yield f"{stem}mean_curves", tidy(curves.mean_curves(results, (), label))


def write_tables(
    results: Results,
    found: Sequence[Table],
    folder: Path,
    formats: Collection[str],
    loss: str | None = None,
) -> None:
    """Write ``found`` as "csv" and "latex"; ``all_tables.tex`` is a document that inputs them."""
    losses, files = tabled_losses(results, loss), {}
    make_folder(folder)
    if "csv" in formats:
        frames = [*((table.name, table.data) for table in found), *_details(results, losses[0])]
        stems = names.file_stems(name for name, _ in frames)
        for stem, (_, frame) in zip(stems, frames, strict=True):
            files[f"{stem}.csv"] = to_csv(frame)
    if "latex" in formats:
        files |= {f"{table.name}.tex": latex.latex(table, results) for table in found}
        files["all_tables.tex"] = latex.document(found, notes(results, losses))
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
