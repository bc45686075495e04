"""Ten times the output, the sessions or the size of a request takes no more than ten times the time and memory."""

import random
import statistics
from collections.abc import Callable, Iterator

from measure import Row, timed

from .rig import Client, Gateway

Work = Callable[[Client, int], None]

# Ten times, and a quarter for noise. Work that is quadratic would show as a hundred.
MOST_GROWTH = 12.5
# Smaller growth is lost in the allocator's own.
LEAST_MIB = 1.0
LINE = "\x1b[32mok\x1b[0m a line of größe from a build"


def lines(client: Client, size: int) -> None:
    count = size // len(LINE)
    session = client.run(f"yes '{LINE}' | head -n {count}", maxChars=100)["sessionId"]
    assert client.act("log", session)["totalLines"] == count


def one_line(client: Client, size: int) -> None:
    details = client.run(f"head -c {size} /dev/zero | tr '\\0' x; echo end", pty=True, pattern="never")
    assert details["output"].endswith("xend\n"), details


def sessions(client: Client, count: int) -> None:
    started = {client.spawn("exec sleep 600") for _ in range(count)}
    assert client.live() == started
    for session in started:
        client.kill(session)


def command(client: Client, size: int) -> None:
    assert int(client.run(f"wc -c <<'END'\n{'x' * size}\nEND")["output"]) == size + 1


def write(client: Client, size: int) -> None:
    assert int(client.act("write", client.spawn("wc -c"), data="x" * size, eof=True, until="exit")["output"]) == size


def keys(client: Client, count: int) -> None:
    session = client.spawn("wc -c")
    client.act("send-keys", session, keys=["Tab"] * count)
    assert int(client.act("write", session, eof=True, until="exit")["output"]) == count


# Each with its usual size.
WORKS: dict[str, tuple[Work, int]] = {
    "output in lines": (lines, 50_000_000),
    "one line on a pty": (one_line, 5_000_000),
    "sessions": (sessions, 100),
    "a long command": (command, 400_000),
    "a long write": (write, 1_500_000),
    # A request holds at most 65,536 values.
    "many keys": (keys, 6_000),
}


def cost(work: Work, size: int) -> tuple[float, float]:
    """The milliseconds that it takes a new gateway, and how many MiB that grows by."""
    with Gateway() as gateway:
        gateway.start()
        client = gateway.client()
        client.kill(client.spawn(gateway.nap))
        idle = gateway.peak_mib()
        return timed(lambda: work(client, size)), gateway.peak_mib() - idle


def median_cost(work: Work, size: int) -> tuple[float, float]:
    """The median of three. The least would favour a short run, which can be lucky from start to end."""
    times, memories = zip(*(cost(work, size) for _ in range(3)), strict=True)
    return statistics.median(times), statistics.median(memories)


def rows(_: random.Random, short: bool) -> Iterator[Row]:
    for name, (work, size) in WORKS.items():
        if short:
            cost(work, size // 10)
            continue
        usual_ms, usual_mib = median_cost(work, size)
        ms, mib = median_cost(work, 10 * size)
        yield Row(f"{name}, ten times, ms", ms, MOST_GROWTH * usual_ms, {"once": usual_ms})
        yield Row(f"{name}, ten times, MiB", mib, MOST_GROWTH * max(usual_mib, LEAST_MIB), {"once": usual_mib})
