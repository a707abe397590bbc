"""A replication package: one zip with a study's store, its code and its report."""

import json
import os
import platform
import re
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w

import snpexp
from snpexp import analysis
from snpexp.errors import InputError
from snpexp.store.audit import Audit
from snpexp.store.growth import grown
from snpexp.store.layout import Layout
from snpexp.store.manifest import KINDS, Entry, Manifest
from snpexp.store.reader import cubes
from snpexp.store.schema import RECORDS, SNP
from snpexp.store.zipped import EXPERIMENT, STORE
from snpexp.study.admission import manifest_of, rehashed
from snpexp.study.design import Study
from snpexp.study.experiment import read_study
from snpexp.study.source import SourceCode

KEPT_RECORDS = ("zarr.json", "messages.log", "stamps")  # the rest belongs to one machine's runs
README = """\
# {title}

This is a replication package of a Monte Carlo study, written by snpexp {version}.

| path | what it is |
| --- | --- |
| `{store}` | The results, as labelled arrays in Zarr. |
| `report/index.html` | Every table and figure on one page. |
| `{experiment}` | The design of the study. Any code of the authors' own lies beside it. |
| `requirements.txt` | The versions of snpexp and its libraries, for Python {python}. |

With those versions installed, this command computes the whole study again and compares it with the
results here:

    snpexp run {experiment} --store again.zarr && snpexp diff {store} again.zarr

`snpexp verify` on the zip itself is quicker: it checks every checksum, and computes a few samples
again. It runs the authors' code only with `--run-code`.
"""


def archive(store: Path, out: Path, experiment: Path | None = None) -> list[str]:
    """Write the zip ``out``, and return notes on what it cannot reproduce."""
    if out.suffix != ".zip" or out.exists() or out.resolve().is_relative_to(store.resolve()):
        raise InputError(f"{out}: --out must name a new .zip file outside the store")
    audit = Audit(Layout.read(store))
    if audit.damaged:
        raise InputError(f"{store} has damaged results. Run the study again first.")
    held = audit.layout.manifest
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if experiment is None:
            experiment = folder / EXPERIMENT
            experiment.write_text(tomli_w.dumps(_experiment(held)), encoding="utf-8")
        study = read_study(experiment)
        try:
            grown(rehashed(held, study), wanted := manifest_of(study))
        except InputError as error:
            raise InputError(f"{store} {error}") from None
        analysis.report(cubes(audit), folder / "report", title=out.stem)
        files = _code(study, experiment)
        facts = {"title": out.stem, "version": snpexp.__version__, "store": STORE}
        facts |= {"experiment": next(iter(files)), "python": platform.python_version()}
        texts = {
            "README.md": README.format(**facts),
            "requirements.txt": _requirements(audit, study),
        }
        files |= {f"{STORE}/{name}": file for name, file in _store_files(audit.layout.path)}
        files |= {file.relative_to(folder).as_posix(): file for file in folder.glob("report/**/*")}
        _write(out, texts, files)
    return list(_shortfalls(audit, wanted))


def _write(out: Path, texts: dict[str, str], files: dict[str, Path]) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.partial")
    try:
        with zipfile.ZipFile(
            partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as package:
            for name, text in texts.items():
                package.writestr(name, text)
            for name, file in files.items():
                package.write(file, name)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def _store_files(store: Path) -> Iterator[tuple[str, Path]]:
    for file in sorted(file for file in store.rglob("*") if file.is_file()):
        parts = file.relative_to(store).parts
        if parts[0] != RECORDS or parts[1] in KEPT_RECORDS:
            yield "/".join(parts), file


def _files(study: Study) -> list[tuple[Path, str]]:
    """The path and text of each file of the user's own."""
    entries = [*study.estimators.values(), *study.rules.values(), *study.losses.values()]
    codes = [truth.code for truth in study.truths.values()]
    codes += [entry.own.code for entry in entries if entry.own]
    return [file for code in codes if isinstance(code, SourceCode) for file in code.files.values()]


def _imported_packages(study: Study) -> set[str]:
    pattern = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)
    return {package for _, text in _files(study) for package in pattern.findall(text)}


