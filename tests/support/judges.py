"""Outside judges: LLVM's programs, comgr and ROCr's loader.

Only the full tier calls them. There a missing one skips the test, or fails it in CI.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from io import BytesIO
from pathlib import Path

import msgpack
import pytest
from elftools.elf.elffile import ELFFile

from hsamd.schemas.gpu.table import GPUS
from tests.support import tiers
from tests.support.real_files import CACHE

LLVM_GPUS = [name for name, gpu in GPUS.items() if not gpu.is_newer_than_llvm]
LLVM_22_GPUS = [name for name in LLVM_GPUS if name not in ("gfx940", "gfx941")]


def missing(what):
    message = f"{what} is missing; tests/run installs it"
    if tiers.in_ci():
        pytest.fail(message)
    pytest.skip(message)


def program(name):
    tiers.full_only()
    return shutil.which(name) or missing(name)


def run(name, *arguments, input=None, cwd=None):
    """The standard output of a judge that must succeed."""
    data = input.encode() if isinstance(input, str) else input
    result = subprocess.run([program(name), *map(str, arguments)], input=data, capture_output=True, cwd=cwd)
    assert result.returncode == 0, f"{name} failed:\n{result.stderr.decode(errors='replace')}"
    return result.stdout


def llc(ir, gpu, *options, llvm=22):
    """LLVM IR to a relocatable object."""
    return run(f"llc-{llvm}", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-filetype=obj", *options, input=ir)


def assemble(source, gpu, *options, llvm=22):
    """Assembly to a relocatable object."""
    options = ("-triple=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-filetype=obj", *options)
    return run(f"llvm-mc-{llvm}", *options, input=source)


def opencl(source, gpu, *options, llvm=22):
    """OpenCL C to a relocatable object, or with `-S` and `-emit-llvm` to text."""
    common = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-nogpulib", "-O2", "-cl-std=CL2.0", "-c"]
    return run(f"clang-{llvm}", *common, *options, "-x", "cl", "-", "-o", "-", input=source)


def lld(*objects, options=()):
    """Relocatable objects to a loadable one."""
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{index}.o" for index in range(len(objects))]
        for name, data in zip(names, objects, strict=True):
            Path(folder, name).write_bytes(data)
        run("ld.lld-22", "-shared", *options, *names, "-o", "out.co", cwd=folder)
        return Path(folder, "out.co").read_bytes()


def readelf_documents(code_object):
    """The YAML of each metadata note, as `llvm-readelf-22` prints it. It must find them valid."""
    text = run("llvm-readelf-22", "--notes", "-", input=code_object).decode()
    assert "Invalid AMDGPU Metadata" not in text
    return ["---\n" + part.partition("\n...\n")[0] + "\n...\n" for part in text.split("        ---\n")[1:]]


def raw_notes(code_object):
    """The bytes of each metadata note, V2's included, as pyelftools finds them."""
    sections = ELFFile(BytesIO(code_object)).iter_sections("SHT_NOTE")
    notes = (note for section in sections for note in section.iter_notes())
    return [
        note["n_descdata"]
        for note in notes
        if note["n_name"] == "AMDGPU" or (note["n_name"] == "AMD" and note["n_descdata"].startswith(b"---"))
    ]


def note(code_object):
    """The one msgpack note, decoded without hsamd."""
    (packed,) = raw_notes(code_object)
    return msgpack.unpackb(packed)


def _probe(script, library, code_object):
    """Bad input can crash these libraries, so each call has its own process."""
    tiers.full_only()
    path = CACHE / "rocm" / "lib" / library
    if not path.exists():
        missing(library)
    return json.loads(run(sys.executable, Path(__file__).with_name(script), path, input=code_object))


def comgr(code_object):
    """What HIP sees: `isa`, `metadata` with every scalar as a string, and `symbols`."""
    return _probe("comgr_probe.py", "libamd_comgr.so.2", code_object)


def hip_finds(targets, **where):
    """For each of some `bundles`, or each that a `library` registers, the hash of comgr's code for each target."""
    question = where | {"isas": [f"amdgcn-amd-amdhsa--{target}" for target in targets]}
    found = _probe("hip_probe.py", "libamd_comgr.so.2", json.dumps(question))
    return [{isa.partition("--")[2]: digest for isa, digest in bundle.items()} for bundle in found]


def rocr(code_object):
    """What ROCr's loader makes of it: `kernels`, `variables`, and the relocated `image` at `base`. It must load."""
    result = _probe("rocr_probe.py", "libhsa-runtime64.so.1", code_object)
    assert result["status"] == 0, f"ROCr's loader gave status {result['status']:#x}"
    assert not result["out_of_bounds"]
    return result | {"image": bytes.fromhex(result["image"])}


def as_comgr_sees(value):
    if isinstance(value, dict):
        return {key: as_comgr_sees(member) for key, member in value.items()}
    if isinstance(value, list):
        return [as_comgr_sees(item) for item in value]
    return str(int(value) if isinstance(value, bool) else value)
