"""A long run of mixed commands leaves as many descriptors, threads and processes, and as much memory, as warm-up."""

import random
from collections.abc import Callable, Iterator

from measure import Row, family, pss_mib

from .rig import Client, Gateway, at_once, census, eventually, rest

CLIENTS = 4
VIEWERS = 12
# The allocator's free lists differ from one moment to the next. A leak of 21 bytes a command exceeds this.
MEMORY_SLACK_MIB = 2


def echo(client: Client, word: str) -> None:
    assert client.run(f"echo {word}")["output"].strip() == word


def fail(client: Client, word: str) -> None:
    details = client.run(f"echo {word} >&2; exit 3")
    assert (details["output"].strip(), details["exitCode"]) == (word, 3), details


def refuse(client: Client, word: str) -> None:
    assert word in client.attempt("exec", command="true", workdir=word)["error"]


def overflow(client: Client, _: str) -> None:
    details = client.run("seq 50000")
    assert details["truncated"] and details["output"].split()[-1] == "50000", details


def wait(client: Client, word: str) -> None:
    session = client.spawn('read -r line; echo "$line"; exit 1')
    assert client.act("submit", session, data=word, until="exit")["output"].strip() == word


def converse(client: Client, word: str) -> None:
    session = client.spawn("exec cat", pty=True)
    assert client.act("submit", session, data=word, pattern=f"{word}\n{word}")["wokeOn"] == "pattern"
    assert client.act("screen", session)["lines"][0] == word
    client.kill(session)


def remove(client: Client, word: str) -> None:
    session = client.spawn("exec sleep 600")
    client.act("watch", session, pattern=word)
    client.act("inspect", session)
    client.act("remove", session)


def leave(client: Client, _: str) -> None:
    client.kill(client.run("sleep 600 &")["sessionId"])


def time_out(client: Client, _: str) -> None:
    assert client.run("exec sleep 600", timeoutSeconds=0.005)["timedOut"]


def cancel(client: Client, _: str) -> None:
    call = client.begin("exec", command="exec sleep 600", yieldMs=120_000)
    client.live()
    client.cancel(call)


# How often each comes, in a hundred.
MIX: dict[Callable[[Client, str], None], int] = {
    echo: 50,
    fail: 10,
    refuse: 4,
    overflow: 2,
    wait: 15,
    converse: 6,
    remove: 6,
    leave: 1,
    time_out: 3,
    cancel: 3,
}


def work(gateway: Gateway, chance: random.Random, commands: int) -> None:
    """Clients come and go, each after a hundred commands."""

    def visit(steps: list[Callable[[Client, str], None]]) -> None:
        client = gateway.client()
        for number, step in enumerate(steps):
            step(client, f"word-{client.process.pid}-{number}")
        client.die()

    visits = [chance.choices(list(MIX), list(MIX.values()), k=100) for _ in range(commands // 100)]
    at_once(visit, visits, CLIENTS)


def fill_thread_pool(gateway: Gateway, client: Client) -> None:
    """The threads that read /proc start only when several reads overlap, which the mix seldom brings about."""
    crowd = "for _ in $(seq 200); do sleep 600 & done; echo ready; wait"
    session = client.tool("exec", command=crowd, pattern="ready")["sessionId"]

    def look(viewer: Client) -> None:
        for _ in range(20):
            viewer.act("inspect", session)
        viewer.die()

    at_once(look, [gateway.client() for _ in range(VIEWERS)], VIEWERS)
    client.kill(session)


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    warm_up, commands = (100, 200) if short else (5000, 100_000)
    with Gateway() as gateway:
        gateway.start()
        client = gateway.client()
        work(gateway, chance, warm_up)
        if not short:
            fill_thread_pool(gateway, client)
        rest(gateway, client)
        before, memory = census(gateway), pss_mib(family(gateway.process.pid))
        work(gateway, chance, commands)
        rest(gateway, client)
        # A short warm-up does not start the whole pool of threads.
        kinds = [kind for kind in before if not (short and kind == "threads")]
        eventually(lambda: all(census(gateway)[k] <= before[k] for k in kinds), lambda: (before, census(gateway)))
        for kind, count in census(gateway).items():
            yield Row(kind, count, before[kind])
        yield Row("memory, MiB", pss_mib(family(gateway.process.pid)), memory + MEMORY_SLACK_MIB, {"before": memory})
