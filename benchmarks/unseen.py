"""Reading libraries that hsamd was not tuned on: every `.so` file that you put into `.cache/unseen`.

Each must have code for `TARGET`.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.machine_code import objdump_of
from benchmarks.reading import floor_of, readelf_of
from benchmarks.timing import Job, command, on_demand
from tests.support import real_files

TARGET = "gfx1100"


def jobs(scratch: Path) -> Iterator[Job]:
    for library in sorted((real_files.CACHE / "unseen").glob("*.so")):
        name, folder = f"unseen {library.name.partition('.')[0]}", scratch / library.name
        peer = on_demand(readelf_of, library, folder)
        for job, goal in (("dump", 3), ("kernels --format csv", 2), ("check --no-code", 2)):
            yield Job(f"`{job}` of {name}", command("hsamd", *job.split(), library), peer, goal, rounds=3)
        yield Job(f"`list` of {name}, as the floor", command("hsamd", "list", library), peer, rounds=3)
        for job in ("kernels", "check"):
            yield Job(f"only reading {name}, as the floor of `{job}`", floor_of(job, library), peer, rounds=3)
        peer = on_demand(objdump_of, library, TARGET, scratch / f"{library.name}-{TARGET}")
        ours = command("hsamd", "disasm", library, "--target", TARGET)
        yield Job(f"`disasm` of {name} for {TARGET}", ours, peer, 2, rounds=3)
