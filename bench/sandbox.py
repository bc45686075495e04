"""What a bubblewrap sandbox costs. It takes turns with the host, so a busy machine slows both alike."""

import os
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from core import PLAIN
from measure import Row, family, median, pss_mib, read_all, timed
from servers import Meanwhile

COLD_ROUNDS = 15


def sandboxed(toolchains: bool = False) -> Meanwhile:
    """With the repository `work` as its workspace."""
    sandbox = {"mode": "all", "workspaceAccess": "rw", "toolchains": toolchains}
    server = Meanwhile({"agents": {"defaults": {"workspace": "~/work", "sandbox": sandbox}}})
    subprocess.run(["git", "init", "--quiet", server.home / "work"], check=True)
    return server


def cold_start() -> float:
    with sandboxed() as server:
        return timed(lambda: server.run("true"))


def cold_start_with_toolchains() -> float:
    """With the installations of whoever runs this."""
    with sandboxed(toolchains=True) as server:
        for variable, name in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]:
            (server.home / name).symlink_to(os.environ.get(variable, Path.home() / name))
        return timed(lambda: server.run("true"))


def compared(work: str, factor: float, rounds: int, command: str, inside: Meanwhile, host: Meanwhile) -> Row:
    def run(server: Meanwhile) -> None:
        details = server.tool("exec", command=command, workdir=str(inside.home / "work"), yieldMs=120_000)
        assert (details["exitCode"], details["host"]) == (0, "sandbox" if server is inside else "gateway"), details

    samples = [(timed(lambda: run(inside)), timed(lambda: run(host))) for _ in range(rounds)]
    figure, on_host = map(statistics.median, zip(*samples, strict=True))
    return Row(work, figure, factor * on_host, {"host": on_host})


def proxy_rows() -> Iterator[Row]:
    """The same client runs on the host, where it connects directly, and in a sandbox."""
    sandbox = {"mode": "all", "workspaceAccess": "ro", "allowedDomains": ["127.0.0.1"]}
    config = {"agents": {"defaults": {"workspace": "~/work", "sandbox": sandbox}}}
    with Meanwhile(config) as inside, Meanwhile() as host:
        work = inside.home / "work"
        work.mkdir()
        load = shutil.copy(Path(__file__).with_name("proxy_load.py"), work)
        said = host.launch("python3", str(load)).stdout
        assert said
        port = int(said.readline())

        def sample(server: Meanwhile, size: str) -> float:
            command = f"/usr/bin/python3 proxy_load.py {port} {'proxied' if server is inside else 'direct'} {size}"
            return float(server.tool("exec", command=command, workdir=str(work), yieldMs=120_000)["output"])

        def medians(size: str) -> list[float]:
            samples = [(sample(inside, size), sample(host, size)) for _ in range(5)]
            return [statistics.median(side) for side in zip(*samples, strict=True)]

        proxied, direct = medians("large")
        yield Row("1 GiB through the proxy, ms", proxied, 2 * direct, {"direct": direct})
        proxied, direct = medians("small")
        yield Row("a connection through the proxy, ms", proxied, direct + 1, {"direct": direct})


def rows() -> Iterator[Row]:
    yield Row("first command in a new sandbox, ms", median(COLD_ROUNDS, cold_start), 50)
    yield Row("the same with toolchains, ms", median(COLD_ROUNDS, cold_start_with_toolchains), 75)
    with sandboxed() as inside, Meanwhile() as host:
        inside.run("true")
        bwrap = next(pid for pid in family(inside.gateway.pid) if read_all([pid], "comm") == ["bwrap\n"])
        yield Row("idle worker with its keepers, MiB", pss_mib(family(bwrap)), 5)
        yield compared("short command, ms", 1.5, 200, "true", inside, host)
        (inside.home / "work/flood").write_text(PLAIN * (100_000_000 // len(PLAIN)))
        yield compared("100 MB plain, ms", 1.2, 7, "cat flood", inside, host)
    yield from proxy_rows()
