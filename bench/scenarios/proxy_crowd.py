"""Runs in a sandbox, for proxy.py: `ALLOWED_PORT REFUSED_PORT COUNT` makes that many connections at once to each."""

import asyncio
import os
import resource
import sys

ECHO_BYTES = 64 << 10


async def request(port: int, head: bytes = b"") -> tuple[bytes, asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection("127.0.0.1", 3128)
    writer.write(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n%s\r\n" % (port, head))
    return await reader.readuntil(b"\r\n\r\n"), reader, writer


async def echo(port: int) -> None:
    answer, reader, writer = await request(port)
    assert answer.startswith(b"HTTP/1.1 200"), answer
    writer.write(sent := os.urandom(ECHO_BYTES))
    assert await reader.read() == sent
    writer.close()


async def be_refused(port: int) -> None:
    answer, reader, writer = await request(port)
    assert answer.startswith(b"HTTP/1.1 403") and b"allowedDomains" in await reader.read(), answer
    writer.close()


async def say_too_much(port: int) -> None:
    try:
        answer, _, writer = await request(port, b"Long: %s\r\n" % (b"x" * 10 * ECHO_BYTES))
    except ConnectionError:
        # The proxy closed it with the rest unread, which can overtake its answer.
        return
    assert answer.startswith(b"HTTP/1.1 431"), answer
    writer.close()


async def main(allowed: int, refused: int, count: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    await asyncio.gather(*(echo(allowed) for _ in range(count)))
    await asyncio.gather(*(be_refused(refused) for _ in range(count)))
    await asyncio.gather(*(say_too_much(allowed) for _ in range(count // 10)))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
