"""Commands on one code object at two sizes. No argument list repeats in it, so no cache helps."""

from collections.abc import Iterator
from pathlib import Path

import hsamd
from benchmarks.emitting import emit_many
from benchmarks.timing import command, seconds

SIZES = (1000, 10_000)
HEADING = "| Command, with no argument list repeated | 1,000 kernels | 10,000 kernels |\n|---|--:|--:|"
LINES = """
dump k.co
kernels k.co
descriptor k.co
check k.co
check k.yaml
diff k.co changed.co
snapshot k.co -o k.lock
diff k.lock changed.co
explain k.co
args k.co --format c
report k.co -o out
convert k.co --to v2
convert k.yaml --to msgpack -o out
embed changed.co k.yaml -o out
set k.co .max_flat_workgroup_size=64 -o out
set k.yaml .max_flat_workgroup_size=64 -o out
"""


def rows(scratch: Path) -> Iterator[str]:
    folders = [scratch / f"{size}-kernels" for size in SIZES]
    for size, folder in zip(SIZES, folders, strict=True):
        code_object = emit_many(size)
        folder.mkdir()
        (folder / "k.co").write_bytes(code_object)
        (folder / "k.yaml").write_text(hsamd.dump(code_object))
        (folder / "changed.co").write_bytes(hsamd.set_fields(code_object, {".max_flat_workgroup_size": 128}))
    for line in LINES.strip().splitlines():
        times = (min(seconds(command("hsamd", *line.split(), cwd=folder), 1) for _ in range(2)) for folder in folders)
        yield f"| `{line}` | {' | '.join(f'{taken:.2f} s' for taken in times)} |"
