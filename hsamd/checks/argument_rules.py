"""Rules on a kernel's argument list. Kernels share these lists, so each distinct one is judged once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hsamd.checks.schema_rules import examine
from hsamd.schemas.findings import Finding, Registry
from hsamd.schemas.metadata import hidden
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
_POINTER_SIZE, _LDS_POINTER_SIZE = 8, 4
_WIDE_SPACES = (AddressSpace.GLOBAL, AddressSpace.CONSTANT, AddressSpace.GENERIC, None)
"""The runtime fills in a 64-bit address whatever the metadata omits."""


def check_arguments(
    nodes: list[Any], segment_size: int | None, version: int | None, is_v2: bool
) -> tuple[list[Finding], bool]:
    """The findings, with paths from the kernel, and whether there is any byte to pass."""
    findings: list[Finding] = []
    placed = []
    for position, node in enumerate(nodes):
        own: list[Finding] = []
        argument = examine(Argument, node, is_v2, own)
        if argument and not is_v2 and Access.DEFAULT in (argument.access, argument.actual_access):
            own.append(UNKNOWN_VALUE.at((), "only V2 has the access 'default'; leave the key out"))
        findings += [finding.under(".args", position) for finding in own]
        if argument and argument.offset is not None:
            placed.append(Placed(position, argument, argument.offset, argument.offset + argument.size))
    arguments = ArgumentList(placed, len(placed) == len(nodes), segment_size, version)
    for function, declared, _ in rule.entries:
        findings += [declared.at((".args", one.position), message) for one, message in function(arguments)]
    return findings, any(one.argument.size for one in placed)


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


@rule("pointer-layout", "error")
def _pointer_layout(arguments: ArgumentList) -> Messages:
    for one in arguments.placed:
        argument = one.argument
        if argument.value_kind is not ValueKind.GLOBAL_BUFFER or argument.address_space not in _WIDE_SPACES:
            continue
        if argument.size != _POINTER_SIZE:
            space = argument.address_space or AddressSpace.GLOBAL
            yield one, f"has {argument.size} bytes, but a {space} pointer has 8; set its size to 8"
        if one.start % _POINTER_SIZE:
            yield (one, f"is a pointer at {one.start}, no multiple of 8; move it to {one.start + -one.start % 8}")


@rule("lds-pointer-size", "error")
def _lds_pointer_size(arguments: ArgumentList) -> Messages:
    for one in arguments.placed:
        if one.argument.value_kind is ValueKind.DYNAMIC_SHARED_POINTER and one.argument.size != _LDS_POINTER_SIZE:
            yield one, f"has {one.argument.size} bytes, but a dynamic_shared_pointer has 4; set its size to 4"


@rule("hidden-argument", "warning")
def _hidden_argument(arguments: ArgumentList) -> Messages:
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
