"""A referee's check of a store: every checksum, and some of its samples computed again."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from snpexp.execution.replay import compare, stored_needs
from snpexp.store.audit import Audit
from snpexp.store.block import blocks_of
from snpexp.store.chunks import DamagedChunk, chunk_name, encode, unpack
from snpexp.store.layout import Layout
from snpexp.store.manifest import Cell
from snpexp.store.schema import Status, constants
from snpexp.study.repeat import OWN_CODE, repeatable_study
from snpexp.study.sample import Sample
from snpexp.wording import sample_name


class Verdict(NamedTuple):
    """``faults`` has a line for each disagreement, and ``left_out`` a reason by label."""

    samples: int
    recomputed: int
    faults: list[str]
    left_out: dict[str, str]

    @property
    def has_unrun_code(self) -> bool:
        return OWN_CODE in self.left_out.values()


def verify(layout: Layout, count: int, seed: int, experiment: Path | None = None) -> Verdict:
    """Check a store, and compute ``count`` samples again. Users' code is that of ``experiment``."""
    audit, manifest = Audit(layout), layout.manifest
    faults = list(_damaged_constants(layout))
    if audit.damaged:
        faults.append(f"the store has {audit.damage}, or was edited")
    stored = {cell: runs.codes.any(axis=1) for cell, runs in audit.ledger.runs.items()}
    samples = sum(int(audit.ledger.runs[cell].lengths[stored[cell]].sum()) for cell in stored)
    if not count:
        return Verdict(samples, 0, faults, {})

    own = [label for label, entry in manifest.densities.items() if entry["source"]]
    skipped = dict.fromkeys([] if experiment else own, OWN_CODE)
    densities = [label for label in manifest.densities if label not in skipped]
    study, left_out = repeatable_study(layout, densities, experiment)
    recomputed = 0
    for cell, replicate in _chosen(audit, densities, count, np.random.default_rng(seed)):
        (block,) = blocks_of(layout, cell, np.array([replicate]))
        if needs := stored_needs(study, block, replicate):
            with threadpool_limits(1):
                comparisons = compare(Sample(study, cell, replicate), block, needs, with_rules=True)
            recomputed += 1
            names = (str(c.measurement) or "the sample" for c in comparisons if not c.agrees)
            if differing := ", ".join(dict.fromkeys(names)):
                where = sample_name(*cell, replicate)
                faults.append(f"{where} gives other results for {differing}")
    return Verdict(samples, recomputed, faults, skipped | left_out)


def _damaged_constants(layout: Layout) -> Iterator[str]:
    """The coordinates and the like must hold just what the design says."""
    for path, variable, values in constants(layout.manifest):
        if node := layout.nodes.get(path):
            name = chunk_name(node["chunk_key_encoding"]["name"], (0,) * values.ndim)
            file = layout.path / path / name
            try:
                sound = file.is_file() and unpack(file.read_bytes()) == unpack(
                    encode(values, variable.dtype)
                )
            except DamagedChunk:
                sound = False
            if not sound:
                yield f"the chunk of {path} is damaged, missing or edited"


def _chosen(
    audit: Audit, densities: list[str], count: int, rng: np.random.Generator
) -> Iterator[tuple[Cell, int]]:
    """Finished samples, each as likely as any other. A crash or a timeout is not repeated."""
    cells = {
        cell: runs.replicates(_repeatable(runs.codes))
        for cell, runs in audit.ledger.runs.items()
        if cell.density in densities
    }
    total = sum(replicates.size for replicates in cells.values())
    chosen = np.sort(rng.choice(total, min(count, total), replace=False))
    for cell, replicates in cells.items():
        yield from ((cell, int(replicates[k])) for k in chosen if 0 <= k < replicates.size)
        chosen -= replicates.size


def _repeatable(codes: np.ndarray) -> np.ndarray:
    done = (codes[:, 1:] == Status.DONE).any(axis=1)
    return done & ~np.isin(codes, (Status.FAILED, Status.CRASHED)).any(axis=1)
