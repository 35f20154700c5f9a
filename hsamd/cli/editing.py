"""What `set` and `embed` share: their input may be one code object or a container."""

from argparse import Namespace

from hsamd.cli.console import Console
from hsamd.codeobj.containers.payload import KINDS
from hsamd.codeobj.containers.walk import may_hold_code
from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import inputs
from hsamd.io.scan import one_code_object
from hsamd.schemas.errors import InputError, OutputError


def open_for_editing(path: str, options: Namespace, console: Console) -> tuple[inputs.Source, bool]:
    """The input, and whether it is a container, which the library then writes itself."""
    console.inputs.allow_editing(path)
    source = path if inputs.is_directory(path) else inputs.read(path, may_map=inputs.MAY_REPLACE_MAPPED)
    file_type = identify(source.data) if isinstance(source, inputs.Input) else FileType.ZIP
    if may_hold_code(file_type) and file_type not in KINDS:
        if options.output == "-":
            raise OutputError("a container is read back before it gets its name, so give -o a file")
        console.leave_output()
        return source, True
    if options.target and file_type is not FileType.CODE_OBJECT:
        raise InputError(f"{path}: --target picks among code objects, and this is {file_type.value}")
    if options.target:
        one_code_object(source, options.target)
    return source, False
