"""Writing an offload bundle, as the clang driver does for HIP."""

from collections.abc import Sequence

from hsamd.codeobj.containers import compressed_bundle
from hsamd.codeobj.containers._offload import BUNDLE_ENTRY, BUNDLE_HEADER, BUNDLE_MAGIC
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.metadata.document import round_up

_HOST_ID = "host-x86_64-unknown-linux-gnu-"
_ALIGNMENT = 4096
"""Payloads start on a page, and HIP looks for the table in the first."""
_ZSTD_LEVEL, _MAX_WINDOW_LOG = 3, 27


def write_bundle(objects: Sequence[tuple[str, AmdgpuElf]], *, compress: bool) -> bytes:
    """`objects` pairs each code object with the name that errors call it by."""
    _require_distinct_targets(objects)
    entries = [(_HOST_ID, memoryview(b""))]
    entries += [
        (f"{'hipv4' if (elf.version or 0) >= 4 else 'hip'}-{elf.target.full_name}", elf.data) for _, elf in objects
    ]
    table = BUNDLE_HEADER.pack(BUNDLE_MAGIC, len(entries))
    payloads: list[bytes | memoryview] = []
    end = _ALIGNMENT
    for entry_id, data in entries:
        offset = round_up(end, _ALIGNMENT)
        table += BUNDLE_ENTRY.pack(offset, len(data), len(entry_id)) + entry_id.encode()
        payloads += bytes(offset - end), data
        end = offset + len(data)
    if len(table) > _ALIGNMENT:
        raise InputError(
            f"{len(objects)} targets are too many: HIP reads only the first {_ALIGNMENT} bytes of the table"
        )
    plain = b"".join([table.ljust(_ALIGNMENT, b"\0"), *payloads])
    return _compressed(plain) if compress else plain


def _require_distinct_targets(objects: Sequence[tuple[str, AmdgpuElf]]) -> None:
    for index, (name, elf) in enumerate(objects):
        if elf.target.processor not in GPUS and not elf.target.processor.startswith("gfx"):
            raise InputError(f"{name}: its GPU, {elf.target}, has no name that a bundle could list")
        for other_name, other in objects[:index]:
            a, b = other.target, elf.target
            if a.processor == b.processor and (a == b or a.features.keys() != b.features.keys()):
                raise InputError(
                    f"{other_name} is for {a} and {name} for {b}, so the runtime could not choose between them;"
                    " a bundle holds one code object for each target"
                )


def _compressed(plain: bytes) -> bytes:
    from hashlib import md5
    from threading import Thread

    import zstandard

    checksum = md5(usedforsecurity=False)
    hashing = Thread(target=checksum.update, args=(plain,))
    hashing.start()
    # One target's code is much like the next's, so the window spans as many of them as it can.
    window_log = min(len(plain).bit_length(), _MAX_WINDOW_LOG)
    parameters = zstandard.ZstdCompressionParameters.from_level(_ZSTD_LEVEL, window_log=window_log, enable_ldm=True)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compress(plain)
    version = 2 if len(plain) < 1 << 31 else 3  # LLVM 19 cannot read version 3.
    prefix = compressed_bundle.PREFIX.pack(compressed_bundle.MAGIC, version, compressed_bundle.ZSTD)
    sizes = compressed_bundle.SIZES[version]
    hashing.join()
    return prefix + sizes.pack(len(prefix) + sizes.size + len(stream), len(plain), checksum.digest()) + stream
