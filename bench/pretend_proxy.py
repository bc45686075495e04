"""Stands in for `kubectl proxy` in bench/pools.py, and for each pod's shell and relay, so that a pod costs one daemon.

Its arguments are those of `kubectl proxy`.
"""

import asyncio
import contextlib
import os
import re
import resource
import subprocess
import sys
from asyncio import StreamReader, StreamWriter
from pathlib import Path

STDOUT = b"\x01"
BINARY_FRAME = b"\x82"
LONG_LENGTHS = {126: 2, 127: 8}


async def receive(gateway: StreamReader) -> bytes:
    """One WebSocket message, without the number of its channel."""
    length = (await gateway.readexactly(2))[1] & 127
    if length in LONG_LENGTHS:
        length = int.from_bytes(await gateway.readexactly(LONG_LENGTHS[length]), "big")
    mask = (await gateway.readexactly(4) * length)[:length]
    masked = await gateway.readexactly(length)
    return (int.from_bytes(masked, "big") ^ int.from_bytes(mask, "big")).to_bytes(length, "big")[1:]


async def pass_output(daemon: StreamReader, gateway: StreamWriter) -> None:
    with contextlib.closing(gateway), contextlib.suppress(ConnectionError):
        while data := await daemon.read(32 << 10):
            size = len(data) + 1
            length = bytes([size]) if size < 126 else bytes([126]) + size.to_bytes(2, "big")
            gateway.write(BINARY_FRAME + length + STDOUT + data)
            await gateway.drain()


async def log_in(pod: Path, gateway: StreamReader) -> tuple[StreamReader, StreamWriter]:
    """Does what the login script would."""
    script = b""
    while not script.endswith(b"exit 1\n}\n"):
        script += await receive(gateway)
    run, grace = re.findall(r"mw_run=(\d+) mw_grace=(\d+)", script.decode())[0]
    if not (pod / "gateway.sock").exists():
        start = ["setsid", "--fork", "meanwhile", "node", "daemon", str(pod), run, grace]
        # The daemon closes its stderr when it is ready.
        await asyncio.to_thread(subprocess.run, start, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    reader, writer = await asyncio.open_unix_connection(pod / "gateway.sock")
    writer.write(int(run).to_bytes(8, "big"))
    return reader, writer


async def serve(reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        asked = re.search(r"/pods/([^/]+)/exec", (await reader.readuntil(b"\r\n\r\n")).decode())
        if not asked or not (pod := Path(os.environ["PODS"], asked[1])).exists():
            writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            return
        writer.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        from_daemon, to_daemon = await log_in(pod, reader)
        output = asyncio.create_task(pass_output(from_daemon, writer))
        with contextlib.closing(to_daemon):
            while not output.done():
                to_daemon.write(await receive(reader))
                await to_daemon.drain()


async def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    (address,) = (word.partition("=")[2] for word in sys.argv if word.startswith("--unix-socket="))
    server = await asyncio.start_unix_server(serve, address, backlog=4096)
    print("Starting to serve", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
