"""Signatures that people write, in YAML or in Python."""

import dataclasses
import subprocess
import sys

import pytest

import hsamd
from hsamd.lowering.front_ends import read_signatures
from hsamd.lowering.signature.layout import choose_version, lay_out, metadata_for
from hsamd.lowering.signature.model import KernelSignature, Parameter
from hsamd.lowering.signature.yaml_reader import SignatureFile
from hsamd.schemas.errors import Error
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.enums import ValueKind
from tests.support import judges
from tests.support.fixtures import ROOT

GFX942 = Target("gfx942")
PARAMETERS = [
    "char a, global const float* restrict x, __global volatile int *y, constant uint4* table, unsigned short n",
    "uchar3 a, float3 b, signed char c, double16 d, half2 e, unsigned f, long int g, const unsigned long h",
    "local float4* a, local char* b, local void* c, local Item* d, global struct Unknown* e, global float f[]",
    "char a, Item b, char c, struct Outer d, char e, Index f, char g, Blob h",
    "read_only image2d_t a, write_only image3d_t b, read_write image1d_t c, image2d_array_t d, sampler_t e",
    "char a, read_only pipe int b, write_only pipe float4 c, queue_t d",
    "void",
]
C_TYPES = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct { char tag; double weight; short cell[3][2], last; } Item;
struct Outer { char first; Item items[2]; struct { float3 v; } inner; };
struct Unknown;
typedef ushort Index;
typedef struct { int words[5]; } Blob;
"""
YAML_TYPES = """
language: OpenCL C
language_version: [2, 0]
types:
  Item: [char tag, double weight, "short cell[3][2], last"]
  Outer: struct { char first; Item items[2]; struct { float3 v; } inner; }
  Index: ushort
  Blob: {size: 20, align: 4}
