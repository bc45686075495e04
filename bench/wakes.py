"""How soon a command's exit reaches a webhook, the 250 ms in which heartbeats are merged included."""

import queue
import statistics
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from measure import STAMP, Row, since_stamp
from servers import Meanwhile

ROUNDS = 20


def rows() -> Iterator[Row]:
    arrivals: queue.Queue[float] = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            arrivals.put(time.perf_counter())
            self.send_response_only(204)
            self.end_headers()

    def delay(server: Meanwhile) -> float:
        session = server.spawn(f"sleep 0.05; exec {STAMP}")
        arrived = arrivals.get(timeout=10)
        output, _ = server.read(session)
        return since_stamp(output) - (time.perf_counter() - arrived) * 1000

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        with Meanwhile({"wake": {"webhook": f"http://127.0.0.1:{receiver.server_port}/hooks/wake"}}) as server:
            delays = [delay(server) for _ in range(ROUNDS)]
        receiver.shutdown()
    yield Row("exit to webhook, median, ms", statistics.median(delays), 300)
    yield Row(f"exit to webhook, slowest of {ROUNDS}, ms", max(delays), 300)
