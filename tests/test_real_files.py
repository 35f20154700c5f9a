"""Shipped libraries and wheels. The counts come from an independent reader."""

from collections import Counter

import pytest

import hsamd
from tests.support import judges
from tests.support.fixtures import real_file


@pytest.mark.parametrize(
    ("name", "code_objects", "kernels"),
    [
        ("rocsparse", 777, 88_137),
        ("rocrand", 7, 560),
        ("aiter", 2613, 2613),
        ("bitsandbytes", 327, 30_763),
        ("bitsandbytes-windows", 153, 14_088),
        ("onnxruntime", 760, 81_688),
    ],
)
def test_counts(name, code_objects, kernels):
    rows = list(hsamd.list_entries(real_file(name)))
    assert (len(rows), sum(row.kernels for row in rows)) == (code_objects, kernels)
    assert len({row.source for row in rows}) == code_objects


def test_bare_objects_in_the_runtimes_data():
    assert Counter(row.version for row in hsamd.list_entries(real_file("hsa-runtime"))) == {4: 26, 1: 3}


@pytest.mark.parametrize("name", ["rocrand", "bitsandbytes-windows"])
def test_dump_equals_readelf(name):
    for code_object in hsamd.scan(real_file(name), target="gfx1030"):
        assert [hsamd.dump(code_object)] == judges.readelf_documents(code_object.to_bytes())


def test_aiter_goes_through_dump_and_embed_unchanged():
    for code_object in hsamd.scan(real_file("aiter")):
        text = hsamd.dump(code_object)
        assert hsamd.embed(code_object, text).to_bytes() == code_object.to_bytes()
        assert hsamd.convert(text, "msgpack") in code_object.to_bytes()
