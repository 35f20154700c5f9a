"""Every command on a small input, where start-up is all that there is to wait for."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.reading import EXAMPLES
from benchmarks.timing import command, seconds

HEADING = "| Command on a small input | Time |\n|---|--:|"
LINES = """
list saxpy.co
kernels saxpy.co
descriptor saxpy.co
diff saxpy.o saxpy.co
snapshot saxpy.co -o OUT
explain saxpy.co
extract saxpy.co -o OUT.d
bundle saxpy.co -o OUT
check saxpy.co
args saxpy.co --kernel saxpy --format c
report saxpy.co -o OUT
convert clear.s --to json
generate saxpy.ll --target gfx942
embed saxpy.co saxpy.o -o OUT
set saxpy.co .max_flat_workgroup_size=64 -o OUT
link saxpy.o -o OUT
emit clear.spec.yaml -o OUT
compile saxpy.ll --target gfx942 -o OUT
compile mlp.mlir --target gfx942 -o OUT
schema
"""


def rows(scratch: Path) -> Iterator[str]:
    for line in LINES.strip().splitlines():
        run = command("hsamd", *(word.replace("OUT", str(scratch / "small")) for word in line.split()), cwd=EXAMPLES)
        yield f"| `{line}` | {statistics.median(seconds(run, 1) for _ in range(5)) * 1000:.0f} ms |"
