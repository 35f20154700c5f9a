"""Small files whose structure multiplies the work of reading them."""

import struct
import tracemalloc
import zipfile

import pytest

import hsamd
from hsamd.codeobj import buffers
from hsamd.codeobj.elf import records
from hsamd.codeobj.elf.notes import read_notes
from hsamd.codeobj.elf.reader import Elf
from tests.support.containers import (
    bundle_sharing,
    compressed,
    hip,
    kpack,
    split_library,
    with_more_sections,
    with_section,
    zip_sharing,
    zipped,
)
from tests.support.fixtures import compiled, saved


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(buffers, "_ANY_RATIO_UP_TO", 1 << 20)


def _padded_bundles():
    return compressed(bundle_sharing(compiled(), 1) + bytes(900_000), 3, "zstd") * 50


def _tables_that_end_badly():
    entry = struct.pack("<24s4Q", b"__CLANG_OFFLOAD_BUNDLE__", 4096, 0, 0, 32)
    return with_section(".rodata", entry * 4000)


@pytest.mark.parametrize(
    "make",
    [
        lambda: bundle_sharing(bundle_sharing(bundle_sharing(compiled(), 100), 100), 100),
        lambda: zip_sharing(zip_sharing(zip_sharing(compiled(), 100), 100), 100),
        lambda: zip_sharing(compiled() + bytes(900_000), 50),
        lambda: zipped({"k": _padded_bundles()}),
        lambda: zipped({"k": with_section(".rodata", b"\x7fELF\2\1" * 100_000)}),
        _tables_that_end_badly,
    ],
)
@pytest.mark.usefixtures("small_allowance")
def test_one_file_has_one_allowance(make):
    with pytest.raises(hsamd.InputError, match="the limit for its size"):
        list(hsamd.scan(make()))


@pytest.mark.usefixtures("small_allowance")
def test_entries_may_share_a_payload_and_each_file_starts_afresh():
    assert len(list(hsamd.scan([bundle_sharing(compiled(), 100)] * 5))) == 500


def test_a_zip_member_is_unpacked_no_further_than_it_claims():
    archive = bytearray(zipped({"k": compiled() + bytes(40 << 20)}, zipfile.ZIP_BZIP2))
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, len(compiled()))
    tracemalloc.start()
    try:
        with pytest.raises(hsamd.InputError, match="checksum"):
            list(hsamd.scan(archive))
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("make", [compiled, hip])
@pytest.mark.parametrize("kind", [records.SHT_PROGBITS, records.SHT_NOTE, records.SHT_SYMTAB, records.SHT_RELA])
def test_sections_that_cover_the_same_bytes(make, kind):
    with pytest.raises(hsamd.InputError, match="sections overlap"):
        hsamd.dump(with_more_sections(make(), kind, bytes(24_000), 100))


def test_segments_that_cover_the_same_bytes():
    data = bytearray(compiled() + records.SEGMENT.pack(records.PT_NOTE, 0, 0, 0, 0, len(compiled()), 0, 4) * 100)
    header = Elf(memoryview(compiled())).header._replace(phoff=len(compiled()), phnum=100, shoff=0, shnum=0)
    records.HEADER.pack_into(data, 0, *header)
    with pytest.raises(hsamd.InputError, match="segments overlap"):
        hsamd.dump(data)


def test_many_sections_are_read_up_to_the_limit():
    assert hsamd.dump(with_more_sections(compiled(), records.SHT_NULL, b"", 70_000)) == hsamd.dump(compiled())
    with pytest.raises(hsamd.InputError, match="section headers; the limit is"):
        hsamd.dump(with_more_sections(compiled(), records.SHT_NULL, b"", 1 << 19))


def test_symbols_that_share_one_long_name():
    without_symbols = compiled().replace(struct.pack("<IQQ", records.SHT_SYMTAB, 0, 0), bytes(20))
    data = with_more_sections(without_symbols, records.SHT_STRTAB, b"k" * 50_000 + b"\0")
    symbols = b"".join(records.SYMBOL.pack(offset, records.STT_OBJECT, 0, 1, 0, 64) for offset in range(1000))
    data = with_more_sections(data, records.SHT_SYMTAB, symbols, link=len(Elf(memoryview(data)).sections) - 1)
    with pytest.raises(hsamd.InputError, match="names come to more than"):
        list(hsamd.descriptors(data))


def test_a_kpack_reference_leads_only_into_folders_named_for_a_gpu():
    saved("gfx906/x.kpack", kpack({"x.so#0": {"gfx906": compiled()}}))
    saved("other/x.kpack", "not to be read")
    (verdict,) = hsamd.check_gpu(saved("x.so", split_library("x.so", ["@GFXARCH@/x.kpack"] * 1000)), "gfx906")
    assert verdict.fits


@pytest.mark.slow
def test_empty_notes_are_stepped_over_and_others_counted():
    note = records.NOTE.pack(0, 0, 1)
    assert len(read_notes(memoryview(bytes(12_000) + note + bytes(5)))) == 1
    with pytest.raises(hsamd.InputError, match="more than 131072 notes"):
        read_notes(memoryview(note * 140_000))
