"""Many times more states than are kept. Each gives back its own directory and variables, or says that it cannot."""

import random
from collections.abc import Iterator
from functools import partial

from measure import Row

from .capped import CappedGateway
from .rig import Client, at_once

MOST_EACH = 32
MOST = 1024
MOST_REMEMBERED_AS_LOST = 4096
MOST_KIB = 64
CALLERS = 4


def make(client: Client, name: str, size: int) -> None:
    command = f"cd /usr && printf -v FILL %0{size}d 0 && export FILL NAME={name}-{client.process.pid}"
    assert client.run(command, state=name)["exitCode"] == 0


def is_kept(client: Client, name: str, size: int) -> bool:
    details = client.attempt("exec", command='echo "$PWD $NAME ${#FILL}"', state=name, yieldMs=120_000)
    if "error" in details:
        assert f'"{name}" was lost, so nothing ran' in details["error"], details
        return False
    assert details["output"] == f"/usr {name}-{client.process.pid} {size}\n", details
    return True


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    agents, each = (1, 40) if short else (40, 256)
    # All agents use the same names. The last of each, which are the ones to be kept, are nearly as large as may be.
    sizes = {f"s{n}": 60_000 if n >= each - MOST_EACH else chance.randrange(1, 1000) for n in range(each)}
    names = list(sizes)
    recent = names[-MOST_REMEMBERED_AS_LOST // agents :]

    def count(client: Client) -> int:
        # A change that is too large leaves the state as it was.
        too_large = f"printf -v FILL %0{10 * MOST_KIB << 10}d 0"
        assert f"exceed {MOST_KIB} KiB" in client.text("exec", command=too_large, state=names[-1], yieldMs=120_000)
        kept = [name for name in recent if is_kept(client, name, sizes[name])]
        assert 0 < len(kept) <= MOST_EACH and kept == names[-len(kept) :], kept
        return len(kept)

    with CappedGateway(192) as gateway:
        gateway.start()
        clients = [gateway.client(f"agent-{number}") for number in range(agents)]
        with gateway.giving_back(clients[0], keeps_mib=MOST * MOST_KIB >> 10) as figures:
            for name, size in sizes.items():
                at_once(partial(make, name=name, size=size), clients, CALLERS)
            kept = sum(at_once(count, clients, CALLERS))
            assert kept == min(MOST, agents * MOST_EACH), kept
            for client in clients:
                assert '"s0" is new' in client.text("exec", command="true", state="s0", yieldMs=120_000)
        yield Row(f"states kept of {agents * each:,}", kept)
        yield from figures
