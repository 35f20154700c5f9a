"""Assembly files as input. `.include` and `.incbin` read other files, so nothing that was merely found is assembled."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from hsamd.codeobj.buffers import input_watcher
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.file_types import FileType, decode_text, identify
from hsamd.io.inputs import Input
from hsamd.schemas.errors import Error, InputError, LinkError
from hsamd.schemas.findings import Finding
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.assembler.lines import Line
    from hsamd.lowering.assembler.source import Settings

_SUFFIXES = (".s", ".asm")
_MORE_THAN_METADATA = r"(?im)^[ \t]*\.(?:amdhsa_kernel|include|macro)\b"
_INCLUSION = r'(?i)\.(include|incbin)[ \t]*"([^"\0\n]+)"'


class AssembledFile(Payload):
    """The code object that an assembly file gives."""

    def __init__(self, given: Input, code_object: bytes, settings: "Settings") -> None:
        super().__init__(Node.of_file(given.name, given.data), FileType.CODE_OBJECT, memoryview(code_object))
        self.text, self._given, self._settings = given.data, given, settings

    def with_lines(self, findings: list[Finding]) -> list[Finding]:
        """Those about an instruction get its line."""
        if all(finding.address is None for finding in findings):
            return findings
        find = find_lines(self.elf, [self._given], self._settings)
        lines = (None if finding.address is None else find(finding.address) for finding in findings)
        return [
            finding._replace(source=f"{line.file}:{line.number}") if line else finding
            for finding, line in zip(findings, lines, strict=True)
        ]


class UnassembledFile(Payload):
    """An assembly file of which only the metadata block can be read."""

    def __init__(self, given: Input, cause: Error) -> None:
        super().__init__(Node.of_file(given.name, given.data), FileType.TEXT, given.data)
        self.cause = cause.detached()


def is_assembly(given: Input) -> bool:
    """The name helps, since a file may hold only functions or an `.include`."""
    if identify(given.data) is not FileType.TEXT:
        return False
    language = identify(given.data, read_text=True)
    has_suffix = given.name.lower().endswith(_SUFFIXES)
    return language is FileType.ASSEMBLY or (has_suffix and language is not FileType.METADATA)


def relocatable_from(given: Input, settings: "Settings") -> bytes:
    """Errors do not name the file."""
    from hsamd.lowering.assembler.source import assemble

    if given.node or not given.is_named:
        raise InputError("is assembly inside an archive, and could include any file; unpack it first")
    text, settings = decode_text(given.data), _with_own_folder(given, settings)
    _protect_included(text, ["", *settings.include_dirs])
    return assemble(text, given.name, settings)


def find_lines(elf: AmdgpuElf, files: Sequence[Input], settings: "Settings") -> Callable[[int], "Line | None"]:
    """From an address in a code object to a line of the files that it was made from. It assembles them again."""
    from hsamd.lowering.assembler.lines import LineTable, line_finder

    tables = []
    for given in files:
        own = _with_own_folder(given, settings)
        tables.append(LineTable(decode_text(given.data), given.name, own, partial(_included, ["", *own.include_dirs])))
    return line_finder(elf, tables)


def _with_own_folder(given: Input, settings: "Settings") -> "Settings":
    folder = os.path.dirname(given.name) if os.path.isfile(given.name) else ""
    return settings._replace(include_dirs=[folder, *settings.include_dirs]) if folder else settings


def _included(folders: list[str], name: str) -> tuple[str, str] | None:
    for path in filter(os.path.isfile, (os.path.join(folder, name) for folder in folders)):
        with suppress(OSError), open(path, encoding="utf-8", errors="surrogateescape") as file:
            return path, file.read()
    return None


def _protect_included(text: str, folders: list[str]) -> None:
    """They are inputs too, which no output may replace."""
    waiting, seen = [text], set[str]()
    while waiting:
        for directive, name in re.findall(_INCLUSION, waiting.pop()):
            for path in {os.path.realpath(os.path.join(folder, name)) for folder in folders} - seen:
                seen.add(path)
                if os.path.isfile(path):
                    input_watcher.get().protect(path)
                    if directive.lower() == "include":
                        with suppress(OSError), open(path, errors="replace") as file:  # The assembler reports it.
                            waiting.append(file.read())


def open_assembly(given: Input, default_target: Target | None = None) -> AssembledFile | UnassembledFile | None:
    """None unless it is a named file of assembly, with more in it than a metadata block."""
    if given.node or not given.is_named or not is_assembly(given) or not os.path.isfile(given.name):
        return None
    try:
        if not re.search(_MORE_THAN_METADATA, decode_text(given.data).replace("\r", "\n")):
            return None
        from hsamd.codeobj.linker import link
        from hsamd.lowering.assembler.source import Settings

        code_object = relocatable_from(given, settings := Settings(default_target=default_target))
        with suppress(LinkError):  # It calls into another file. The relocatable object tells nearly as much.
            code_object = link([(given.name, memoryview(code_object))], allow_undefined=True)
        return AssembledFile(given, code_object, settings)
    except Error as error:
        return UnassembledFile(given, error)
