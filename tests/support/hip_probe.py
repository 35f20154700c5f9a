"""Prints, as JSON, the code that comgr (the library named by the argument) finds in bundles, asked as HIP asks it.

Standard input has `isas`, and either `bundles` in hex or the path of a `library` that is linked against the stand-in
runtime. The answer has, for each bundle, the SHA-256 of the code for each ISA that has some.
"""

import ctypes
import hashlib
import json
import os
import struct
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

EXECUTABLE, FATBIN, COMPRESSED_BUNDLE, UNBUNDLE = 0x8, 0x10, 0x14, 0x12


class Query(ctypes.Structure):
    _fields_ = (("isa", c_char_p), ("size", c_size_t), ("offset", c_uint64))


def call(function, *arguments):
    assert getattr(comgr, f"amd_comgr_{function}")(*arguments) == 0, function


def made(function, *arguments):
    handle = c_uint64()
    call(function, *arguments, byref(handle))
    return handle


def data_at(kind, address, size):
    data = made("create_data", kind)
    call("set_data", data, c_size_t(size), c_void_p(address))
    return data


def in_plain(address, isa):
    query = Query(isa.encode(), 0, 0)
    call("lookup_code_object", data_at(FATBIN, address, 4096), byref(query), c_size_t(1))
    return ctypes.string_at(address + query.offset, query.size)


def in_compressed(address, isa):
    (size,) = struct.unpack_from("<I", ctypes.string_at(address, 12), 8)
    data, given, found = data_at(COMPRESSED_BUNDLE, address, size), made("create_data_set"), made("create_data_set")
    call("set_data_name", data, b"hipfatbin")
    call("data_set_add", given, data)
    action = made("create_action_info")
    call("action_info_set_bundle_entry_ids", action, (c_char_p * 1)(f"hipv4-{isa}".encode()), c_size_t(1))
    call("do_action", UNBUNDLE, action, given, found)
    code, length = made("action_data_get_data", found, EXECUTABLE, c_size_t(0)), c_size_t()
    call("get_data", code, byref(length), None)
    buffer = ctypes.create_string_buffer(length.value)
    call("get_data", code, byref(length), buffer)
    return buffer.raw


def found_in(address, isas):
    look_up = in_compressed if ctypes.string_at(address, 4) == b"CCOB" else in_plain
    return {isa: hashlib.sha256(code).hexdigest() for isa in isas if (code := look_up(address, isa))}


def registered_by(library, runtime):
    stand_in = ctypes.CDLL(runtime, os.RTLD_GLOBAL)
    # ctypes would bind every symbol at once, and the stand-in has only those that constructors call.
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = c_void_p
    handle = dlopen(library.encode(), os.RTLD_LAZY)
    assert handle, f"cannot load {library}"
    stand_in.registered.restype = c_void_p
    if check := getattr(ctypes.CDLL(library, handle=handle), "unwinds", None):
        assert check() == 42
    return [stand_in.registered(index) for index in range(stand_in.registered_count())]


if __name__ == "__main__":
    question = json.load(sys.stdin)
    buffers = [ctypes.create_string_buffer(bytes.fromhex(one) + bytes(4096)) for one in question.get("bundles", ())]
    addresses = list(map(ctypes.addressof, buffers)) or registered_by(question["library"], question["runtime"])
    comgr = ctypes.CDLL(sys.argv[1])
    print(json.dumps([found_in(address, question["isas"]) for address in addresses]), flush=True)
    os._exit(0)
