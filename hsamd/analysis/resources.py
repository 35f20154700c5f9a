"""Each kernel's registers, memory and occupancy."""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple

from hsamd.analysis.dynamic_lds import declares_dynamic_lds, uses_undeclared_lds
from hsamd.analysis.names import demangle
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.descriptor.fields import SGPR_GRANULE, Descriptor, vgpr_encoding_granule
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.kernel import CompiledKernel, Program
from hsamd.codeobj.triton import NO_FILES, TritonFiles, triton_files
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.limits import MAX_WORKGROUP_SIZE
from hsamd.schemas.gpu.occupancy import Limiter, Usage
from hsamd.schemas.gpu.table import GPUS, Gpu
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, is_v2, kernels_of, maps_in, name_of, once

_KEYS = (
    *(".vgpr_count", ".agpr_count", ".sgpr_count", ".vgpr_spill_count", ".sgpr_spill_count"),
    *(".private_segment_fixed_size", ".group_segment_fixed_size", ".kernarg_segment_size"),
    *(".wavefront_size", ".max_flat_workgroup_size"),
)


_FIGURE_TYPES = frozenset([int, type(None)])


_ZERO_IN_V2 = dict.fromkeys((".vgpr_count", ".sgpr_count", ".vgpr_spill_count", ".sgpr_spill_count"), 0)


class KernelRow(NamedTuple):
    """A figure that the metadata does not state, or that cannot be derived, is None."""

    source: str
    target: str
    name: str
    demangled: str
    vgprs: int | None
    """With the AGPRs."""
    agprs: int | None
    sgprs: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    scratch: int | None
    """Bytes for each work-item."""
    lds: int | None
    """Bytes for each workgroup. Of dynamic LDS, it has only what Triton's JSON file states."""
    kernarg_size: int | None
    wavefront_size: int | None
    max_workgroup_size: int | None
    occupancy: int | None
    """Waves per SIMD."""
    limiter: Limiter | None
    hostcall: bool
    """Whether it declares a hostcall buffer, and so cannot launch on a host without PCIe atomics."""
    code_size: int | None = None
    """Bytes of machine code, without the functions that it calls."""
    occupancy_is_upper_bound: bool = False
    """It takes dynamic LDS of unknown size, which may allow fewer waves."""
    configuration: str | None = None
    """Triton's, such as `tile=64x64x32 warps=4 stages=2`."""
    dynamic_stack: bool = False
    """It may need more scratch than is stated."""


class Launch(NamedTuple):
    """What occupancy is worked out for. By default: the kernel's required workgroup size, else its maximum."""

    workgroup_size: int | None = None
    dynamic_lds: int | None = None
    """None where it is not known."""


class Measured(NamedTuple):
    kernel: Document
    """With V3 keys."""
    figures: tuple[Any, ...]
    """The columns of a `KernelRow` from `vgprs` on."""
    usage: Usage | None
    compiled: CompiledKernel | None
    """None for metadata alone, and where the symbols are damaged."""


RowWithUsage = tuple[KernelRow, Usage | None]


_AS_BUILT = Launch()


_occupancy = lru_cache(maxsize=1 << 15)(Usage.occupancy)


def measure(code_object: Payload, launch: Launch = _AS_BUILT) -> list[Measured]:
    listed, elf = _kernels_in(code_object.read_document()), code_object.elf
    try:
        program = Program(elf) if elf.kernel_symbols else None
        sizes = _stated_sizes(elf)
    except InputError:  # The metadata can be shown all the same; `check` tells of the damage.
        program, sizes = None, {}
    gpu, triton = GPUS.get(elf.target.processor), triton_files(code_object, listed)
    # Triton writes one kernel to a file, and names no language. Reading all other code would take too long.
    reads_code = len(listed) == 1 and ".language" not in listed[0]
    return [
        _measure(kernel, program.kernel(kernel) if program else None, gpu, launch, triton, sizes, reads_code)
        for kernel in listed
    ]


