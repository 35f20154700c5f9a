"""A graph from a file. The content decides which reader takes it."""

from hsamd.codeobj.file_types import FileType, decode_text, describe, identify
from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.graph import Graph, UnreadableGraph
from hsamd.schemas.errors import InputError


def read_graph(name: str, data: memoryview) -> Graph:
    """Raises `UnreadableGraph`, or for a model that only needs converting a plain `InputError`."""
    file_type = identify(data)
    if file_type is FileType.TOSA:
        from hsamd.lowering.tosa.flatbuffer.reader import read

        return read(name, data)
    if file_type in (FileType.MLIR_BYTECODE, FileType.TFLITE):
        raise InputError(f"{name}: is {file_type.value}")
    try:
        if file_type not in (FileType.TEXT, FileType.EMPTY):
            raise InputError(f"is {describe(data)}, not MLIR text or a TOSA flatbuffer")
        text = decode_text(data)
    except InputError as error:
        raise UnreadableGraph(Location(name, 1, 1), str(error)) from None
    from hsamd.lowering.tosa.mlir.parser import parse

    return parse(name, text)
