"""Measures meanwhile on Linux, and prints each figure beside its target. Lower is better.

MEANWHILE names the binary; without it, bench/run makes a release build. PEERS names a folder in which
`npm install @openai/codex` has run, to measure Codex too; that needs root, for an empty network namespace.
"""

import argparse
from collections.abc import Callable, Iterator

import api
import attach
import codex
import core
import cron
import cutting
import effort
import masking
import neighbours
import nodes
import page
import pools
import sandbox
import sync
import waits
import wakes
from measure import Row

TOPICS: dict[str, Callable[[], Iterator[Row]]] = {
    "core": core.rows,
    "cutting": cutting.rows,
    "secrets": masking.rows,
    "waits": waits.rows,
    "effort": effort.rows,
    "wakes": wakes.rows,
    "cron": cron.rows,
    "http": api.rows,
    "nodes": nodes.rows,
    "sync": sync.rows,
    "pools": pools.rows,
    "attach": attach.rows,
    "sandbox": sandbox.rows,
    "codex": codex.rows,
    "page": page.rows,
    # It comes last because a miss in it ends the run.
    "neighbours": neighbours.rows,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("topics", metavar="TOPIC", nargs="*", help=f"{', '.join(TOPICS)} (default: all)")
    topics = parser.parse_args().topics or list(TOPICS)
    if unknown := [topic for topic in topics if topic not in TOPICS]:
        parser.error(f"there is no topic {unknown[0]}; choose from {', '.join(TOPICS)}")
    for topic in topics:
        print(f"\n{topic:44}{'figure':>10}{'target':>10}")
        for row in TOPICS[topic]():
            print(row, flush=True)


if __name__ == "__main__":
    main()
