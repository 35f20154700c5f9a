"""Kernels of our own, built by the judges, and a way to run the command line."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios
from pathlib import Path

from tests.support import judges, random_kernels, real_files, tiers
from tests.support.prebuilt import prebuilt

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"

OPENCL = r"""
typedef struct { int count; double scale; } Options;
__attribute__((reqd_work_group_size(64, 1, 1), vec_type_hint(uint4)))
kernel void first(global const float* restrict x, local int* tile, Options n, read_only image2d_t inf, char y) {
  tile[0] = x[0] * n.scale + y;
}
kernel void second(global int* out) {
  local int shared[64];
  shared[__builtin_amdgcn_workitem_id_x()] = out[1];
  __builtin_amdgcn_s_barrier();
  out[0] = shared[out[2]];
}
kernel void empty(void) {}
"""
COMPILERS = [(14, 2), (16, 2), (14, 3), (16, 3), (14, 4), (19, 4), (16, 5), (19, 5), (22, 5), (22, 6)]
"""Pairs of clang version and code object version."""


@prebuilt(
    {f"opencl-clang{llvm}-v{version}.co": (llvm, version) for llvm, version in COMPILERS}
    | {
        f"opencl-clang{llvm}-v{version}.o": (llvm, version, "gfx906", OPENCL, False)
        for llvm, version in [(14, 2), (16, 2), (22, 5), (22, 6)]
    }
    | {
        "two-arguments-gfx942.co": (22, 5, "gfx942", " kernel void k(global float* x, int n) {}"),
    }
)
def compiled(llvm=22, version=5, gpu="gfx906", source=OPENCL, linked=True):
    built = judges.opencl(source, gpu, f"-mcode-object-version={version}", "-cl-kernel-arg-info", llvm=llvm)
    return judges.lld(built) if linked else built


def assembly():
    """A hand-written kernel for gfx1100, with its descriptor and metadata."""
    return (EXAMPLES / "clear.s").read_text()


def without_metadata(source):
    return source.partition(".amdgpu_metadata")[0]


@prebuilt(
    {
        "clear.co": (assembly(),),
        "clear-without-metadata.co": (without_metadata(assembly()),),
        "clear-v3-metadata.co": (assembly().replace("[1, 2]", "[1, 0]"),),
    }
)
def built_from(source, gpu="gfx1100"):
    return judges.lld(judges.assemble(source, gpu))


RANDOM_SAMPLES = [("gfx90a", 64, 6), ("gfx1100", 32, 6), ("gfx1250", 32, 6)]


@prebuilt({f"random-{gpu}.co": (gpu, wave, kernels) for gpu, wave, kernels in RANDOM_SAMPLES})
def random_code(gpu, wave, kernels):
    return judges.lld(judges.llc(random_kernels.module(gpu, wave, kernels), gpu, f"-mattr=+wavefrontsize{wave}"))


def real_file(name):
    tiers.full_only()
    return real_files.path(name) or judges.missing(f"the download '{name}'")


def saved(name, contents):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return str(path)


def _environment():
    """pytest sets COLUMNS, which would narrow tables."""
    return {name: value for name, value in os.environ.items() if name != "COLUMNS"}


def cli(*arguments, status=0, input=None, **options):
    """Runs hsamd and expects `status`. The result has `out` and `err` as text."""
    words = [sys.executable, "-m", "hsamd", *map(str, arguments)]
    data = input.encode() if isinstance(input, str) else input
    # Even a bare environment must lead to this checkout, and not to another that is installed.
    options["env"] = {"PYTHONPATH": str(ROOT)} | options.get("env", _environment())
    result = subprocess.run(words, input=data, capture_output=True, **options)
    result.out, result.err = result.stdout.decode(errors="replace"), result.stderr.decode()
    assert "Traceback" not in result.err
    assert result.returncode == status, result.err
    return result


def on_a_terminal(*arguments, columns=100):
    """What hsamd leaves on a terminal. On a busy machine it shows its progress too, and wipes that out."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    shown = b""
    env = _environment()
    with subprocess.Popen([sys.executable, "-m", "hsamd", *map(str, arguments)], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    return re.sub(r"\r[^\n]*\r", "", shown.decode().replace("\r\n", "\n"))
