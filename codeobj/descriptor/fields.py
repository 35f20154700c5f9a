"""Kernel descriptors: V3's 64 bytes, and the same facts in V2's `amd_kernel_code_t` (AMDHSAKernelDescriptor.h)."""

from struct import Struct
from typing import NamedTuple

from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.records import Symbol
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata.document import Document

DESCRIPTOR = Struct("<III4xq20xIIIHH4x")
ALIGNMENT = 64
ENTRY_ALIGNMENT = 256
SGPR_GRANULE, ACCUM_GRANULE = 8, 4
_V2 = Struct("<16xq24xIIIII4xQ4xHH12xB2xB152x")

_SIZES, _WORDS, _V2_WORDS = Struct("<III"), Struct("<IIIHH"), Struct("<IIB")

_V2_INPUTS, _V2_DYNAMIC_STACK = 0x7F, 1 << 20
_SIZE_OFFSETS = {
    ".group_segment_fixed_size": (0, 64),
    ".private_segment_fixed_size": (4, 60),
    ".kernarg_segment_size": (8, 72),
}
"""The sizes that a descriptor repeats, each with its offset in V3 and in V2."""
MIRRORED_KEYS = {
    ".group_segment_fixed_size": "group_segment_fixed_size",
    ".private_segment_fixed_size": "private_segment_fixed_size",
    ".kernarg_segment_size": "kernarg_size",
    ".uses_dynamic_stack": "uses_dynamic_stack",
}
"""The metadata's keys that a descriptor follows, each with its name as a setting and in `Descriptor`."""


class Bits:
    """Where a setting lies: in which field of `Descriptor`, from which bit on, and in how many."""

    def __init__(self, word: str, shift: int, width: int = 1) -> None:
        self.word, self.shift, self.highest = word, shift, (1 << width) - 1
        self.mask = self.highest << shift

    def read(self, descriptor: "Descriptor") -> int:
        word: int = getattr(descriptor, self.word)
        return word >> self.shift & self.highest

    def at_least(self, descriptor: "Descriptor", value: int) -> "Descriptor":
        raised = min(max(self.read(descriptor), value), self.highest)
        return descriptor._replace(**{self.word: getattr(descriptor, self.word) & ~self.mask | raised << self.shift})


# Those that have a meaning beyond the table in `descriptor_settings`.
KERNARG_POINTER, WAVE32, DYNAMIC_STACK = Bits("properties", 3), Bits("properties", 10), Bits("properties", 11)
VGPR_BLOCKS, SGPR_BLOCKS, WGP_MODE = Bits("rsrc1", 0, 6), Bits("rsrc1", 6, 4), Bits("rsrc1", 29)
SCRATCH, ACCUM_BLOCKS, PRELOADED = Bits("rsrc2", 0), Bits("rsrc3", 0, 6), Bits("kernarg_preload", 0, 7)
FIRST_PRELOADED = Bits("kernarg_preload", 7, 9)
_USER_SGPRS = (4, 2, 2, 2, 2, 2, 1)
"""How many each of the first bits of the properties asks for. Preloaded arguments come after them all."""
TG_SPLIT = Bits("rsrc3", 16)


