"""Folders laid out as Triton's cache is, with a kernel of our own that uses LDS and states none."""

import json

import hsamd
from tests.support.fixtures import saved

_STORE_TO_LDS, _END = bytes.fromhex("00001ad800000000"), bytes.fromhex("000081bf")


def hsaco(name="matmul", vgprs=8, uses_lds=True):
    signature = hsamd.KernelSignature(name)
    spec = hsamd.KernelSpec(signature, hsamd.Resources(vgprs=vgprs, sgprs=8), _STORE_TO_LDS * uses_lds + _END)
    return hsamd.set_fields(hsamd.emit(spec, "gfx942"), {".max_flat_workgroup_size": 256})


def options(shared, name="matmul", **more):
    target = {"backend": "hip", "arch": "gfx942", "warp_size": 64}
    usual = {"target": target, "num_warps": 4, "waves_per_eu": 0, "num_stages": 2, "kpack": 1, "name": name}
    return json.dumps(usual | {"shared": shared} | more)


def cached(folder, shared, tile=None, vgprs=8, **more):
    saved(f"{folder}/matmul.json", options(shared, **more))
    if tile:
        m, n, k = tile
        dot = f"%d = tt.dot %a, %b, %c : tensor<{m}x{k}xf16> * tensor<{k}x{n}xf16> -> tensor<{m}x{n}xf32>\n"
        saved(f"{folder}/matmul.ttir", dot)
    return saved(f"{folder}/matmul.hsaco", hsaco(vgprs=vgprs))
