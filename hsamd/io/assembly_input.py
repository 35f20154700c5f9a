"""Assembly files as input. `.include` and `.incbin` read other files, so nothing that was merely found is assembled."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from hsamd.codeobj.buffers import input_watcher
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Member, Node
from hsamd.codeobj.file_types import FileType, decode_text, identify
from hsamd.io.inputs import Input
from hsamd.schemas.errors import Error, InputError, LinkError
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.assembler.source import Settings

_SUFFIXES = (".s", ".asm")
_MORE_THAN_METADATA = r"(?im)^[ \t]*\.(?:amdhsa_kernel|include|macro)\b"
_INCLUSION = r'(?i)\.(include|incbin)[ \t]*"([^"\0\n]+)"'


class AssembledFile(Payload):
    """The code object that an assembly file gives."""

    def __init__(self, given: Input, code_object: bytes) -> None:
        super().__init__(_node_of(given), FileType.CODE_OBJECT, memoryview(code_object))
        self.text = given.data


class UnassembledFile(Payload):
    """An assembly file of which only the metadata block can be read."""

    def __init__(self, given: Input, cause: Error) -> None:
        super().__init__(_node_of(given), FileType.TEXT, given.data)
        self.cause = cause.detached()


def _node_of(given: Input) -> Node:
    return Node(Member.plain(given.name, "file", 0, len(given.data)))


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
    if os.path.isfile(given.name) and (folder := os.path.dirname(given.name)):
        settings = settings._replace(include_dirs=[folder, *settings.include_dirs])
    text = decode_text(given.data)
    _protect_included(text, ["", *settings.include_dirs])
    return assemble(text, given.name, settings)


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
    from hsamd.codeobj.linker import link
    from hsamd.lowering.assembler.source import Settings

    try:
        if not re.search(_MORE_THAN_METADATA, decode_text(given.data).replace("\r", "\n")):
            return None
        code_object = relocatable_from(given, Settings(default_target=default_target))
        with suppress(LinkError):  # It calls into another file. The relocatable object tells nearly as much.
            code_object = link([(given.name, memoryview(code_object))], allow_undefined=True)
        return AssembledFile(given, code_object)
    except Error as error:
        return UnassembledFile(given, error)
