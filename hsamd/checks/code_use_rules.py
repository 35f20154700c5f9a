"""Rules on what machine code uses: its registers, and the bytes of the kernarg segment."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from hsamd.checks.rules_on_code import (
    CODE_AGPRS,
    CODE_SGPRS,
    CODE_VGPRS,
    KERNARG_OVERRUN,
    UNDERSTATED_COUNT,
    UNLISTED_LOAD,
)
from hsamd.codeobj.bodies import Body, named_registers
from hsamd.codeobj.descriptor.fields import ACCUM_GRANULE, Descriptor
from hsamd.codeobj.isa.memo import Memo
from hsamd.codeobj.isa.pointers import KernargLoad, kernarg_loads
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.codeobj.kernel import CompiledKernel
from hsamd.schemas.findings import Rule
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata.document import KeyPath, once

_LOAD_SLACK = 16
"""Compilers widen the last load, up to the segment's size rounded up to this."""
Stretches = tuple[tuple[int, int], ...]


class Problem(NamedTuple):
    rule: Rule
    body: Body
    offset: int
    message: str
    """It goes on from the instruction and its place."""
    path: KeyPath = ()


class Claims(NamedTuple):
    """What a kernel's metadata says about its code. None where it is silent or malformed."""

    sgprs: int | None
    agprs: int | None
    vgprs: int | None
    kernarg_size: int | None
    arguments: Stretches | None
    """The stretches of bytes that they cover."""


def claims_of(kernel: CompiledKernel) -> Claims:
    keys = (".sgpr_count", ".agpr_count", ".vgpr_count", ".kernarg_segment_size")
    sgprs, agprs, vgprs, size = [value if type(value := kernel.metadata.get(key)) is int else None for key in keys]
    if size is None and kernel.descriptor:
        size = kernel.descriptor.kernarg_size or None
    nodes = kernel.metadata.get(".args", [] if kernel.metadata else None)
    return Claims(sgprs, agprs, vgprs, size, once(_covered, nodes) if isinstance(nodes, list) else None)


def _covered(nodes: list[object]) -> Stretches | None:
    stretches: list[tuple[int, int]] = []
    for node in nodes:
        start, size = (node.get(".offset"), node.get(".size")) if isinstance(node, dict) else (None, None)
        if type(start) is not int or type(size) is not int:
            return None
        if stretches and stretches[-1][1] == start:
            stretches[-1] = stretches[-1][0], start + size
        else:
            stretches.append((start, start + size))
    return tuple(stretches)


def check_registers(bodies: list[Body], descriptor: Descriptor, claims: Claims, gpu: Gpu) -> list[Problem]:
    """`bodies` are the kernel and all that it calls. Mending the descriptor comes before the metadata."""
    named = named_registers(bodies)
    return list(_unallocated(bodies, named, descriptor, gpu)) or list(_understated(bodies, named, claims, gpu))


def _unallocated(bodies: list[Body], named: RegisterCounts, descriptor: Descriptor, gpu: Gpu) -> Iterator[Problem]:
    vgprs = agprs = descriptor.allocated_vgprs(gpu)
    vgpr_mend, first_agpr = ("next_free_vgpr", named.vgprs), 0
    if gpu.has_unified_agprs and named.agprs:
        vgprs, agprs = min(descriptor.accum_offset, vgprs), max(agprs - descriptor.accum_offset, 0)
        vgpr_mend, first_agpr = ("accum_offset", _first_agpr(named)), max(descriptor.accum_offset, _first_agpr(named))
    for file, rule, allocated, (directive, value) in (
        ("vgprs", CODE_VGPRS, vgprs, vgpr_mend),
        ("agprs", CODE_AGPRS, agprs, ("next_free_vgpr", first_agpr + named.agprs)),
        ("sgprs", CODE_SGPRS, descriptor.allocated_sgprs(gpu), ("next_free_sgpr", named.sgprs)),
    ):
        if (count := getattr(named, file)) > allocated:
            lack = f"needs {count} {file[:-1].upper()}s, but the descriptor allocates only {allocated}"
            yield Problem(rule, *_first_needing(bodies, file, count), f"{lack}; raise .amdhsa_{directive} to {value}")


def _understated(bodies: list[Body], named: RegisterCounts, claims: Claims, gpu: Gpu) -> Iterator[Problem]:
    # `.vgpr_count` takes in the AGPRs.
    total = _first_agpr(named) + named.agprs if gpu.has_unified_agprs and named.agprs else max(named.vgprs, named.agprs)
    for key, claimed, due, file in (
        (".vgpr_count", claims.vgprs, total, "vgprs" if total == named.vgprs else "agprs"),
        (".agpr_count", claims.agprs, named.agprs, "agprs"),
        (".sgpr_count", claims.sgprs, named.sgprs, "sgprs"),
    ):
        if claimed is not None and 0 <= claimed < due:
            message = f"brings it to {due}, but the metadata states {claimed}; state {due} or more"
            yield Problem(UNDERSTATED_COUNT, *_first_needing(bodies, file, getattr(named, file)), message, (key,))


def _first_agpr(named: RegisterCounts) -> int:
    return -(-named.vgprs // ACCUM_GRANULE) * ACCUM_GRANULE


def _first_needing(bodies: list[Body], file: str, count: int) -> tuple[Body, int]:
    return next((body, offset) for body in bodies for offset in body.code.beyond(file, count - 1))


def check_kernarg_loads(body: Body, descriptor: Descriptor, claims: Claims) -> Iterator[Problem]:
    pointer, size, arguments = descriptor.kernarg_sgpr, claims.kernarg_size, claims.arguments
    if pointer is None or size is None:
        return

    faults = _load_faults(size, arguments)
    for offset, load in kernarg_loads(body.code, pointer, body.calls.far_jumps, faults.__getitem__).items():
        if fault := faults[load]:
            message = f"reads bytes {load.start} to {load.start + load.size - 1} of the kernarg segment, {fault[1]}"
            yield Problem(fault[0], body, offset, message)


@lru_cache(maxsize=4096)
def _load_faults(size: int, arguments: Stretches | None) -> Memo[KernargLoad, tuple[Rule, str] | None]:
    def fault(load: KernargLoad) -> tuple[Rule, str] | None:
        start, end = load.start, load.start + load.size
        if not 0 <= start < size:
            return KERNARG_OVERRUN, f"but it has only {size} bytes; mend the offset, or list the missing argument"
        if end > -(-size // _LOAD_SLACK) * _LOAD_SLACK:
            return UNLISTED_LOAD, f"which ends at {size}; list the missing argument, or load less"
        if arguments is not None and not any(first < end and start < last for first, last in arguments):
            return UNLISTED_LOAD, "which no argument covers; HIP fills in only what is listed, so list it"
        return None

    return Memo(fault)