"""


def generate(text, target=GFX942, version=None):
    return metadata_for(read_signatures(text, target), target, version)


def places(kernel):
    return [(argument[".offset"], argument[".size"], argument[".value_kind"]) for argument in kernel[".args"]]


@pytest.mark.parametrize(("gpu", "version"), [("gfx803", 5), ("gfx942", 4), ("gfx942", 6)])
def test_yaml_equals_clang(gpu, version):
    source, text = C_TYPES, YAML_TYPES + "kernels:\n"
    for index, parameters in enumerate(PARAMETERS):
        source += f"__attribute__((reqd_work_group_size(8, 4, 1))) kernel void k{index}({parameters}) {{}}\n"
        text += f"- name: k{index}\n  parameters: {parameters}\n  hidden: all\n  reqd_workgroup_size: [8, 4]\n"
    options = ["-O0", "-cl-kernel-arg-info", f"-mcode-object-version={version}"]
    theirs = judges.note(judges.opencl(source, gpu, *options))["amdhsa.kernels"]
    for our, their in zip(generate(text, Target(gpu), version)["amdhsa.kernels"], theirs, strict=True):
        assert our[".args"] == their[".args"]
        assert our == {key: their[key] for key in our}
        assert our[".max_flat_workgroup_size"] == 32


def test_c_types_have_the_size_and_alignment_that_clang_gives_them():
    names = ["bool", "long long", "unsigned long long int", "_Float16", "__bf16", "struct { bool a; void* b; char c; }"]
    checks = ""
    for index, name in enumerate(names):
        parameter = Parameter.parse(name)
        checks += f"typedef {name} T{index};"
        checks += f"static_assert(sizeof(T{index}) == {parameter.size} && alignof(T{index}) == {parameter.align});"
    judges.run("clang-22", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-fsyntax-only", "-x", "c++", "-", input=checks)


def test_hip_does_not_pad_vectors_of_three():
    signature = KernelSignature("k", "char a, float3 b, const float* __restrict__ c", language="HIP")
    assert places(lay_out(signature, GFX942, 5)) == [(0, 1, "by_value"), (4, 12, "by_value"), (16, 8, "global_buffer")]


def test_the_example_equals_its_python_form():
    saxpy = read_signatures((ROOT / "examples/kernels.signature.yaml").read_text(), GFX942).kernels[0]
    declarations = ["global const float* restrict x", "global float* restrict y", "uint n"]
    first = Parameter(4, 4, ValueKind.BY_VALUE, name="a", type_name="float")
    assert saxpy == KernelSignature("saxpy", [first, *declarations], reqd_workgroup_size=(256, 1, 1))
    assert type(first.value_kind) is str
    assert dataclasses.replace(saxpy, name="other").parameters == saxpy.parameters


def test_what_is_not_stated_is_left_out():
    assert lay_out(KernelSignature("k"), Target("gfx1100"), 5) == {
        ".name": "k",
        ".symbol": "k.kd",
        ".args": [],
        ".kernarg_segment_size": 0,
        ".kernarg_segment_align": 4,
    }
    assert lay_out(KernelSignature("k"), GFX942, 5)[".wavefront_size"] == 64


def test_only_the_hidden_arguments_asked_for_are_listed():
    signature = KernelSignature("k", ["int n"], hidden=["global_offset_y", "hidden_hostcall_buffer"])
    new, old = lay_out(signature, GFX942, 5), lay_out(signature, GFX942, 4)
    assert places(new)[1:] == [(56, 8, "hidden_global_offset_y"), (88, 8, "hidden_hostcall_buffer")]
    assert [place for place in places(old)[1:] if place[2] != "hidden_none"] == [
        (16, 8, "hidden_global_offset_y"),
        (32, 8, "hidden_hostcall_buffer"),
    ]
    assert (new[".kernarg_segment_size"], old[".kernarg_segment_size"]) == (264, 64)


def test_parameters_as_maps_and_names_that_look_like_other_values():
    text = """{"kernels": [{name: null, parameters: [
        {name: 12, size: 24, align: 8}, {declaration: float* out, actual_access: write_only}]}]}"""
    (kernel,) = generate(text)["amdhsa.kernels"]
    first, second = kernel[".args"]
    assert (kernel[".name"], first[".name"]) == ("null", "12")
    assert (second[".offset"], second[".address_space"], second[".actual_access"]) == (24, "global", "write_only")


def test_a_format_can_add_keys():
    file = SignatureFile("kernels:\n- name: k\n  vgprs: 8\n", more_kernel_keys={"vgprs": int})
    assert file.signatures().kernels == (KernelSignature("k"),)
    assert file.document["kernels"][0]["vgprs"] == 8


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("paramters: []", "line 3: kernel 'k': unknown key 'paramters' (did you mean 'parameters'?)"),
        ("parameters:\n  - int a\n  - flaot b", "line 5: kernel 'k', parameter 1: the size of type 'flaot' is not"),
        ("parameters: [globl float* x]", "(did you mean 'global'?)"),
        ("parameters: [global float x]", "is a * missing?"),
        ("parameters: [global local float* x]", "both global and local"),
        ("parameters: [read_only float* x]", "actual_access"),
        ("parameters: [long double x]", "no type that GPUs know"),
        ("parameters: [local Thing* x]", "type 'Thing'"),
        ("parameters: [{size: 4}]", "both size and align"),
        ("parameters: [{size: 4, align: 3}]", "power of two"),
        ("parameters: {a: int}", "must be a list"),
        ("parameters:\n  - " + "struct { " * 100, "nested more than"),
        ("hidden: [block_cuont]", "line 3: kernel 'k': unknown hidden argument 'block_cuont' (did you mean"),
        ("hidden: [heap_v1]\ncode_object_version: 4", "hidden_heap_v1 needs code object V5"),
        ("hidden: [printf_buffer, hostcall_buffer]\ncode_object_version: 4", "share one slot"),
        ("reqd_workgroup_size: [64, 64]", "4096 work-items"),
        ("reqd_workgroup_size: 256\n  max_flat_workgroup_size: 64", "line 3: kernel 'k': reqd_workgroup_size makes"),
        ("reqd_workgroup_size: 8x8", "a list of up to 3 integers"),
        ("wavefront_size: 32", "gfx942 has waves of 64"),
        ("workgroup_processor_mode: true", "no workgroup processor mode"),
        ("\n- name: k", "line 4: a second kernel is called 'k'"),
        ("\n- parameters: []", "line 4: kernel 1: name must be"),
        ("\ntypes:\n  A: [B b]", "line 5: type 'A': the size of type 'B'"),
        ("\ntypes:\n  A: float*", "write the * in the parameter"),
    ],
    ids=lambda value: value[:30],
)
def test_yaml_errors(lines, message):
    with pytest.raises(Error) as raised:
        generate(f"kernels:\n- name: k\n  {lines}\n")
    assert message in str(raised.value)


@pytest.mark.parametrize("value", ["", "7", "-1", "1.5", "true", "x", "[]", "[[1]]", "[x, 2]", "{}", "{a: [1]}"])
def test_a_wrong_value_anywhere_raises_only_our_errors(value):
    texts = [
        f"kernels: [{{name: k}}]\n{key}: {value}" for key in ("types", "printf", "code_object_version", "language")
    ]
    texts += [f"kernels: {value}", f"kernels: [{{name: k}}]\ntypes:\n  T: {value}"]
    texts += [f"kernels:\n- <<: {{name: k}}\n  {field.name}: {value}" for field in dataclasses.fields(KernelSignature)]
    texts += [
        f"kernels:\n- name: k\n  parameters:\n  - declaration: int a\n    {field.name}: {value}"
        for field in dataclasses.fields(Parameter)
    ]
    refused = 0
    for text in texts:
        try:
            generate(text)
        except Error:
            refused += 1
    assert refused


def test_python_errors_name_the_kernel_and_parameter():
    with pytest.raises(Error, match="kernel 'k', parameter 1: it must be a Parameter"):
        KernelSignature("k", ["int a", 4])
    with pytest.raises(Error, match="unknown value_kind 'hidden_none'"):
        Parameter(8, 8, "hidden_none")


def test_choose_version():
    generic = Target("gfx11-generic")
    assert [choose_version(*given, GFX942) for given in [(4, 6), (None, 6), (None, None)]] == [4, 6, 5]
    assert choose_version(None, None, generic) == 6
    for version, target, message in [(5, generic, "needs code object V6"), (2, GFX942, "--to v2"), (7, GFX942, "7")]:
        with pytest.raises(Error, match=message):
            choose_version(version, None, target)


def test_layout_loads_no_heavy_library():
    script = (
        "import sys, hsamd.lowering.signature.layout, hsamd.lowering.llvm.reader; "
        "print({'pydantic', 'yaml'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_fence_from_a_page_is_passed_over():
    text = "kernels:\n  - {name: k, parameters: [int a]}\n"
    assert hsamd.generate(f"```yaml\n{text}```\n", "gfx942") == hsamd.generate(text, "gfx942")
