"""Running commands: time and memory, beside the floor and Codex. They take turns, so a busy machine slows all alike."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from measure import STAMP, Row, median, pss_mib, since_stamp, timed, wakeups
from peers import Codex, Floor
from servers import Meanwhile

PLAIN = "2026-01-01T00:00:00Z INFO compiling module number 12345 of the workspace, which took 0.25 s\n"
COLOURED = "\x1b[2m12:00:00\x1b[0m \x1b[1;32m✓ PASS\x1b[0m tests/unit/parser.test.ts \x1b[33m(25 ms)\x1b[0m größe\n"
IDLE_SECONDS = 10

# At most this many times the figure of that other program.
Target = tuple[float, str]


class Shell(Protocol):
    """Anything that runs commands. `read` waits for output or the end, and returns the text and whether it ended."""

    def run(self, command: str, pty: bool = False) -> None: ...
    def spawn(self, command: str, pty: bool = False) -> Any: ...  # noqa: ANN401
    def read(self, session: Any) -> tuple[str, bool]: ...  # noqa: ANN401
    def write(self, session: Any, data: str) -> None: ...  # noqa: ANN401
    def kill(self, session: Any) -> None: ...  # noqa: ANN401
    def memory_mib(self) -> float: ...


def read_to_end(shell: Shell, session: object) -> str:
    text, ended = "", False
    while not ended:
        more, ended = shell.read(session)
        text += more
    return text


def exit_to_caller(shell: Shell) -> float:
    return since_stamp(read_to_end(shell, shell.spawn(f"sleep 0.07; exec {STAMP}")))


def exchange(shell: Shell) -> float:
    session = shell.spawn("stty -echo; echo ready; exec cat", pty=True)

    def expect(word: str) -> None:
        text = ""
        while word not in text:
            more, ended = shell.read(session)
            assert not ended, text + more
            text += more

    def ping() -> None:
        if isinstance(shell, Meanwhile):
            # One call is its fastest way, as notifications are Codex's.
            assert shell.tool("process", action="write", sessionId=session, data="ping\n", pattern="ping")["match"]
        else:
            shell.write(session, "ping\n")
            expect("ping")

    expect("ready")
    figure = median(5, lambda: timed(ping))
    shell.kill(session)
    read_to_end(shell, session)
    return figure


def crowd(shell: Shell) -> float:
    sessions = [shell.spawn("exec sleep 60") for _ in range(200)]
    memory = shell.memory_mib()
    for session in sessions:
        shell.kill(session)
    read_to_end(shell, sessions[-1])
    return memory


def flood(line: str, megabytes: int, pty: bool = False) -> Callable[[Shell], float]:
    def measure(shell: Shell) -> float:
        with tempfile.NamedTemporaryFile() as file:
            file.write(line.encode() * (megabytes * 1_000_000 // len(line.encode())))
            file.flush()
            return timed(lambda: shell.run(f"cat {file.name}", pty))

    return measure


def flood_memory(megabytes: int) -> float:
    """The most memory in use while output passes that nobody reads."""
    with Meanwhile() as server:
        session = server.spawn(f"yes '{PLAIN.strip()}' | head -c {megabytes * 1_000_000}")
        pids, peak = server.pids(), 0.0
        while (details := server.tool("process", action="wait", sessionId=session, timeoutMs=5))["wokeOn"] != "exit":
            peak = max(peak, pss_mib(pids))
        assert details["exitCode"] == 0 and peak > 0, details
        return peak


def reserve_memory() -> Iterator[Row]:
    """What ten full logs hold, and what is left once they are cleared, both beyond the memory at rest."""
    with Meanwhile() as server:
        server.run("true")
        at_rest = server.memory_mib()
        sessions = [server.spawn(f"yes '{PLAIN.strip()}' | head -n 340000") for _ in range(10)]
        for session in sessions:
            server.tool("process", action="wait", sessionId=session)
        time.sleep(1)  # Freed memory goes back a moment later.
        yield Row("10 logs of 32 MB, more MiB", server.memory_mib() - at_rest, 256 + 16)
        for session in sessions:
            server.tool("process", action="clear", sessionId=session)
        time.sleep(1)
        yield Row("once they are cleared, more MiB", server.memory_mib() - at_rest, 4)


def state_cost(command: str) -> float:
    """How much longer the command takes in a state. The two kinds of call take turns."""
    with Meanwhile() as server:
        server.tool("exec", command="export A=1", state="s")

        def difference() -> float:
            plain = timed(lambda: server.tool("exec", command=command))
            return timed(lambda: server.tool("exec", command=command, state="s")) - plain

        return median(300, difference)


def idle_wakeups() -> float:
    with Meanwhile() as server:
        server.run("true")
        time.sleep(IDLE_SECONDS + 1)  # Until its spare threads have left.
        before = wakeups(server.pids())
        time.sleep(IDLE_SECONDS)
        return wakeups(server.pids()) - before


def compared(work: str, target: Target, figures: dict[str, float]) -> Row:
    factor, other = target
    return Row(work, figures.pop("meanwhile"), factor * figures[other] if other in figures else None, figures)


# The work, its target, the number of samples, and how to take one.
COMPARED: list[tuple[str, Target, int, Callable[[Shell], float]]] = [
    ("idle memory, MiB", (0.35, "codex"), 1, lambda shell: shell.memory_mib()),
    ("short command, ms", (1.25, "floor"), 100, lambda shell: timed(lambda: shell.run("true"))),
    ("exit to caller, ms", (1, "codex"), 11, exit_to_caller),
    ("pty exchange, ms", (1, "codex"), 3, exchange),
    ("200 sessions, MiB", (0.6, "codex"), 1, crowd),
    ("100 MB plain, ms", (1.5, "floor"), 3, flood(PLAIN, 100)),
    ("100 MB coloured, ms", (2, "floor"), 3, flood(COLOURED, 100)),
    ("20 MB on a pty, ms", (1.3, "floor"), 3, flood(PLAIN, 20, pty=True)),
]


def rows() -> Iterator[Row]:
    kinds: dict[str, Callable[[], contextlib.AbstractContextManager[Shell]]] = {"meanwhile": Meanwhile, "floor": Floor}
    if os.environ.get("PEERS"):
        kinds["codex"] = Codex
    with contextlib.ExitStack() as stack:
        shells, figures = {}, {}
        for name, kind in kinds.items():
            start = time.perf_counter()
            shells[name] = stack.enter_context(kind())
            shells[name].run("true")
            figures[name] = (time.perf_counter() - start) * 1000
        yield compared("start to first result, ms", (1, "codex"), figures)
        for work, target, rounds, sample in COMPARED:
            samples = [{name: sample(shell) for name, shell in shells.items()} for _ in range(rounds)]
            figures = {name: statistics.median(turn[name] for turn in samples) for name in shells}
            yield compared(work, target, figures)
    yield Row("state on a short command, more ms", state_cost("true"), 0.5)
    yield Row("state on cd and a program, more ms", state_cost("cd . && sleep 0"), 0.5)
    yield from reserve_memory()
    # Memory is flat if ten times the output takes about as much.
    small = flood_memory(100)
    yield Row("most memory under a 1 GB flood, MiB", flood_memory(1000), 1.25 * small, {"100 MB": small})
    yield Row(f"wake-ups in {IDLE_SECONDS} idle seconds", idle_wakeups(), 0)
