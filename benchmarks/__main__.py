"""Print the table of docs/performance.md: python -m benchmarks [PART ...] [--seed SEED]."""

import argparse
import secrets

import numpy as np
from threadpoolctl import threadpool_limits

import snpexp
from benchmarks import additions, interfaces, search

PARTS = {
    "speed": search.speed,  # first, as it reads the peak memory
    "quality": search.quality,
    "heavy-tails": search.heavy_tails,
    "leave-one-out": search.leave_one_out,
    "start-up": interfaces.start_up,
    "workers": interfaces.workers,
    "functions": interfaces.functions,
    "study-parts": interfaces.study_parts,
    "commands": interfaces.commands,
    "additions": additions.additions,
    "single-fits": additions.single_fits,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: fresh")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(unknown)}")
    snpexp.select(np.arange(50), 2)  # compile outside the timings
    print(f"seed {arguments.seed}\n\n| what | measured | target |\n| --- | --- | --- |")
    with threadpool_limits(1):
        for number, (name, part) in enumerate(PARTS.items()):
            if name in (arguments.parts or PARTS):
                for row in part(np.random.default_rng([arguments.seed, number])):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
