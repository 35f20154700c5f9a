"""Completing new metadata with what it leaves out: from the old note, else from the descriptor."""

from typing import Any

from hsamd.edit.arguments import end_of, explicit, filled_by_runtime, placed, with_old_hidden
from hsamd.edit.consequences import Consequences
from hsamd.schemas.gpu.limits import MAX_WORKGROUP_SIZE
from hsamd.schemas.metadata import v2
from hsamd.schemas.metadata.document import Document, maps_in, name_of, round_up, same
from hsamd.schemas.metadata.keys import V2_ONLY, keys_of, required_keys
from hsamd.schemas.metadata.models import Kernel

_MAXIMUM, _SEGMENT = ".max_flat_workgroup_size", ".kernarg_segment_size"
_KEPT_IN_SILENCE = {
    *required_keys(Kernel),
    *(".args", ".agpr_count", ".sgpr_spill_count", ".vgpr_spill_count"),
    *(".uses_dynamic_stack", ".workgroup_processor_mode", ".gfx1250_revision"),
    *(key.alias for key in keys_of(Kernel) if key.is_v2_only),
    *("amdhsa.version", "amdhsa.target", "amdhsa.kernels"),
} - {_MAXIMUM}
"""Nobody leaves these out in order to remove them, and `generate` cannot know most of them."""


def note_kept_keys(given: Document, previous: Document, kernel: str | None, consequences: Consequences) -> None:
    if kept := sorted(map(str, previous.keys() - given.keys() - _KEPT_IN_SILENCE)):
        message = f"kept {', '.join(kept)} from the old note; 'hsamd set FILE KEY=' removes a key"
        consequences.add("root keys" if kernel is None else "kernel keys", kernel, message)


def completed_kernel(given: Document, previous: Document, allocated: Document, consequences: Consequences) -> Document:
    """`allocated` holds the descriptor's figures, which count only where the old note is silent."""
    kernel, name = dict(given), name_of(given) or name_of(previous)
    if _has_default_maximum(kernel) and previous.get(_MAXIMUM, MAX_WORKGROUP_SIZE) != MAX_WORKGROUP_SIZE:
        del kernel[_MAXIMUM]
    note_kept_keys(kernel, previous, name, consequences)
    has_other_arguments = ".args" in kernel and not same(kernel[".args"], previous.get(".args"))
    if has_other_arguments and previous:
        _complete_arguments(kernel, previous, name, consequences)
    if previous and not allocated and (_SEGMENT in kernel or not has_other_arguments):
        return previous | kernel
    derived = _from_arguments(previous | kernel)
    figures = derived | allocated
    if previous:
        figures = {key: figures[key] for key in required_keys(Kernel) if key in figures and allocated} | previous
    if has_other_arguments and type(figures.get(_SEGMENT)) is int:
        figures[_SEGMENT] = max(figures[_SEGMENT], derived[_SEGMENT])
    return figures | kernel


def _has_default_maximum(kernel: Document) -> bool:
    """A signature that states no maximum gets LLVM's, 1024. Only metadata from a signature has no register count."""
    return kernel.get(_MAXIMUM) == MAX_WORKGROUP_SIZE and ".vgpr_count" not in kernel


def _complete_arguments(kernel: Document, previous: Document, name: str, consequences: Consequences) -> None:
    given, old = placed(maps_in(kernel[".args"])), placed(maps_in(previous.get(".args")))
    if not isinstance(kernel[".args"], list) or len(given) != len(kernel[".args"]):
        return  # The checks will name the malformed one.
    arguments = with_old_hidden(given, old)
    if arguments is not given:
        listed = {a[".value_kind"] for a in filled_by_runtime(given)}
        kept = [a[".value_kind"] for a in filled_by_runtime(arguments) if a[".value_kind"] not in listed]
        consequences.add("kept arguments", name, f"kept {', '.join(kept)} from the old note")
        if type(kernel.get(_SEGMENT)) is type(previous.get(_SEGMENT)) is int:
            kernel[_SEGMENT] = max(kernel[_SEGMENT], previous[_SEGMENT])
        if type(kernel.get(".kernarg_segment_align")) is type(previous.get(".kernarg_segment_align")) is int:
            kernel[".kernarg_segment_align"] = max(kernel[".kernarg_segment_align"], previous[".kernarg_segment_align"])
    by_offset, dropped = {a[".offset"]: a for a in explicit(old)}, set[str]()
    for index, argument in enumerate(arguments):
        before = by_offset.get(argument[".offset"], {})
        if before.get(".value_kind") == argument.get(".value_kind") and before.get(".size") == argument[".size"]:
            if ".pointee_align" in before and ".pointee_align" not in argument:
                argument = arguments[index] = argument | {".pointee_align": before[".pointee_align"]}
                consequences.add("kept alignment", name, "kept an argument's .pointee_align from the old note")
            # V2 spells out the default access, and has keys that only stand for the offset.
            stated = {str(key) for key in before.keys() - argument.keys() if before[key] != "default"}
            dropped |= {key for key in stated if not key.startswith(V2_ONLY)}
    if dropped:
        consequences.add("argument keys", name, f"arguments no longer state {', '.join(sorted(dropped))}")
    kernel[".args"] = arguments


def _from_arguments(kernel: Document) -> Document:
    """The required figures that follow from a kernel's other keys."""
    arguments = placed(maps_in(kernel.get(".args")))
    figures: Document = {
        _SEGMENT: round_up(max(map(end_of, arguments), default=0), 4),
        ".kernarg_segment_align": max([4, *(v2.natural_alignment(a[".offset"] | a[".size"]) for a in arguments)]),
    }
    required: Any = kernel.get(".reqd_workgroup_size")
    match required:
        case [int(x), int(y), int(z)] if x * y * z > 0:
            figures[_MAXIMUM] = x * y * z
    return figures
