"""How punctual a job is, and what a full state.db costs at start-up and at rest."""

import contextlib
import socket
import sqlite3
import statistics
import time
from collections.abc import Iterator

from measure import STAMP, Row, family, median, pss_mib, since_stamp, timed, wakeups
from servers import Meanwhile

ROUNDS = 20
JOBS = 10_000
TASKS = 100_000


def lateness(server: Meanwhile) -> float:
    """From a job's time to its command's first act."""
    due = server.tool("cron", action="add", at="200ms", command=STAMP)["nextRunAt"]
    (session,) = server.tool("process", action="wait", timeoutMs=10_000)["sessions"]
    output, _ = server.read(session["sessionId"])
    return float(time.time() * 1000 - since_stamp(output) - due)


def fill(server: Meanwhile) -> None:
    """Copies one real job and one real task."""
    server.tool("cron", action="add", expr="0 9 1 1 *", tz="Europe/Berlin", command="make report")
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
    with contextlib.closing(sqlite3.connect(server.state / "state.db")) as db, db:
        copies = "SELECT 'job-' || i, agent, next_at + i, planned_at, definition FROM n, (SELECT * FROM jobs LIMIT 1)"
        db.execute(f"{numbers} INSERT INTO jobs {copies}", [JOBS - 1])
        columns = "session_id, agent, name, host, state, started_at, ended_at, exit_code"
        copies = f"SELECT {columns} FROM n, (SELECT * FROM tasks LIMIT 1)"
        db.execute(f"{numbers} INSERT INTO tasks ({columns}) {copies}", [TASKS - ROUNDS])


def restart(server: Meanwhile) -> float:
    """From starting the gateway to its first answer."""

    def start() -> None:
        server.gateway = server.launch(server.binary, "serve")
        while not (server.state / "gateway.sock").exists():
            assert server.gateway.poll() is None, (server.home / "stderr").read_text()
            time.sleep(0.001)
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(server.state / "gateway.sock"))
            link.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b" 200 " in link.recv(1000)

    server.gateway.terminate()
    server.gateway.wait()
    return timed(start)


def rows() -> Iterator[Row]:
    with Meanwhile() as server:
        delays = [lateness(server) for _ in range(ROUNDS)]
        yield Row("job's time to its command, median, ms", statistics.median(delays), 50)
        yield Row(f"job's time to its command, slowest of {ROUNDS}, ms", max(delays), 50)
        fill(server)
        yield Row("start-up, 10,000 jobs, 100,000 tasks, ms", median(5, lambda: restart(server)), 100)
        assert server.tool("cron", action="list")["total"] == JOBS
        time.sleep(1)
        pids = family(server.gateway.pid)
        yield Row("idle memory with those, MiB", pss_mib(pids), 15)
        before = wakeups(pids)
        time.sleep(3)
        yield Row("wake-ups in 3 idle seconds with those", wakeups(pids) - before, 0)
