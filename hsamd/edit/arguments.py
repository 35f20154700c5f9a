"""Argument lists as an edit sees them: plain maps, of which any may be malformed."""

from hsamd.schemas.metadata import hidden
from hsamd.schemas.metadata.document import Document

UNUSED_SLOT = "hidden_none"


def placed(arguments: list[Document]) -> list[Document]:
    return [a for a in arguments if type(a.get(".offset")) is int and type(a.get(".size")) is int]


def end_of(argument: Document) -> int:
    return int(argument[".offset"] + argument[".size"])


def explicit(arguments: list[Document]) -> list[Document]:
    return [a for a in arguments if not hidden.is_hidden(a.get(".value_kind"))]


def filled_by_runtime(arguments: list[Document]) -> list[Document]:
    return [a for a in arguments if hidden.is_hidden(a.get(".value_kind")) and a[".value_kind"] != UNUSED_SLOT]


def with_old_hidden(new: list[Document], old: list[Document]) -> list[Document]:
    """`new`, and each hidden argument of `old` that it leaves out. They keep their offsets, which are in the code."""
    if not (needed := filled_by_runtime(old)):
        return new
    listed = {a[".value_kind"]: a[".offset"] for a in filled_by_runtime(new)}
    if any(listed.get(a[".value_kind"], a[".offset"]) != a[".offset"] for a in needed):
        return new  # This is another layout, and a mixture would suit no code.
    used = [a for a in new if a.get(".value_kind") != UNUSED_SLOT]
    kept = [a for a in needed if a[".value_kind"] not in listed and not _overlaps(a, used)]
    if not kept:
        return new
    merged = [a for a in new if a.get(".value_kind") != UNUSED_SLOT or not _overlaps(a, kept)] + kept
    # V2 has no offsets, so it needs the unused slots in between.
    merged += [a for a in old if a.get(".value_kind") == UNUSED_SLOT and not _overlaps(a, merged)]
    own = explicit(merged)
    return own + sorted((a for a in merged if hidden.is_hidden(a.get(".value_kind"))), key=lambda a: a[".offset"])


def _overlaps(argument: Document, others: list[Document]) -> bool:
    return any(argument[".offset"] < end_of(other) and other[".offset"] < end_of(argument) for other in others)


def foreign_hidden_layout(arguments: list[Document], version: int) -> str | None:
    """The versions whose hidden arguments these are, if that is not `version`."""
    arguments = placed(arguments)
    offsets = {str(a.get(".value_kind")): a[".offset"] for a in arguments}
    if version < 5:
        return "V5 and later" if hidden.V5_ONLY & offsets.keys() else None
    start = hidden.block_start(max(map(end_of, explicit(arguments)), default=0))
    in_old_place = any(offsets.get(kind) == start + slot.offset for kind, slot in hidden.SLOTS_V4.items())
    return "V4 and earlier" if in_old_place and not hidden.V5_ONLY & offsets.keys() else None
