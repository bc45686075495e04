"""Many live sessions and clients, from a low limit on descriptors. Floods must not hold up the others' calls."""

import json
import random
import statistics
from collections.abc import Iterator
from functools import partial

from measure import Row, timed

from .rig import Client, Gateway, at_once, eventually, marked

FLOODS = 4
TARGET_MS = 20


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    # At either size, the sessions need several times the limit.
    agents, each, limit, samples = (8, 8, 100, 10) if short else (50, 20, 1024, 1000)
    with Gateway() as gateway:
        gateway.client_prefix = ["prlimit", f"--nofile={limit}:"]
        gateway.start(*gateway.client_prefix)
        clients = at_once(lambda number: gateway.client(f"agent-{number}"), range(agents), agents)

        def fill(client: Client) -> list[str]:
            started = [client.spawn(gateway.nap, pty=number % 10 == 0) for number in range(each)]
            assert client.run("ulimit -Sn")["output"].strip() == str(limit)
            return started

        sessions = dict(zip(clients, at_once(fill, clients, agents), strict=True))
        eventually(lambda: len(marked(gateway.marker)) == agents * each, lambda: marked(gateway.marker))

        flooder = gateway.client("flooder")
        floods = [flooder.spawn("exec yes 'a line of a build log'", pattern="log") for _ in range(FLOODS)]
        lists, kills = [], []
        for _ in range(samples):
            client = chance.choice(clients)
            lists.append(timed(client.live))
            kills.append(timed(partial(client.kill, sessions[client].pop(chance.randrange(each)))))
            sessions[client].append(client.spawn(gateway.nap))
        assert at_once(Client.live, clients, agents) == [set(sessions[client]) for client in clients]
        everyone = json.loads(gateway.command_line("list", "--json").stdout)["sessions"]
        assert sum(session["status"] == "running" for session in everyone) == agents * each + FLOODS

        for work, times in ("list", lists), ("kill", kills):
            p99 = statistics.quantiles(times, n=100)[98]
            yield Row(f"{work}, 99th percentile, ms", p99, TARGET_MS, {"median": statistics.median(times)})
        yield Row("`meanwhile list` of every session, ms", timed(lambda: gateway.command_line("list")))
        yield Row("gateway's most memory, MiB", gateway.peak_mib())
        assert flooder.live() == set(floods)
        gateway.process.terminate()
        assert gateway.process.wait() == 0, gateway.complaints()
