"""Where a code object states its target: `e_flags`, or V2's ISA note (AMDGPUUsage, "ELF Code Object")."""

from struct import Struct

from hsamd.codeobj.buffers import unpack
from hsamd.schemas.gpu.table import GPUS, PROCESSORS_BY_MACHINE
from hsamd.schemas.gpu.target import Target

MACHINE_MASK = 0xFF
_XNACK_SHIFT, _SRAMECC_SHIFT, _GENERIC_VERSION_SHIFT = 8, 10, 24
FEATURE_MASKS = (3 << _XNACK_SHIFT, 3 << _SRAMECC_SHIFT)
_SETTINGS = (None, None, False, True)
"""From V4 on: unsupported, any, off, on."""
_V3_XNACK, _V3_SRAMECC = 0x100, 0x200
_V2_ISA = Struct("<4xIII")
_V2_RENAMED = {"gfx800": "gfx802", "gfx804": "gfx803"}
_V2_WITH_XNACK = {
    "gfx901": "gfx900",
    "gfx903": "gfx902",
    "gfx905": "gfx904",
    "gfx907": "gfx906",
    "gfx801": "gfx801",
    "gfx810": "gfx810",
}


def target_from_flags(flags: int, version: int, unlisted_name: str | None = None) -> Target:
    """`unlisted_name` names a processor that is newer than the GPU table."""
    gpu = PROCESSORS_BY_MACHINE.get(flags & MACHINE_MASK)
    name = gpu.name if gpu else unlisted_name or f"unknown-{flags & MACHINE_MASK:#x}"
    if gpu and gpu.has_fixed_modes:
        return Target(name)
    if version >= 4:
        return Target(name, _SETTINGS[flags >> _SRAMECC_SHIFT & 3], _SETTINGS[flags >> _XNACK_SHIFT & 3])
    # V3 cannot say "any": a clear bit means off.
    sramecc = bool(flags & _V3_SRAMECC) if gpu and gpu.has_sramecc else None
    return Target(name, sramecc, bool(flags & _V3_XNACK) if gpu and gpu.has_xnack else None)


def generic_version(flags: int) -> int:
    return flags >> _GENERIC_VERSION_SHIFT


def flags_for(target: Target, version: int) -> int:
    gpu = target.gpu
    if version < 4:
        # LLVM writes "any" as on.
        xnack = _V3_XNACK if gpu.has_xnack and target.xnack is not False else 0
        return gpu.machine | xnack | (_V3_SRAMECC if gpu.has_sramecc and target.sramecc is not False else 0)
    # LLVM 22 writes "any" for a mode that is fixed.
    xnack = _SETTINGS.index(target.xnack, 1) if gpu.has_xnack or gpu.has_fixed_modes else 0
    sramecc = _SETTINGS.index(target.sramecc, 1) if gpu.has_sramecc or gpu.has_fixed_modes else 0
    return gpu.machine | xnack << _XNACK_SHIFT | sramecc << _SRAMECC_SHIFT | gpu.is_generic << _GENERIC_VERSION_SHIFT


def target_from_isa_note(contents: memoryview | bytes) -> Target:
    """V2 gives xnack a stepping of its own, so that gfx906 with xnack on reads 9.0.7."""
    major, minor, stepping = unpack(_V2_ISA, memoryview(contents), 0, "the ISA note")
    stated = f"gfx{major}{minor:x}{stepping:x}"
    name = _V2_WITH_XNACK.get(stated) or _V2_RENAMED.get(stated, stated)
    gpu = GPUS.get(name)
    if gpu is None:
        return Target(name)
    return Target(name, False if gpu.has_sramecc else None, stated in _V2_WITH_XNACK if gpu.has_xnack else None)
