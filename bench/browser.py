"""Headless Chromium, driven through chromedriver."""

import http.client
import json
import os
import re
from typing import Any

from servers import Server

FLAGS = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]


class Browser(Server):
    """Use it in `with`, which closes it."""

    def __init__(self) -> None:
        super().__init__()
        self.connect("chromedriver", "--port=0")
        while not (started := re.search(rb"successfully on port (\d+)", self.receive())):
            pass
        self._driver = http.client.HTTPConnection("127.0.0.1", int(started[1]))
        flags = [*FLAGS, "--window-size=1400,900", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self._path = "/session"
        wanted = {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}
        self._path += "/" + self.command("", capabilities=wanted)["sessionId"]

    def __exit__(self, *_: object) -> None:
        # An interruption may have left a request half made.
        self._driver.close()
        try:
            self.command("", method="DELETE")
        finally:
            super().__exit__()

    def command(self, path: str, method: str = "POST", **fields: object) -> Any:  # noqa: ANN401 (any JSON)
        self._driver.request(method, self._path + path, json.dumps(fields) if method == "POST" else None)
        response = self._driver.getresponse()
        value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def evaluate(self, script: str) -> Any:  # noqa: ANN401 (any JSON)
        """Runs the body of an async function, which has `find(selector)`, `frame()` and `until(holds)`."""
        helpers = """const find = (selector) => document.querySelector(selector);
            const frame = () => new Promise(requestAnimationFrame);
            const until = async (holds) => { while (!holds()) await frame(); };"""
        return self.command("/execute/sync", script=f"{helpers} return (async () => {{ {script} }})()", args=[])
