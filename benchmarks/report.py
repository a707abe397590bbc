"""What the report of 30 densities × 10 sizes costs.  Run: python -m benchmarks.report [STORE]

The study is computed first, unless STORE holds it. The samples are few and small, since the cost of
a report lies in its panels and table rows, and in the number of cells to read.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import snpexp
from snpexp.densities import MARRON_WAND

STUDY = {
    "densities": ["sv", "orln", *MARRON_WAND, *({"name": "t", "df": df} for df in range(3, 16))],
    "n": list(range(40, 240, 20)),
    "replicates": 2,
    "baselines": ["lscv", "best"],
    "snp": {"max_K": 4},
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(store: Path, folder: Path) -> None:
    if not store.exists():
        snpexp.run(STUDY, store)
    before = children_seconds()
    command = [sys.executable, "-m", "snpexp", "report", str(store), "--out", str(folder)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    megabytes = (folder / "index.html").stat().st_size / 1e6
    print(f"{children_seconds() - before:.1f} s of CPU, and a page of {megabytes:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/study.zarr"), Path(scratch))
