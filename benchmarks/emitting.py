"""`emit` in process, against starting the assembler and the linker as a JIT does without it."""

from collections.abc import Iterator
from pathlib import Path

import hsamd
from benchmarks.reading import EXAMPLES
from benchmarks.timing import Job, command, in_turn

CLEAR = bytes.fromhex("000108f4 000000f8 84000016 07fc89bf 0602027e 00006adc 00010400 0000b0bf")


def emit_clear() -> bytes:
    """Builds the spec too, as a JIT must for each kernel."""
    signature = hsamd.KernelSignature("clear", ["global uint* out", "uint value"], max_flat_workgroup_size=256)
    return hsamd.emit(hsamd.KernelSpec(signature, hsamd.Resources(vgprs=2, sgprs=8), CLEAR), "gfx1100")


def jobs(scratch: Path) -> Iterator[Job]:
    spec, assembled = EXAMPLES / "clear.spec.yaml", scratch / "clear.o"
    assert emit_clear() == hsamd.emit(spec)
    options = ("-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj")
    peer = in_turn(
        command("llvm-mc-22", *options, EXAMPLES / "clear.s", "-o", assembled),
        command("ld.lld-22", "-shared", assembled, "-o", scratch / "clear.co"),
    )
    yield Job("`emit`, one small kernel", emit_clear, peer, 50, rounds=21, calls=200)
    yield Job("`emit`, the same from a YAML file", lambda: hsamd.emit(spec), peer, rounds=21, calls=50)
