"""What machine code relies on in its metadata: the changes that a compiled kernel may not survive."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from hsamd.checks.argument_rules import check_arguments
from hsamd.codeobj.descriptor.changes import KERNARG_PADDING
from hsamd.edit.arguments import end_of, explicit, filled_by_runtime, placed
from hsamd.edit.consequences import spelt
from hsamd.schemas.errors import CheckError
from hsamd.schemas.findings import Finding, Rule
from hsamd.schemas.metadata.document import Document, maps_in, round_up

NEEDS_OTHER_CODE = Rule("needs-other-code", "error")
_PRINTF = "amdhsa.printf"


def _less(before: Any, after: Any) -> bool:
    return type(before) is type(after) is int and after < before


def _higher_limit(before: Any, after: Any) -> bool:
    return type(before) is int and before > 0 and (after is None or (type(after) is int and after > before))


def _no_limit(before: Any, after: Any) -> bool:
    return _higher_limit(before, after or None)


def _other_dimensions(before: Any, after: Any) -> bool:
    return _items(before) > 0


def _turned_off(before: Any, after: Any) -> bool:
    return before == 1 and not after


def _other_text(before: Any, after: Any) -> bool:
    return isinstance(before, str)


_UNSAFE: dict[str, Callable[[Any, Any], bool]] = {
    ".group_segment_fixed_size": _less,
    ".private_segment_fixed_size": _less,
    ".kernarg_segment_size": lambda before, after: _less(before, after) and round_up(after, KERNARG_PADDING) < before,
    ".uses_dynamic_stack": _turned_off,
    ".uniform_work_group_size": _turned_off,
    ".max_flat_workgroup_size": _higher_limit,
    ".max_num_workgroups_x": _no_limit,
    ".max_num_workgroups_y": _no_limit,
    ".max_num_workgroups_z": _no_limit,
    ".reqd_workgroup_size": _other_dimensions,
    ".cluster_dims": _other_dimensions,
    ".kind": lambda before, after: before in ("init", "fini"),
    ".device_enqueue_symbol": _other_text,
    ".gfx1250_revision": _other_text,
}
"""For each key, whether a change from one value to another is unsafe. None stands for an absent key."""


def refusal(finding: Finding, document: Document) -> CheckError:
    error = CheckError(finding.describe(document), finding.path)
    error.findings = [finding]
    return error


def unsafe_in_root(old: Document, new: Document) -> Iterator[Finding]:
    before, after = old.get(_PRINTF), new.get(_PRINTF, [])
    if isinstance(before, list) and isinstance(after, list) and before != after:
        # The text of a format may change. The code knows it by the number before its first colon.
        numbers = {str(entry).partition(":")[0] for entry in after}
        for entry in before:
            if str(entry).partition(":")[0] not in numbers:
                yield NEEDS_OTHER_CODE.at((_PRINTF,), f"lacks {entry!r}, which the machine code may print")


def unsafe_in_kernel(old: Document, new: Document, allocated: Document) -> Iterator[Finding]:
    """`allocated` holds the descriptor's figures, under the metadata's keys."""
    for key, is_unsafe in _UNSAFE.items():
        stated, after = old.get(key), new.get(key)
        if after == stated:
            continue
        if key == ".max_flat_workgroup_size" and after == _items(old.get(".reqd_workgroup_size")):
            continue
        for before in (stated, allocated.get(key)):
            if before != after and is_unsafe(before, after):
                found = "is removed" if after is None else f"is {spelt(after)}"
                yield NEEDS_OTHER_CODE.at((key,), f"{found}, but the machine code was built for {spelt(before)}")
    if old.get(".args") is not new.get(".args") and old.get(".args") != new.get(".args"):
        for message in _unsafe_arguments(old, placed(maps_in(new.get(".args")))):
            yield NEEDS_OTHER_CODE.at((".args",), message)


def _unsafe_arguments(old_kernel: Document, new: list[Document]) -> Iterator[str]:
    old = placed(maps_in(old_kernel.get(".args")))
    offsets = {(a[".value_kind"], a[".offset"]) for a in filled_by_runtime(new)}
    for argument in filled_by_runtime(old):
        kind, offset = argument[".value_kind"], argument[".offset"]
        if (kind, offset) not in offsets:
            moved = next((f"has {kind} at {other}" for listed, other in offsets if listed == kind), f"lacks {kind}")
            yield f"{moved}, but the machine code may read it at {offset}"
    passed = sorted(explicit(new), key=lambda argument: argument[".offset"])
    by_offset = {argument[".offset"]: argument for argument in passed}
    for argument in explicit(old):
        start, end = argument[".offset"], end_of(argument)
        successor = by_offset.get(start, {})
        if successor.get(".size") != argument[".size"] and not _covers(passed, start, end):
            if not _has_errors(old):  # Otherwise the old list is no evidence, and this may be its repair.
                yield f"no longer passes all of bytes {start} to {end - 1}, which the machine code may read"
            return
        before, after = argument.get(".pointee_align"), successor.get(".pointee_align", 1)
        if successor.get(".value_kind") == "dynamic_shared_pointer" and _less(before, after):
            yield f"aligns the LDS of the pointer at {start} to {after}, but the machine code was built for {before}"


def _covers(in_order: list[Document], start: int, end: int) -> bool:
    for argument in in_order:
        if argument[".offset"] <= start:
            start = max(start, end_of(argument))
    return start >= end


def _has_errors(arguments: list[Document]) -> bool:
    return any(finding.severity == "error" for finding in check_arguments(arguments, None, None, None, False)[0])


def _items(dimensions: Any) -> int:
    """0 unless these are three dimensions that a launch can have."""
    is_valid = isinstance(dimensions, list) and len(dimensions) == 3 and all(type(n) is int for n in dimensions)
    return prod(dimensions) if is_valid else 0
