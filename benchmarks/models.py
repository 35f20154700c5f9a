"""Walking metadata from Python, against the few lines that people write with pyelftools and msgpack."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.reading import extracted
from benchmarks.timing import Job, command
from tests.support import real_files

OURS = """
import hsamd, sys
print(sum(a.size for o in hsamd.scan(sys.argv[1]) for k in o.metadata.kernels for a in k.args))
"""
PEER = """
import msgpack, pathlib, sys
from elftools.elf.elffile import ELFFile
total = 0
for path in pathlib.Path(sys.argv[1]).iterdir():
    with path.open("rb") as file:
        for note in ELFFile(file).get_section_by_name(".note").iter_notes():
            total += sum(a[".size"] for k in msgpack.unpackb(note["n_descdata"])["amdhsa.kernels"] for a in k[".args"])
print(total)
"""


def jobs(scratch: Path) -> Iterator[Job]:
    sparse = real_files.path("rocsparse")
    ours = command(sys.executable, "-P", "-c", OURS, sparse)
    peer = command(sys.executable, "-P", "-c", PEER, extracted(sparse, scratch / "sparse"))
    yield Job("Every argument of librocsparse through the models", ours, peer, 2, rounds=3)
