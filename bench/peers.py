"""What meanwhile is compared with. Each has the methods of `servers.Meanwhile` that run commands."""

import base64
import contextlib
import json
import os
import signal
from collections import deque
from pathlib import Path

from servers import Server


class Floor(Server):
    """The benchmark doing the work itself, with no server and no output kept. A session is a pid and a descriptor."""

    def run(self, command: str, pty: bool = False) -> None:
        session = self.spawn(command, pty)
        while self._next_bytes(session):
            pass

    def spawn(self, command: str, pty: bool = False) -> tuple[int, int]:
        ours, theirs = os.openpty() if pty else os.pipe()
        wiring = [(os.POSIX_SPAWN_DUP2, theirs, target) for target in range(0 if pty else 1, 3)]
        pid = os.posix_spawn("/bin/bash", ["bash", "-c", command], self.env, file_actions=wiring)
        os.close(theirs)
        return pid, ours

    def read(self, session: tuple[int, int]) -> tuple[str, bool]:
        data = self._next_bytes(session)
        return data.decode(), not data

    def write(self, session: tuple[int, int], data: str) -> None:
        os.write(session[1], data.encode())

    def kill(self, session: tuple[int, int]) -> None:
        os.kill(session[0], signal.SIGTERM)

    def _next_bytes(self, session: tuple[int, int]) -> bytes:
        pid, descriptor = session
        with contextlib.suppress(OSError):  # The end of a pty is an error.
            if data := os.read(descriptor, 1 << 16):
                return data
        os.close(descriptor)
        os.waitpid(pid, 0)
        return b""


class Codex(Server):
    """`codex exec-server`, read by its fastest path: notifications. It has no network, so it reports to nobody."""

    def __init__(self) -> None:
        super().__init__()
        self._unread: deque[bytes] = deque()
        self._names = 0
        binaries = list(Path(os.environ["PEERS"]).resolve().glob("node_modules/@openai/codex-*/vendor/*/bin/codex"))
        assert binaries, "Codex is not in PEERS: run `npm install @openai/codex` there"
        self.connect("unshare", "--net", str(binaries[0]), "exec-server", "--listen", "stdio")
        self.call("initialize", {"clientName": "bench"})
        self.send("initialized", {})

    def notified(self, line: bytes) -> None:
        self._unread.append(line)

    def run(self, command: str, pty: bool = False) -> None:
        name = json.dumps(self.spawn(command, pty)).encode()
        while not (b"process/closed" in (head := self._next_line()[:120]) and name in head):
            pass

    def spawn(self, command: str, pty: bool = False) -> str:
        name = self._new_name()
        process = {"processId": name, "argv": ["/bin/bash", "-c", command], "cwd": self.home.as_uri(), "env": self.env}
        self.call("process/start", {**process, "tty": pty, "pipeStdin": pty})
        return name

    def read(self, session: str) -> tuple[str, bool]:
        while (message := json.loads(self._next_line()))["params"]["processId"] != session:
            pass
        return base64.b64decode(message["params"].get("chunk", "")).decode(), message["method"] == "process/closed"

    def write(self, session: str, data: str) -> None:
        chunk = base64.b64encode(data.encode()).decode()
        self.call("process/write", {"processId": session, "writeId": self._new_name(), "chunk": chunk})

    def kill(self, session: str) -> None:
        self.call("process/terminate", {"processId": session})

    def _new_name(self) -> str:
        self._names += 1
        return f"n{self._names}"

    def _next_line(self) -> bytes:
        return self._unread.popleft() if self._unread else self.receive()
