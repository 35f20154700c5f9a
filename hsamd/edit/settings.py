"""The descriptor settings among the fields of `set`, and the metadata that follows them."""

from collections.abc import Mapping
from typing import Any

from hsamd.codeobj.descriptor import changes, settings as table
from hsamd.codeobj.descriptor.fields import MIRRORED_KEYS
from hsamd.codeobj.descriptor.settings import PREFIX, Values
from hsamd.edit.assignments import REMOVED, kernel_path
from hsamd.edit.consequences import Consequences, spelt
from hsamd.schemas.encodings.yaml.scalars import parse_integer
from hsamd.schemas.errors import CheckError, MetadataError, did_you_mean
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, KeyPath, name_of
from hsamd.schemas.metadata.models import Kernel

_NAMES = {setting.name for setting in table.SETTINGS}
_SGPR_SETTINGS = {"next_free_sgpr", "reserve_vcc", "reserve_flat_scratch"}


def split(fields: Mapping[str, Any], has_metadata: bool) -> tuple[Values, dict[str, Any]]:
    """The settings, and the other fields. A bare name that the metadata has too is the metadata's, if there is any."""
    settings: dict[str, int] = {}
    others = {}
    for word, given in fields.items():
        name = word.removeprefix(PREFIX)
        if name != word and name not in _NAMES:
            raise MetadataError(f"unknown setting '{word}'{did_you_mean(word, [PREFIX + known for known in _NAMES])}")
        if name not in _NAMES or (has_metadata and word in Kernel.model_fields):
            is_flag = word == "uses_dynamic_stack" and given in (0, 1, "0", "1")  # As `descriptor` prints it.
            others[word] = bool(int(given)) if is_flag else given
        elif settings.setdefault(name, value := _number(word, given)) != value:
            raise MetadataError(f"{PREFIX}{name} is given two values")
    return settings, others


def _number(word: str, given: Any) -> int:
    if isinstance(given, int):
        return int(given)
    text = str(given).strip()
    number = {"true": 1, "false": 0}.get(text, parse_integer(text))
    if number is None:
        raise MetadataError(f"{word}: expected an integer, found '{given}'")
    return number


def refuse_unsafe(old: Values, new: Values, target: Target) -> None:
    if reason := next(changes.unsafe_changes(old, new, target), None):
        raise CheckError(reason)


class Follower:
    """Adds to the changes of a document those that keep it in agreement with changed descriptors."""

    def __init__(self, document: Document, changed: dict[KeyPath, Any], consequences: Consequences) -> None:
        self.document, self.changed, self.consequences = document, changed, consequences
        self.kernels = kernels_by_position(document)

    def follow(self, position: int, asked: Values, new: Values, target: Target, version: int) -> None:
        kernel = self.kernels[position]
        for key, value in _repeated(kernel, asked, new, version).items():
            path = kernel_path(self.document, position, key)
            if self.changed.get(path, value) != value:
                other = "its removal" if self.changed[path] is REMOVED else spelt(self.changed[path])
                raise MetadataError(f"{key}: the descriptor's settings give {spelt(value)}, which contradicts {other}")
            self._change(position, key, value)
        for key, allocated in _register_limits(asked, new, target).items():
            if type(kernel.get(key)) is int and kernel[key] > allocated:
                self._change(position, key, allocated)

    def _change(self, position: int, key: str, value: Any) -> None:
        kernel, path = self.kernels[position], kernel_path(self.document, position, key)
        if path not in self.changed and kernel.get(key) != value:
            self.changed[path] = value
            self.consequences.add_change(name_of(kernel), key, kernel.get(key), value)


def kernels_by_position(document: Document) -> dict[int, Document]:
    """With V3 keys."""
    listed = as_v3(document, keep_v2_only=True).get("amdhsa.kernels")
    return {i: k for i, k in enumerate(listed) if isinstance(k, dict)} if isinstance(listed, list) else {}


def _repeated(kernel: Document, asked: Values, new: Values, version: int) -> Document:
    """The metadata's word for each asked setting that it repeats."""
    figures: Document = {key: new[name] for key, name in MIRRORED_KEYS.items() if name in asked}
    if figures.get(".kernarg_segment_size") == 0:  # In a descriptor that means "not stated".
        del figures[".kernarg_segment_size"]
    if ".uses_dynamic_stack" in figures:
        figures[".uses_dynamic_stack"] = bool(new["uses_dynamic_stack"])
    if "wavefront_size32" in asked:
        figures[".wavefront_size"] = table.wavefront_size(new)
    if "workgroup_processor_mode" in asked:
        figures[".workgroup_processor_mode"] = new["workgroup_processor_mode"]
    for key, versions in ((".uses_dynamic_stack", (3, 4)), (".workgroup_processor_mode", (2, 3, 4))):
        if version in versions and key not in kernel:
            figures.pop(key, None)
    return figures


def _register_limits(asked: Values, new: Values, target: Target) -> dict[str, int]:
    """The metadata counts the registers in use, so it changes only where it would exceed the descriptor."""
    limits = {}
    if asked.keys() & {"next_free_vgpr", "accum_offset"}:
        limits[".vgpr_count"] = new["next_free_vgpr"]
        limits[".agpr_count"] = changes.agprs(new) if "accum_offset" in new else new["next_free_vgpr"]
    if asked.keys() & _SGPR_SETTINGS:
        limits[".sgpr_count"] = table.counted_sgprs(new, target)
    return limits
