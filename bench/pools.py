"""What a pool costs: in the tests' cluster, as `scripts/cluster bench/run pools`, and with a stand-in for kubectl.

ENVIRONMENTS is how many to simulate. Each has a real daemon on this machine, and has run a command. BUSY of them, by
default a tenth, then keep one running, which takes four more processes each.
"""

import http.client
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from api import output
from measure import Row, cpu_seconds, family, median, read_all, timed
from nodes import private_mib
from servers import Json, Meanwhile

IMAGE = "localhost/box:1"
REAL_PODS = 30
SIMULATED = int(os.environ.get("ENVIRONMENTS", "1000"))
BUSY = min(SIMULATED, int(os.environ.get("BUSY", str(max(1, SIMULATED // 10)))))
IDLE_SECONDS = 10

# After each batch there is a pause, in which its idle workers exit.
BATCH = 20
SPARE_MIB = 2000


class Pool(Meanwhile):
    """A gateway whose commands run on nodes, with these variables for its kubectl."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.variables = variables
        super().__init__({"tools": {"exec": {"host": "node"}}})

    def launch(self, *argv: str) -> subprocess.Popen[bytes]:
        self.env |= self.variables
        return super().launch(*argv)

    def pair(self, capacity: int, *flags: str) -> None:
        output(self, "node", "add", "pool", "--kubernetes", f"--image={IMAGE}", f"--capacity={capacity}", *flags)

    def exec_as(self, agent: str, **arguments: object) -> Json:
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(self.state / "gateway.sock"))
            connection.request("POST", "/v1/tools/exec", json.dumps(arguments), {"Meanwhile-Agent": agent})
            reply = connection.getresponse()
            details = dict(json.load(reply)["details"])
        assert reply.status == 200, details
        return details

    def run_as(self, agent: str) -> float:
        start = time.perf_counter()
        details = self.exec_as(agent, command="true", yieldMs=120_000)
        assert details.get("exitCode") == 0, details
        return (time.perf_counter() - start) * 1000

    def occupy(self, count: int, at_once: int) -> None:
        """Gives each of this many agents a pod, with a command that goes on running."""

        def one(number: int) -> None:
            self.run_as(f"a{number}")
            self.exec_as(f"a{number}", command="sleep 3000", background=True)

        with ThreadPoolExecutor(at_once) as threads:
            list(threads.map(one, range(count)))
        assert json.loads(output(self, "node", "list", "--json"))["nodes"][0]["slotsUsed"] == count

    def warm_up(self, count: int) -> None:
        """Gives each of this many agents a warm pod, at a pace that the machine can bear."""
        with ThreadPoolExecutor(2) as threads:
            for first in range(0, count, BATCH):
                available_mib = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) >> 10
                assert available_mib > SPARE_MIB, f"memory ran short at {first} environments"
                list(threads.map(self.run_as, (f"a{number}" for number in range(first, min(count, first + BATCH)))))
                time.sleep(0.5)

    def kubectl(self, *words: str) -> None:
        subprocess.run(["kubectl", *words], env=self.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def is_proxy(pid: int) -> bool:
    return read_all([pid], "comm") == ["kubectl\n"] and "\0proxy\0" in "".join(read_all([pid], "cmdline"))


def descriptors(pids: list[int]) -> int:
    return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


def idle_percent(pids: list[int]) -> float:
    """Of one core."""
    before = cpu_seconds(pids)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(pids) - before) / IDLE_SECONDS * 100


def real_rows(cluster: Path) -> Iterator[Row]:
    with Pool({"KUBECONFIG": str(cluster / "kubeconfig")}) as pool:
        pool.pair(REAL_PODS)
        numbers = itertools.count()

        def by_hand() -> None:
            pod = f"plain-{next(numbers)}"
            pool.kubectl("run", pod, f"--image={IMAGE}", "--labels=plain=yes")
            pool.kubectl("wait", f"pod/{pod}", "--for=condition=Ready")

        plain = median(9, lambda: timed(by_hand))
        first = median(9, lambda: pool.run_as(f"first-{next(numbers)}"))
        yield Row("a first command (ms)", first, plain + 1000, {"kubectl": plain})
        entering = median(20, lambda: timed(lambda: pool.kubectl("exec", "plain-0", "--", "true")))
        yield Row("a warm command (ms)", median(200, lambda: pool.run_as("warm")), entering / 5, {"kubectl": entering})

        def after_a_pause() -> float:
            time.sleep(1)
            return pool.run_as("warm")

        yield Row("the same, with a new worker (ms)", median(9, after_a_pause), entering / 5)
        pool.kubectl("delete", "pods", "--selector=plain=yes", "--grace-period=1")
        output(pool, "node", "stop", "pool")

        pool.run_as("a0")
        (with_one,) = (private_mib(pid) for pid in family(pool.gateway.pid) if is_proxy(pid))
        output(pool, "node", "stop", "pool")
        yield Row(f"{REAL_PODS} pods at once, all running (s)", timed(lambda: pool.occupy(REAL_PODS, REAL_PODS)) / 1000)
        proxies = [pid for pid in family(pool.gateway.pid) if is_proxy(pid)]
        assert len(proxies) == 1
        yield Row("their kubectl proxy: private memory (MiB)", private_mib(proxies[0]))
        yield Row("  for each pod after the first (MiB)", (private_mib(proxies[0]) - with_one) / (REAL_PODS - 1))
        yield Row("  descriptors", descriptors(proxies))
        yield Row("  processor, with quiet commands (%)", idle_percent(proxies))
        yield Row(f"stopping {REAL_PODS} pods (s)", timed(lambda: output(pool, "node", "stop", "pool")) / 1000)


def simulated_rows() -> Iterator[Row]:
    with Meanwhile() as scratch:
        pods = scratch.home / "pods"
        pods.mkdir()
        (pods / "events").touch()
        (pods / "kubectl").symlink_to(Path(__file__).resolve().with_name("pretend-kubectl"))
        (pods / "python3").symlink_to(sys.executable)
        (pods / "meanwhile").symlink_to(scratch.binary)
        with Pool({"PODS": str(pods), "PATH": f"{pods}:/usr/bin:/bin"}) as pool:
            pool.pair(SIMULATED, "--keep-warm=2h", "--orphan-grace=1m")
            gateway = pool.gateway.pid
            memory, files, processes = private_mib(gateway), descriptors([gateway]), len(family(gateway))
            starting = timed(lambda: pool.warm_up(SIMULATED))
            yield Row(f"starting {SIMULATED} simulated environments, paced (s)", starting / 1000)
            assert f"{SIMULATED} pod" in output(pool, "node", "list")
            warm = private_mib(gateway)
            yield Row("each: the gateway's memory (MiB)", (warm - memory) / SIMULATED)
            yield Row("  its descriptors", (descriptors([gateway]) - files) / SIMULATED)
            yield Row("the gateway's child processes, for them all", len(family(gateway)) - processes)
            pool.occupy(BUSY, 2)
            yield Row(f"each of {BUSY} that are busy: more memory (MiB)", (private_mib(gateway) - warm) / BUSY)
            yield Row("gateway's processor, with quiet commands (%)", idle_percent([gateway]))
            yield Row("a warm command among them (ms)", median(200, lambda: pool.run_as("a0")))
            yield Row("env list (ms)", median(5, lambda: timed(lambda: output(pool, "env", "list"))))
            yield Row("stopping them all (s)", timed(lambda: output(pool, "node", "stop", "pool")) / 1000)


def rows() -> Iterator[Row]:
    if cluster := os.environ.get("MEANWHILE_TEST_CLUSTER"):
        yield from real_rows(Path(cluster))
    else:
        print("Leaving out real pods: they need `scripts/cluster bench/run pools`.")
    if SIMULATED:
        yield from simulated_rows()
