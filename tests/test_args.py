"""`args` and the packer. Compilers judge the structs, and a compiled struct judges the packer."""

import ctypes
import json
import struct

import numpy as np
import pytest

import hsamd
from tests.support import judges
from tests.support.fixtures import COMPILERS, EXAMPLES, cli, compiled, real_file, saved

NAMES = ["class", "self", "x", "x", "x_2", None, "", "arg5", "9", "_", "_fields_", "uint8_t", "NULL", "linux", "pad1"]
NAMES += ["INT8_MAX", "lambda", "a\nb", "*/ ??/", "end\\", "\u202eé", "__x", "from_buffer", "Self", "k_args"]


def argument(offset, size, type_name=None, name=None, kind="by_value"):
    return hsamd.Argument(offset=offset, size=size, type_name=type_name, name=name, value_kind=kind)


def kernel(*arguments, name="k", **fields):
    return hsamd.Kernel(name=name, args=list(arguments), **fields)


def awkward():
    types = [(1, "bool"), (8, "double"), (3, None), (16, "float3"), (0, None), (2, "half"), (8, "int*"), (4, "a\n\\")]
    arguments = [argument(17 * at, *types[at % len(types)], name) for at, name in enumerate(NAMES)]
    others = [
        kernel(argument(0, 8, "long"), argument(8, 4), name=name) for name in dict.fromkeys(NAMES) if name is not None
    ]
    return hsamd.Metadata(kernels=[kernel(*arguments, kernarg_segment_size=431), kernel(name="empty"), *others])


