"""Where a node's bytes lie, and how much room they take there."""

from typing import NamedTuple

from hsamd.codeobj.containers.tree import UNKNOWN, Node


class Storage(NamedTuple):
    offset: int | None
    """In the innermost file around it. For an entry that shares a stream, where that container starts."""
    ratio: float | None
    """Stored bytes for each unpacked one, by the innermost compression. None where its end is not known yet."""
    compression: str | None


def storage_of(node: Node) -> Storage:
    packed = next((one for one in node.lineage() if one.member.compression), None)
    if packed is None or packed.parent is None:
        return Storage(_offset(node), 1, None)
    member = packed.member
    ratio = packed.parent.traits.ratio if member.stored_size is None else member.stored_size / max(member.size, 1)
    return Storage(_offset(node), ratio, member.compression)


def _offset(node: Node) -> int | None:
    offset = 0
    for one in node.lineage():
        member = one.member
        if one is not node and member.role == "file":
            break
        shares_a_stream = member.stored_size is None
        if member.offset == UNKNOWN or (shares_a_stream and member.role == "file"):
            return None
        offset = 0 if shares_a_stream else member.offset + (0 if member.compression else offset)
    return offset
