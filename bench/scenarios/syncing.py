"""The largest folders that may be synced, to a node on this machine. The copy is exact, and more is refused."""

import os
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Row, timed

from .capped import CappedGateway
from .rig import Client, at_once

MOST_ENTRIES = 200_000
MOST_BYTES = 2 << 30
# A folder and its files.
ENTRIES_IN_A_PART = 500
# The others are empty, because a disk that discards each freed block takes many minutes to delete them all.
FILLED_EACH = 4
CALLERS = 4
# Each sync has a thread, in whose heap some free space stays between what is still in use.
KEPT_BY_A_THREAD_MIB = 4
# The first sync writes every file, which takes long on a slow disk.
PATIENCE_SECONDS = 600


def contents(root: Path) -> dict[str, bytes]:
    found = {}
    for folder, _, names in os.walk(root):
        within = os.path.relpath(folder, root)
        for name in names:
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                found[f"{within}/{name}"] = file.read()
    return found


def make_project(root: Path, entries: int) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for part in range(entries // ENTRIES_IN_A_PART):
        (root / f"part{part}").mkdir(parents=True)
        files |= {f"part{part}/file{n}": b"" for n in range(ENTRIES_IN_A_PART - 1)}
        files |= {f"part{part}/file{n}": b"%d %d\n" % (part, n) for n in range(FILLED_EACH)}
    for name, content in files.items():
        (root / name).write_bytes(content)
    return files


def change_project(root: Path, files: dict[str, bytes], chance: random.Random) -> None:
    """Renames some files, and rewrites others with as many bytes as they had."""
    for name in chance.sample(list(files), len(files) // 100):
        (root / name).rename(root / f"{name}.new")
        files[f"{name}.new"] = files.pop(name)
    filled = [name for name in files if files[name]]
    for name in chance.sample(filled, len(filled) // 4):
        files[name] = chance.randbytes(len(files[name]))
        (root / name).write_bytes(files[name])


def sync(client: Client, root: Path, command: str = "true") -> Path:
    """Returns where the copy is."""
    details = client.run(command, node="box", sync=True, workdir=str(root))
    if details["status"] == "running":
        details = client.act("wait", details["sessionId"], until="exit", timeoutMs=PATIENCE_SECONDS * 1000)
    assert details.get("exitCode") == 0, details
    return Path(details["cwd"])


def check_refused(client: Client, root: Path, limit: str) -> None:
    details = client.attempt("exec", command="true", node="box", sync=True, workdir=str(root), yieldMs=120_000)
    assert limit in details.get("error", "") and ".meanwhileignore" in details["error"], details


def rows(chance: random.Random, short: bool) -> Iterator[Row]:
    entries, large_bytes = (500, 2_000_000) if short else (MOST_ENTRIES, 2_000_000_000)
    # Files in /tmp may be memory, which would count against the cap.
    with tempfile.TemporaryDirectory(prefix="meanwhile-", dir="/var/tmp") as scratch, CappedGateway(512) as gateway:
        home, project, large = (Path(scratch, name) for name in ("home", "project", "large"))
        home.mkdir()
        large.mkdir()
        gateway.start()
        transport = ["env", f"HOME={home}", f"PATH={Path(gateway.binary).parent}:/usr/bin:/bin"]
        paired = gateway.command_line("node", "add", "box", "--command", *transport)
        assert paired.returncode == 0, paired
        clients = [gateway.client(patience=PATIENCE_SECONDS) for _ in range(CALLERS)]
        client = clients[0]
        sync(client, large)
        files = make_project(project, entries)
        with gateway.giving_back(client, keeps_mib=CALLERS * KEPT_BY_A_THREAD_MIB) as figures:
            yield Row(f"the first sync of {entries:,} files, ms", timed(lambda: sync(client, project)))
            change_project(project, files, chance)
            (copy,) = set(at_once(lambda caller: sync(caller, project), clients, CALLERS))
            yield Row("the same, unchanged, ms", timed(lambda: sync(client, project)))
            if not short:
                (project / "one more").touch()
                check_refused(client, project, f"{MOST_ENTRIES} files")
            assert contents(copy) == files

            with open(large / "file", "wb") as file:
                for offset in sorted(chance.sample(range(large_bytes), 1000)):
                    file.seek(offset)
                    file.write(b"x")
                file.truncate(large_bytes)
            compare = f"cmp file {large}/file"
            yield Row(f"a file of {large_bytes // 10**6:,} MB, ms", timed(lambda: sync(client, large, compare)))
            os.truncate(large / "file", MOST_BYTES + 1)
            check_refused(client, large, "2 GiB")
        yield from figures
