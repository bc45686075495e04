"""A sandbox with ten times the connections that it may have. They wait their turn, and each carries its own bytes."""

import json
import random
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import proxy_load
from measure import Row, timed

from . import proxy_crowd
from .capped import CappedGateway
from .rig import PATIENCE_SECONDS

PYTHON = "/usr/bin/python3"
# A sandbox may have one connection for so many of the gateway's descriptors.
DESCRIPTORS_EACH = 16


class Echo(socketserver.ThreadingTCPServer):
    """Counts its connections, and answers none until it has had `limit` at once."""

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, limit: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.limit = limit
        self.open = 0
        self.most = 0
        self.served = 0
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: object, _: object) -> None:
        assert isinstance(request, socket.socket)
        with self._changed:
            self.open += 1
            self.most = max(self.most, self.open)
            if self.most == self.limit:
                self._changed.notify_all()
            self._changed.wait_for(lambda: self.most >= self.limit, PATIENCE_SECONDS)
        received = request.recv(proxy_crowd.ECHO_BYTES, socket.MSG_WAITALL)
        # The client ends it only after the answer, so the proxy counts it for longer than we do.
        with self._changed:
            self.open -= 1
            self.served += 1
        request.sendall(received)


def has_sandboxes() -> bool:
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", PYTHON, "-V"]
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0


def rows(_: random.Random, short: bool) -> Iterator[Row]:
    if not has_sandboxes():
        print(f"Leaving it out: it needs {PYTHON}, and a bwrap that may make namespaces.", file=sys.stderr)
        return
    limit, gibibytes = (16, 0) if short else (256, 10)
    with CappedGateway(512) as gateway, Echo(limit) as echo, socket.create_server(("127.0.0.1", 0)) as unlisted:
        work = gateway.home / "work"
        work.mkdir()
        crowd, load = (Path(shutil.copy(str(module.__file__), work)).name for module in (proxy_crowd, proxy_load))
        said = gateway.launch(sys.executable, str(work / load)).stdout
        assert said
        source_port = int(said.readline())
        echo_port, unlisted_port = (server.getsockname()[1] for server in (echo.socket, unlisted))
        allowed = [f"127.0.0.1:{port}" for port in (echo_port, source_port)]
        sandbox = {"mode": "all", "workspaceAccess": "ro", "allowedDomains": allowed}
        config = {"agents": {"defaults": {"workspace": str(work), "sandbox": sandbox}}}
        (gateway.state / "config.json5").write_text(json.dumps(config))
        gateway.start("prlimit", f"--nofile={limit * DESCRIPTORS_EACH}")
        client = gateway.client()

        def run(arguments: str) -> list[tuple[int, str]]:
            """Returns the ports that the result says were blocked, and why."""
            details = client.run(f"{PYTHON} {arguments}", workdir=str(work))
            assert (details.get("exitCode"), details["host"]) == (0, "sandbox"), details
            return [(blocked["port"], blocked["reason"]) for blocked in details.get("blockedHosts", [])]

        def throng() -> None:
            blocked = run(f"{crowd} {echo_port} {unlisted_port} {10 * limit}")
            assert blocked == [(unlisted_port, "special-address")], blocked
            assert (echo.most, echo.served) == (limit, 10 * limit), (echo.most, echo.served)
            assert not select.select([unlisted], [], [], 0)[0], "a refused connection arrived"

        def download() -> None:
            for _ in range(gibibytes):
                assert run(f"{load} {source_port} proxied large") == []

        # The first connection opens the audit trail.
        run(f"{load} {source_port} proxied small")
        with gateway.giving_back(client) as figures:
            yield Row(f"{10 * limit:,} connections, and as many refused, ms", timed(throng))
            yield Row(f"{gibibytes} GiB, ms", timed(download))
        yield from figures