def measure_metadata(document: Document) -> list[Measured]:
    return [_measure(kernel, None, None, _AS_BUILT, NO_FILES, {}, False) for kernel in _kernels_in(document)]


def _kernels_in(document: Document) -> list[Document]:
    listed = kernels_of(as_v3(document))
    return [_ZERO_IN_V2 | kernel for kernel in listed] if is_v2(document) else listed


def _measure(
    kernel: Document,
    compiled: CompiledKernel | None,
    gpu: Gpu | None,
    launch: Launch,
    triton: TritonFiles,
    function_sizes: dict[object, int],
    reads_code: bool,
) -> Measured:
    stated = tuple(map(kernel.get, _KEYS))
    if not _FIGURE_TYPES.issuperset(map(type, stated)):
        stated = tuple(value if type(value) is int else None for value in stated)
    required = _work_items(kernel[".reqd_workgroup_size"]) if ".reqd_workgroup_size" in kernel else None
    stored = compiled.stored if compiled else None
    if stored and gpu:
        allocated, wgp_mode = _allocation(gpu, stored.descriptor.rsrc1, stored.descriptor.properties)
    else:
        allocated, wgp_mode = (0, 0), kernel.get(".workgroup_processor_mode", 1)
    figures, usage = _figures(stated, required, allocated, bool(wgp_mode), gpu, launch, triton.lds)
    hostcall, has_unknown_lds = once(_declared, kernel.get(".args"))
    code_size = None
    if launch.dynamic_lds is not None or triton.lds is not None:
        has_unknown_lds = reads_code = False
    if stored and compiled and compiled.symbol:
        try:
            entry = compiled.symbol.value + stored.descriptor.entry_offset
            code_size = function_sizes.get(entry) or function_sizes.get((entry, compiled.symbol_name))
            if code_size is None:
                code_size = _size_of(compiled)
            has_unknown_lds = has_unknown_lds or (reads_code and uses_undeclared_lds(compiled))
        except InputError:  # As for damaged symbols.
            has_unknown_lds = has_unknown_lds or reads_code
    is_bound = has_unknown_lds and bool(figures[-2])
    return tuple.__new__(
        Measured,
        (
            kernel,
            (*figures, hostcall, code_size, is_bound, triton.configuration, bool(kernel.get(".uses_dynamic_stack"))),
            usage,
            compiled,
        ),
    )


def _stated_sizes(elf: AmdgpuElf) -> dict[object, int]:
    """By address, as reading all names would add a fifth to the time of `kernels`.

    Where an empty kernel stands, before another or at the end of the code, by address and the descriptor's name.
    """
    if not ((table := elf.symbol_table) and elf.is_linked):
        return {}
    symbols = r.SYMBOL.iter_unpack(elf.table(table, r.SYMBOL))
    functions = [(name, address, size) for name, info, _, _, address, size in symbols if info & 0xF == r.STT_FUNC]
    sizes: dict[object, int] = {address: size for _, address, size in functions}
    ends = {section.addr + section.size for section in elf.sections if section.flags & r.SHF_EXECINSTR}
    if shared := {address for _, address, size in functions if sizes[address] != size or address in ends}:
        names = elf.strings(table.link)
        sizes |= dict.fromkeys(shared, 0)
        sizes |= {(address, f"{names[name]}.kd"): size for name, address, size in functions if address in shared}
    return sizes


def _size_of(kernel: CompiledKernel) -> int | None:
    code = kernel.function
    return code.size if code else None


@lru_cache(maxsize=1 << 12)
def _allocation(gpu: Gpu, rsrc1: int, properties: int) -> tuple[tuple[int, int], int]:
    """The VGPRs and SGPRs, and the WGP mode. Few descriptors differ in these two words."""
    descriptor = Descriptor._make([0] * len(Descriptor._fields))._replace(rsrc1=rsrc1, properties=properties)
    return (descriptor.allocated_vgprs(gpu), descriptor.allocated_sgprs(gpu)), descriptor.workgroup_processor_mode


