"""Whether a library has code for a GPU, by the runtime's own matching of ELF headers (ROCr's isa.cpp)."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from hsamd.codeobj.containers.payload import Payload
from hsamd.schemas.errors import Error
from hsamd.schemas.findings import declare
from hsamd.schemas.gpu.table import GPUS, PROCESSORS, Processor, same_instruction_set
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import kernels_of

NO_CODE_FOR_GPU = declare("no-code-for-gpu", "error")
_SPIRV = "amdgcnspirv"
_GFX1250_A0 = "gfx1250-strict"
_WITH_REVISIONS = ("gfx1250", "gfx12-5-generic")
_OLDEST_ROCM = {4: "4.1"}
"""By code object version, where AMD's release notes name the release that brought it."""


class Code(NamedTuple):
    """One entry, as far as the runtime looks at it when it chooses."""

    target: Target | None
    version: int | None = None
    needs_linking: bool = False
    needs_b0: bool = False


def needs_b0(payload: Payload) -> bool:
    """Whether it was built for revision B0 of gfx1250, and so does not run on A0. No header tells that."""
    if not (payload.is_code_object and payload.elf.target.processor in _WITH_REVISIONS):
        return False
    try:
        return any(kernel.get(".gfx1250_revision") == "B0" for kernel in kernels_of(payload.elf.read_document() or {}))
    except Error:  # A rule tells of the damage.
        return False


class Verdict(NamedTuple):
    source: str
    fits: bool
    message: str


def rank(code: Code, device: Target) -> int | None:
    """HIP prefers the GPU's own code (0), then its generic family's (1), then SPIR-V (2). None if it does not fit."""
    if code.target is None or (code.needs_b0 and device.processor == _GFX1250_A0):
        return None
    choices = (device.processor, device.table_row.family, _SPIRV)
    if code.target.processor in choices and code.target._replace(processor=device.processor).describes(device):
        return choices.index(code.target.processor)
    return None


def devices(asked: Target) -> list[Target]:
    """A real device has each feature on or off, so an ID that leaves one out stands for several."""
    gpu = asked.table_row
    sramecc = [False, True] if gpu.has_sramecc and asked.sramecc is None else [asked.sramecc]
    xnack = [False, True] if gpu.has_xnack and asked.xnack is None else [asked.xnack]
    return [Target(asked.processor, *settings) for settings in product(sramecc, xnack)]


def _best(bundle: Sequence[Code], device: Target) -> Code | None:
    return min(
        (code for code in bundle if rank(code, device) is not None),
        key=lambda code: rank(code, device) or 0,
        default=None,
    )


def _fitting(bundles: Sequence[Sequence[Code]], asked: Target) -> list[Target]:
    distinct = {frozenset(bundle) for bundle in bundles}
    return [device for device in devices(asked) if all(_best(list(bundle), device) for bundle in distinct)]


def judge(source: str, bundles: Sequence[Sequence[Code]], asked: Target, *, loose: bool = False) -> Verdict:
    """Every bundle needs an entry that fits. With `loose`, the one bundle is a set of separate code objects."""
    fitting = _fitting(bundles, asked)
    if not fitting:
        return Verdict(source, False, _explain_miss(bundles, asked, loose))
    chosen = {code for device in fitting for bundle in bundles if (code := _best(bundle, device))}
    if loose:
        count = sum(any(rank(code, device) is not None for device in fitting) for code in bundles[0])
        extent = f"{count} of {len(bundles[0])} code objects"
    else:
        extent = "its one bundle" if len(bundles) == 1 else f"all {len(bundles)} bundles"
    message = f"fits {asked}: {extent}, with {_listed(chosen)}"
    if any(code.target and code.target.processor == _SPIRV for code in chosen):
        message += ", which is SPIR-V that HIP compiles as it loads"
    if any(code.needs_linking for code in chosen):
        message += "; it is bitcode or relocatable, and loads only once it is linked"
    if asked.processor in _WITH_REVISIONS and any(code.needs_b0 for code in chosen):
        message += "; it is built for revision B0, and does not run on A0"
    if len(fitting) < len(devices(asked)):
        message += f"; the GPU must be set to {_needed_settings(asked, fitting)}"
    if version := max(code.version or 0 for code in chosen):
        message += f"; code object V{version}" + (
            f" needs ROCm {_OLDEST_ROCM[version]} or later" if version in _OLDEST_ROCM else ""
        )
    return Verdict(source, True, message)


