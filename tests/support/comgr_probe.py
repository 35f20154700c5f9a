"""Prints, as JSON, what comgr (the library named by the argument) sees in the code object on standard input."""

import ctypes
import json
import sys
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_uint64, c_void_p

EXECUTABLE = 8
STRING, MAP, LIST = 1, 2, 3
NAME_LENGTH, NAME = 0, 1


class ComgrError(Exception):
    pass


def call(function, *arguments):
    if status := getattr(library, f"amd_comgr_{function}")(*arguments):
        raise ComgrError(f"{function} gave status {status}")


def result_of(function, kind, *arguments):
    result = kind()
    call(function, *arguments, byref(result))
    return result


def string_of(function, handle):
    length = c_size_t()
    call(function, handle, byref(length), None)
    text = ctypes.create_string_buffer(length.value + 1)
    call(function, handle, byref(length), text)
    return text.value.decode()


def value_of(node):
    kind = result_of("get_metadata_kind", c_int, node).value
    if kind == STRING:
        return string_of("get_metadata_string", node)
    if kind == LIST:
        length = result_of("get_metadata_list_size", c_size_t, node).value
        return [value_of(result_of("index_list_metadata", c_uint64, node, c_size_t(i))) for i in range(length)]
    if kind != MAP:
        return None
    members = {}

    @CFUNCTYPE(c_int, c_uint64, c_uint64, c_void_p)
    def visit(key, value, _):
        members[value_of(c_uint64(key))] = value_of(c_uint64(value))
        return 0

    call("iterate_map_metadata", node, visit, None)
    return members


def symbols_of(data):
    names = []

    @CFUNCTYPE(c_int, c_uint64, c_void_p)
    def visit(symbol, _):
        length = result_of("symbol_get_info", c_uint64, c_uint64(symbol), NAME_LENGTH)
        name = ctypes.create_string_buffer(length.value + 1)
        call("symbol_get_info", c_uint64(symbol), NAME, name)
        names.append(name.value.decode())
        return 0

    call("iterate_symbols", data, visit, None)
    return names


def or_none(question):
    try:
        return question()
    except ComgrError:
        return None


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    code_object = sys.stdin.buffer.read()
    data = result_of("create_data", c_uint64, EXECUTABLE)
    call("set_data", data, c_size_t(len(code_object)), code_object)
    seen = {
        "isa": or_none(lambda: string_of("get_data_isa_name", data)),
        "metadata": or_none(lambda: value_of(result_of("get_data_metadata", c_uint64, data))),
        "symbols": or_none(lambda: symbols_of(data)),
    }
    print(json.dumps(seen))
