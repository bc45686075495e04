"""A server in a scratch home, spoken to in JSON-RPC on stdio; and meanwhile as such a server."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, TypeVar

from measure import family, pss_mib, read_all

Json = dict[str, Any]
AnyServer = TypeVar("AnyServer", bound="Server")

# The programs that the topics keep running in sessions. What they cost is not the server's.
COMMANDS = {"bash", "cat", "head", "sleep", "yes"}


class Server:
    """Takes one request at a time. Use it in `with`, which ends its processes and removes its home."""

    def __init__(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="meanwhile-bench-"))
        self.env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/bash", "HOME": str(self.home)}
        self.processes: list[subprocess.Popen[bytes]] = []
        self._last_id = 0

    def __enter__(self: AnyServer) -> AnyServer:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired, BrokenPipeError):
                process.communicate(timeout=15)
            process.kill()
            process.wait()
        shutil.rmtree(self.home)

    def launch(self, *argv: str) -> subprocess.Popen[bytes]:
        with open(self.home / "stderr", "ab") as stderr:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=stderr, env=self.env, cwd=self.home, bufsize=1 << 20
            )
        self.processes.append(process)
        return process

    def connect(self, *argv: str) -> None:
        """Launches the process that takes the requests."""
        process = self.launch(*argv)
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def send(self, method: str, params: Json, **fields: int) -> None:
        self._requests.write(
            json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode() + b"\n"
        )
        self._requests.flush()

    def receive(self) -> bytes:
        line = self._replies.readline()
        assert line, f"the server ended: {(self.home / 'stderr').read_text()}"
        return line

    def notified(self, line: bytes) -> None:
        """Is given each notification unparsed, so that a server that sends many is not charged for Python's time."""

    def call(self, method: str, params: Json) -> Json:
        self._last_id += 1
        self.send(method, params, id=self._last_id)
        while b'"method":' in (line := self.receive())[:40]:
            self.notified(line)
        reply = json.loads(line)
        assert "result" in reply, reply
        return dict(reply["result"])

    def pids(self) -> list[int]:
        """The server's own processes, without the commands that it runs."""
        everyone = [pid for process in self.processes for pid in family(process.pid)]
        return [pid for pid in everyone for name in read_all([pid], "comm") if name.strip() not in COMMANDS]

    def memory_mib(self) -> float:
        return pss_mib(self.pids())


class Meanwhile(Server):
    """A gateway with this configuration, and an MCP client of it."""

    def __init__(self, config: Json | None = None) -> None:
        super().__init__()
        self.binary = str(Path(os.environ["MEANWHILE"]).resolve(strict=True))
        self.state = self.home / ".meanwhile"
        self.state.mkdir(mode=0o700)
        (self.state / "config.json5").write_text(json.dumps(config or {}))
        self.gateway = self.launch(self.binary, "serve")
        while not (self.state / "gateway.sock").exists():
            assert self.gateway.poll() is None, (self.home / "stderr").read_text()
            time.sleep(0.001)
        self.connect(self.binary, "mcp")
        client = {"name": "bench", "version": "1"}
        self.call("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        self.send("notifications/initialized", {})

    def tool(self, name: str, **arguments: object) -> Json:
        """The details of a call, which must succeed."""
        result = self.call("tools/call", {"name": name, "arguments": arguments})
        assert not result.get("isError"), result
        return dict(result["_meta"]["meanwhile/details"])

    def run(self, command: str, pty: bool = False) -> None:
        details = self.tool("exec", command=command, pty=pty, yieldMs=120_000)
        assert details.get("exitCode") == 0, details

    def spawn(self, command: str, pty: bool = False) -> str:
        return str(self.tool("exec", command=command, pty=pty, background=True)["sessionId"])

    def read(self, session: str) -> tuple[str, bool]:
        details = self.tool("process", action="poll", sessionId=session, timeout=30_000)
        return details["output"], details["status"] != "running"

    def write(self, session: str, data: str) -> None:
        self.tool("process", action="write", sessionId=session, data=data)

    def kill(self, session: str) -> None:
        self.tool("process", action="kill", sessionId=session)
