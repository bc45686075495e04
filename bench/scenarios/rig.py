"""A gateway with many clients, and ways to ask the kernel what is left. No wait is endless."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from measure import family, read_all
from servers import Json, Server

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# What takes this long has hung, even on a busy machine.
PATIENCE_SECONDS = 60


def eventually(holds: Callable[[], object], complaint: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, complaint()
        time.sleep(0.01)


def at_once(work: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> list[Outcome]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def marked(marker: str) -> list[int]:
    """The living processes whose command line holds the marker, wherever their parents have gone."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            if marker.encode() in file.read():
                found.append(int(pid))
    return found


class Gateway(Server):
    """A gateway in a scratch home. On leaving `with`, it fails if any process with its marker outlives it."""

    def __init__(self, config: Json | None = None) -> None:
        super().__init__()
        self.binary = str(Path(os.environ["MEANWHILE"]).resolve(strict=True))
        self.state = self.home / ".meanwhile"
        self.state.mkdir(mode=0o700)
        (self.state / "config.json5").write_text(json.dumps(config or {}))
        self.marker = f"stress-{uuid.uuid4().hex}"
        # A command that does nothing for longer than any scenario, and can be found.
        self.nap = f"exec -a {self.marker} sleep 1800"
        # What its clients are run through.
        self.client_prefix: Sequence[str] = ()
        self._clients: list[Client] = []

    def start(self, *prefix: str) -> None:
        """Runs the gateway through commands that each exec the next."""
        self.process = self.launch(*prefix, self.binary, "serve")
        eventually(lambda: self.process.poll() is not None or self.inside("gateway.sock").exists(), self.complaints)
        assert self.process.poll() is None, self.complaints()

    def inside(self, name: str) -> Path:
        """A file of its home, as it is in the gateway's own mount namespace."""
        return Path(f"/proc/{self.process.pid}/root{self.state}/{name}")

    def complaints(self) -> str:
        return (self.home / "stderr").read_text()

    def client(self, agent: str = "main", patience: float = PATIENCE_SECONDS) -> "Client":
        self._clients.append(client := Client(self, agent, patience))
        return client

    def command_line(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        argv = [*self.client_prefix, self.binary, *arguments]
        return subprocess.run(
            argv, env=self.env, cwd=self.home, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )

    def peak_mib(self) -> float:
        return int(read_all([self.process.pid], "status")[0].split("VmHWM:")[1].split()[0]) / 1024

    def __exit__(self, *failure: object) -> None:
        for client in self._clients:
            client.die()
        # If it has died, a client may have started another.
        self.command_line("stop")
        complaints, survivors = self.complaints(), marked(self.marker)
        for pid in survivors:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        super().__exit__()
        assert "panicked" not in complaints, complaints
        assert any(failure) or not survivors, f"these outlived the gateway: {survivors}"


class Client:
    """`meanwhile mcp`, for one thread. Unlike a `Server`, it can leave a call open, and gives up on a silent one."""

    def __init__(self, gateway: Gateway, agent: str, patience: float) -> None:
        near, far = socket.socketpair()
        argv = [*gateway.client_prefix, gateway.binary, "mcp", "--agent", agent]
        with near, far, open(gateway.home / "stderr", "ab") as stderr:
            self.process = subprocess.Popen(
                argv, stdin=far.fileno(), stdout=far.fileno(), stderr=stderr, env=gateway.env, cwd=gateway.home
            )
            near.settimeout(patience)
            self._stream = near.makefile("rwb")
        self._last_id = 0
        about = {"name": "stress", "version": "1"}
        self._ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about})
        self._answer()
        self._send(method="notifications/initialized")

    def _send(self, **message: object) -> None:
        self._stream.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._stream.flush()

    def _ask(self, method: str, params: Json) -> None:
        self._last_id += 1
        self._send(id=self._last_id, method=method, params=params)

    def _answer(self) -> Json:
        while line := self._stream.readline():
            if (reply := json.loads(line)).get("id") == self._last_id:
                assert "result" in reply, reply
                return dict(reply["result"])
        raise AssertionError("the client ended")

    def begin(self, tool: str, **arguments: object) -> int:
        """Makes a call, leaves it open, and returns its id."""
        self._ask("tools/call", {"name": tool, "arguments": arguments})
        return self._last_id

    def cancel(self, call: int) -> None:
        self._send(method="notifications/cancelled", params={"requestId": call})

    def attempt(self, tool: str, **arguments: object) -> Json:
        """The details of a call, which may have been refused."""
        self.begin(tool, **arguments)
        return dict(self._answer()["_meta"]["meanwhile/details"])

    def text(self, tool: str, **arguments: object) -> str:
        """What the model is shown of a call."""
        self.begin(tool, **arguments)
        return str(self._answer()["content"][0]["text"])

    def tool(self, tool: str, **arguments: object) -> Json:
        details = self.attempt(tool, **arguments)
        assert "error" not in details, details
        return details

    def run(self, command: str, **arguments: object) -> Json:
        return self.tool("exec", command=command, yieldMs=120_000, **arguments)

    def spawn(self, command: str, **arguments: object) -> str:
        return str(self.tool("exec", command=command, background=True, **arguments)["sessionId"])

    def act(self, action: str, session: str | None = None, **arguments: object) -> Json:
        return self.tool("process", action=action, sessionId=session, **arguments)

    def kill(self, session: str) -> None:
        details = self.act("kill", session)
        assert details["cleanup"] == "confirmed", details

    def live(self) -> set[str]:
        return {session["sessionId"] for session in self.act("list")["sessions"] if session["status"] == "running"}

    def die(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self._stream.close()


def inspectable(gateway: Gateway) -> list[int]:
    """It and its descendants. Only root may look into a sandbox's worker."""
    return [pid for pid in family(gateway.process.pid) if os.access(f"/proc/{pid}/fd", os.R_OK)]


def census(gateway: Gateway) -> dict[str, int]:
    pids = inspectable(gateway)
    try:
        descriptors, threads = (sum(len(os.listdir(f"/proc/{pid}/{kind}")) for pid in pids) for kind in ("fd", "task"))
    except (FileNotFoundError, PermissionError, ProcessLookupError):
        return census(gateway)
    return {"descriptors": descriptors, "threads": threads, "processes": len(family(gateway.process.pid))}


def rest(gateway: Gateway, client: Client) -> None:
    """Waits for the last commands to go, and fills the pool of idle keepers."""
    for session in [client.spawn(gateway.nap) for _ in range(3)]:
        client.kill(session)
    eventually(lambda: " 0 live" in gateway.command_line("status").stdout, client.live)
