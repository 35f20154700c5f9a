"""From a descriptor's bits back to its settings, and what they put in registers (AMDGPUUsage, and llvm-mc 22)."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from struct import Struct

from hsamd.codeobj.descriptor import settings as table
from hsamd.codeobj.descriptor.fields import ACCUM_GRANULE, DESCRIPTOR, Descriptor, StoredDescriptor
from hsamd.codeobj.descriptor.settings import PREFIX, Values
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import round_up

_TRAP_TEMPORARIES = {"x": "ttmp9", "y": "ttmp7[15:0]", "z": "ttmp7[31:16]"}
_MAX_VGPR_BLOCKS = 63
_REMEMBERED = 4096
_SHARED = Struct("12x4s8x40s")
"""All but the sizes and the offset of the code."""
SIZES = Descriptor._fields[:3]
"""The first settings: LDS, scratch and kernarg size. They need no decoding."""


class Decoded:
    """What a descriptor says apart from its `SIZES` and the offset of its code. Many kernels have that in common."""

    def __init__(self, target: str, settings: Values, registers: Mapping[str, str], unexpressed: Sequence[str]) -> None:
        self.target, self.settings, self.registers, self.unexpressed = target, settings, registers, unexpressed

    @cached_property
    def comments(self) -> str:
        lines = [f";   {register:<13}{content}\n" for register, content in self.registers.items()]
        lines += [f"; Not expressed: {difference}\n" for difference in self.unexpressed]
        return "; At entry:\n" + "".join(lines)

    @cached_property
    def directives(self) -> str:
        accepted = acceptable(self.settings, Target.parse(self.target))
        names = [name for name in accepted if name not in SIZES]
        return "".join(map(_directive, names, map(accepted.get, names), map(self.settings.get, names)))


@lru_cache(maxsize=_REMEMBERED)
def _directive(name: str, value: int, stored: int) -> str:
    return f"  {PREFIX}{name} {value}" + ("\n" if value == stored else f" ; stored: {stored}\n")


def decode(stored: StoredDescriptor, data: memoryview, target: Target) -> Decoded:
    descriptor, start, v2_figures = stored
    raw, start = (DESCRIPTOR.pack(0, 0, 0, *descriptor[3:]), 0) if v2_figures else (data, start)
    # The kernarg size bounds what can be preloaded.
    return _decode(_SHARED.unpack_from(raw, start), descriptor.kernarg_preload and descriptor.kernarg_size, target)


@lru_cache(maxsize=_REMEMBERED)
def _decode(shared: tuple[bytes, bytes], kernarg_size: int, target: Target) -> Decoded:
    raw = bytes(8) + kernarg_size.to_bytes(4, "little") + shared[0] + bytes(8) + shared[1]
    descriptor = Descriptor._make(DESCRIPTOR.unpack(raw))
    settings = stored_settings(descriptor, target)
    unexpressed = _unexpressed(descriptor, settings, target) + _reserved_bytes(descriptor, raw)
    return Decoded(str(target), settings, entry_registers(settings, target.gpu), unexpressed)


def stored_settings(descriptor: Descriptor, target: Target) -> Values:
    """The settings as stored. Registers are stored in granules, so their counts are the highest that give the bits."""
    gpu = target.gpu
    values = {
        name: setting.bits.read(descriptor) if setting.bits else setting.default
        for name, setting in table.settings_of(gpu).items()
    }
    if gpu.major < 10:  # The bit for waves of 32 means nothing there.
        descriptor = descriptor._replace(properties=0)
    values["next_free_vgpr"] = descriptor.allocated_vgprs(gpu)
    values["next_free_sgpr"] = descriptor.allocated_sgprs(gpu)
    if gpu.major < 10:
        # Reserving all gives the same bits whatever the xnack setting, so that is given up only for want of room.
        for name in ("reserve_flat_scratch", "reserve_vcc"):
            room = values["next_free_sgpr"] - table.reserved_sgprs(values, target)
            if name in values and room < _fewest_sgprs(values):
                values[name] = 0
        values["next_free_sgpr"] -= table.reserved_sgprs(values, target)
    if "accum_offset" in values:
        values["accum_offset"] = descriptor.accum_offset
    return values


def acceptable(stored: Values, target: Target) -> Values:
    """The nearest settings that the assembler takes: it refuses those that contradict each other or the GPU."""
    gpu, values = target.gpu, dict(stored)

    def limit(name: str, highest: int) -> None:
        if name in values:
            values[name] = min(values[name], max(highest, 0))

    reserved = table.reserved_sgprs(values, target) if gpu.addresses_reserved_sgprs else 0
    limit("next_free_sgpr", gpu.addressable_sgprs - reserved)
    limit("accum_offset", round_up(max(values["next_free_vgpr"], 1), ACCUM_GRANULE))
    if gpu.is_gfx125:
        values["wavefront_size32"] = 1
    if table.wavefront_size(values) == 32:
        limit("shared_vgpr_count", 0)
    limit("shared_vgpr_count", (_MAX_VGPR_BLOCKS + 1 - round_up(values["next_free_vgpr"], 4) // 4) // 2)
    if preloaded := values.get(table.PRELOAD_LENGTH):
        limit(table.PRELOAD_LENGTH, gpu.max_user_sgprs - (implied_user_sgprs(values, gpu) - preloaded))
        if values["kernarg_size"]:
            limit(table.PRELOAD_LENGTH, values["kernarg_size"] // 4 - values[table.PRELOAD_OFFSET])
    values["user_sgpr_count"] = max(values["user_sgpr_count"], implied_user_sgprs(values, gpu))
    values["next_free_sgpr"] = max(values["next_free_sgpr"], _fewest_sgprs(values))
    return values


def _fewest_sgprs(values: Values) -> int:
    """The assembler counts the user SGPRs of a kernel that preloads arguments, whatever the block states."""
    return values["user_sgpr_count"] if values.get(table.PRELOAD_LENGTH) else 0


def implied_user_sgprs(values: Values, gpu: Gpu) -> int:
    return sum(table.input_sgprs(values, gpu, "user").values())


def _unexpressed(descriptor: Descriptor, values: Values, target: Target) -> list[str]:
    """Each word of a descriptor that assembling its acceptable settings does not give back."""
    assembled = table.build_descriptor(acceptable(values, target), target)
    return [
        f"{word} is {stored:#x}, but the directives give {given:#x} (bits {stored ^ given:#x} differ)"
        for word, stored, given in zip(Descriptor._fields, descriptor, assembled, strict=True)
        if stored != given
    ]


def _reserved_bytes(descriptor: Descriptor, raw: bytes) -> list[str]:
    """What a V3 descriptor holds between its fields, where there should be zeros."""
    fields_only = DESCRIPTOR.pack(*descriptor)
    if raw == fields_only:
        return []
    return [
        f"reserved byte {offset} is {byte:#x}, but the directives give 0"
        for offset, byte in enumerate(raw)
        if byte != fields_only[offset]
    ]


def entry_registers(values: Values, gpu: Gpu) -> dict[str, str]:
    """What each register holds when a wave starts."""
    registers = {}
    for kind, first in (("user", 0), ("system", values["user_sgpr_count"])):
        for name, count in table.input_sgprs(values, gpu, kind).items():
            content = name.partition("_sgpr_")[2]
            if name == table.PRELOAD_LENGTH:
                start = 4 * values[table.PRELOAD_OFFSET]
                content = f"kernarg bytes {start} to {start + 4 * count - 1}"
            registers[f"s{first}" if count == 1 else f"s[{first}:{first + count - 1}]"] = content
            first += count
    if gpu.major >= 12:
        for axis, register in _TRAP_TEMPORARIES.items():
            if values[f"system_sgpr_workgroup_id_{axis}"]:
                in_clusters = f", or cluster_id_{axis} in a launch with clusters" if gpu.is_gfx125 else ""
                registers[register] = f"workgroup_id_{axis}{in_clusters}"
    for index, axis in enumerate("xyz"[: values["system_vgpr_workitem_id"] + 1]):
        register = f"v0[{10 * index + 9}:{10 * index}]" if gpu.has_packed_workitem_ids else f"v{index}"
        registers[register] = f"workitem_id_{axis}"
    return registers
