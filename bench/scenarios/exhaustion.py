"""No descriptors, processes, ptys or disk left: a clear error, reads and kills that work, and then recovery.

Only the gateway under test runs short, through its own limits, user or mounts. All but the first need root.
"""

import contextlib
import errno
import os
import random
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator

from measure import Row

from .rig import Client, Gateway, eventually

# Each limit is reached well within this many sessions.
MOST_SESSIONS = 100


def check_serves(client: Client, session: str) -> None:
    assert session in client.live()
    for action in "poll", "log", "inspect":
        client.act(action, session)
    assert client.act("wait", session, until="input", timeoutMs=20)["status"] == "running"


def check_recovers(gateway: Gateway, client: Client) -> None:
    eventually(lambda: client.attempt("exec", command="true").get("exitCode") == 0, gateway.complaints)
    details = client.run("tty", pty=True)
    assert details["output"].startswith("/dev/pts/") and "warnings" not in details, details
    client.tool("cron", action="add", at="1d", text="recovered")
    assert gateway.command_line("list").returncode == 0
    assert gateway.process.poll() is None, gateway.complaints()


def fill(gateway: Gateway, client: Client, complaint: str) -> list[str]:
    """Starts sessions until one is refused."""
    sessions: list[str] = []
    while "error" not in (details := client.attempt("exec", command=gateway.nap, background=True)):
        sessions.append(details["sessionId"])
        assert len(sessions) < MOST_SESSIONS, "nothing ran out"
    assert complaint in details["error"], details
    return sessions


def descriptors(chance: random.Random) -> None:
    with Gateway() as gateway:
        gateway.start("prlimit", f"--nofile={chance.randrange(60, 80)}")
        client = gateway.client()
        sessions = fill(gateway, client, "out of file descriptors")
        # A refused launch leaves a few, which new clients take.
        while "error" not in (details := (newcomer := gateway.client()).attempt("process", action="list")):
            assert len(details["sessions"]) == len(sessions), details
        assert "out of file descriptors" in details["error"], details
        assert "out of file descriptors" in gateway.command_line("list").stderr
        check_serves(client, sessions[0])
        for session in sessions[1:]:
            client.kill(session)
        check_recovers(gateway, client)
        check_serves(newcomer, sessions[0])

        # One more at a time, so that each step of a launch is the one that fails.
        _, hard = resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE)
        for soft in range(3, hard + 1):
            resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (soft, hard))
            for pty in False, True:
                details = client.attempt("exec", command="echo ran", pty=pty, until="exit")
                assert details.get("output") == "ran\n" or "out of file descriptors" in details["error"], details
        check_recovers(gateway, client)


def processes(chance: random.Random) -> None:
    with Gateway() as gateway:
        # The limit counts a user's processes, and does not bind root. No account has an id in this range.
        user = 2_000_000_000 + os.getpid()
        gateway.binary = str(shutil.copy(gateway.binary, gateway.home))
        for path in gateway.home, *gateway.home.rglob("*"):
            os.chown(path, user, user)
        gateway.client_prefix = as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        hard = chance.randrange(30, 40)
        gateway.start("prlimit", f"--nproc={hard}", *as_user)
        client = gateway.client()

        def allow(soft: int) -> None:
            subprocess.run([*as_user, "prlimit", f"--pid={gateway.process.pid}", f"--nproc={soft}:"], check=True)

        # Threads count too. The gateway has had no use for one yet, and its helper can still start commands.
        allow(1)
        assert "ulimit -u" in client.attempt("cron", action="add", at="1d", text="refused")["error"]
        check_serves(client, client.spawn(gateway.nap))
        allow(hard)
        sessions = fill(gateway, client, "out of processes")
        check_serves(client, sessions[0])
        for session in sessions:
            client.kill(session)
        check_recovers(gateway, client)


def start_with_mount(gateway: Gateway, *arguments: str) -> Client:
    mount = f'mount {" ".join(arguments)} && exec "$@"'
    gateway.start("unshare", "--mount", "--propagation=private", "sh", "-c", mount, "sh")
    gateway.client_prefix = ["nsenter", f"--target={gateway.process.pid}", "--mount", "--wd"]
    return gateway.client()


def ptys(chance: random.Random) -> None:
    with Gateway() as gateway:
        most = chance.randrange(2, 6)
        client = start_with_mount(gateway, "-t devpts", f"-o newinstance,ptmxmode=666,max={most}", "devpts /dev/pts")
        sessions = [client.spawn(gateway.nap, pty=True) for _ in range(most)]
        details = client.tool("exec", command="head -n 1", pty=True, background=True)
        assert "kernel.pty.max" in " ".join(details["warnings"]), details
        assert client.act("submit", details["sessionId"], data="piped", until="exit")["output"] == "piped\n"
        check_serves(client, sessions[0])
        client.kill(sessions[0])
        check_recovers(gateway, client)


@contextlib.contextmanager
def full_disk(gateway: Gateway) -> Iterator[None]:
    filler = gateway.inside("filler")
    try:
        filler.write_bytes(bytes(4 << 20))
    except OSError as error:
        assert error.errno == errno.ENOSPC, error
    else:
        raise AssertionError("nothing ran out")
    yield
    filler.unlink()


def disk(_: random.Random) -> None:
    with Gateway() as gateway:
        client = start_with_mount(gateway, "-t tmpfs -o size=2m,mode=700 tmpfs", str(gateway.state))
        jobs = 0
        # The first time, there is no database yet.
        for _round in range(2):
            with full_disk(gateway):
                assert client.run("echo ran")["output"] == "ran\n"
                session = client.spawn(gateway.nap)
                check_serves(client, session)
                client.kill(session)
                while "error" not in (details := client.attempt("cron", action="add", at="1d", text="x" * 2000)):
                    jobs += 1
                    assert jobs < MOST_SESSIONS, "nothing ran out"
                assert "disk" in details["error"], details
            check_recovers(gateway, client)
            jobs += 1
            assert len(client.tool("cron", action="list", limit=MOST_SESSIONS)["jobs"]) == jobs


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    shortages = [descriptors, processes, ptys, disk]
    if os.geteuid() != 0:
        print("Leaving out processes, ptys and disk: they need root.", file=sys.stderr)
        shortages = [descriptors]
    rounds = 1 if short else 10
    for shortage in shortages:
        for _ in range(rounds):
            shortage(chance)
        yield Row(f"recoveries from no {shortage.__name__}", rounds)
