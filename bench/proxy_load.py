"""A server on loopback, and a client that times it directly or through a sandbox's proxy. Run by sandbox.py."""

import socket
import statistics
import sys
import time

BLOCK = bytes(1 << 20)
MEBIBYTES = 1024
CONNECTIONS = 500


def serve() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    sys.stdout.write(f"{listener.getsockname()[1]}\n")
    sys.stdout.flush()
    while True:
        with listener.accept()[0] as client:
            for block in [BLOCK] * MEBIBYTES if client.recv(1) == b"L" else [b"."]:
                client.sendall(block)


def fetch(port: int, proxied: bool, large: bool, buffer: bytearray) -> float:
    """The milliseconds from the start of a connection to its end."""
    start = time.perf_counter()
    with socket.socket() as server:
        server.connect(("127.0.0.1", 3128 if proxied else port))
        if proxied:
            server.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % port)
            assert server.recv(1000).startswith(b"HTTP/1.1 200")
        server.sendall(b"L" if large else b"S")
        received = sum(iter(lambda: server.recv_into(buffer), 0))
    assert received == (MEBIBYTES * len(BLOCK) if large else 1)
    return (time.perf_counter() - start) * 1000


def measure(port: str, way: str, size: str) -> None:
    buffer, large = bytearray(BLOCK), size == "large"
    times = [fetch(int(port), way == "proxied", large, buffer) for _ in range(1 if large else CONNECTIONS)]
    sys.stdout.write(str(statistics.median(times)))


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else serve()