class Descriptor(NamedTuple):
    group_segment_fixed_size: int
    private_segment_fixed_size: int
    kernarg_size: int
    """0 if the assembly did not state it."""
    entry_offset: int
    rsrc3: int
    rsrc1: int
    rsrc2: int
    properties: int
    kernarg_preload: int

    @property
    def wavefront_size(self) -> int:
        return 32 if self.properties & WAVE32.mask else 64

    @property
    def uses_dynamic_stack(self) -> bool:
        return bool(self.properties & DYNAMIC_STACK.mask)

    @property
    def workgroup_processor_mode(self) -> int:
        return WGP_MODE.read(self)

    @property
    def enables_scratch(self) -> bool:
        return bool(self.rsrc2 & SCRATCH.mask)

    @property
    def can_reach_arguments(self) -> bool:
        return bool(self.properties & KERNARG_POINTER.mask or self.kernarg_preload & PRELOADED.mask)

    @property
    def kernarg_sgpr(self) -> int | None:
        """The first of the two SGPRs that hold the kernarg segment's address when the kernel starts."""
        return self.user_sgprs_before(3) if self.properties & KERNARG_POINTER.mask else None

    def user_sgprs_before(self, bit: int = len(_USER_SGPRS)) -> int:
        """The SGPRs that the lower bits of the properties ask for. By default, all before the preloaded arguments."""
        return sum(size for lower, size in enumerate(_USER_SGPRS[:bit]) if self.properties >> lower & 1)

    def allocated_vgprs(self, gpu: Gpu) -> int:
        return (VGPR_BLOCKS.read(self) + 1) * vgpr_encoding_granule(gpu, self.wavefront_size)

    def allocated_sgprs(self, gpu: Gpu) -> int:
        """From gfx10 on, every wave has them all."""
        return gpu.addressable_sgprs if gpu.major >= 10 else (SGPR_BLOCKS.read(self) + 1) * SGPR_GRANULE

    @property
    def accum_offset(self) -> int:
        """The first AGPR, on GPUs where they share a file with the VGPRs."""
        return (ACCUM_BLOCKS.read(self) + 1) * ACCUM_GRANULE

    def covering(self, gpu: Gpu, vgprs: int, total_vgprs: int, sgprs: int) -> "Descriptor":
        """This descriptor with at least so many registers. `total_vgprs` includes the AGPRs."""
        covering = VGPR_BLOCKS.at_least(self, (total_vgprs - 1) // vgpr_encoding_granule(gpu, self.wavefront_size))
        if gpu.major < 10:
            covering = SGPR_BLOCKS.at_least(covering, (sgprs - 1) // SGPR_GRANULE)
        if gpu.has_unified_agprs:
            covering = ACCUM_BLOCKS.at_least(covering, (vgprs - 1) // ACCUM_GRANULE)
        return covering


def vgpr_encoding_granule(gpu: Gpu, wavefront_size: int) -> int:
    """The unit in which rsrc1 counts VGPRs, which is not the one in which hardware allocates them."""
    return 16 if gpu.is_gfx125 else 8 if gpu.has_unified_agprs or wavefront_size == 32 else 4


class StoredDescriptor(NamedTuple):
    descriptor: Descriptor
    file_offset: int
    v2_figures: Document | None = None
    """What `amd_kernel_code_t` states beyond a V3 descriptor, under the metadata's keys."""

    def figures(self, gpu: Gpu, version: int) -> Document:
        """What the descriptor allocates, under the metadata's keys."""
        descriptor = self.descriptor
        figures: Document = {
            ".group_segment_fixed_size": descriptor.group_segment_fixed_size,
            ".private_segment_fixed_size": descriptor.private_segment_fixed_size,
            ".wavefront_size": descriptor.wavefront_size,
            ".sgpr_count": descriptor.allocated_sgprs(gpu),
            ".vgpr_count": descriptor.allocated_vgprs(gpu),
        }
        if descriptor.kernarg_size:
            figures[".kernarg_segment_size"] = descriptor.kernarg_size
        if version >= 5 or descriptor.uses_dynamic_stack:
            figures[".uses_dynamic_stack"] = descriptor.uses_dynamic_stack
        if version >= 5 and gpu.has_wgp_mode:
            figures[".workgroup_processor_mode"] = descriptor.workgroup_processor_mode
        if gpu.has_unified_agprs:
            figures[".agpr_count"] = max(figures[".vgpr_count"] - descriptor.accum_offset, 0)
        return figures | (self.v2_figures or {})

    def store(self, image: bytearray, key: str, value: int) -> None:
        """Write one of the `MIRRORED_KEYS` into the file's bytes."""
        is_v2 = self.v2_figures is not None
        place = self.file_offset + (_SIZE_OFFSETS[key][is_v2] if key in _SIZE_OFFSETS else 56)
        if key not in _SIZE_OFFSETS:
            bit = _V2_DYNAMIC_STACK if is_v2 else DYNAMIC_STACK.mask
            value = int.from_bytes(image[place : place + 4], "little") & ~bit | bit * value
        image[place : place + 4] = value.to_bytes(4, "little")

    def replace(self, image: bytearray, new: Descriptor) -> None:
        """Write all but the entry offset into the file's bytes. Reserved bytes stay."""
        old, start = self.descriptor, self.file_offset
        if self.v2_figures is None:
            _SIZES.pack_into(image, start, *new[:3])
            _WORDS.pack_into(image, start + 44, *new[4:])
            return
        if new.rsrc3 or new.kernarg_preload or new.wavefront_size != old.wavefront_size:
            raise MetadataError("that setting cannot be changed in a V2 code object")
        for key, name in MIRRORED_KEYS.items():
            if getattr(new, name) != getattr(old, name):
                self.store(image, key, getattr(new, name))
        inputs = image[start + 56] & ~_V2_INPUTS | new.properties & _V2_INPUTS
        _V2_WORDS.pack_into(image, start + 48, new.rsrc1, new.rsrc2, inputs)


def read_descriptor(elf: AmdgpuElf, symbol: Symbol) -> StoredDescriptor | None:
    layout = DESCRIPTOR if elf.header.abi_version else _V2
    offset = elf.file_offset(symbol, layout.size)
    if offset is None:
        return None
    fields = layout.unpack_from(elf.data, offset)
    if layout is DESCRIPTOR:
        return tuple.__new__(StoredDescriptor, (tuple.__new__(Descriptor, fields), offset, None))
    entry, rsrc1, rsrc2, bits, scratch, lds, kernarg, sgprs, vgprs, log2_align, log2_wave = fields
    properties = (
        bits & _V2_INPUTS | WAVE32.mask * (log2_wave == 5) | DYNAMIC_STACK.mask * bool(bits & _V2_DYNAMIC_STACK)
    )
    extra = {".sgpr_count": sgprs, ".vgpr_count": vgprs, ".kernarg_segment_align": 1 << log2_align}
    return StoredDescriptor(Descriptor(lds, scratch, kernarg, entry, 0, rsrc1, rsrc2, properties, 0), offset, extra)
