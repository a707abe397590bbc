"""Applying the rules to stored curves. It takes microseconds, so the store's writer does it."""

import signal
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product

import numpy as np

from snpexp.selection.rules import CURVES, ORACLE, RULES, Curves, choose
from snpexp.store.block import Block, Results, blocks_of
from snpexp.store.schema import Status
from snpexp.store.slots import ONLY_INDEX, Codes, Mask, Measurement
from snpexp.store.writer import Writer
from snpexp.study.assembly import Measured, results
from snpexp.study.design import Study
from snpexp.study.randomness import call_seeded


def choices(study: Study, block: Block) -> list[Results]:
    """The choices that a block lacks and has the curves for."""
    codes = block.claimed()
    return choices_in(study, block, codes, block.listed[:, None] & block.slots.lacking(codes))


def choices_in(study: Study, block: Block, codes: Codes, wanted: Mask) -> list[Results]:
    """The choices in the ``wanted`` slots of a block whose results are ``codes``."""
    manifest = block.layout.manifest
    found: dict[Measurement, dict[int, Measured]] = defaultdict(dict)
    for family, share in product(manifest.families, manifest.shares):
        measurements = [Measurement(family, "rule", rule, share) for rule in manifest.rules]
        slots = [block.layout.slots.places[measurement].slots.start for measurement in measurements]
        todo = wanted[:, slots] & block.slots.ready(codes, family, share)[:, None]
        if not todo.any():
            continue
        searched = manifest.searched(family, block.cell, share)
        index, curves = np.array(searched), _curves(block, family, share, searched)
        for row in np.flatnonzero(todo.any(axis=1)):
            replicate = int(block.replicates[row])
            known = {name: curve[row] for name, curve in curves.items()}
            truthful = Curves(block.cell.n, index, {"risk": known.pop("risk")})
            observable = Curves(block.cell.n, index, known)
            for column in np.flatnonzero(todo[row]):
                measurement = measurements[column]
                seen = truthful if measurement.label == ORACLE else observable
                key = (study.seed, *block.cell, replicate, *measurement)
                found[measurement][replicate] = _choice(study, measurement, seen, key)
    return [results(block.cell, by_replicate) for by_replicate in found.values()]


def _curves(
    block: Block, family: str, share: float, searched: list[float]
) -> dict[str, np.ndarray]:
    values = block.values(Measurement(family, "fit"))
    values |= block.values(Measurement(family, "folds", "", share))
    axis = block.layout.manifest.families[family]["axis"]
    positions = [axis.index(index) for index in searched]
    return {name: values[name][:, positions] for name in (*CURVES, "risk") if name in values}


def _choice(study: Study, measurement: Measurement, curves: Curves, key: tuple) -> Measured:
    try:
        if measurement.label in RULES:
            position = choose(RULES[measurement.label], curves)
        else:
            own = study.rules[measurement.label].own
            assert own
            with _interruptible(measurement, study.timeout):
                position = call_seeded(key, lambda: choose(own, curves))
    except (Exception, SystemExit):
        return Measured(measurement, ONLY_INDEX, Status.FAILED, {}, traceback.format_exc())
    if position is None:
        return Measured(measurement, ONLY_INDEX, Status.NO_ANSWER, {})
    return Measured(measurement, ONLY_INDEX, Status.DONE, {"selected": [curves["index"][position]]})


@contextmanager
def _interruptible(rule: Measurement, timeout: float | None) -> Iterator[None]:
    """Let Ctrl-C, SIGTERM and the ``timeout`` end a user's rule, which runs in the driver."""

    def stop(number: int, _: object) -> None:
        if number == signal.SIGALRM:
            raise TimeoutError(f"the rule timed out after {timeout:g} s")
        print(f"Stopped in {rule}.", file=sys.stderr)
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    signals = [signal.SIGINT, signal.SIGTERM, *([signal.SIGALRM] if timeout else [])]
    previous = {number: signal.signal(number, stop) for number in signals}
    try:
        if timeout:
            signal.setitimer(signal.ITIMER_REAL, timeout)
        yield
    finally:
        if timeout:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)


def catch_up(study: Study, writer: Writer) -> None:
    """Make every choice that the store lacks and has the curves for."""
    ledger, any_made = writer.ledger, False
    for cell, runs in ledger.runs.items():
        lacking = ledger.lacking(cell)[:, ledger.slots.of_rules].any(axis=1)
        begun = runs.codes.max(axis=1) > 0
        for block in blocks_of(writer.layout, cell, runs.replicates(lacking & begun)):
            any_made |= writer.follow_up(block, partial(choices, study))
    if any_made:
        writer.check()
