"""The page in headless Chromium: a key's echo, hundreds of sessions under a flood, a long log, and a stalled viewer.

It needs chromium and chromedriver, which share the processors with the gateway and the flood.
"""

import json
import socket
import statistics
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator

from browser import Browser
from measure import Row, pss_mib, timed
from servers import Meanwhile

SESSIONS = 500
FLOOD = "yes 'a line of a build that has a great deal to say'"
FLOOD_MB = 100
STALLED_VIEWERS = 20
LOG_LINES = 500_000

# From the key to the frame that has its echo.
ECHO = """const times = [];
for (let round = 0; round < 41; round++) {
  await new Promise((resolve) => setTimeout(resolve, 30 + Math.random() * 20));
  const [before, start] = [find("#rows").textContent, performance.now()];
  find("#keys").value = "x";
  find("#keys").dispatchEvent(new InputEvent("input"));
  await until(() => find("#rows").textContent !== before);
  times.push(performance.now() - start);
}
return times;"""

FRAME_GAPS = """const gaps = [];
for (let last = await frame(), end = last + 4000; last < end; ) {
  const now = await frame();
  gaps.push(now - last);
  last = now;
}
return gaps;"""

# Up from the end of the log, as a fast wheel would.
SCROLL_GAPS = """const gaps = [];
for (let last = await frame(), end = last + 4000; last < end; ) {
  find("#log").scrollTop -= 100;
  const now = await frame();
  gaps.push(now - last);
  last = now;
}
return gaps;"""

# From a move of the scroll bar to the frame that has rows there.
JUMPS = """const times = [];
for (let tenths = 1; tenths < 10; tenths++) {
  const [log, lines, start] = [find("#log"), find("#lines"), performance.now()];
  log.scrollTop = (log.scrollHeight * tenths) / 10;
  await until(() => lines.offsetTop <= log.scrollTop && log.scrollTop < lines.offsetTop + lines.offsetHeight);
  times.push(performance.now() - start);
}
return times;"""


def link(server: Meanwhile) -> str:
    return subprocess.check_output(
        [server.binary, "ui", "--no-open"], env=server.env, stderr=subprocess.DEVNULL
    ).decode()


def choose(browser: Browser, session: str, shows: str, text: str) -> float:
    """The milliseconds from a click on a session until this element has this text."""
    script = f"""await until(() => find("#row-{session}"));
        const start = performance.now();
        find("#row-{session}").click();
        await until(() => find("{shows}").textContent.includes("{text}"));
        return performance.now() - start;"""
    return float(browser.evaluate(script))


def in_a_browser() -> Iterator[Row]:
    with Meanwhile() as server, Browser() as browser:
        typist = server.spawn("echo ready; cat", pty=True)
        browser.command("/url", url=link(server).strip())
        choose(browser, typist, "#rows", "ready")
        yield Row("key to its echo, ms", statistics.median(browser.evaluate(ECHO)), 50)
        for number in range(SESSIONS):
            server.spawn(f"echo session {number}; exec sleep 600")
        for kind, shows in ("pty", "#rows"), ("pipe", "#lines"):
            flood = server.spawn(FLOOD, pty=kind == "pty")
            choose(browser, flood, shows, "great deal")
            gaps = browser.evaluate(FRAME_GAPS)
            work = f"{SESSIONS} sessions, {kind} flood:"
            yield Row(f"{work} p95 frame, ms", statistics.quantiles(gaps, n=20)[-1], 100)
            yield Row(f"{work} switch, ms", choose(browser, typist, "#rows", "ready"), 200)
            yield Row(f"{work} echo, ms", statistics.median(browser.evaluate(ECHO)), 50)
            server.kill(flood)


def long_log() -> Iterator[Row]:
    with Meanwhile() as server, Browser() as browser:
        first = server.spawn("echo ready; cat", pty=True)
        browser.command("/url", url=link(server).strip())
        choose(browser, first, "#rows", "ready")
        session = server.spawn(f"seq -f 'line %.0f of a build with a lot to say' {LOG_LINES}")
        server.tool("process", action="wait", sessionId=session, maxChars=100)
        work = f"log of {LOG_LINES:,} lines:"
        yield Row(f"{work} open, ms", choose(browser, session, "#lines", f"line {LOG_LINES} "), 500)
        yield Row(f"{work} p95 scroll frame, ms", statistics.quantiles(browser.evaluate(SCROLL_GAPS), n=20)[-1], 100)
        yield Row(f"{work} jump, ms", statistics.median(browser.evaluate(JUMPS)), 200)


def stall(server: Meanwhile, session: str) -> socket.socket:
    """A viewer that asks for a thousand frames and reads none."""
    url = urllib.parse.urlsplit(link(server).strip())
    enter = urllib.request.Request(f"http://{url.netloc}/enter", b"", {"Authorization": f"Bearer {url.fragment}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(enter) as response:
        token = json.load(response)["details"]["token"]
    body = json.dumps({"ask": "text", "sessionId": session})
    head = f"POST /ask HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
    viewer = socket.create_connection((url.hostname, url.port))
    viewer.send(f"{head}\r\n\r\n{body}".encode() * 1000, socket.MSG_DONTWAIT)
    return viewer


def flood(server: Meanwhile, session: str) -> float:
    """The milliseconds that the session takes over one more flood."""
    until_done = {"pattern": "(?m)^done$", "maxChars": 100, "timeoutMs": 300_000}
    return timed(lambda: server.tool("process", action="submit", sessionId=session, **until_done))


def stalled() -> Iterator[Row]:
    with Meanwhile() as server:
        session = server.spawn(f"while read -r; do {FLOOD} | head -c {FLOOD_MB}M; echo; echo done; done")
        alone = statistics.median(flood(server, session) for _ in range(3))
        viewers = [stall(server, session) for _ in range(STALLED_VIEWERS)]
        time.sleep(3)
        before = pss_mib([server.gateway.pid])
        watched = statistics.median(flood(server, session) for _ in range(3))
        work = f"{len(viewers)} stalled viewers:"
        yield Row(f"{work} flood's time, ratio", watched / alone, 1.2)
        yield Row(f"{work} growth in it, MiB", pss_mib([server.gateway.pid]) - before, 2)


def rows() -> Iterator[Row]:
    yield from in_a_browser()
    yield from long_log()
    yield from stalled()
