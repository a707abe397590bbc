"""The messages of failed measurements, which a store keeps in a journal."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from snpexp.store import journal
from snpexp.store.audit import Audit
from snpexp.store.block import Results
from snpexp.store.layout import Layout
from snpexp.store.schema import RECORDS, Status

MESSAGES = Path(RECORDS, "messages.log")


class Failure(NamedTuple):
    """The replicates of one cell on which something ended with the same message.

    ``estimator`` is an estimator's label, or says which rule or loss failed on which estimator.
    """

    density: str
    n: int
    estimator: str
    status: Status
    message: str
    replicates: list[int]


def record(store: Path, batch: Iterable[Results]) -> None:
    groups: dict[tuple[object, ...], dict[int, None]] = defaultdict(dict)
    for results in batch:
        for replicate, message in results.messages:
            groups[*results.cell, str(results.measurement), message][replicate] = None
    journal.append(store / MESSAGES, [[*key, list(found)] for key, found in groups.items()])


def failures(store: str | os.PathLike[str] | Audit) -> list[Failure]:
    """Every failure that still stands, and every baseline without an answer, with its message.

    Parameters
    ----------
    store
        The path of the store.

    Examples
    --------
    >>> print(failures("results/study.zarr")[0].message)
    """
    audit = store if isinstance(store, Audit) else Audit(Layout.read(Path(store)))
    messages: dict[tuple[str, int, str, int], str] = {}
    for density, n, name, message, replicates in journal.read(audit.layout.path / MESSAGES):
        messages |= dict.fromkeys(((density, n, name, r) for r in replicates), message)
    groups: dict[tuple[str, int, str, Status, str], set[int]] = defaultdict(set)
    for cell, runs in audit.ledger.runs.items():
        for measurement, place in audit.layout.slots.places.items():
            worst = runs.codes[:, place.slots].max(axis=1)
            for code in map(Status, np.unique(worst[worst > Status.DONE])):
                if code == Status.NO_ANSWER and measurement.kind == "rule":
                    continue
                key = (*cell, str(measurement))
                for replicate in runs.replicates(worst == code).tolist():
                    message = messages.get((*key, replicate), "(the message is lost)")
                    groups[*key, code, message].add(replicate)
    return [Failure(*key, sorted(replicates)) for key, replicates in groups.items()]
