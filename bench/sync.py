"""What `sync` costs, to a node behind OpenSSH's server on loopback."""

import time
from collections.abc import Iterator

from api import output
from measure import Row, median, timed
from nodes import Cable, start_sshd
from servers import Meanwhile

FILES = 20_000
FILES_IN_A_FOLDER = 20
CHANGED_BYTES = 10_000
LARGE_MB = 200


def rows() -> Iterator[Row]:
    with Meanwhile() as server, Cable(start_sshd(server)) as cable:
        for name, flags in [("near", []), ("counted", [f"--ssh-option=Port={cable.port}"])]:
            output(server, "node", "add", name, "--ssh=node", f"--ssh-option=-F{server.home}/ssh_config", *flags)
        project = server.home / "project"
        for number in range(FILES):
            folder = project / f"part{number // 1000}" / f"module{number // FILES_IN_A_FOLDER}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"file{number}.rs").write_text(f"{number:999}\n")
        (project / ".gitignore").write_text("/target\n*.log\n")
        # A file that has only just changed is looked at again by the next sync.
        time.sleep(0.1)

        def sync(node: str, command: str = "true") -> float:
            def call() -> None:
                result = server.tool("exec", command=command, node=node, sync=True, workdir="project", yieldMs=120_000)
                assert result["exitCode"] == 0, result

            return timed(call)

        yield Row(f"the first sync of {FILES:,} files (ms)", sync("near"))
        yield Row("the same, unchanged (ms)", median(9, lambda: sync("near")), 300)

        sync("counted")
        check = f"test $(wc -c <part0/module0/file0.rs) = {CHANGED_BYTES}"
        cable.sizes.clear()
        server.tool("exec", command=check, node="counted")
        plain = sum(cable.sizes)
        (project / "part0/module0/file0.rs").write_text("x" * CHANGED_BYTES)
        cable.sizes.clear()
        sync("counted", check)
        yield Row("sent besides a command and one file (kB)", (sum(cable.sizes) - plain - CHANGED_BYTES) / 1000, 10)

        (project / "large").write_bytes(bytes(LARGE_MB * 1_000_000))
        yield Row(f"a sync with {LARGE_MB} MB more (ms)", sync("near"))
        output(server, "stop")
