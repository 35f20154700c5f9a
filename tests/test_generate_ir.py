"""Metadata from LLVM IR, against llc 22 and against what clang's own output holds."""

import time

import pytest

from hsamd.lowering.front_ends import read_signatures
from hsamd.lowering.signature.layout import metadata_for
from hsamd.schemas.errors import Error
from hsamd.schemas.garbage_collection import gc_paused
from hsamd.schemas.gpu.target import Target
from tests.support import judges
from tests.support.random_signatures import random_module

FROM_CODE_GENERATION = {
    ".sgpr_count",
    ".vgpr_count",
    ".agpr_count",
    ".sgpr_spill_count",
    ".vgpr_spill_count",
    ".group_segment_fixed_size",
    ".private_segment_fixed_size",
    ".uses_dynamic_stack",
}
LLC_DEFAULT_VERSION = 6

OPENCL = """
typedef struct { char tag; double weight; short cell[3]; } Item;
kernel void plain(float a, global const float* restrict x, global volatile float* y, uchar3 v, Item item) {
    y[__builtin_amdgcn_workitem_id_x()] = a * *x + v.y + item.weight;
}
__attribute__((reqd_work_group_size(8, 4, 2), work_group_size_hint(8, 1, 1), vec_type_hint(ushort4)))
kernel void objects(read_only image2d_t in, write_only image3d_t out, sampler_t s, read_only pipe int p, queue_t q) {}
kernel void shared(local float4* tile, constant int* table, global int* restrict out) {
    *out = tile->x + *table + __builtin_amdgcn_workgroup_size_x();
}
"""
HIP = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
extern __attribute__((shared)) float staging[];
struct Base { virtual __device__ float get() { return staging[1]; } };
template <class T, int N> struct Pack { T items[N]; bool flag; Pack* next; };
__device__ __attribute__((noinline)) float staged(int i) { return staging[i]; }
template <class T> __global__ void fill(T* __restrict__ out, Pack<T, 3> pack) { *out = pack.items[1] + staged(2); }
template __global__ void fill<short>(short*, Pack<short, 3>);
template __global__ void fill<double>(double*, Pack<double, 3>);
extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, 128))) void dispatch(Base* b, float* out) {
    *out = b->get();
}
__global__ void build(Base* b) { Base made; __builtin_memcpy((void*)b, (void*)&made, sizeof made); }
"""


def generate(ir, gpu="gfx942", version=None):
    target = Target.parse(gpu)
    return metadata_for(read_signatures(ir, target), target, version)


def remarks(ir, gpu="gfx942"):
    return read_signatures(ir, Target.parse(gpu)).remarks


def assert_equals_llc(ir, gpu="gfx942"):
    """Returns the number of kernels compared."""
    stated = read_signatures(ir, Target.parse(gpu)).code_object_version
    ours, theirs = generate(ir, gpu, stated or LLC_DEFAULT_VERSION), judges.note(judges.llc(ir, gpu))
    our_kernels, their_kernels = ours.pop("amdhsa.kernels"), theirs.pop("amdhsa.kernels")
    assert ours == theirs
    assert [kernel[".name"] for kernel in our_kernels] == [kernel[".name"] for kernel in their_kernels]
    for our, their in zip(our_kernels, their_kernels, strict=True):
        expected = {key: value for key, value in their.items() if key not in FROM_CODE_GENERATION}
        assert our == expected
        assert {key: type(our[key]) for key in our} == {key: type(expected[key]) for key in our}
    return len(our_kernels)


def kernel(parameters="", tail="", body=""):
    return f"define amdgpu_kernel void @k({parameters}) {tail} {{\n{body}\nret void\n}}\n"


RANDOM_CASES = [
    *((gpu, version) for gpu in ("gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1201") for version in (4, 5, 6)),
    ("gfx1100", 5),
    ("gfx1250", 6),
    ("gfx11-generic", 6),
]


@pytest.mark.parametrize(("gpu", "version"), RANDOM_CASES)
@pytest.mark.slow
def test_random_kernels_equal_llc(gpu, version):
    compared = assert_equals_llc(random_module(f"{gpu} {version}", gpu, version, kernels=90), gpu)
    assert compared * len(RANDOM_CASES) >= 1000


@pytest.mark.parametrize("llvm", [14, 16, 19, 22])
@pytest.mark.parametrize("options", [["-O0", "-g"], ["-O2", "-cl-kernel-arg-info"]], ids=["debug", "optimised"])
def test_opencl_from_clang(llvm, options):
    ir = judges.opencl(OPENCL, "gfx90a", "-S", "-emit-llvm", *options, llvm=llvm).decode()
    ir = ir.replace("cc: DW_CC_LLVM_OpenCLKernel, ", "")  # llc 22 no longer knows this name.
    assert assert_equals_llc(ir, "gfx90a") == 3


@pytest.mark.parametrize("llvm", [14, 16, 19, 22])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_hip_from_clang(llvm, level):
    options = ["--offload-arch=gfx1030", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-S", "-emit-llvm", level]
    ir = judges.run(f"clang-{llvm}", "-x", "hip", *options, "-", "-o", "-", input=HIP).decode()
    ir = ir.replace("inrange i", "i")  # llc 22 no longer reads this form.
    assert assert_equals_llc(ir, "gfx1030") == 4


def test_opencl_enqueued_block():
    source = "kernel void parent(global int* p, queue_t q) { ndrange_t r; enqueue_kernel(q, 0, r, ^{ *p = 1; }); }"
    ir = judges.opencl(source, "gfx942", "-S", "-emit-llvm").decode()
    assert assert_equals_llc(ir) == 2
    assert any(".device_enqueue_symbol" in found for found in generate(ir)["amdhsa.kernels"])


HAND_WRITTEN = {
    "one line": 'define amdgpu_kernel void @a() { ret void } define spir_kernel void @"b c"(i8) { ret void }',
    "long header": "define\n amdgpu_kernel void\n@k(\n i8 %a ; )\n, ptr %b\n)\n!kernel_arg_name !0\n{ ret void }\n"
    '!0 = !{\n!"x",\n!"y"\n}',
    "block comment": "/* define amdgpu_kernel\nvoid @no() { */\n" + kernel("i8 /* , */ %a"),
    "crlf": kernel("i8 %a, ; one\ni64 %b", '"amdgpu-flat-work-group-size"=" 1, 0x40"').replace("\n", "\r\n"),
    "cr": kernel("i8 %a, ; one\ni64 %b").replace("\n", "\r"),
    "undefined group": kernel("i8 %a", "#7"),
    "group against header": kernel("", '"amdgpu-flat-work-group-size"="1,64" #0')
    + 'attributes #0 = { alignstack=4 "amdgpu-flat-work-group-size"="1,128" }',
    "inline node": kernel("", "!reqd_work_group_size !{i32 2, i32 3, i32 4}"),
    "section": kernel("", 'section "device-init" align 512'),
    "typed pointers": "%list = type { %list*, i8 }\n%image = type opaque\n"
    + kernel("%list %a, %image addrspace(4)* %b, void (i32)* %c, i8 addrspace(3)* addrspace(1)* %d"),
    "type alias": "%handle = type ptr addrspace(3)\n" + kernel("%handle align(8) %a"),
    "fat pointers": kernel("i8 %a, <2 x ptr addrspace(7)> %b, fp128 %c"),
    "preloaded hidden argument": kernel('i32 inreg %a, i64 inreg "amdgpu-hidden-argument" %b'),
    "verbatim name": 'define cc 91 void @"\\01raw"() { ret void }',
    "named barrier in a struct": '%gate = type { target("amdgcn.named.barrier", 0) }\n'
    "@gates = internal addrspace(3) global [2 x %gate] poison\n"
    + kernel("ptr %p", body="load i8, ptr addrspace(3) @gates"),
    "equal headers": kernel("i8 %a, i64 %b")
    + kernel("i8 %a, i64 %b").replace("@k", "@twin")
    + kernel("i8 %a").replace("@k", "@other"),
    "label called kernels": kernel(body="br label %kernels\nkernels:"),
    "call through an alias": "@lds = external addrspace(3) global [0 x i8]\n@other = alias void (), ptr @f\n"
    "define void @f() { store volatile i8 0, ptr addrspace(3) @lds\nret void }\n" + kernel(body="call void @other()"),
}


@pytest.mark.parametrize("ir", HAND_WRITTEN.values(), ids=HAND_WRITTEN)
def test_hand_written_ir_equals_llc(ir):
    assert assert_equals_llc(ir) >= 1


def test_ir_of_llvm_newer_than_22():
    ir = 'target triple = "amdgpu9.42-amd-amdhsa"\n' + kernel(
        "ptr addrspace(1) nofree unheard_of(1, 2) %0, b16 %1", '"uniform-work-group-size"', "%2 = novel f0x3F800000"
    )
    (found,) = generate(ir)["amdhsa.kernels"]
    assert [(argument[".offset"], argument[".size"]) for argument in found[".args"][:2]] == [(0, 8), (8, 2)]
    assert found[".uniform_work_group_size"] == 1


def test_version_comes_from_the_option_then_the_flag_then_the_default():
    flagged = kernel() + '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdgpu_code_object_version", i32 400}'
    assert generate(flagged)["amdhsa.version"] == [1, 1]
    assert generate(flagged, version=5)["amdhsa.version"] == [1, 2]
    assert generate(kernel())["amdhsa.version"] == [1, 2]


def test_v3_equals_llc_16():
    ir = kernel("i8 %a, ptr addrspace(1) %b", '"amdgpu-no-implicitarg-ptr"')
    theirs = judges.note(judges.llc(ir, "gfx906", "--amdhsa-code-object-version=3", llvm=16))
    for key in FROM_CODE_GENERATION:
        theirs["amdhsa.kernels"][0].pop(key, None)
    assert generate(ir, "gfx906", 3) == theirs


CONSTRUCTOR = (
    "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]\n"
    "define void @f() { ret void }\n"
)


@pytest.mark.parametrize(
    ("ir", "words"),
    [
        ("declare i32 @printf(ptr, ...)\n" + kernel("ptr %f", body="call i32 (ptr, ...) @printf(ptr %f)"), "printf"),
        (CONSTRUCTOR + kernel(), "amdgcn.device.init"),
        (kernel(tail="sanitize_address"), "sanitizer"),
        (kernel(tail='"target-cpu"="gfx1100" "target-features"="+wavefrontsize32"'), "gfx1100"),
        (kernel(tail="#0"), "#0 are not defined"),
    ],
)
def test_remarks(ir, words):
    (remark,) = remarks(ir)
    assert words in remark
    assert generate(ir)["amdhsa.kernels"][0][".wavefront_size"] == 64


def test_no_remark_without_cause():
    assert remarks("declare i32 @printf(ptr, ...)\n" + kernel(tail='"target-cpu"="gfx942"')) == ()


@pytest.mark.parametrize(
    ("ir", "message"),
    [
        ('target triple = "nvptx64-nvidia-cuda"\n' + kernel(), "is for nvptx64-nvidia-cuda"),
        ('target triple = "x86_64-pc-linux-gnu"\n', "--offload-device-only"),
        ('target triple = "amdgcn--amdpal"\n' + kernel(), "no HSA metadata"),
        ("define void @f() { ret void }", "no kernels"),
        ("define internal amdgpu_kernel void @k() { ret void }", "local and unused"),
        (kernel("i8 %a,\nflaot %b"), "line 2: kernel 'k', parameter 1: expected a type, found 'flaot'"),
        (kernel("i8 %a i8 %b"), "parameter 0: expected ','"),
        (kernel("%missing %a"), "parameter 0: the type %missing is not defined"),
        ("%loop = type { %loop }\n" + kernel("%loop %a"), "contains itself"),
        (kernel("[1 x " * 5000 + "i8" + "]" * 5000), "nested more than"),
        (kernel("ptr byval(i32) %a"), "byval"),
        (kernel("ptr addrspace(4) byref(i32) align 3 %a"), "power of two"),
        (kernel("[4294967295 x i8] %a"), "at most"),
        (kernel(tail='"amdgpu-flat-work-group-size"="256"'), "must be 2 numbers"),
        (kernel(tail='"target-features"="+wavefrontsize32"'), "gfx942 has waves of 64, not 32"),
        (kernel(tail='"target-features"="+xnack"'), "compiled with xnack on"),
        (kernel(tail="!reqd_work_group_size !0"), "line 1: !0 is not defined"),
        (kernel(body="call void @gone()"), "@gone, which is not declared"),
        (kernel() + kernel(), "line 5: a second function is called 'k'"),
        ("My kernel\n" + kernel(), "line 1: expected LLVM IR"),
        ("kernel void k(global int* p) {}", "source code"),
        ("amdhsa.kernels:\n  - .name: k\n", "`convert`"),
        (" \n", "found nothing"),
    ],
    ids=lambda value: value[:30],
)
def test_errors(ir, message):
    with pytest.raises(Error) as raised:
        generate(ir, "gfx942:xnack-")
    assert message in str(raised.value)


def test_ir_cut_anywhere_is_an_error():
    ir = judges.opencl(OPENCL, "gfx942", "-S", "-emit-llvm").decode().rstrip()
    line_ends = [index for index, character in enumerate(ir) if character == "\n"]
    for length in [*range(0, len(ir), 7), *line_ends]:
        with pytest.raises(Error):
            generate(ir[:length])


@pytest.mark.slow
def test_damaged_ir_raises_only_our_errors():
    ir = random_module("damage", "gfx942", 5, kernels=3)
    refused = 0
    for position in range(0, len(ir), 3):
        try:
            generate(ir[:position] + '"{}(),%@!#0 x'[position % 13] + ir[position + 1 :])
        except Error:
            refused += 1
    assert refused > 100


@pytest.mark.slow
def test_time_grows_in_proportion():
    def seconds(count):
        # Each type holds the one before it twice, and each function calls the one before it.
        types = "".join(f"%t{n + 1} = type {{ [0 x %t{n}], %t{n} }}\n" for n in range(30))
        chain = "".join(f"define void @f{n + 1}() {{ call void @f{n}() ret void }}\n" for n in range(count))
        kernels = "".join(
            kernel("%t30 %a", body=f"call void @f{count}()").replace("@k", f"@k{n}") for n in range(count)
        )
        first = "@lds = external addrspace(3) global [0 x i8]\ndefine void @f0() { load i8, ptr addrspace(3) @lds }\n"
        start = time.process_time()
        last = generate(f"%t0 = type {{ i8 }}\n{types}{first}{chain}{kernels}")["amdhsa.kernels"][-1]
        assert "hidden_dynamic_lds_size" in [argument[".value_kind"] for argument in last[".args"]]
        return time.process_time() - start

    with gc_paused():  # a collection would go through whatever other tests have left in caches
        assert seconds(5000) < 35 * seconds(500)
