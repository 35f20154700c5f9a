"""`emit` in process, against starting the assembler and the linker as a JIT does without it."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

import hsamd
from benchmarks.reading import EXAMPLES
from benchmarks.timing import Job, command, in_turn

GPU = "gfx1100"
LARGE = 500
CLEAR = bytes.fromhex("000108f4 000000f8 84000016 07fc89bf 0602027e 00006adc 00010400 0000b0bf")
_MOVE_ARGUMENT, _MOVE_LITERAL = bytes.fromhex("0602027e"), bytes.fromhex("ff02027e")
_TYPES = ("uint", "float", "ulong", "float4", "global const float*", "global half* restrict", "constant int*")
_serial_numbers = count()


def emit_clear() -> bytes:
    """Builds the spec too, as a JIT must for each kernel."""
    signature = hsamd.KernelSignature("clear", ["global uint* out", "uint value"], max_flat_workgroup_size=256)
    return hsamd.emit(hsamd.KernelSpec(signature, hsamd.Resources(vgprs=2, sgprs=8), CLEAR), GPU)


def new_code(number: int) -> bytes:
    """`clear`, which stores a constant of its own instead of its argument."""
    return CLEAR.replace(_MOVE_ARGUMENT, _MOVE_LITERAL + (1000 + number).to_bytes(4, "little"))


def emit_unseen() -> bytes:
    """As `emit_clear`, with code, names and figures unlike any before them."""
    index = next(_serial_numbers)
    parameters = [f"global uint* out{index}", "uint value"]
    signature = hsamd.KernelSignature(f"clear{index}", parameters, max_flat_workgroup_size=256)
    return hsamd.emit(hsamd.KernelSpec(signature, _resources(index), new_code(index)), GPU)


def _resources(index: int) -> hsamd.Resources:
    return hsamd.Resources(vgprs=2 + index % 97, sgprs=8 + index % 61, lds=index % 59 * 4)


def emit_many(kernels: int, *, check: bool = True) -> bytes:
    """Each kernel has code, figures and six arguments unlike any before it, so that no round profits from the last."""
    specs = []
    for index in islice(_serial_numbers, kernels):
        parameters = [f"{_TYPES[index // len(_TYPES) ** place % len(_TYPES)]} p{place}" for place in range(6)]
        signature = hsamd.KernelSignature(f"kernel{index}", parameters, max_flat_workgroup_size=256)
        specs.append(hsamd.KernelSpec(signature, _resources(index), new_code(index)))
    return hsamd.emit(specs, GPU, check=check)


def as_assembly(code_object: bytes) -> str:
    """The same kernels for llvm-mc. Their code is given as bytes, so that it has no instructions to assemble either."""
    lines = [".amdhsa_code_object_version 5"]
    metadata = hsamd.load(code_object).metadata
    for index, kernel in enumerate(metadata.kernels):
        first, second, last = (int.from_bytes(new_code(index)[at : at + 16], "little") for at in (0, 16, 32))
        lines += ".text", f".globl {kernel.name}", f".type {kernel.name},@function", ".p2align 8", f"{kernel.name}:"
        lines += f".octa {first}, {second}", f".long {last}", ".rodata"
        lines += ".p2align 6", f".amdhsa_kernel {kernel.name}", f".amdhsa_kernarg_size {kernel.kernarg_segment_size}"
        lines += ".amdhsa_user_sgpr_kernarg_segment_ptr 1", f".amdhsa_next_free_vgpr {kernel.vgpr_count}"
        lines += f".amdhsa_next_free_sgpr {kernel.sgpr_count - 2}", ".end_amdhsa_kernel"
    return "\n".join([*lines, hsamd.convert(metadata, "asm")])


def toolchain(source: Path, scratch: Path) -> Callable[[], object]:
    options = ("-triple=amdgcn-amd-amdhsa", f"-mcpu={GPU}", "-filetype=obj")
    return in_turn(
        command("llvm-mc-22", *options, source, "-o", scratch / "assembled.o"),
        command("ld.lld-22", "-shared", scratch / "assembled.o", "-o", scratch / "assembled.co"),
    )


def jobs(scratch: Path) -> Iterator[Job]:
    spec, peer = EXAMPLES / "clear.spec.yaml", toolchain(EXAMPLES / "clear.s", scratch)
    assert emit_clear() == hsamd.emit(spec)
    yield Job("`emit`, one small kernel", emit_clear, peer, 50, rounds=21, calls=200)
    name = "`emit`, the same with code, arguments and figures that it has not seen"
    yield Job(name, emit_unseen, peer, 40, rounds=21, calls=50)
    yield Job("`emit`, one small kernel from a YAML file", lambda: hsamd.emit(spec), peer, rounds=21, calls=50)
    (source := scratch / "many.s").write_text(as_assembly(emit_many(LARGE)))
    peer = toolchain(source, scratch)
    yield Job(f"`emit`, {LARGE} kernels", lambda: emit_many(LARGE), peer, 1, rounds=11)
    yield Job(f"`emit`, {LARGE} kernels, unchecked", lambda: emit_many(LARGE, check=False), peer, rounds=11)
