"""A web server and two proxies beside the gateway, which print what they are asked for. Run by proxy.rs."""

import base64
import http.server
import socketserver
import sys
import threading


def say(line: str) -> None:
    sys.stdout.write(line + "\n")


class Local(http.server.BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes) -> None:
        say(self.requestline)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.answer(200, b"local")

    def do_POST(self) -> None:
        body = b""
        while length := int(self.rfile.readline(), 16):
            body += self.rfile.read(length + 2)[:length]
        self.rfile.readline()
        self.answer(200, f"{self.path}\n{self.headers}".encode() + body)


def play_the_server(handler: socketserver.StreamRequestHandler) -> None:
    while handler.rfile.readline().strip():
        pass
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nupstream")


class HttpProxy(Local):
    def admits(self) -> bool:
        if self.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"user:s3cret").decode():
            return True
        self.answer(407, str(self.headers).encode())
        return False

    def do_GET(self) -> None:
        if self.admits():
            self.answer(200, b"upstream")

    def do_CONNECT(self) -> None:
        if self.admits():
            self.answer(200, b"")
            play_the_server(self)


class SocksProxy(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        for expected, answer in (b"\5\2\0\2", b"\5\2"), (b"\1\4user\6s3cret", b"\1\0"), (b"\5\1\0\3", b""):
            assert self.rfile.read(len(expected)) == expected
            self.wfile.write(answer)
        say(self.rfile.read(self.rfile.read(1)[0] + 2)[:-2].decode())
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        play_the_server(self)


for port, handler in (8080, Local), (8081, HttpProxy), (8082, SocksProxy):
    threading.Thread(target=socketserver.ThreadingTCPServer(("", port), handler).serve_forever).start()
say("ready")
