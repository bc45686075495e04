"""Random process trees, ended at random moments in every way. None survives, and `confirmed` is never false."""

import os
import random
import shlex
import signal
import time
from collections.abc import Callable, Iterator

from measure import Row, read_all
from servers import Json

from .rig import PATIENCE_SECONDS, Client, Gateway, at_once, eventually, marked

DEPTH = 3
# A storm forks this often, and then rests.
STORM_FORKS = 40
# Each gateway sees this many trees end in each way, and then dies with as many more.
EACH_WAY = 3


class Tree:
    """A command whose processes all have a marker, and all hold a FIFO open.

    A search of /proc can miss a process that keeps forking and exiting. The end of the FIFO cannot.
    """

    def __init__(self, gateway: Gateway, seed: int) -> None:
        self.chance = random.Random(seed)
        self.marker = f"{gateway.marker}-{seed:016x}"
        self._nap = f"exec -a {self.marker} sleep 600"
        self._path = gateway.home / self.marker
        os.mkfifo(self._path)
        self._fifo = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        self._said = b""
        self.script = self._branch(DEPTH)
        # Some are ended as they start, and some when they have grown.
        self.moment = self.chance.choice([0, 0.005, 0.03, 0.2]) * self.chance.random()

    def _branch(self, depth: int) -> str:
        """Shell text that starts some children."""
        return " ".join(self._child(depth - 1) for _ in range(self.chance.randint(1, 2))) if depth else ""

    def _child(self, depth: int) -> str:
        nap, body = self._nap, f"{self._branch(depth)} {self._nap}"
        hop = f"hop() {{ if (($1)); then hop $(($1 - 1)) & else {nap}; fi; }}"
        storm = self.chance.choice([f"for _ in {{1..{STORM_FORKS}}}; do {nap} & done", f"{hop}; hop {STORM_FORKS}"])
        return self.chance.choice(
            [
                f"({body}) &",
                f"( ({body}) & ) &",
                f"setsid bash -c {shlex.quote(body)} &",
                f"(set -m; ({body}) & wait) &",
                f"(trap '' TERM HUP INT; {body}) &",
                f"({self._branch(depth)} kill -STOP $BASHPID; {nap}) &",
                f"(trap '({nap}) &' TERM; ({body}) & wait) &",
                f"(trap '' TERM HUP; {storm}) &",
            ]
        )

    def arguments(self, may_exit: bool = True) -> Json:
        """For `exec`. With `may_exit`, the shell sometimes leaves its children behind."""
        ends = [self._nap, f"trap '' TERM HUP; {self._nap}", "wait", "kill -STOP $$", *["exit"] * may_exit]
        command = f"exec 9>{self._path}; ({self._nap}) & echo $PPID >&9; {self.script} {self.chance.choice(ends)}"
        return {"command": command, "pty": self.chance.random() < 0.3}

    def _is_held(self) -> bool:
        try:
            while said := os.read(self._fifo, 100):
                self._said += said
        except BlockingIOError:
            return True
        return False

    def keeper(self) -> int:
        def has_spoken() -> bool:
            self._is_held()
            return bool(self._said)

        eventually(has_spoken, lambda: f"it never started: {self.script}")
        return int(self._said)

    def is_gone(self) -> bool:
        return not self._is_held() and not marked(self.marker)

    def survivors(self) -> str:
        return f"{marked(self.marker)} are left of {self.script}"

    def check_confirmed(self) -> None:
        assert self.is_gone(), f"confirmed, but {self.survivors()}"

    def await_end(self) -> None:
        eventually(self.is_gone, self.survivors)
        os.close(self._fifo)


def await_confirmed(client: Client, tree: Tree, session: str) -> None:
    eventually(lambda: client.act("poll", session, timeout=100).get("cleanup") == "confirmed", tree.survivors)
    tree.check_confirmed()


def by_kill(client: Client, tree: Tree) -> None:
    session = client.spawn(**tree.arguments())
    time.sleep(tree.moment)
    client.kill(session)
    tree.check_confirmed()


def by_remove(client: Client, tree: Tree) -> None:
    session = client.spawn(**tree.arguments())
    time.sleep(tree.moment)
    client.act("remove", session)


def by_timeout(client: Client, tree: Tree) -> None:
    details = client.run(**tree.arguments(), timeoutSeconds=tree.moment + 0.001)
    if details["cleanup"] == "confirmed":
        tree.check_confirmed()
    else:
        await_confirmed(client, tree, details["sessionId"])


def open_call(client: Client, tree: Tree) -> int:
    call = client.begin("exec", **tree.arguments(may_exit=False), yieldMs=120_000)
    # Without this, a busy machine would end most of them before they start.
    if tree.moment:
        tree.keeper()
    time.sleep(tree.moment)
    return call


def by_cancel(client: Client, tree: Tree) -> None:
    client.cancel(open_call(client, tree))


def by_client_death(client: Client, tree: Tree) -> None:
    open_call(client, tree)
    client.die()


def by_keeper_death(client: Client, tree: Tree) -> None:
    session = client.spawn(**tree.arguments())
    keeper = tree.keeper()
    time.sleep(tree.moment)
    assert read_all([keeper], "comm") == ["mw-keeper\n"]
    os.kill(keeper, signal.SIGKILL)
    await_confirmed(client, tree, session)


Ending = Callable[[Client, Tree], None]
ENDINGS: list[Ending] = [by_kill, by_remove, by_timeout, by_cancel, by_client_death, by_keeper_death]


def one_gateway(chance: random.Random, last_signal: signal.Signals) -> int:
    """Returns how many trees it ended."""
    with Gateway({"tools": {"exec": {"killGraceMs": chance.choice([0, 20, 100])}}}) as gateway:
        gateway.start()

        def end(case: tuple[Ending, Tree]) -> None:
            ending, tree = case
            ending(gateway.client(), tree)
            tree.await_end()

        endings = chance.sample(ENDINGS * EACH_WAY, len(ENDINGS) * EACH_WAY)
        at_once(end, [(ending, Tree(gateway, chance.getrandbits(64))) for ending in endings], 4)
        eventually(lambda: " 0 live" in gateway.command_line("status").stdout, lambda: gateway.command_line("list"))

        client, last = gateway.client(), [Tree(gateway, chance.getrandbits(64)) for _ in range(EACH_WAY)]
        for tree in last:
            client.spawn(**tree.arguments())
        time.sleep(last[0].moment)
        gateway.process.send_signal(last_signal)
        code = gateway.process.wait(PATIENCE_SECONDS)
        for tree in last:
            if last_signal == signal.SIGTERM:
                assert code == 0, gateway.complaints()
                tree.check_confirmed()
            tree.await_end()
        return len(endings) + len(last)


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    ended = 0
    while ended < (40 if short else 1000):
        ended += one_gateway(chance, signal.SIGKILL) + one_gateway(chance, signal.SIGTERM)
    yield Row("trees ended", ended)
