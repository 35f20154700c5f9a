"""Linked libraries and programs with bundles in them, and a stand-in for the HIP runtime that they register with."""

import tempfile
from functools import cache
from pathlib import Path

from tests.support import judges
from tests.support.containers import hip

GPUS = ("gfx906", "gfx90a", "gfx1030")
_VERSIONS = ("4.3", "4.4", "4.5", "5.0", "5.1", "5.2", "5.3", "6.0")
_STAND_IN = r"""
#include <stdio.h>
#include <string.h>
typedef unsigned long word;
static const char* bundles[4096];
static int count;
void* __hipRegisterFatBinary(const char* const* wrapper) { bundles[count++] = wrapper[1]; return bundles; }
void __hipUnregisterFatBinary(void) {}
void __hipRegisterFunction(void) {}
void __hipRegisterVar(void) {}
void __hipPopCallConfiguration(void) {}
void hipLaunchKernel(void) {}
const char* registered(int index) { return bundles[index]; }
int registered_count(void) { return count; }

static word read_at(const char* place, int size) { word value = 0; memcpy(&value, place, size); return value; }
static word length_of(const char* bundle) {
  if (!memcmp(bundle, "CCOB", 4)) return read_at(bundle + 8, 4);
  word end = 0;
  const char* entry = bundle + 32;
  for (word left = read_at(bundle + 24, 8); left; left--, entry += 24 + read_at(entry + 16, 8))
    if (read_at(entry, 8) + read_at(entry + 8, 8) > end) end = read_at(entry, 8) + read_at(entry + 8, 8);
  return end;
}
void print_registered(void) {
  for (int index = 0; index < count; index++, puts(""))
    for (word at = 0, end = length_of(bundles[index]); at < end; at++) printf("%02x", bundles[index][at] & 255);
}
"""
_HOST = r"""
#include <stdexcept>
extern "C" void print_registered();
static const char* const words[] = {"unwound", "lost"};
static int zeroed[5000];
__attribute__((noinline)) static void fail(int word) { throw std::runtime_error(words[word]); }
extern "C" int unwinds() {
  try { fail(zeroed[4999]++); } catch (const std::exception& error) { return error.what()[0] == 'u' ? 42 : 1; }
  return 0;
}
int main() { print_registered(); return unwinds() - 42; }
"""


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


@cache
def runtime(major=6):
    """The stand-in's path."""
    folder, name = Path(_scratch().name), f"libamdhip64.so.{major}"
    script = "hip_4.2 { global: *; };" + "".join(f"hip_{version} {{}};" for version in _VERSIONS)
    (folder / "versions").write_text(script)
    options = ["-shared", "-fPIC", "-w", f"-Wl,-soname,{name},--version-script=versions", "-o", name]
    judges.run("gcc", *options, "-x", "c", "-", input=_STAND_IN, cwd=folder)
    return str(folder / name)


@cache
def _host_object():
    return judges.run("clang-22", "-c", "-g", "-O1", "-fPIC", "-x", "c++", "-", "-o", "-", input=_HOST)


@cache
def linked(*options, units=(), major=6):
    """Two translation units, which clang compiles with the options `units`, and host code that throws and catches."""
    with tempfile.TemporaryDirectory() as folder:
        objects = {"host.o": _host_object()}
        objects |= {f"{name}.o": hip(*units, name=name, targets=GPUS) for name in ("fill", "clear")}
        for name, contents in objects.items():
            Path(folder, name).write_bytes(contents)
        if "-fgpu-rdc" in units:
            options += (
                "--hip-link",
                "-fgpu-rdc",
                "-no-hip-rt",
                "-nogpulib",
                *(f"--offload-arch={gpu}" for gpu in GPUS),
            )
        words = ["--driver-mode=g++", "-B/usr/lib/llvm-22/bin", "-Wl,--build-id", *options, *objects]
        judges.run("clang-22", *words, f"-Wl,{runtime(major)},-rpath,{_scratch().name}", "-o", "out", cwd=folder)
        return Path(folder, "out").read_bytes()


@cache
def dll():
    with tempfile.TemporaryDirectory() as folder:
        for name in ("fill", "clear"):
            Path(folder, f"{name}.obj").write_bytes(hip("--target=x86_64-pc-windows-msvc", name=name, targets=GPUS))
        options = ["/dll", "/noentry", "/force:unresolved", "/opt:noref", "/release", "/out:k.dll"]
        judges.run("lld-link-22", *options, "fill.obj", "clear.obj", cwd=folder)
        return Path(folder, "k.dll").read_bytes()


def handed_to_comgr(path, targets=GPUS, major=6):
    """Loads a library, or runs a program. For each bundle that it registers, the hash of the code for each target."""
    path = Path(path).resolve()
    if ".so" in path.name:
        return judges.hip_finds(targets, library=str(path), runtime=runtime(major))
    path.chmod(0o755)
    return judges.hip_finds(targets, bundles=judges.run(str(path)).decode().split())
