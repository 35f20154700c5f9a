"""`link`: relocatable objects and assembly to a loadable code object."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from hsamd.codeobj import linker
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.file_types import FileType, decode_text, identify
from hsamd.io import inputs
from hsamd.io.assembly_input import find_lines, is_assembly, relocatable_from
from hsamd.io.entry import Entry, payload_of
from hsamd.schemas.errors import CheckError, TargetError, located, remark
from hsamd.schemas.findings import Finding
from hsamd.schemas.garbage_collection import gc_paused
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.assembler.source import Settings


def link(
    objects: Iterable[inputs.Source | Entry] | inputs.Source,
    *,
    target: str | Target | None = None,
    include_dirs: Iterable[inputs.Path] | inputs.Path = (),
    defsym: Mapping[str, int] | None = None,
    allow_undefined: bool = False,
    check: bool = True,
) -> bytes:
    """One loadable code object from relocatable ones, V3 to V6. `allow_undefined` leaves symbols to the loader.

    With the extra `asm`, assembly may be among them, and a signature YAML for assembly that has no metadata block.
    `target` is for assembly that states none, `include_dirs` is for `.include`, and `defsym` defines symbols.

    A result with an error raises `CheckError`, unless `check` is false.
    """
    given = [_read(source, index) for index, source in enumerate(inputs.listed(objects))]
    relocatables, settings = given, None
    if target is not None or any(identify(one.data) is FileType.TEXT for one in given):
        folders = [os.fspath(folder) for folder in inputs.listed(include_dirs)]
        settings = _settings(given, None if target is None else Target.parse(target), folders, defsym or {})
        relocatables = _as_objects(given, settings, check)
    with gc_paused():
        named = [(one.name, one.data) for one in relocatables]
        linked = linker.link(named, allow_undefined=allow_undefined, allow_unknown_frames=not check)
        if check:
            from hsamd.checks.refusal import refuse_errors

            try:
                refuse_errors(linked, remark_on=["pointer-alignment"])
            except CheckError as error:
                whole = relocatables[0].name if len(relocatables) == 1 else "the linked code object"
                error.within((settings and _line_of(error, linked, given, settings)) or whole)
                raise
    return linked


def _line_of(error: CheckError, linked: bytes, given: list[inputs.Input], settings: "Settings") -> str | None:
    first = error.findings[0]
    if not isinstance(first, Finding) or first.address is None:
        return None
    line = find_lines(AmdgpuElf(memoryview(linked)), list(filter(is_assembly, given)), settings)(first.address)
    return f"{line.file}: line {line.number}" if line else None


def _read(source: inputs.Source | Entry, index: int) -> inputs.Input:
    given = inputs.Input(source.source, payload_of(source).data) if isinstance(source, Entry) else inputs.read(source)
    return given._replace(name=f"object {index}") if given.name == "<bytes>" else given


def _settings(
    given: list[inputs.Input], target: Target | None, folders: list[str], symbols: Mapping[str, int]
) -> "Settings":
    """Assembly that is silent on its GPU or its version follows the objects, or for its GPU the other assembly."""
    from hsamd.lowering.assembler.source import Settings, stated_target, unix_lines, without_comments

    if target:
        _ = target.table_row  # An unknown GPU is not an input's fault.
    settings = Settings(target, include_dirs=folders, symbols=symbols)
    for one in given:
        if identify(one.data) is FileType.CODE_OBJECT:
            with located(one.name):
                elf = AmdgpuElf(one.data)
                if target and target.processor != elf.target.processor:
                    raise TargetError(f"is built for {elf.target}, not {target}")
                settings = settings._replace(default_target=elf.target, default_version=elf.version)
        elif given[1:] and not (target or settings.default_target) and is_assembly(one):
            with located(one.name):
                code = without_comments(unix_lines(decode_text(one.data)))
                settings = settings._replace(default_target=stated_target(code))
    return settings


def _as_objects(given: list[inputs.Input], settings: "Settings", check: bool) -> list[inputs.Input]:
    """The linker refuses what is neither an object, assembly nor a signature file."""
    assembled, signatures = {}, {}
    for index, one in enumerate(given):
        if is_assembly(one):
            with located(one.name):
                assembled[index] = inputs.Input(one.name, memoryview(relocatable_from(one, settings)))
        elif identify(one.data, read_text=True) is FileType.SIGNATURES:
            signatures[index] = one
    if not assembled:
        return given
    if signatures:
        from hsamd.edit.signatures import with_signatures

        described = with_signatures(list(assembled.values()), list(signatures.values()), check)
        assembled = dict(zip(assembled, described, strict=True))
    for one in assembled.values():
        if (elf := AmdgpuElf(one.data)).kernel_symbols and not elf.metadata_notes:
            remark(f"{one.name}: has no metadata, so HIP cannot launch its kernels; name a signature YAML too")
    return [assembled.get(index, one) for index, one in enumerate(given) if index not in signatures]
