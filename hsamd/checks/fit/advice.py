"""What to tell someone whose library has no code for their GPU."""

from collections.abc import Callable, Collection

from hsamd.checks.fit.choice import is_seen, rank
from hsamd.checks.fit.code import Code
from hsamd.schemas.gpu.table import GPUS, PROCESSORS, Processor, same_instruction_set
from hsamd.schemas.gpu.target import Target

_NEED_SGPR_WORKAROUND, _LACK_SGPR_WORKAROUND = ("gfx1100", "gfx1102"), ("gfx1101", "gfx1103")
"""LLVM's user-sgpr-init16-bug."""


def listed(codes: Collection[Code]) -> str:
    return ", ".join(sorted({str(code.label or "an unstated GPU") for code in codes}))


def advise(asked: Target, held: Collection[Code], would_fit: Callable[[Target], bool]) -> str:
    """Sentences to follow the verdict. `held` is the code that there is."""
    rebuild = f"Rebuild with --offload-arch={asked}"
    for code in held:
        if not is_seen(code) and rank(code.label and Target(code.label.processor), asked) is not None:
            return f"HIP passes over the entry ID {code.id}. {rebuild}"
    device = PROCESSORS.get(asked.processor)
    known = sorted({code.label for code in held if code.label and code.label.processor in PROCESSORS}, key=str)
    if not (device and known):
        return rebuild
    stand_ins = [
        target
        for target in known
        if _can_stand_in(asked.processor, target.processor) and would_fit(asked._replace(processor=target.processor))
    ]
    nearest = min(stand_ins or known, key=lambda target: _distance(device, PROCESSORS[target.processor]))
    remark = ""
    if nearest.processor in (asked.processor, device.family):
        settings = (
            f"{name} {'on' if on else 'off'}"
            for name, on in nearest.features.items()
            if getattr(asked, name) == (not on)
        )
        if not (needs := " and ".join(settings)):
            return rebuild
        remark = f", which needs the GPU's {needs}"
    elif stand_ins:
        value = ".".join(map(str, GPUS[nearest.processor].isa))
        remark = f": HSA_OVERRIDE_GFX_VERSION={value} could make it load, but AMD does not support that"
    elif cause := _why_no_stand_in(asked.processor, nearest.processor):
        remark = f", {cause}"
    return f"The nearest is {nearest}{remark}. {rebuild}"


def _can_stand_in(device_name: str, built_for_name: str) -> bool:
    device, built_for = GPUS.get(device_name), GPUS.get(built_for_name)
    are_two_gpus = device is not None and built_for is not None and device is not built_for
    return are_two_gpus and not _why_no_stand_in(device_name, built_for_name)


def _why_no_stand_in(device_name: str, built_for_name: str) -> str | None:
    """What is known to keep one GPU's code from running on another."""
    device, built_for = GPUS.get(device_name), GPUS.get(built_for_name)
    if device is None or built_for is None:
        return None
    if not same_instruction_set(device, built_for):
        return "whose instructions differ"
    if device.vgpr_file(64)[0] < built_for.vgpr_file(64)[0]:
        return "whose code may need more registers than this GPU has"
    if device_name in _NEED_SGPR_WORKAROUND and built_for_name in _LACK_SGPR_WORKAROUND:
        return "whose code lacks a workaround that this GPU needs"
    return None


def _distance(gpu: Processor, other: Processor) -> tuple[int, ...]:
    return other.name not in (gpu.name, gpu.family), *(abs(a - b) for a, b in zip(gpu.isa, other.isa, strict=True))
