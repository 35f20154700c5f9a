"""Shipped libraries and wheels, and LLVM's disassembler vectors, at pinned versions.

Running this module downloads them into the ignored cache.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(os.environ.get("HSAMD_TEST_CACHE", Path(__file__).parents[2] / ".cache"))
_DEBIAN = {
    "rocsparse": ("librocsparse0=5.3.0+dfsg-2", "librocsparse.so.0.1"),
    "rocrand": ("librocrand1=5.3.3-4", "librocrand.so.1.1"),
    "hsa-runtime": ("libhsa-runtime64-1=5.2.3-3", "libhsa-runtime64.so.1.5.0"),
}
_WHEELS = {
    "aiter": ("amd-aiter==0.1.7.post2.dev18", "any"),
    "bitsandbytes": ("bitsandbytes==0.51.0", "manylinux_2_24_x86_64"),
    "bitsandbytes-windows": ("bitsandbytes==0.51.0", "win_amd64"),
    "onnxruntime": ("onnxruntime-rocm==1.22.2.post3", "manylinux_2_34_x86_64"),
}
_LLVM_VECTORS = "llvm-vectors"
_LLVM_SOURCE = "llvm-toolchain-22=1:22.1.8-1~deb12u1"


def path(name):
    """The library, the wheel or the folder of LLVM's test vectors, or None if it has not been downloaded."""
    if name == _LLVM_VECTORS:
        return next((CACHE / "real" / name).rglob("AMDGPU"), None)
    return next((CACHE / "real" / name).rglob(_DEBIAN[name][1] if name in _DEBIAN else "*.whl"), None)


def package(name):
    """The `.deb` itself, which is fetched when it is first asked for. None if that fails."""
    folder = CACHE / "real" / f"{name}-package"
    if not any(folder.glob("*.deb")) and shutil.which("apt-get"):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", _DEBIAN[name][0]], cwd=folder, capture_output=True)
    return next(folder.glob("*.deb"), None)


def unzipped(name):
    folder = CACHE / "real" / f"{name}-unzipped"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch, zipfile.ZipFile(path(name)) as wheel:
            wheel.extractall(Path(scratch, "files"))
            Path(scratch, "files").rename(folder)
    return folder


def _download_vectors(scratch):
    """Few systems list source packages. So apt gets a private copy of the system's sources, changed to do that."""
    for folder in ("parts", "lists/partial", "files"):
        (scratch / folder).mkdir(parents=True)
    for file in [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]:
        if "debian" in (text := file.read_text()).lower():
            (scratch / "parts" / file.name).write_text(re.sub(r"(?m)^(Types: *)?deb(?=\s)", r"\1deb-src", text))
    private = {"Etc::SourceList": os.devnull, "Etc::SourceParts": "parts", "State::Lists": "lists", "Cache": "."}
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={scratch / place}" for key, place in private.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", _LLVM_SOURCE], cwd=scratch, check=True)
    wanted = ["--wildcards", "*/llvm/test/MC/Disassembler/AMDGPU"]
    subprocess.run(["tar", "-xf", *scratch.glob("*.orig.tar.xz"), "-C", "files", *wanted], cwd=scratch, check=True)


def _download(name):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        if name == _LLVM_VECTORS:
            _download_vectors(Path(scratch).resolve())
        elif name in _DEBIAN:
            subprocess.run(["apt-get", "download", "-qq", _DEBIAN[name][0]], cwd=scratch, check=True)
            subprocess.run(["dpkg", "-x", *Path(scratch).glob("*.deb"), "files"], cwd=scratch, check=True)
        else:
            requirement, platform = _WHEELS[name]
            options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--platform={platform}", "--python-version=3.11"]
            options.append("--dest=files")
            subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], cwd=scratch, check=True)
        Path(scratch, "files").rename(CACHE / "real" / name)


if __name__ == "__main__":
    (CACHE / "real").mkdir(parents=True, exist_ok=True)
    packages = _DEBIAN | _WHEELS | {_LLVM_VECTORS: (_LLVM_SOURCE,)}
    for absent in [name for name in packages if path(name) is None]:
        print(f"Downloading {packages[absent][0]} into {CACHE / 'real' / absent}", flush=True)
        try:
            _download(absent)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"Could not download {absent}: {error}", file=sys.stderr)
