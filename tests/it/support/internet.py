"""A resolver and a web server, steered by the files of the working directory. Run by internet.rs."""

import functools
import http.server
import ipaddress
import pathlib
import socket
import ssl
import struct
import sys
import threading
import urllib.parse

RECORD_TYPES = {4: 1, 6: 28}


def note(log: str, line: str) -> None:
    with pathlib.Path(log).open("a") as file:
        file.write(line + "\n")


def answer(query: bytes) -> bytes:
    labels, end = [], 12
    while length := query[end]:
        labels.append(query[end + 1 : end + 1 + length].decode())
        end += 1 + length
    name = ".".join(labels).lower()
    note("lookups", name)
    (kind,) = struct.unpack_from("!H", query, end + 1)
    entry = pathlib.Path("names", name)
    addresses = map(ipaddress.ip_address, entry.read_text().split() if entry.is_file() else [])
    records = [
        struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(address.packed)) + address.packed
        for address in addresses
        if RECORD_TYPES[address.version] == kind
    ]
    flags = 0x8180 if entry.is_file() else 0x8183
    return query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12 : end + 5] + b"".join(records)


class Site(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        host = (urllib.parse.urlsplit("//" + self.headers["Host"]).hostname or "").rstrip(".")
        note("requests", f"{host}{self.path}")
        self.directory = f"sites/{host}"
        redirect = pathlib.Path(self.translate_path(self.path) + ".redirect")
        if not redirect.is_file():
            super().do_GET()
            return
        self.send_response(302)
        self.send_header("Location", redirect.read_text())
        self.send_header("Content-Length", "0")
        self.end_headers()


def main() -> None:
    resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind(("", 53))
    site = functools.partial(Site, directory="sites")
    plain, secure = (http.server.ThreadingHTTPServer(("", port), site) for port in (80, 443))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem", "site.key")
    secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
    for server in (plain, secure):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdout.write("ready\n")
    sys.stdout.flush()
    while True:
        query, client = resolver.recvfrom(512)
        resolver.sendto(answer(query), client)


main()
