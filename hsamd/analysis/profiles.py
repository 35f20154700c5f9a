"""All that `diff` compares of a kernel, and that a snapshot stores."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from hsamd.analysis.abi import Interface, interface_of
from hsamd.analysis.dynamic_lds import declares_dynamic_lds
from hsamd.analysis.placeless import Placeless
from hsamd.analysis.resources import KernelRow, Measured, measure, measure_metadata
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.descriptor.decoding import SIZES, stored_settings
from hsamd.codeobj.descriptor.fields import Descriptor
from hsamd.codeobj.descriptor.settings import defaults_of, settings_of
from hsamd.codeobj.kernel import Function
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, name_of, once

_MEASURED = KernelRow._fields[KernelRow._fields.index("vgprs") :]
_KEPT = _MEASURED.index("occupancy") + 1
FIGURES = (*_MEASURED[:_KEPT], "dynamic_stack", "unknown_lds")
"""The last is for a kernel like Triton's that lacks its JSON file."""
_CODE_SIZE, _IS_BOUND, _CONFIGURATION, _STACK = map(
    _MEASURED.index, ("code_size", "occupancy_is_upper_bound", "configuration", "dynamic_stack")
)
_MIRRORED = [".group_segment_fixed_size", ".private_segment_fixed_size", ".kernarg_segment_size"]

Settings = tuple[tuple[str, int], ...]
"""A descriptor's settings that do not go without saying, sorted."""


class Profile(NamedTuple):
    """What is not known is None, as the descriptor and the code are for metadata alone."""

    name: str
    configuration: str | None
    figures: tuple[Any, ...]
    """One for each of `FIGURES`."""
    interface: Interface
    descriptor: Settings | None
    code: tuple[int, int] | None
    """Its size and its digest."""
    target: str
    """Empty for metadata that states none."""
    source: str
    file: str
    """The name of the library or file, without its folder."""

    @property
    def contents(self) -> tuple[Any, ...]:
        return self[:6]


Build = dict[str, list[Profile]]
"""By target."""


def code_text(code: tuple[int, int]) -> str:
    return "{} bytes #{:08x}".format(*code)


def profiles_of(code_object: Payload, matches: Callable[[str], bool]) -> list[Profile]:
    target, found = code_object.elf.target, []
    where = str(target), code_object.source, code_object.node.library.source.replace("!", "/").rpartition("/")[2]
    placeless = None
    for measured in measure(code_object):
        kernel, _, _, compiled = measured
        if not matches(name_of(kernel)):
            continue
        settings = code = None
        if compiled and compiled.stored:
            settings = _settings_of(kernel, compiled.stored.descriptor, target)
            if function := _function(measured):
                placeless = placeless or Placeless(compiled.program)
                code = function.size, placeless.digest(function)
        found.append(_profile(measured, settings, code, where))
    return found


def code_of(code_object: Payload) -> Iterator[tuple[str, Placeless, Function]]:
    """With each kernel's name."""
    placeless = None
    for measured in measure(code_object):
        if measured.compiled and (function := _function(measured)):
            placeless = placeless or Placeless(measured.compiled.program)
            yield name_of(measured.kernel), placeless, function


def _function(measured: Measured) -> Function | None:
    size, entry = measured.figures[_CODE_SIZE], measured.compiled.entry if measured.compiled else None
    return Function("", *entry, size) if entry and size is not None else None


def profiles_in(document: Document, target: str, source: str) -> list[Profile]:
    return [_profile(measured, None, None, (target, source, "")) for measured in measure_metadata(document)]


def _profile(measured: Measured, settings: Settings | None, code: Any, where: tuple[str, str, str]) -> Profile:
    kernel, row, _, compiled = measured
    unknown_lds = row[_IS_BOUND] and not once(declares_dynamic_lds, kernel.get(".args")) if compiled else None
    figures = (*row[:_KEPT], row[_STACK], unknown_lds)
    fields = name_of(kernel), row[_CONFIGURATION], figures, interface_of(kernel), settings, code, *where
    return tuple.__new__(Profile, fields)


def _settings_of(kernel: Document, descriptor: Descriptor, target: Target) -> Settings:
    """The sizes are figures already, so they count only where the descriptor contradicts the metadata."""
    settings, stated = _settings(descriptor[4:], target), tuple(map(kernel.get, _MIRRORED))
    if descriptor[:3] == stated:
        return settings
    unlike = {name: size for name, size, in_note in zip(SIZES, descriptor, stated, strict=False) if size != in_note}
    if not descriptor[2]:  # A kernarg size of 0 means that it is not stated.
        unlike.pop("kernarg_size", None)
    return tuple(sorted([*settings, *unlike.items()]))


@lru_cache(maxsize=1 << 14)
def _settings(words: tuple[int, ...], target: Target) -> Settings:
    """Bits that no setting accounts for go by the name of their word."""
    descriptor, gpu = Descriptor(0, 0, 0, 0, *words), GPUS.get(target.processor)
    rest = dict(zip(Descriptor._fields[4:], words, strict=True))
    values: dict[str, int] = {}
    if gpu:
        # The SGPRs are counted with the reserved ones, which depend on the target's features.
        stored = {
            **stored_settings(descriptor, target),
            "next_free_sgpr": descriptor.allocated_sgprs(gpu) * (gpu.major < 10),
        }
        values = {
            name: value for name, value in stored.items() if value != defaults_of(gpu)[name] and "reserve" not in name
        }
        for bits in (setting.bits for setting in settings_of(gpu).values()):
            if bits and bits.word in rest:
                rest[bits.word] &= ~bits.mask
    values |= {f"other_bits_of_{word}": bits for word, bits in rest.items() if bits}
    return tuple(sorted(values.items()))
