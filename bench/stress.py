"""Puts meanwhile under load and faults on Linux, and exits 1 if a guarantee breaks or a target is missed.

MEANWHILE names the binary; without it, bench/stress makes a release build.
"""

import argparse
import random
import sys
import time
import traceback
from collections.abc import Callable, Iterator

from measure import Row
from scenarios import approvals, crowd, endurance, exhaustion, proxy, reserve, scaling, states, syncing, trees

# Each takes its source of chance, and whether to be short. It asserts its guarantees, and yields its figures.
SCENARIOS: dict[str, Callable[[random.Random, bool], Iterator[Row]]] = {
    "crowd": crowd.rows,
    "endurance": endurance.rows,
    "trees": trees.rows,
    "exhaustion": exhaustion.rows,
    "scaling": scaling.rows,
    "reserve": reserve.rows,
    "state": states.rows,
    "approvals": approvals.rows,
    "proxy": proxy.rows,
    "sync": syncing.rows,
}


def passes(name: str, seed: int, short: bool) -> bool:
    print(name if short else f"\n{name:44}{'figure':>10}{'target':>10}", flush=True)
    start, passed = time.monotonic(), True
    try:
        for row in SCENARIOS[name](random.Random(seed), short):
            if not short:
                print(row, flush=True)
                passed &= row.target is None or row.figure <= row.target
    except Exception:
        traceback.print_exc()
        passed = False
    print(f"{'passed' if passed else 'FAILED'} in {time.monotonic() - start:.1f} s, with seed {seed}", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/stress", description=__doc__)
    parser.add_argument("names", metavar="SCENARIO", nargs="*", help=f"{', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("--short", action="store_true", help="do little of each, and ignore speed and memory")
    parser.add_argument("--seed", type=int, default=1, help="chooses the commands, trees and moments (default: 1)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in SCENARIOS]:
        parser.error(f"there is no scenario {unknown[0]}; choose from {', '.join(SCENARIOS)}")
    start = time.monotonic()
    failed = [name for name in options.names or SCENARIOS if not passes(name, options.seed, options.short)]
    print(f"\n{', '.join(failed) + ' FAILED' if failed else 'All passed'}, in {time.monotonic() - start:.0f} s in all")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