def compile_all(source, **filters):
    c, strict = hsamd.host_struct(source, "c", **filters), ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]
    judges.run("gcc", *strict, "-x", "c", "-", input=c)
    judges.run("g++", *strict, "-std=gnu++20", "-x", "c++", "-", input=c)
    rust = hsamd.host_struct(source, "rust", **filters)
    judges.run("rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "-", input=rust)
    namespace = {}
    exec(hsamd.host_struct(source, "ctypes", **filters), namespace)
    return {name: value for name, value in namespace.items() if isinstance(value, type)}


def test_awkward_names_and_sizes_compile():
    structs = compile_all(awkward())
    assert len(structs) == len(awkward().kernels) and ctypes.sizeof(structs["k_args"]) == 431


@pytest.mark.parametrize(("llvm", "version"), [COMPILERS[0], (14, 4), (22, 5)])
def test_what_clang_writes_compiles(llvm, version):
    code_object = compiled(llvm, version)
    structs = compile_all(code_object)
    for one in hsamd.load(code_object).metadata.kernels:
        assert ctypes.sizeof(structs[f"{one.name}_args"]) == one.kernarg_segment_size
    assert (structs["first_args"].n.offset, structs["first_args"].n.size) == (16, 16)


def test_a_shipped_library_compiles():
    assert len(compile_all(real_file("rocrand"))) >= 80


def test_targets_with_one_layout_share_a_struct():
    same = [compiled(gpu="gfx906"), compiled(gpu="gfx1100")]
    assert {slot.targets for slot in hsamd.argument_layout(same, kernel="second")} == {"gfx906 gfx1100"}
    assert hsamd.host_struct(same, "c", kernel="second").count("typedef") == 1
    other = compiled(source="kernel void second(long n) {}")
    assert hsamd.host_struct([*same, other], "c", kernel="second").count("typedef") == 2


@pytest.mark.parametrize("encoding", ["yaml", "json", "asm", "v2", "msgpack"])
@pytest.mark.filterwarnings("ignore:V2 lacks")
def test_metadata_alone(encoding):
    text = hsamd.convert(EXAMPLES / "saxpy.co", encoding)
    rows = json.loads(cli("args", "-", "--format", "json", input=text).out)
    assert [(row["offset"], row["name"]) for row in rows] == [(0, "a"), (4, None), (8, "x"), (16, "y"), (24, "n")]


@pytest.mark.parametrize("arguments", ["3", "[3]", "[{.size: 4}]", "[{.size: -4, .offset: 0}]", "[{.offset: []}]"])
def test_invalid_metadata(arguments):
    path = saved("k.yaml", f"amdhsa.kernels:\n- {{.name: k, .args: {arguments}}}\n")
    assert "k.yaml: kernel 'k'" in cli("args", path, status=2).err


def test_overlaps_show_but_cannot_be_filled():
    metadata = hsamd.Metadata(kernels=[kernel(argument(0, 8), argument(4, 4))])
    assert len(hsamd.argument_layout(metadata)) == 2
    for attempt in (lambda: hsamd.host_struct(metadata, "c"), lambda: hsamd.Packer(metadata.kernels[0])):
        with pytest.raises(hsamd.MetadataError, match="inside argument 0"):
            attempt()


def test_the_packer_agrees_with_a_c_compiler():
    program = hsamd.host_struct(EXAMPLES / "saxpy.co", "c") + "#include <stdio.h>\n"
    program += "static saxpy_args v = {.a = 2.5f, .x = (void*)4096, .n = 7};\n"
    judges.run("gcc", "-x", "c", "-", "-o", "show", input=program + "int main() { fwrite(&v, sizeof v, 1, stdout); }")
    expected, pack = judges.run("./show"), hsamd.load(EXAMPLES / "saxpy.co").packer().pack
    assert pack(2.5, 4096, 0, 7) == pack(2.5, n=7, y=None, x=4096) == expected
    assert bytes(compile_all(EXAMPLES / "saxpy.co")["saxpy_args"](a=2.5, x=4096, n=7)) == expected
    assert pack(np.float32(2.5), ctypes.c_void_p(4096), bytes(8), ctypes.c_int(7)) == expected


MIXED = kernel(argument(0, 4, "int", "i"), argument(4, 4), argument(8, 1, "bool"), argument(12, 4, "float"))


@pytest.mark.parametrize(
    ("position", "value"),
    [
        *((0, value) for value in (1.0, np.float32(1), ctypes.c_float(1), 1 << 31, None, "1", b"123", np.zeros(2))),
        *((1, value) for value in (1, 1.0, b"123", b"12345", np.int64(1), ctypes.c_short(1), "1234", None)),
        *((2, value) for value in (2, -1, 0.5, "")),
        *((3, value) for value in (1e39, 1 << 2000, "1.0")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_does_not_fit(position, value):
    pack, values = hsamd.Packer(MIXED).pack, [-1, b"abcd", True, 0.5]
    assert pack(*values) == struct.pack("<i4s?3xf", *values)
    values[position] = value
    with pytest.raises(hsamd.InputError, match=f"kernel 'k': argument {position}"):
        pack(*values)


def test_wrong_counts_names_and_types():
    pack = hsamd.Packer(MIXED).pack
    for attempt, message in (
        (lambda: pack(1), "missing: arg1, arg2, arg3"),
        (lambda: pack(1, b"abcd", True, 0.5, 0), "got 5 values"),
        (lambda: pack(1, i=1), "twice"),
        (lambda: pack(j=1), "no argument 'j'"),
        (lambda: hsamd.Packer(MIXED, {1: "double"}), "has 4 bytes"),
        (lambda: hsamd.Packer(MIXED, {1: "flaot"}), "unknown type"),
        (lambda: hsamd.load(compiled()).packer(), "has 3 kernels"),
    ):
        with pytest.raises(hsamd.InputError, match=message):
            attempt()


def test_types_come_from_the_caller_or_with_the_value():
    expected = struct.pack("<if?3xf", 0, 1, True, 0)
    assert hsamd.Packer(MIXED, {1: "float"}).pack(0, 1, True, 0) == expected
    for one in (np.float32(1), ctypes.c_float(1)):
        assert hsamd.Packer(MIXED).pack(0, one, np.True_, 0) == expected


def test_vectors_and_arguments_out_of_order():
    pack = hsamd.Packer(kernel(argument(16, 2, "half"), argument(0, 16, "int3"))).pack
    assert pack(1.5, (1, 2, 3)) == struct.pack("<3i4xe", 1, 2, 3, 1.5)
    with pytest.raises(hsamd.InputError, match="expected 3 values"):
        pack(1.5, (1, 2))


def with_hidden(**fields):
    metadata = hsamd.generate(hsamd.KernelSignature("k", ["int n"], hidden="all"), "gfx942")
    return hsamd.Packer(metadata.kernels[0].model_copy(update=fields))


def test_hidden_arguments():
    grid = {"workgroup_size": (64, 2), "global_offset": (5, 6), "hidden": {"hostcall_buffer": 4096}}
    block = with_hidden().with_grid(work_items=(1000, 7), **grid).pack(1)[8:]
    assert struct.unpack_from("<3I6H16x3QH14xQ", block) == (15, 3, 1, 64, 2, 1, 40, 1, 0, 5, 6, 0, 2, 4096)
    block = with_hidden().with_grid(workgroups=1000, workgroup_size=64).pack(1)[8:]
    assert len(block) == 256 and struct.unpack_from("<3I6H", block) == (1000, 1, 1, 64, 1, 1, 0, 0, 0)
    with pytest.raises(hsamd.InputError, match="with_grid"):
        with_hidden().pack(1)


@pytest.mark.parametrize(
    ("grid", "count_size_remainder", "dimensions"),
    [
        ({"workgroups": 2}, (2, 256, 0), 3),
        ({"workgroups": 2, "runtime": "hsa"}, (2, 256, 0), 1),
        ({"work_items": 100}, (0, 256, 100), 1),
        ({"work_items": 100, "runtime": "hip"}, (1, 100, 0), 3),
        ({"work_items": 300, "runtime": "hip"}, (1, 256, 44), 3),
    ],
)
def test_hip_has_three_dimensions_and_shrinks_a_workgroup_to_the_grid(grid, count_size_remainder, dimensions):
    block = with_hidden().with_grid(workgroup_size=256, **grid).pack(1)[8:]
    assert struct.unpack_from("<I8xH4xH44xH", block) == (*count_size_remainder, dimensions)


def test_a_shrunken_workgroup_is_uniform():
    assert with_hidden(uniform_work_group_size=1).with_grid(work_items=100, workgroup_size=256, runtime="hip").pack(1)


@pytest.mark.parametrize(
    ("fields", "grid", "message"),
    [
        ({}, {}, "either"),
        ({}, {"workgroups": 0}, "at least 1"),
        ({}, {"workgroups": 2.0}, "integers"),
        ({}, {"workgroups": 1 << 26}, "a dispatch holds"),
        ({}, {"workgroups": 1, "hidden": {"printf_buffer": 1}}, "does not list"),
        ({"uniform_work_group_size": 1}, {"work_items": 65}, "no multiple"),
        ({"max_flat_workgroup_size": 32}, {"workgroups": 1}, "allows 32"),
        ({"max_flat_workgroup_size": 32}, {"work_items": 8, "runtime": "hip"}, "allows 32"),
        ({"reqd_workgroup_size": [64, 1, 1]}, {"work_items": 8, "runtime": "hip"}, "shrinks"),
        ({}, {"workgroups": 1, "runtime": "cuda"}, "expected 'hip' or 'hsa'"),
        ({"reqd_workgroup_size": [8, 8, 1]}, {"workgroups": 1}, "requires"),
    ],
)
def test_a_grid_that_cannot_be_launched(fields, grid, message):
    with pytest.raises(hsamd.InputError, match=message):
        with_hidden(**fields).with_grid(workgroup_size=64, **grid)
