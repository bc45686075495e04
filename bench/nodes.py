"""What a node costs, behind OpenSSH's server on loopback."""

import contextlib
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from api import output
from measure import Row, family, median, read_all, timed, wakeups
from servers import Meanwhile

ROUND_TRIP_MS = 100
NODES = 50
IDLE_SECONDS = 60


class Cable(contextlib.AbstractContextManager["Cable"]):
    """Passes one connection on to a port. It counts the bytes, and holds each piece back for `delay` seconds."""

    def __init__(self, target: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.delay = 0.0
        self.sizes: list[int] = []
        threading.Thread(target=self.join, args=[target], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.listener.close()

    def join(self, target: int) -> None:
        with self.listener.accept()[0] as near, socket.create_connection(("127.0.0.1", target)) as far:
            threading.Thread(target=self.carry, args=[far, near], daemon=True).start()
            self.carry(near, far)

    def carry(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while piece := source.recv(1 << 20):
                due = time.monotonic() + self.delay
                self.sizes.append(len(piece))
                time.sleep(max(0, due - time.monotonic()))
                # What followed closely goes along, or each piece would add a delay of its own.
                with contextlib.suppress(BlockingIOError):
                    piece += (rest := source.recv(1 << 20, socket.MSG_DONTWAIT))
                    self.sizes.append(len(rest))
                sink.sendall(piece)


def start_sshd(server: Meanwhile) -> int:
    """Starts it in the server's home, writes `ssh_config` there, and returns its port."""
    home, is_root = server.home, os.geteuid() == 0
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", home / "key"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = int(free.getsockname()[1])
    if is_root:
        Path("/run/sshd").mkdir(exist_ok=True)
    (home / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {home}/key\nAuthorizedKeysFile {home}/key.pub\nStrictModes no\n"
        f"PidFile none\nPermitUserRC no\nUsePAM {'yes' if is_root else 'no'}\n"
        f"SetEnv HOME={home} PATH={Path(server.binary).parent}:/usr/bin:/bin\n"
    )
    (home / "known_hosts").write_text("node " + (home / "key.pub").read_text())
    (home / "ssh_config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nHostKeyAlias node\nIdentityFile {home}/key\nIdentityAgent none\n"
        f"UserKnownHostsFile {home}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
    )
    sshd = server.launch("/usr/sbin/sshd", "-Def", str(home / "sshd_config"))
    while "listening" not in (log := (home / "stderr").read_text()):
        assert sshd.poll() is None, log
        time.sleep(0.01)
    return port


def private_mib(pid: int) -> float:
    """Memory that no file backs. A proportional size would shrink here, as the nodes come to share the binary."""
    return sum(map(int, re.findall(r"^RssAnon:\s+(\d+)", "".join(read_all([pid], "status")), re.M))) / 1024


def forwarded_rows(server: Meanwhile) -> Iterator[Row]:
    """A download through `forward`, and what it adds to a call."""
    source = "import socket; s = socket.create_server(('127.0.0.1', 0)); b = bytes(1 << 20); c = s.accept()[0]"
    command = f'python3 -c "{source}\nwhile True: c.sendall(b)"'
    session = server.tool("exec", command=command, node="near", background=True, until="listening")["sessionId"]
    port = server.tool("process", action="forward", sessionId=session)["localPort"]

    def poll() -> float:
        return timed(lambda: server.tool("process", action="poll", sessionId=session))

    def download(megabytes: int) -> None:
        for _ in range(megabytes):
            assert len(incoming.read(1_000_000)) == 1_000_000

    idle = median(50, poll)
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as incoming:
        yield Row("100 MB through a forwarded port (ms)", timed(lambda: download(100)))
        flood = threading.Thread(target=download, args=[500])
        flood.start()
        beside = median(20, poll)
        assert flood.is_alive()
        flood.join()
    yield Row("a call beside that transfer (ms)", beside, 50, {"idle": idle})
    server.tool("process", action="kill", sessionId=session)


def rows() -> Iterator[Row]:
    with Meanwhile() as server, Cable(start_sshd(server)) as cable:
        config = f"-F{server.home}/ssh_config"

        def add(name: str, *flags: str) -> None:
            output(server, "node", "add", name, "--ssh=node", f"--ssh-option={config}", *flags)

        def run(node: str | None, command: str = "true") -> float:
            def call() -> None:
                assert server.tool("exec", command=command, node=node, yieldMs=120_000)["exitCode"] == 0

            return timed(call)

        def ssh(*options: str) -> float:
            argv = ["ssh", config, *options, "node", "true"]
            return timed(lambda: subprocess.run(argv, env=server.env, stdin=subprocess.DEVNULL, check=True))

        def after_a_pause() -> float:
            time.sleep(1)
            return run("near")

        add("near")
        server.launch("ssh", config, "-NM", "-S", str(server.home / "master"), "node")
        plain = median(10, ssh)
        assert (server.home / "master").exists()
        shared = median(50, lambda: ssh("-S", str(server.home / "master")))
        local, target = median(200, lambda: run(None)), min(plain / 5, shared)
        others = {"local": local, "ssh": plain, "master": shared}
        yield Row("a short command on a node (ms)", median(200, lambda: run("near")), target, others)
        yield Row("the same, with a new worker (ms)", median(9, after_a_pause), target)
        yield from forwarded_rows(server)

        add("far", f"--ssh-option=Port={cable.port}")
        cable.sizes.clear()
        run("far", "yes | head -c 100000000")
        yield Row("sent over the link for a 100 MB flood (MB)", sum(cable.sizes) / 1e6, 1)
        cable.delay = ROUND_TRIP_MS / 2000
        yield Row(
            "round trips more than locally", round((median(15, lambda: run("far")) - local) / ROUND_TRIP_MS, 1), 1
        )

        before = private_mib(server.gateway.pid), len(family(server.gateway.pid))
        for number in range(NODES):
            add(f"n{number}")
        assert len(family(server.gateway.pid)) == before[1] + NODES
        yield Row(
            f"gateway's memory for each of {NODES} nodes (MiB)",
            (private_mib(server.gateway.pid) - before[0]) / NODES,
            1,
        )
        asleep = wakeups([server.gateway.pid])
        time.sleep(IDLE_SECONDS)
        woken = (wakeups([server.gateway.pid]) - asleep) * 60 / IDLE_SECONDS / NODES
        yield Row("gateway's wake-ups a minute, per idle node", woken)
        output(server, "stop")
