"""Kill runs at random moments, and check that the store never loses or invents a result.

    python -m benchmarks.faults --kills 100

Each cycle grows one store through the stages below, striking the runs on the way, then lets a
last run finish it. Every check reads the store with plain xarray, and compares it bit for bit
with an uninterrupted run.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import xarray as xr

FIRST = {"densities": ["bimodal"], "n": [60], "replicates": 100, "baselines": ["lscv"], "max_K": 3}
GROWTH = [
    {},
    {"n": [60, 40]},
    {"baselines": ["scott", "lscv"]},
    {"max_K": 4},
    {"losses": [{"name": "quantile", "p": 0.1}]},
    {"densities": ["sv", "bimodal"], "replicates": 130},
]
LAST = {key: value for change in [FIRST, *GROWTH] for key, value in change.items()}
BLOWS = ["kill the driver", "kill everything", "kill a worker", "SIGTERM", "Ctrl-C"]
GROWTH_SECONDS = 0.3  # about what a growth of this store takes, from its first write


def start(design: dict, store: Path) -> subprocess.Popen:
    file = store.with_suffix(".toml")
    lines = (
        f"{key} = {json.dumps(value)}".replace("max_K", "snp.max_K").replace('":', '" =')
        for key, value in design.items()
    )
    file.write_text("\n".join(lines))
    command = [sys.executable, "-m", "snpexp", "run", file, "--store", store, "--workers", "1"]
    with store.with_suffix(".log").open("w") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)


def finish(design: dict, store: Path) -> xr.Dataset:
    assert start(design, store).wait() == 0, store.with_suffix(".log").read_text()
    return read(store)


def read(store: Path) -> xr.Dataset:
    with warnings.catch_warnings(action="error"):
        return xr.open_zarr(store, chunks=None).load()


def wait_for_a_write(run: subprocess.Popen, folders: str, store: Path) -> None:
    def times() -> list[int]:
        return [folder.stat().st_mtime_ns for folder in store.glob(folders)]

    before = times()
    while run.poll() is None and times() == before:
        time.sleep(0.002)


def strike(run: subprocess.Popen, blow: str) -> None:
    if blow == "kill a worker":
        for fork_server in psutil.Process(run.pid).children():
            for worker in fork_server.children():
                worker.kill()
    elif blow in ("kill everything", "Ctrl-C"):
        os.killpg(run.pid, signal.SIGINT if blow == "Ctrl-C" else signal.SIGKILL)
    else:
        run.send_signal(signal.SIGTERM if blow == "SIGTERM" else signal.SIGKILL)


def check(cube: xr.Dataset, earlier: xr.Dataset | None, references: dict) -> None:
    reference = references[cube.sizes["K"] - 1].sel(cube.coords)
    done = cube.status == 1
    assert (cube.status <= 1).all(), "a kill was blamed on a sample"
    for name, values in cube.data_vars.items():
        shown = values != 0 if "status" in str(name) else values.notnull()
        xr.testing.assert_equal(values.where(done | shown), reference[name].where(done | shown))
    for name in ("mse", "baseline_mse") if earlier else ():
        kept = cube[name].sel(earlier[name].coords).where(earlier[name].notnull())
        xr.testing.assert_equal(kept, earlier[name])


def cycle(store: Path, kills: int, rng: random.Random, references: dict, tally: Counter) -> None:
    design, cube = dict(FIRST), None
    for change in GROWTH:
        design |= change
        # The first blow at a stage aims at its growth, and the second at its results.
        for growing in (True, False) if change else (False, False):
            if tally["kills"] >= kills:
                break
            shape = (store / "zarr.json").read_bytes() if store.exists() else None
            run = start(design, store)
            blow = rng.choice(BLOWS[:2] + BLOWS[3:] if growing else BLOWS)
            wait_for_a_write(run, "*/" if growing else "sample_m3/", store)
            time.sleep(rng.uniform(0, GROWTH_SECONDS if growing else 4) * rng.random())
            if run.poll() is None:
                with suppress(ProcessLookupError, psutil.NoSuchProcess):
                    strike(run, blow)
                tally.update(["kills", blow])
            code, log = run.wait(timeout=300), store.with_suffix(".log").read_text()
            assert code in ((0,) if blow == "kill a worker" else (0, 130, -9, -15, -2)), log
            # Python itself reports a Ctrl-C that lands in a finaliser.
            assert log.count("Traceback") <= log.count("Exception ignored"), log
            tally["before a growth's commit"] += (
                growing and shape == (store / "zarr.json").read_bytes()
            )
            cube, earlier = read(store), cube
            check(cube, earlier, references)
    xr.testing.assert_identical(
        finish(LAST, store).sortby("baseline"), references[4].sortby("baseline")
    )
    tally["stores finished"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, tally = random.Random(options.seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        references = {K: finish(LAST | {"max_K": K}, Path(folder, f"K{K}.zarr")) for K in (3, 4)}
        while tally["kills"] < options.kills:
            store = Path(folder, f"{tally['stores finished']}.zarr")
            cycle(store, options.kills, rng, references, tally)
            print(", ".join(f"{what}: {count}" for what, count in tally.items()), flush=True)
    print("Every store opened after every kill, and ended equal to an uninterrupted run.")


if __name__ == "__main__":
    main()
