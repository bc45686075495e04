"""What a call over HTTP costs the gateway, which serves on one core. 200 microseconds are 5,000 calls a second.

Requests are pipelined and their answers only counted, so that Python is not what is measured.
"""

import json
import socket
import subprocess
from collections.abc import Iterator

from measure import Row, median, pss_mib, timed
from servers import Meanwhile

BATCH = 100
BATCHES = 30
ROUNDS = 5
DONE = b"HTTP/1.1 200 OK\r\n"


def output(server: Meanwhile, *arguments: str) -> str:
    argv = [server.binary, *arguments]
    return subprocess.run(argv, env=server.env, capture_output=True, text=True, check=True).stdout.strip()


def batch(connection: socket.socket, request: bytes, size: int) -> None:
    connection.sendall(request * size)
    answers = b""
    while answers.count(b"HTTP/1.1 ") < size or not answers.endswith(b"}}"):
        received = connection.recv(1 << 20)
        assert received, answers
        answers += received
    assert answers.count(DONE) == size, answers[:1000]


def microseconds(connection: socket.socket, token: str, size: int) -> float:
    """For one `list`, when `size` of them are sent at a time."""
    body = json.dumps({"action": "list"})
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n"
    request = f"POST /v1/tools/process HTTP/1.1\r\n{headers}\r\n{body}".encode()

    def calls() -> None:
        for _ in range(BATCHES * BATCH // size):
            batch(connection, request, size)

    return median(ROUNDS, lambda: timed(calls)) * 1000 / (BATCHES * BATCH)


def rows() -> Iterator[Row]:
    with Meanwhile({"gateway": {"listen": "127.0.0.1:0"}}) as server:
        token = output(server, "token", "create", "--admin")
        host, port = json.loads(output(server, "status", "--json"))["listen"].split(":")
        with socket.create_connection((host, int(port))) as tcp:
            yield Row("list over TCP, pipelined (µs)", microseconds(tcp, token, BATCH), 200)
            yield Row("list over TCP, one at a time (µs)", microseconds(tcp, token, 1))
        with socket.socket(socket.AF_UNIX) as local:
            local.connect(str(server.state / "gateway.sock"))
            yield Row("list on the socket, pipelined (µs)", microseconds(local, token, BATCH), 200)
        yield Row("gateway's memory after those calls (MiB)", pss_mib([server.gateway.pid]), 15)
        for _ in range(10):
            server.spawn("cat")
        with socket.create_connection((host, int(port))) as tcp:
            yield Row("list of 10 live sessions, pipelined (µs)", microseconds(tcp, token, BATCH))
