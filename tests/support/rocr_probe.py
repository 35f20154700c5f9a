"""Loads the code object on standard input with ROCr's loader, on host memory, and prints the outcome as JSON.

The public API needs a GPU. conda-forge's build of ROCr 6.3.3 keeps its symbol table, so the loader's own C++
methods can be called, with a context of ours in place of the GPU's.
"""

import ctypes
import json
import subprocess
import sys
from ctypes import CFUNCTYPE, addressof, byref, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p

LOADER = "_ZN4rocr3amd3hsa6loader"
PAGE = 4096
FULL_PROFILE = ANY_AGENT = 1
KIND, NAME_LENGTH, NAME, VARIABLE_SIZE, VARIABLE_ADDRESS, KERNEL_OBJECT = 0, 1, 2, 9, 21, 22
KERNEL_FIGURES = {"kernarg_size": 11, "lds": 13, "scratch": 14, "dynamic_stack": 15}


class Library:
    def __init__(self, path):
        listing = subprocess.run(["llvm-nm-22", "--defined-only", path], capture_output=True, text=True, check=True)
        self.offsets = {name: int(value, 16) for value, _, name in map(str.split, listing.stdout.splitlines())}
        self.base = ctypes.cast(ctypes.CDLL(path).hsa_init, c_void_p).value - self.offsets["hsa_init"]

    def method(self, prefix, result, *parameters):
        (name,) = (name for name in self.offsets if name.startswith(LOADER + prefix) and "." not in name)
        return CFUNCTYPE(result, *parameters)(self.base + self.offsets[name])


class HostContext:
    """The loader's `Context`: a table of 16 virtual methods."""

    def __init__(self):
        self.base = self.size = 0
        self.out_of_bounds = False
        agree = CFUNCTYPE(c_bool)(lambda: True)
        segment = (c_void_p, c_int, c_uint64)
        address = CFUNCTYPE(c_uint64, *segment, c_uint64, c_size_t)(lambda *a: (a[3] + a[4]) % 2**64)
        self.methods = [agree] * 16
        self.methods[2] = CFUNCTYPE(c_uint64, c_void_p, c_char_p)(lambda *_: 1)
        self.methods[5] = CFUNCTYPE(c_uint64, *segment, c_size_t, c_size_t, c_bool)(self.allocate)
        self.methods[6] = CFUNCTYPE(c_bool, *segment, c_uint64, c_size_t, c_void_p, c_size_t)(self.copy)
        self.methods[8] = self.methods[9] = address
        self.table = (c_void_p * 16)(*(ctypes.cast(method, c_void_p) for method in self.methods))
        self.instance = (c_void_p * 4)(addressof(self.table))

    def allocate(self, this, segment, agent, size, alignment, zeroed):
        self.memory = ctypes.create_string_buffer(size + PAGE)
        self.base, self.size = -(-addressof(self.memory) // PAGE) * PAGE, size
        return self.base

    def copy(self, this, segment, agent, destination, offset, source, size):
        if offset + size > self.size:
            self.out_of_bounds = True
            return False
        ctypes.memmove(destination + offset, source, size)
        return True


def symbols_of(library, executable, base):
    found = {"kernels": {}, "variables": {}}
    getters = [
        library.method(f"{name}7GetInfo", c_bool, c_void_p, c_int, c_void_p)
        for name in ("10SymbolImpl", "12KernelSymbol", "14VariableSymbol")
    ]

    @CFUNCTYPE(c_int, c_uint64, c_uint64, c_void_p)
    def visit(_, symbol, __):
        def ask(getter, attribute):
            answer = c_uint64()
            getter(symbol, attribute, byref(answer))
            return answer.value

        is_kernel = ask(getters[0], KIND) == 1
        getter = getters[1 if is_kernel else 2]
        name = ctypes.create_string_buffer(ask(getter, NAME_LENGTH) + 1)
        getter(symbol, NAME, name)
        if is_kernel:
            figures = {key: ask(getter, attribute) for key, attribute in KERNEL_FIGURES.items()}
            found["kernels"][name.value.decode()] = {"address": ask(getter, KERNEL_OBJECT) - base, **figures}
        else:
            place = {"address": ask(getter, VARIABLE_ADDRESS) - base, "size": ask(getter, VARIABLE_SIZE)}
            found["variables"][name.value.decode()] = place
        return 0

    library.method("14ExecutableImpl14IterateSymbols", c_int, c_void_p, c_void_p, c_void_p)(executable, visit, None)
    return found


def load(library, code_object):
    context = HostContext()
    loader = library.method("6Loader6Create", c_void_p, c_void_p)(context.instance)
    create = "16AmdHsaCodeLoader16CreateExecutableE13hsa_profile_t"
    executable = library.method(create, c_void_p, c_void_p, c_int, c_void_p, c_int)(loader, FULL_PROFILE, None, 0)
    empty_uri = (c_uint64 * 4)()
    empty_uri[0] = addressof(empty_uri) + 16  # A short std::string points at its own buffer.
    load_code_object = library.method(
        "14ExecutableImpl14LoadCodeObjectE11hsa_agent_s17hsa_code_object_sPKc",
        c_int,
        c_void_p,
        c_uint64,
        *[c_void_p] * 4,
    )
    file = ctypes.create_string_buffer(code_object, len(code_object))
    status = load_code_object(executable, ANY_AGENT, file, None, empty_uri, None)
    outcome = {"status": status, "out_of_bounds": context.out_of_bounds, "base": context.base}
    if status == 0:
        outcome |= symbols_of(library, executable, context.base)
        outcome["image"] = ctypes.string_at(context.base, context.size).hex()
    return outcome


if __name__ == "__main__":
    print(json.dumps(load(Library(sys.argv[1]), sys.stdin.buffer.read())))