def _work_items(dimensions: Any) -> int | None:
    return prod(dimensions) if isinstance(dimensions, list) and set(map(type, dimensions)) == {int} else None


@lru_cache(maxsize=1 << 15)
def _figures(
    stated: tuple[int | None, ...],
    required: int | None,
    allocated: tuple[int, int],
    wgp_mode: bool,
    gpu: Gpu | None,
    launch: Launch,
    triton_lds: int | None,
) -> tuple[tuple[Any, ...], Usage | None]:
    vgprs, agprs, sgprs, _, _, _, lds, _, wavefront_size, maximum = stated
    if agprs is None and gpu and not gpu.has_agprs:
        stated = (vgprs, 0, *stated[2:])
    if triton_lds and lds is not None:
        lds += triton_lds
        stated = (*stated[:6], lds, *stated[7:])
    size = launch.workgroup_size or required or maximum
    if gpu is None or vgprs is None or sgprs is None or lds is None or size is None or wavefront_size is None:
        return (*stated, None, None), None
    lds += launch.dynamic_lds or 0
    if (vgprs | sgprs | lds) >> 32 or not 0 < size <= MAX_WORKGROUP_SIZE or wavefront_size not in gpu.wave_sizes:
        return (*stated, None, None), None
    counted = Usage(gpu, vgprs, sgprs, lds, size, wavefront_size, wgp_mode)
    if launch.workgroup_size and (size != required if required else maximum and size > maximum):
        allowed = required or maximum or 0
        if not 0 < allowed <= MAX_WORKGROUP_SIZE:
            return (*stated, 0, "workgroup"), None
        counted = counted._replace(launchable_size=allowed)
    usage = _as_allocated(counted, *allocated)
    # Where LDS limits the waves, LLVM allocates idle registers to match. LDS is still the cause.
    return (*stated, *min(_occupancy(counted), _occupancy(usage), key=itemgetter(0))), usage


def waves_on(
    gpu: Gpu, stated: tuple[int | None, ...], required: int | None, allocated: tuple[int, int], wgp_mode: bool
) -> int | None:
    """The occupancy for the columns of a `KernelRow` from `vgprs` to `max_workgroup_size`."""
    waves: int | None = _figures(stated, required, allocated, wgp_mode, gpu, _AS_BUILT, None)[0][-2]
    return waves


def _as_allocated(usage: Usage, vgprs: int, sgprs: int) -> Usage:
    """The hardware goes by the descriptor. Tensile's counts omit the AGPRs, and `waves_per_eu` adds idle registers."""
    more: dict[str, Any] = {}
    if vgprs - max(usage.vgprs, 1) >= vgpr_encoding_granule(usage.gpu, usage.wavefront_size):
        more["vgprs"] = vgprs
    if usage.gpu.major < 10 and sgprs - max(usage.sgprs, 1) >= SGPR_GRANULE:
        more["sgprs"] = sgprs
    return usage._replace(from_descriptor=tuple(more), **more) if more else usage


def _declared(arguments: Any) -> tuple[bool, bool]:
    """Whether there is a hostcall buffer, and dynamic LDS."""
    has_hostcall = any(argument.get(".value_kind") == "hidden_hostcall_buffer" for argument in maps_in(arguments))
    return has_hostcall, declares_dynamic_lds(arguments)


def row_of(source: str, target: str, measured: Measured) -> KernelRow:
    kernel, figures, _, _ = measured
    name = kernel.get(".name")
    name = name if type(name) is str else name_of(kernel)
    return tuple.__new__(KernelRow, (source, target, name, demangle(name), *figures))


def rows_of(
    code_object: Payload, keeps: Callable[[str], bool] | None, launch: Launch = _AS_BUILT
) -> list[tuple[KernelRow, Measured]]:
    """For the kernels whose names `keeps` accepts, or for all."""
    found, source, target = measure(code_object, launch), code_object.source, str(code_object.target)
    kept = [one for one in found if keeps(name_of(one.kernel))] if keeps else found
    return [(row_of(source, target, measured), measured) for measured in kept]
