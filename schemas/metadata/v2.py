"""Between V2's CamelCase keys and V3's, on documents, valid or not (AMDGPUMetadata.h)."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel

from hsamd.schemas.errors import MetadataError
from hsamd.schemas.metadata.document import Document, KeyPath, maps_in, round_up
from hsamd.schemas.metadata.enums import Access, V2Enum, ValueKind
from hsamd.schemas.metadata.hidden import V5_ONLY
from hsamd.schemas.metadata.keys import V2_ONLY, Key, by_alias, by_v2_key, child_key, keys_of

_ALIGN = V2_ONLY + "Align"
_V5_KINDS = [ValueKind(kind).v2_name for kind in V5_ONLY]
ZERO_WHEN_ABSENT = (".sgpr_count", ".vgpr_count", ".max_flat_workgroup_size")
"""V3 requires these, while V2 leaves them out when they are 0."""


def upgrade_map(model: type[BaseModel], node: Document, *, keep_v2_only: bool) -> Document:
    upgraded: Document = {}
    for section, name, value in _members(model, node):
        key = by_v2_key(model).get((section, name))
        if key is None:
            (upgraded.setdefault(section, {}) if section else upgraded)[name] = value
        elif keep_v2_only or not (key.is_v2_only or (key.holds is Access and value == "Default")):
            upgraded[key.alias] = _upgrade_value(key, value, keep_v2_only)
    return upgraded


@cache
def sections(model: type[BaseModel]) -> set[str]:
    return {key.v2_section for key in keys_of(model) if key.v2_section}


def _members(model: type[BaseModel], node: Document) -> Iterator[tuple[Any, Any, Any]]:
    """Section, key and value of everything in a V2 map and its sections."""
    for name, value in node.items():
        if name in sections(model) and isinstance(value, dict):
            yield from ((name, inner, member) for inner, member in value.items())
        else:
            yield None, name, value


def _upgrade_value(key: Key, value: Any, keep_v2_only: bool) -> Any:
    if issubclass(key.holds, V2Enum):
        member = key.holds.from_v2(value)
        return value if member is None else member.value
    if not (key.holds_models and isinstance(value, list)):
        return value
    items = [upgrade_map(key.holds, v, keep_v2_only=keep_v2_only) if isinstance(v, dict) else v for v in value]
    if key.alias == ".args":
        fill_offsets(maps_in(items), [argument.get("Align") for argument in maps_in(value)])
    return items


def fill_offsets(arguments: list[Document], alignments: list[Any]) -> None:
    """Place each argument that has no offset after the one before it, as V2 does."""
    end: int | None = 0
    for argument, align in zip(arguments, alignments, strict=True):
        if ".offset" not in argument and end is not None and type(align) is int and align > 0:
            argument[".offset"] = round_up(end, align)
        end = _end_of(argument)


def _end_of(argument: Document) -> int | None:
    offset, size = argument.get(".offset"), argument.get(".size")
    return offset + size if type(offset) is int and type(size) is int else None


def downgrade_map(model: type[BaseModel], node: Document) -> Document:
    downgraded: Document = {}
    for key in keys_of(model):
        if key.alias in node:
            section = downgraded.setdefault(key.v2_section, {}) if key.v2_section else downgraded
            section[key.v2 or key.alias] = _downgrade_value(key, node[key.alias])
    for name, value in node.items():
        if name in by_alias(model):
            continue
        if (None, name) in by_v2_key(model) or (name in downgraded and not isinstance(value, dict)):
            raise MetadataError(f"the unknown key '{name}' cannot be carried into V2, which gives it a meaning")
        downgraded[name] = {**downgraded[name], **value} if name in downgraded else value
    return downgraded


def _downgrade_value(key: Key, value: Any) -> Any:
    if issubclass(key.holds, V2Enum) and isinstance(value, str) and key.holds.from_v2(value.replace("_", "")) == value:
        return key.holds(value).v2_name
    if not (key.holds_models and isinstance(value, list)):
        return value
    items = _with_alignments(value) if key.alias == ".args" else value
    return [downgrade_map(key.holds, item) if isinstance(item, dict) else item for item in items]


def _with_alignments(arguments: list[Any]) -> Iterator[Any]:
    """Give each argument an alignment, and drop its offset where that alignment reproduces it."""
    end: int | None = 0
    for argument in arguments:
        next_end = _end_of(argument) if isinstance(argument, dict) else None
        if next_end is not None:
            argument = dict(argument)
            offset, by_closeness = argument[".offset"], _alignments_near(natural_alignment(argument[".size"]))
            choices = [argument[_ALIGN]] if argument.get(_ALIGN) else by_closeness
            align = next((a for a in choices if end is not None and round_up(end, a) == offset), None)
            if align:
                del argument[".offset"]
            argument.setdefault(_ALIGN, align or next(a for a in by_closeness if offset % a == 0))
        end = next_end
        yield argument


@cache
def _alignments_near(natural: int) -> list[int]:
    return sorted((1 << n for n in range(32)), key=lambda align: (align > natural, abs(align - natural)))


def natural_alignment(size: int) -> int:
    """The largest power of two, up to 8, that divides a size."""
    return min(size & -size, 8) or 1


def _nested_members(model: type[BaseModel], node: Document) -> Iterator[tuple[Key | None, Any, Any]]:
    """The declaration, key and value of everything in a V2 map, and in the maps that it lists."""
    yield from ((by_v2_key(model).get((section, name)), name, value) for section, name, value in _members(model, node))
    if child := child_key(model):
        for inner in maps_in(node.get(child.v2)):
            yield from _nested_members(child.holds, inner)


def extensions(model: type[BaseModel], node: Document) -> list[str]:
    """The keys and values of a V2 map that LLVM's V2 reader rejects."""
    found: dict[str, None] = {}
    for key, name, value in _nested_members(model, node):
        if key is None or name == "Offset":
            found[str(name)] = None
        elif name == "ValueKind" and value in _V5_KINDS:
            found[value] = None
    return list(found)


def v2_only_keys(model: type[BaseModel], node: Document) -> list[str]:
    """The keys of a V2 map that are lost with V3 keys. An alignment lives on as an offset."""
    keys = (key for key, _, _ in _nested_members(model, node))
    return list({str(key.v2): None for key in keys if key and key.is_v2_only and key.alias != _ALIGN})


def v2_path(model: type[BaseModel], path: KeyPath) -> KeyPath:
    """Where a place in the upgraded document lies in the V2 document."""
    steps: list[Any] = []
    for step in path:
        key = by_alias(model).get(step)
        if key is None or key.v2 is None:
            steps.append(step)
            continue
        steps += [key.v2_section, key.v2] if key.v2_section else [key.v2]
        model = key.holds if key.holds_models else model
    return tuple(steps)
