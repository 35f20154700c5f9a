"""Code objects with debug information, and what `llvm-symbolizer-22` says about them."""

import json
import tempfile
from functools import cache
from pathlib import Path

from tests.support import judges

INLINING = """
#line 1 "include/leaf.h"
static inline float leaf(global float *p, int i) { return p[i] > 0 ? p[i + 7] * 3 : p[2 * i] - 1; }
#line 1 "/opt/shared/middle.h"
static inline float middle(global float *p, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) { float one = leaf(p, i); sum += one * leaf(p, n - i); }
    return sum;
}
#line 10 "NAME.cl"
static inline __attribute__((overloadable)) float outer(global float *p, int n) {
    return middle(p, n) + middle(p + 9, n / 2);
}
__attribute__((noinline)) float NAME_called(global float *p) { return outer(p, p[0]); }
__attribute__((noinline)) float NAME_plain(float x) { return x * x + 2; }
kernel void NAME(global float *p, int n) {
    if (n > 3) p[1] = outer(p, n);
    else p[2] = NAME_called(p) + NAME_plain(p[5]);
}
"""
# Long enough to reach from address 0, where the linker puts it, over the code that stays.
UNUSED = "void unused(volatile global float *p) {\n" + "p[0] = leaf((global float *)p, p[1]);\n" * 200 + "}\n"
CXX = """
namespace space {
template <class T> struct Box {
    T value;
    template <class F> T apply(F f) const;
};
template <class T> template <class F> T Box<T>::apply(F f) const { return f(value) * f(value + 1); }
}
float run(volatile float *p) {
    struct Local { __attribute__((noinline)) static float get(volatile float *q) { return space::Box<float>{*q}.apply(
        [=](float x) { return x + q[3]; }); } };
    return Local::get(p) + space::Box<int>{int(*p)}.apply([&](int i) { return int(p[i]); });
}
"""
TRITON = """
define amdgpu_kernel void @add(ptr addrspace(1) %p) !dbg !3 {
  %a = load volatile float, ptr addrspace(1) %p, !dbg !6
  %b = fmul float %a, %a, !dbg !7
  store volatile float %b, ptr addrspace(1) %p, !dbg !10
  ret void, !dbg !6
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, producer: "triton", emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "add.py", directory: "/models")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "add", scope: !1, file: !1, line: 5, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !5)
!5 = !{}
!6 = !DILocation(line: 7, scope: !3)
!7 = !DILocation(line: 40, scope: !8, inlinedAt: !6)
!8 = distinct !DILexicalBlockFile(scope: !3, file: !9, discriminator: 0)
!9 = !DIFile(filename: "standard.py", directory: "/language")
!10 = !DILocation(line: 0, scope: !3)
"""


@cache
def unit(name, *options, more="", llvm=22):
    source = INLINING.replace("NAME", name) + more
    return judges.opencl(source, "gfx906", "-fdebug-compilation-dir=/build", *options, llvm=llvm)


def cxx(*options):
    target = ("-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib")
    return judges.run("clang-22", *target, "-O2", "-c", *options, "-x", "c++", "-", "-o", "-", input=CXX)


def objcopy(data, *options):
    return judges.run("llvm-objcopy-22", *options, "-", "-", input=data)


def symbolized(data, addresses):
    """For each address, its frames as `(file, line, column, function)`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k").write_bytes(data)
        options = ("--obj=k", "--output-style=JSON", "--no-demangle")
        text = judges.run("llvm-symbolizer-22", *options, input="\n".join(map(hex, addresses)) + "\n", cwd=folder)
    found = [json.loads(line)["Symbol"] for line in text.splitlines()]
    return [
        tuple((f["FileName"], f["Line"], f["Column"], f["FunctionName"] or None) for f in frames)
        if frames[0]["FileName"]
        else ()
        for frames in found
    ]
