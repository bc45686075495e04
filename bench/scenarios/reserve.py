"""Many times more output than the reserves hold, all at once. What is kept is right, and what is not is marked."""

import random
from collections.abc import Iterator

from measure import Row

from .capped import CappedGateway
from .rig import Client, at_once

LOGS_EACH = 5
LINE_CHARS = 100
# What a session keeps besides its reserve.
RETAINED_CHARS = 200_000
# The cap also covers 300 processes and their pipes.
BESIDES_MIB = 256
# The logs take turns, so the first ends with the last.
PATIENCE_SECONDS = 300


def line(number: int) -> str:
    return f"{number:09} ".ljust(LINE_CHARS - 1, "x") + "\n"


def start_log(client: Client, first: int, lines: int) -> str:
    """No two logs have the same line in the same place."""
    return client.spawn(f"tail -c +{first * LINE_CHARS + 1} source | head -c {lines * LINE_CHARS}")


def check_log(client: Client, session: str, first: int, lines: int, chance: random.Random) -> int:
    """Returns how many characters it has kept."""
    for offset in 0, lines - 1, *chance.sample(range(lines), 10):
        page = client.act("log", session, offset=offset, limit=1)
        assert (page["totalLines"], page["exitCode"]) == (lines, 0), page
        is_dropped = 0 < offset < lines - 1 and page["truncated"] and "characters dropped]" in page["output"]
        assert page["output"] == line(first + offset) or is_dropped, (offset, page)
    found = client.act("log", session, pattern=f"^{first + lines - 1:09} ")
    assert [match["line"] for match in found["matches"]] == [lines - 1], found
    return lines * LINE_CHARS - int(found.get("droppedChars", 0))


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    agents, lines, reserve_mib = (2, 20_000, 4) if short else (20, 320_000, 256)
    with CappedGateway(reserve_mib + BESIDES_MIB, {"tools": {"exec": {"reserveMiB": reserve_mib}}}) as gateway:
        (gateway.home / "source").write_text("".join(map(line, range(lines + agents * LOGS_EACH))))
        gateway.start()
        modest = gateway.client("modest")
        clients = [gateway.client(f"agent-{number}", PATIENCE_SECONDS) for number in range(agents)]
        with gateway.giving_back(modest) as figures:
            # It is the oldest, but less than a fair share, so the others give way.
            modest_lines = (reserve_mib << 20) // LINE_CHARS // (agents + 1) // 2
            modest_log = start_log(modest, 0, modest_lines)
            modest.act("wait", modest_log)

            def flood(agent: int) -> list[tuple[Client, str, int]]:
                client = clients[agent]
                firsts = range(agent * LOGS_EACH, (agent + 1) * LOGS_EACH)
                logs = [(client, start_log(client, first, lines), first) for first in firsts]
                for _, session, _ in logs:
                    details = client.act("wait", session, until="exit", timeoutMs=PATIENCE_SECONDS * 1000)
                    assert details["wokeOn"] == "exit", details
                return logs

            logs = [log for own in at_once(flood, range(agents), agents) for log in own]
            kept = sum(check_log(*log, lines, chance) for log in logs)
            in_reserve = kept - len(logs) * RETAINED_CHARS
            assert (reserve_mib << 20) / 4 < in_reserve <= reserve_mib << 20, in_reserve
            assert check_log(modest, modest_log, 0, modest_lines, chance) == modest_lines * LINE_CHARS
            for client, session, _ in *logs, (modest, modest_log, 0):
                client.act("clear", session)
        yield Row(f"kept of {len(logs) * lines * LINE_CHARS // 10**6:,} MB, MB", kept / 10**6)
        yield from figures
