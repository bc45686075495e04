"""A gateway under a cap on memory, and a check that it gives back what some work took."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Row, pss_mib
from servers import Json

from .rig import Client, Gateway, census, eventually, inspectable, rest

# The allocator keeps some of what was freed. Each scenario passes many times this much.
MEMORY_SLACK_MIB = 16
# Freed memory goes back a moment after the last call.
RELEASE_SECONDS = 5


def make_cgroup(name: str, cap_bytes: int) -> Path | None:
    """One within our own, so that it lifts no limit. That takes root or a delegated cgroup, and the controller."""
    own = Path("/proc/self/cgroup").read_text()
    for pattern, mount, cap, swap in [
        (r"^\d+:memory:(.*)", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.swappiness"),
        (r"^0::(.*)", "/sys/fs/cgroup", "memory.max", "memory.swap.max"),
    ]:
        if (place := re.search(pattern, own, re.M)) and Path(mount + place[1], cap).exists():
            folder = Path(mount + place[1], name)
            with contextlib.suppress(OSError):
                folder.mkdir()
                if not (folder / cap).exists():
                    folder.rmdir()
                    continue
                (folder / cap).write_text(str(cap_bytes))
                if (folder / swap).exists():
                    (folder / swap).write_text("0")
                return folder
    return None


class CappedGateway(Gateway):
    """A cgroup caps it together with all that it starts. Failing that, an rlimit caps each of those processes."""

    def __init__(self, cap_mib: int, config: Json | None = None) -> None:
        super().__init__(config)
        self.cap_bytes = cap_mib << 20
        self.cgroup = make_cgroup(self.marker, self.cap_bytes)
        print(f"Memory is capped at {cap_mib} MiB, by {'a cgroup' if self.cgroup else 'an rlimit'}.", flush=True)

    def start(self, *prefix: str) -> None:
        if self.cgroup:
            super().start("sh", "-c", 'echo $$ >"$0" && exec "$@"', str(self.cgroup / "cgroup.procs"), *prefix)
        else:
            super().start("prlimit", f"--data={self.cap_bytes}", *prefix)

    def memory_mib(self) -> float:
        return pss_mib(inspectable(self))

    @contextlib.contextmanager
    def giving_back(self, client: Client, keeps_mib: int = 0) -> Iterator[list[Row]]:
        """Afterwards it has no more descriptors or processes than before, and the list has its figures for memory."""
        rest(self, client)
        before = census(self)
        memory = self.memory_mib()
        figures: list[Row] = []
        yield figures
        rest(self, client)
        kinds = "descriptors", "processes"
        eventually(lambda: all(census(self)[kind] <= before[kind] for kind in kinds), lambda: (before, census(self)))
        target = memory + keeps_mib + MEMORY_SLACK_MIB
        deadline = time.monotonic() + RELEASE_SECONDS
        while self.memory_mib() > target and time.monotonic() < deadline:
            time.sleep(0.05)
        figures.append(Row("gateway's most memory, MiB", self.peak_mib()))
        figures.append(Row("memory afterwards, MiB", self.memory_mib(), target, {"before": memory}))

    def __exit__(self, *failure: object) -> None:
        status = self.process.poll() if hasattr(self, "process") else None
        try:
            super().__exit__(*failure)
        finally:
            if self.cgroup:
                remove_cgroup(self.cgroup)
        assert status is None, f"the gateway ended with {status}"


def remove_cgroup(folder: Path) -> None:
    """Fails if a process stays in it, or if the kernel has killed one for lack of memory."""
    members = folder / "cgroup.procs"
    eventually(lambda: not members.read_text(), lambda: f"these outlived the gateway: {members.read_text()}")
    events = "".join(path.read_text() for name in ("oom_control", "events") for path in folder.glob(f"memory.{name}"))
    os.rmdir(folder)
    assert not re.search(r"^oom_kill [1-9]", events, re.M), f"it ran out of memory:\n{events}"
