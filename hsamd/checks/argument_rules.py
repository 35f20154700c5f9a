"""Rules on a kernel's argument list. Kernels share these lists, so each distinct one is judged once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hsamd.checks.schema_rules import examine
from hsamd.schemas.findings import Finding, Registry, declare
from hsamd.schemas.metadata import hidden
from hsamd.schemas.metadata.document import round_up
from hsamd.schemas.metadata.enums import Access, AddressSpace, ValueKind
from hsamd.schemas.metadata.models import Argument
from hsamd.schemas.metadata.validation import UNKNOWN_VALUE


class Placed(NamedTuple):
    """An argument whose place is known."""

    position: int
    argument: Argument
    start: int
    end: int


class ArgumentList(NamedTuple):
    placed: list[Placed]
    is_whole: bool
    """Whether every listed argument is in `placed`."""
    segment_size: int | None
    version: int | None


Messages = Iterator[tuple[Placed, str]]
rule: Registry[Callable[[ArgumentList], Messages]] = Registry()
UNLISTED_BYTES = declare("unlisted-bytes", "warning")
_DWORD = 4
_POINTER_SIZE, _LDS_POINTER_SIZE = 8, 4
_WIDE_SPACES = (AddressSpace.GLOBAL, AddressSpace.CONSTANT, AddressSpace.GENERIC, None)
"""The runtime fills in a 64-bit address whatever the metadata omits."""


def check_arguments(
    nodes: list[Any], segment_size: int | None, alignment: int | None, version: int | None, is_v2: bool
) -> tuple[list[Finding], bool]:
    """The findings, with paths from the kernel, and whether there is any byte to pass."""
    findings: list[Finding] = []
    placed = []
    for position, node in enumerate(nodes):
        own: list[Finding] = []
        argument = examine(Argument, node, is_v2, own)
        if argument and not is_v2 and Access.DEFAULT in (argument.access, argument.actual_access):
            own.append(UNKNOWN_VALUE.at((), "only V2 has the access 'default'; leave the key out"))
        for finding in own:
            findings.append(finding.under(".args", position))
        if argument and argument.offset is not None:
            placed.append(Placed(position, argument, argument.offset, argument.offset + argument.size))
    arguments = ArgumentList(placed, len(placed) == len(nodes), segment_size, version)
    for function, declared, _ in rule.entries:
        for one, message in function(arguments):
            findings.append(declared.at((".args", one.position), message))
    # An argument that is unsound or misplaced leaves a hole, which is no second mistake.
    if arguments.is_whole and not any(finding.severity == "error" for finding in findings):
        findings += _unlisted_bytes(arguments, alignment or 0)
    return findings, any(one.argument.size for one in placed)


def _unlisted_bytes(arguments: ArgumentList, segment_alignment: int) -> Iterator[Finding]:
    def describe(start: int, end: int) -> str:
        return (
            f"no argument covers the {end - start} bytes at {start}, and no alignment explains them; "
            "HIP copies only what is listed, so list what the code reads there"
        )

    # Hand-written kernels understate the segment's alignment, so an argument's size may also be its alignment.
    end, largest = 0, max(_lowest_bit(segment_alignment), _POINTER_SIZE)
    for one in sorted(arguments.placed, key=lambda one: one.start):
        largest = max(largest, _lowest_bit(one.argument.size))
        gap = one.start - end
        if gap > 0 and gap >= min(_lowest_bit(one.start), largest) and not one.argument.value_kind.is_hidden:
            yield UNLISTED_BYTES.at((".args", one.position), describe(end, one.start))
        end = max(end, one.end)
    # The block of hidden arguments has unused slots.
    size = arguments.segment_size or 0
    if size > round_up(end, largest) and not any(one.argument.value_kind.is_hidden for one in arguments.placed):
        yield UNLISTED_BYTES.at((".kernarg_segment_size",), describe(end, size))


def _lowest_bit(number: int) -> int:
    return number & -number


@rule("argument-overlap", "error")
def _overlap(arguments: ArgumentList) -> Messages:
    furthest = None
    for one in sorted((one for one in arguments.placed if one.argument.size), key=lambda one: one.start):
        if furthest and one.start < furthest.end:
            other = f"argument {furthest.position}" + f" ('{furthest.argument.name}')" * bool(furthest.argument.name)
            yield (
                one,
                f"starts at {one.start}, inside {other}, which ends at {furthest.end}; move or shrink one of them",
            )
        if furthest is None or one.end > furthest.end:
            furthest = one


@rule("argument-past-end", "error")
def _past_end(arguments: ArgumentList) -> Messages:
    return (found for found in _beyond_segment(arguments) if not found[0].argument.value_kind.is_hidden)


def _beyond_segment(arguments: ArgumentList) -> Messages:
    size = arguments.segment_size
    for one in arguments.placed:
        if size is not None and one.end > size:
            yield one, f"ends at {one.end}, past the kernarg segment's {size} bytes; raise the segment's size"


def _wide_pointers(arguments: ArgumentList) -> Iterator[Placed]:
    for one in arguments.placed:
        if one.argument.value_kind is ValueKind.GLOBAL_BUFFER and one.argument.address_space in _WIDE_SPACES:
            yield one


@rule("pointer-layout", "error")
def _pointer_layout(arguments: ArgumentList) -> Messages:
    for one in _wide_pointers(arguments):
        if one.argument.size != _POINTER_SIZE:
            space = one.argument.address_space or AddressSpace.GLOBAL
            yield one, f"has {one.argument.size} bytes, but a {space} pointer has 8; set its size to 8"
        if one.start % _DWORD:
            yield one, f"is a pointer at {one.start}, no multiple of 4; move it to {round_up(one.start, 8)}"


@rule("pointer-alignment", "warning")
def _pointer_alignment(arguments: ArgumentList) -> Messages:
    for one in _wide_pointers(arguments):
        if one.start % _POINTER_SIZE == _DWORD:
            mend = f"pack the host's struct, or move it to {one.start + _DWORD}"
            yield one, f"is a pointer at {one.start}, where C would not put one; {mend}"


@rule("lds-pointer-size", "error")
def _lds_pointer_size(arguments: ArgumentList) -> Messages:
    for one in arguments.placed:
        if one.argument.value_kind is ValueKind.DYNAMIC_SHARED_POINTER and one.argument.size != _LDS_POINTER_SIZE:
            yield one, f"has {one.argument.size} bytes, but a dynamic_shared_pointer has 4; set its size to 4"


@rule("hidden-argument", "warning")
def _hidden_argument(arguments: ArgumentList) -> Messages:
    if not any(one.argument.value_kind.is_hidden for one in arguments.placed):
        return
    yield from (found for found in _beyond_segment(arguments) if found[0].argument.value_kind.is_hidden)
    if arguments.version is None:
        return
    slots = hidden.slots(arguments.version)
    explicit_end = max((one.end for one in arguments.placed if not one.argument.value_kind.is_hidden), default=0)
    for one in arguments.placed:
        kind = one.argument.value_kind
        if kind in slots:
            offset, size = hidden.block_start(explicit_end) + slots[kind].offset, slots[kind].size
            if one.argument.size != size:
                yield (
                    one,
                    f"{kind} has {one.argument.size} bytes, but the runtime writes {size}; set its size to {size}",
                )
            if one.start != offset and arguments.is_whole:
                yield (
                    one,
                    f"{kind} is at {one.start}, but V{arguments.version} code reads it at {offset}; move it there",
                )
        elif kind in hidden.V5_ONLY:
            yield one, f"{kind} needs code object V5, but this is V{arguments.version}; remove it, or build for V5"
