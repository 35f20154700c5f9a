"""Packing a launch's arguments, against filling a ctypes structure for them."""

import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path

import hsamd
from benchmarks.reading import EXAMPLES
from benchmarks.timing import Job

LAUNCHES = 100_000


def _repeated(function: Callable[..., object], values: tuple[object, ...], *, as_bytes: bool) -> Callable[[], None]:
    def run() -> None:
        for _ in range(LAUNCHES):
            bytes(function(*values)) if as_bytes else function(*values)

    return run


def jobs(scratch: Path) -> Iterator[Job]:
    with_hidden = hsamd.KernelSignature("saxpy", ["float a", "float* x", "float* y", "uint n"], hidden="all")
    values = (2.0, 0x7F00_0000_1000, 0x7F00_0000_2000, 1024)
    for name, metadata in (
        ("4 arguments", hsamd.read_metadata(EXAMPLES / "saxpy.co")),
        ("the same with hidden ones", hsamd.generate(with_hidden, "gfx942")),
    ):
        namespace: dict[str, type[ctypes.Structure]] = {}
        exec(hsamd.host_struct(metadata, "ctypes"), namespace)
        structure = namespace["saxpy_args"]
        pack = hsamd.Packer(metadata.kernels[0]).with_grid(workgroups=4, workgroup_size=256).pack
        members = (values[0], structure().pad4, *values[1:])
        assert pack(*values)[:28] == bytes(structure(*members))[:28]
        ours, peer = _repeated(pack, values, as_bytes=False), _repeated(structure, members, as_bytes=True)
        yield Job(f"`Packer.pack` {LAUNCHES:,} times, {name}", ours, peer, 1)