def _code(study: Study, experiment: Path) -> dict[str, Path]:
    """The experiment file, and then the files that it names, placed as they lie to each other."""
    paths = [path for path, _ in _files(study)]
    if re.search(r"""["'][/~][^"']*\.py:""", experiment.read_text(encoding="utf-8-sig")):
        raise InputError(f"{experiment} names code by an absolute path, which no other machine has")
    place = experiment.resolve().with_name(EXPERIMENT)
    root = Path(os.path.commonpath([path.parent for path in (place, *paths)]))
    named = {place: experiment} | {path: path for path in paths}
    return {path.relative_to(root).as_posix(): file for path, file in named.items()}


def _experiment(held: Manifest) -> dict[str, Any]:
    """The keys of an experiment file for all that a store holds."""
    file: dict[str, Any] = {"seed": held.seed, "n": held.n, "replicates": held.replicates}
    for kind in KINDS:
        for label, entry in getattr(held, kind).items():
            if entry["source"]:
                raise InputError(
                    f'"{label}" is own code, which a store does not hold. Name the experiment file '
                    "with --experiment."
                )
            if kind != "rules" and label != SNP:
                table = {"name": entry["name"], "label": label}
                table |= entry.get("parameters") or entry.get("settings", {})
                if entry.get("grid"):
                    table["grid"] = {entry["index"]: _searched(held, label)}
                file.setdefault(kind, []).append(_as_sweep(table, entry.get("swept", {})))
    folds = {"holdout": held.shares, "leave_one_out": held.leave_one_out} if held.families else {}
    if SNP not in held.families:
        return file | folds | {"snp": False}
    snp = held.families[SNP]
    file["snp"] = folds | snp["settings"] | {"max_K": "sqrt"}
    if manifest_of(read_study(file)).families[SNP]["searched"] != snp["searched"]:
        file["snp"]["max_K"] = snp["axis"][-1]
    return file


def _searched(held: Manifest, family: str) -> list[Any]:
    """A family's grid, without the values that were removed from it."""
    in_use = {index for cell in held.cells() for index in held.fitted(family, cell)}
    return [index for index in held.families[family]["axis"] if index in in_use]


def _as_sweep(table: Entry, swept: dict[str, float]) -> Entry:
    """A density as a sweep of one point, so that it has the same label and coordinates again."""
    if not swept:
        return table
    point = {name.removeprefix("density_"): value for name, value in swept.items()}
    fixed = {key: value for key, value in table.items() if key not in (*point, "label")}
    # A sweep adds its values to a given label, as they were typed: "mine(df=3)".
    typed = ", ".join(rf"{name}=([-+.e\d]+)" for name in point)
    if labelled := re.fullmatch(rf"(.+)\({typed}\)", table["label"]):
        fixed["label"], *values = labelled.groups()
        point = dict(zip(point, map(json.loads, values), strict=True))
    else:
        fixed["name"] = table["label"].partition("(")[0]  # as it was typed, and so labelled
    return fixed | {"sweep": {name: [value] for name, value in point.items()}}


def _requirements(audit: Audit, study: Study) -> str:
    """The installed versions of snpexp, its dependencies and the libraries that users' code names.

    Those that the store records take the version that wrote it.
    """
    needed = [line for line in metadata.requires("snpexp") or () if "extra ==" not in line]
    names = {re.split(r"[^\w.-]", line)[0] for line in needed}
    providers = metadata.packages_distributions()
    names |= {name for module in _imported_packages(study) for name in providers.get(module, ())}
    versions = {name: metadata.version(name) for name in names}
    for name, written_with in json.loads(audit.layout.attrs["versions"]).items():
        versions[name] = written_with.split(", ")[-1]
    return "".join(f"{name}=={versions[name]}\n" for name in sorted(versions))


def _shortfalls(audit: Audit, wanted: Manifest) -> Iterator[str]:
    held = audit.layout.manifest
    if pending := sum(audit.ledger.counts(cell).pending for cell in audit.ledger.runs):
        yield f"The study is not finished: {pending:,} samples are pending."
    same = all(getattr(held, kind).keys() == getattr(wanted, kind).keys() for kind in KINDS)
    same = same and all(
        entry[key] == wanted.families[label][key]
        for label, entry in held.families.items()
        for key in ("axis", "searched")
    )
    if not (same and (held.n, held.replicates) == (wanted.n, wanted.replicates)):
        yield "The experiment file lists other things than the store holds, so a rerun will differ."
