"""Clients of the sandbox's proxy that curl cannot play. Run inside a sandbox by proxy.rs."""

import contextlib
import http.client
import random
import socket
import sys

PROXY = ("127.0.0.1", 3128)


def say(line: str) -> None:
    sys.stdout.write(line + "\n")


def send(request: bytes) -> bytes:
    """All that comes back until the proxy hangs up."""
    answer = b""
    with socket.create_connection(PROXY, timeout=20) as client, contextlib.suppress(ConnectionError):
        client.sendall(request)
        while more := client.recv(65536):
            answer += more
    return answer


def manners() -> None:
    client = http.client.HTTPConnection(*PROXY)
    private = {"Connection": "X-Hop", "X-Hop": "1", "Proxy-Authorization": "1", "Host": "example.net", "X-End": "1"}
    client.request("POST", "http://127.0.0.1:8080/echo?a=b", iter([b"one ", b"two"]), private)
    echo = client.getresponse().read().decode()
    assert all(part in echo for part in ("/echo?a=b", "Host: 127.0.0.1:8080", "X-End: 1", "one two")), echo
    assert not any(part in echo for part in ("X-Hop", "Proxy-Authorization", "example.net")), echo
    kept = client.sock
    for host, status in ("a.example.com", 200), ("example.net", 403):
        assert kept and client.sock is kept
        client.request("GET", f"http://{host}/page")
        response = client.getresponse()
        assert response.status == status, response.read()
        response.read()

    page = b"GET /page HTTP/1.0\r\nHost: a.example.com\r\n\r\n"
    assert send(b"CONNECT a.example.com:80 HTTP/1.1\r\n\r\n" + page).endswith(b"\r\n\r\na.example.com")
    assert send(b"\5\1\0\5\1\0\3\x0da.example.com\0\x50" + page).endswith(b"\r\n\r\na.example.com")


def garbage() -> None:
    for line, status in [
        ("GET /page", 400),
        ("GET https://a.example.com/page", 400),
        ("GET http://a.example.com:99999/page", 400),
        ("GET http://a.example.com@example.net/page", 403),
        ("TRACE http://a.example.com/", 405),
        ("CONNECT a.example.com", 400),
        ("CONNECT 2130706433:8080", 400),
        ("CONNECT 0x7f.1:8080", 400),
        ("CONNECT [::ffff:127.0.0.1]:8081", 403),
    ]:
        answer = send(f"{line} HTTP/1.1\r\n\r\n".encode())
        assert answer.startswith(b"HTTP/1.1 %d" % status), (line, answer)
    assert send(b"\5\1\2") == b"\5\xff"
    assert send(b"\5\1\0\5\2\0\3\x0da.example.com\0\x50")[3] == 7
    assert send(b"\5\1\0\5\1\0\3\x0f\xff\0a.example.com\0\x50")[3] == 8
    with socket.create_connection(PROXY, timeout=20) as endless, contextlib.suppress(ConnectionError):
        endless.sendall(b"GET http://a.example.com/" + b"a" * 50_000_000)
        raise AssertionError("the proxy took an endless line")
    chance = random.Random(1)
    for start in [b"", b"\5", b"\5\1\0\5\1\0\3", b"CONNECT "] * 50:
        with socket.create_connection(PROXY) as client:
            client.sendall(start + chance.randbytes(chance.randrange(300)))


def crowd() -> None:
    clients = [socket.create_connection(PROXY) for _ in range(600)]
    for client in clients:
        client.sendall(b"GET http://a.exa")
    say("open")
    sys.stdin.read()


def hold() -> None:
    client = socket.create_connection(PROXY)
    client.sendall(b"CONNECT a.example.com:80 HTTP/1.1\r\n\r\n")
    assert client.recv(1000).startswith(b"HTTP/1.1 200")
    say("open")
    try:
        client.recv(1)
    except ConnectionResetError:
        say("closed")


{play.__name__: play for play in (manners, garbage, crowd, hold)}[sys.argv[1]]()
say("passed")
