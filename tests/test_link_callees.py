"""A program that is split over objects gets the registers and the stack that it gets as one unit."""

import pytest

import hsamd
from tests.support import judges

KERNEL = "kernel void"
CALLER = f"float heavy(float *); {KERNEL} k(global float *p) {{ p[0] = heavy(p); }}"
THROUGH_POINTER = f"{KERNEL} k(global float *p, long f) {{ p[0] = ((float (*)(float *))f)(p); }}"
STORES_ADDRESS = f"{KERNEL} setup(global long *out) {{ *out = (long)heavy; }}"
LARGE_LEAF = """__attribute__((noinline)) float heavy(float *p) {
  volatile float v[8000]; for (int i = 0; i < 8000; i++) v[i] = p[i]; return v[(int)p[0]]; }"""
LARGE_FRAME = """__attribute__((noinline)) void fill(float *v) { v[0] = 1; }
__attribute__((noinline)) float heavy(float *p) { float v[8000]; fill(v); return v[(int)p[0]]; }"""


def needing(count, name="heavy"):
    return f"""__attribute__((noinline)) float {name}(float *p) {{ float v[{count}], s = 0;
    _Pragma("unroll") for (int i = 0; i < {count}; i++) v[i] = ((volatile float *)p)[i];
    _Pragma("unroll") for (int i = {count} - 1; i >= 0; i--) s = s * v[i] + 1;
    return s; }}"""


def built(source, gpu, *options, llvm=22):
    return judges.opencl(
        f"#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable\n{source}", gpu, *options, llvm=llvm
    )


def kernel_k(code_object):
    return next(kernel for kernel in hsamd.load(code_object).metadata.kernels if kernel.name == "k")


def assert_loads(linked):
    """comgr and ROCr's loader both find the kernel, with the raised figures."""
    kernel = kernel_k(linked)
    (seen,) = [one for one in judges.comgr(linked)["metadata"]["amdhsa.kernels"] if one[".name"] == "k"]
    assert seen[".vgpr_count"] == str(kernel.vgpr_count)
    if hsamd.load(linked).target != "gfx1250":  # The loader is older than that GPU.
        assert judges.rocr(linked)["kernels"]["k.kd"]["scratch"] == kernel.private_segment_fixed_size


@pytest.mark.parametrize("beside", ["", STORES_ADDRESS])
@pytest.mark.parametrize(
    ("llvm", "gpu"), [(14, "gfx906"), (16, "gfx90a"), (19, "gfx1030"), (22, "gfx942"), (22, "gfx1100"), (22, "gfx1250")]
)
def test_counts_cover_the_callee_but_not_a_function_that_nothing_calls(llvm, gpu, beside):
    linked = hsamd.link(
        [built(source, gpu, llvm=llvm) for source in (CALLER, needing(60) + beside + needing(96, "other"))]
    )
    split, whole = kernel_k(linked), kernel_k(built(needing(60) + CALLER, gpu, llvm=llvm))
    assert whole.vgpr_count <= split.vgpr_count < kernel_k(built(needing(96) + CALLER, gpu, llvm=llvm)).vgpr_count
    assert whole.sgpr_count <= split.sgpr_count
    assert whole.private_segment_fixed_size <= split.private_segment_fixed_size
    assert not hsamd.check(linked)
    assert_loads(linked)


def test_a_call_through_a_pointer_may_reach_any_function():
    split = kernel_k(hsamd.link([built(THROUGH_POINTER, "gfx1100"), built(needing(96) + STORES_ADDRESS, "gfx1100")]))
    assert split.vgpr_count >= kernel_k(built(needing(96) + THROUGH_POINTER, "gfx1100")).vgpr_count > 96


def test_a_call_between_wave_sizes_is_refused():
    objects = built(CALLER, "gfx1100"), built(needing(8) + STORES_ADDRESS, "gfx1100", "-mwavefrontsize64")
    with pytest.raises(hsamd.LinkError, match="kernel 'k' has waves of 32, but calls 'heavy' in object 1"):
        hsamd.link(objects)


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("gpu", ["gfx906", "gfx1030", "gfx1201"])
def test_a_callees_stack_is_covered(gpu, version):
    option = f"-mcode-object-version={version}"
    linked = hsamd.link([built(source, gpu, option) for source in (CALLER, LARGE_FRAME)])
    whole = kernel_k(built(LARGE_FRAME + CALLER, gpu, option)).private_segment_fixed_size
    assert 32_000 < whole <= kernel_k(linked).private_segment_fixed_size < whole + 256
    assert not hsamd.check(linked)
    assert_loads(linked)


def test_a_frame_that_the_code_does_not_show_is_refused_unless_a_symbol_does():
    option = "-mcode-object-version=4"
    caller = built(CALLER, "gfx906", option)
    with pytest.raises(hsamd.LinkError, match="kernel 'k' has a fixed stack, but calls 'heavy'"):
        hsamd.link([caller, built(LARGE_LEAF, "gfx906", option)])
    unchecked = hsamd.link([caller, built(LARGE_LEAF, "gfx906", option)], check=False)
    assert kernel_k(unchecked).private_segment_fixed_size == kernel_k(caller).private_segment_fixed_size
    with_symbols = judges.assemble(built(LARGE_LEAF, "gfx906", option, "-S"), "gfx906")
    assert kernel_k(hsamd.link([caller, with_symbols])).private_segment_fixed_size > 32_000


def test_a_callee_whose_code_cannot_be_read_is_refused():
    with pytest.raises(hsamd.LinkError, match="calls 'heavy' in object 1, whose registers cannot be counted"):
        hsamd.link([built(source, "gfx700") for source in (CALLER, needing(8))])
