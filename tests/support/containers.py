"""Containers that clang makes from a HIP source of ours, and the few that only other tools or old LLVMs make."""

import bz2
import hashlib
import io
import lzma
import sqlite3
import struct
import tarfile
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import msgpack
import zstandard

from tests.support import judges
from tests.support.prebuilt import prebuilt

HIP = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, __SIZE_TYPE__, void*);
extern "C" __attribute__((global)) void NAME(float* x) { x[0] = 1; }
"""
TARGETS = ["gfx1030", "gfx906:xnack-"]


@prebuilt(
    {
        "hip-host.o": (),
        "hip-host.obj": ("--target=x86_64-pc-windows-msvc",),
        "hip-bundle.hipfb": ("--cuda-device-only",),
    }
)
def hip(*options, llvm=22, name="fill", targets=tuple(TARGETS)):
    """A host object, or with `--cuda-device-only` a bundle."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"{name}.hip").write_text(HIP.replace("NAME", name))
        architectures = [f"--offload-arch={target}" for target in targets]
        common = ["-nogpuinc", "-nogpulib", "-O2", "-c", f"-B/usr/lib/llvm-{llvm}/bin"]
        # Without this option, a COFF header holds the time.
        common += ["-mno-incremental-linker-compatible"] if "windows" in str(options) else ["-fPIC"]
        judges.run(f"clang-{llvm}", *common, *architectures, *options, f"{name}.hip", "-o", "k.o", cwd=folder)
        return Path(folder, "k.o").read_bytes()


def compressed(plain, version, method):
    stream = zlib.compress(plain) if method == "zlib" else zstandard.compress(plain)
    layout = {1: "<I", 2: "<II", 3: "<QQ"}[version]
    total = 16 + struct.calcsize(layout) + len(stream)
    sizes = struct.pack(layout, *([len(plain)] if version == 1 else [total, len(plain)]))
    return b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes + hashlib.md5(plain).digest()[:8] + stream


def with_section(name, contents):
    """An x86-64 object that has these bytes in a section."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "contents").write_bytes(contents)
        source = f'.section {name},"a",@progbits\n.incbin "contents"\n'
        return judges.run("llvm-mc-22", "-triple=x86_64-linux-gnu", "-filetype=obj", input=source, cwd=folder)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def kpack(units, scheme="zstd-per-kernel"):
    """`units` maps a name such as `lib/x.so#0` to code objects by GPU."""
    body = bytearray(struct.pack("<I", sum(map(len, units.values()))) if scheme != "none" else b"")
    toc, blobs = {}, []
    for unit, by_gpu in units.items():
        for gpu, data in by_gpu.items():
            toc.setdefault(unit, {})[gpu] = {"type": "hsaco", "ordinal": len(blobs), "original_size": len(data)}
            blobs.append({"offset": 64 + len(body), "size": len(data)})
            frame = zstandard.compress(data)
            body += data if scheme == "none" else struct.pack("<I", len(frame)) + frame
    index = {"format_version": 1, "compression_scheme": scheme, "toc": toc}
    index |= {"blobs": blobs} if scheme == "none" else {"zstd_offset": 64}
    return struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(body)) + body + msgpack.packb(index)


def split_library(name, search_paths):
    return with_section(".rocm_kpack_ref", msgpack.packb({"kernel_name": name, "kpack_search_paths": search_paths}))


def bundle_sharing(payload, count):
    """A bundle whose `count` entries all point at one payload."""
    entry_id = b"hipv4-amdgcn-amd-amdhsa--gfx906"
    entry = struct.pack("<3Q", 32 + count * (24 + len(entry_id)), len(payload), len(entry_id)) + entry_id
    return struct.pack("<24sQ", b"__CLANG_OFFLOAD_BUNDLE__", count) + entry * count + payload


def zip_sharing(payload, count):
    """A zip whose index lists one member `count` times."""
    data = zipped({"k": payload})
    start, end = data.rindex(b"PK\1\2"), data.rindex(b"PK\5\6")
    index = data[start:end] * count
    return data[:start] + index + struct.pack("<4s4xHHII2x", b"PK\5\6", count, count, len(index), start)


def with_more_sections(elf, kind, contents, count=1, link=0):
    """An ELF file with `count` more sections, which all cover `contents`. Section 0 holds their number."""
    (table,), (old_count,) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<H", elf, 60)
    old_count = old_count or struct.unpack_from("<Q", elf, table + 32)[0]
    first = struct.pack("<32xQ24x", old_count + count)
    added = struct.pack("<4xI16xQQI4xQ8x", kind, len(elf), len(contents), link, 4) * count
    header = elf[:40] + struct.pack("<Q", len(elf) + len(contents)) + elf[48:60] + bytes(2) + elf[62:64]
    return header + elf[64:] + contents + first + elf[table + 64 : table + 64 * old_count] + added


def bundle_of(entries):
    """`entries` pairs IDs with payloads, which are stored in the reverse of the table's order."""
    table, body = struct.pack("<24sQ", b"__CLANG_OFFLOAD_BUNDLE__", len(entries)), b""
    size = 32 + sum(24 + len(entry_id) for entry_id, _ in entries)
    end = size + sum(len(payload) for _, payload in entries)
    for entry_id, payload in entries:
        body = payload + body
        table += struct.pack("<3Q", end - len(body), len(payload), len(entry_id)) + entry_id.encode()
    return table + body


def tarred(members, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, contents in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(contents)
            archive.addfile(info, io.BytesIO(contents))
    return COMPRESSORS[compression](buffer.getvalue()) if compression else buffer.getvalue()


COMPRESSORS = {
    "gzip": lambda data: zlib.compress(data, wbits=31),
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "zstd": zstandard.compress,
}


def rpm(members):
    """Its headers are empty."""
    archive = b""
    for name, contents in [*members.items(), ("TRAILER!!!", b"")]:
        fields = [1, 0o100644, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0]
        for part in (b"070701" + b"%08x" * 13 % tuple(fields) + name.encode() + b"\0", contents):
            archive += part + bytes(-len(part) % 4)
    return b"\xed\xab\xee\xdb".ljust(96, b"\0") + b"\x8e\xad\xe8\x01".ljust(16, b"\0") * 2 + archive


def aks2(members, lds=0):
    directory = blobs = b""
    for name, code in members.items():
        directory += struct.pack("<5I", lds, 256, len(blobs), len(code), len(name) + 1) + name.encode() + b"\0"
        blobs += code
    header = struct.pack("<4s3I", b"AKS2", len(directory + blobs), len(members), len(directory))
    return header + lzma.compress(directory + blobs, preset=0)


def kdb(members):
    """Every second row is stored as it is."""
    with closing(sqlite3.connect(":memory:")) as database:
        columns = "id INTEGER PRIMARY KEY, kernel_name, kernel_args, kernel_blob, kernel_hash, uncompressed_size"
        database.execute(f"CREATE TABLE kern_db ({columns})")
        for number, (name, code) in enumerate(members.items()):
            blob, size = (code, 0) if number % 2 else (bz2.compress(code), len(code))
            row = (number, name, "-mcpu=gfx906", blob, hashlib.md5(code).hexdigest(), size)
            database.execute("INSERT INTO kern_db VALUES (?, ?, ?, ?, ?, ?)", row)
        database.commit()
        return database.serialize()
