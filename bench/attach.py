"""How soon a key's echo shows in `attach`, and what a viewer that has stalled costs."""

import os
import pty
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

from measure import Row, median, pss_mib, timed
from servers import Meanwhile

FLOOD = "yes 'a line of a flood, about as long as those of a build' | head -c 50M"


@contextmanager
def attached(server: Meanwhile, session: str) -> Iterator[int]:
    """The person's side of a terminal that is attached to the session."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (30, 120))
    argv = [server.binary, "attach", session]
    viewer = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=server.env)
    os.close(theirs)
    try:
        read_until(ours, b"ready")
        yield ours
    finally:
        viewer.kill()
        viewer.wait()
        os.close(ours)


def read_until(terminal: int, text: bytes) -> None:
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 1 << 16)


def echo(terminal: int, key: bytes) -> float:
    def press() -> None:
        os.write(terminal, key)
        read_until(terminal, key)

    # At the pace of quick typing.
    time.sleep(0.05)
    return timed(press)


def flood(server: Meanwhile, session: str) -> float:
    return timed(lambda: server.tool("process", action="submit", sessionId=session, until="exit"))


def rows() -> Iterator[Row]:
    with Meanwhile() as server:
        with attached(server, server.spawn("echo ready; exec cat", pty=True)) as terminal:
            keys = iter("ABCDEFGILMNOPQRSTUVWX")
            yield Row("key to echo, ms", median(21, lambda: echo(terminal, next(keys).encode())), 10)

        command = f"echo ready; read; {FLOOD}"
        alone = flood(server, session := server.spawn(command, pty=True))
        memory = pss_mib([server.gateway.pid])
        # Its reserve would otherwise be counted against the viewer.
        server.tool("process", action="clear", sessionId=session)
        with attached(server, session := server.spawn(command, pty=True)):
            yield Row("50 MB with a stalled viewer, ms", flood(server, session), 1.2 * alone, {"alone": alone})
            yield Row("gateway after it, MiB", pss_mib([server.gateway.pid]), memory + 2, {"alone": memory})