def _needed_settings(asked: Target, fitting: list[Target]) -> str:
    common = set.intersection(*(set(device.features.items()) for device in fitting)) - set(asked.features.items())
    return " and ".join(f"{name}{'+' if on else '-'}" for name, on in sorted(common)) or " or ".join(map(str, fitting))


def _listed(codes: "set[Code]") -> str:
    return ", ".join(sorted({str(code.target or "an unstated GPU") for code in codes}))


def _explain_miss(bundles: Sequence[Sequence[Code]], asked: Target, loose: bool) -> str:
    lacking = [bundle for bundle in bundles if not _fitting([bundle], asked)]
    if not lacking:
        everything = _listed({code for bundle in bundles for code in bundle})
        return f"no one setting of {asked} suits all its bundles, which hold {everything}; rebuild them alike"
    held = {code for bundle in lacking for code in bundle}
    if loose:
        message = f"0 of {len(bundles[0])} code objects fit {asked}; there is code for {_listed(held)}"
    else:
        extent = "its one bundle" if len(bundles) == 1 else f"{len(lacking)} of its {len(bundles)} bundles"
        message = f"no code for {asked} in {extent}; there is code for {_listed(held)}"
    if asked.processor == _GFX1250_A0 and any(code.needs_b0 for code in held):
        return f"{message}. Code for revision B0 does not run on A0. Rebuild with --offload-arch={asked}"
    device = asked.table_row
    known = sorted({code.target for code in held if code.target and code.target.processor in PROCESSORS}, key=str)
    stand_ins = [t for t in known if _can_stand_in(asked.processor, t.processor) and _fitting(bundles, _as(asked, t))]
    nearest = min(stand_ins or known, key=lambda target: _distance(device, PROCESSORS[target.processor]), default=None)
    if nearest is None:
        return f"{message}. Rebuild with --offload-arch={asked}"
    message += f". The nearest is {nearest}"
    if nearest.processor in (asked.processor, device.family):
        message += ", which needs the GPU's " + " and ".join(
            f"{name} {'on' if on else 'off'}"
            for name, on in nearest.features.items()
            if getattr(asked, name) not in (None, on)
        )
    elif stand_ins:
        value = ".".join(map(str, GPUS[nearest.processor].isa))
        message += f": HSA_OVERRIDE_GFX_VERSION={value} could make it load, but AMD does not support that"
    elif asked.processor in GPUS and nearest.processor in GPUS:
        if not same_instruction_set(asked.gpu, GPUS[nearest.processor]):
            message += ", whose instructions differ"
        elif not _can_stand_in(asked.processor, nearest.processor):
            message += ", whose code may need more registers than this GPU has"
    return f"{message}. Rebuild with --offload-arch={asked}"


def _as(asked: Target, other: Target) -> Target:
    return asked._replace(processor=other.processor)


def _can_stand_in(device_name: str, built_for_name: str) -> bool:
    device, built_for = GPUS.get(device_name), GPUS.get(built_for_name)
    if device is None or built_for is None:
        return False
    has_the_registers = device.vgpr_file(64)[0] >= built_for.vgpr_file(64)[0]
    return device is not built_for and same_instruction_set(device, built_for) and has_the_registers


def _distance(gpu: Processor, other: Processor) -> tuple[int, ...]:
    return other.name not in (gpu.name, gpu.family), *(abs(a - b) for a, b in zip(gpu.isa, other.isa, strict=True))
