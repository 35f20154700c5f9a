"""The types that C, OpenCL C and HIP have names for, as clang lays them out for AMD GPUs."""

from functools import cache

from hsamd.lowering.signature.extents import Extent, naturally_aligned

_IMAGE_SHAPES = "1d 1d_array 1d_buffer 2d 2d_array 2d_depth 2d_array_depth 2d_msaa 2d_array_msaa 2d_msaa_depth"
HANDLE_KINDS = {
    **{f"image{shape}_t": "image" for shape in [*_IMAGE_SHAPES.split(), "2d_array_msaa_depth", "3d"]},
    "sampler_t": "sampler",
    "queue_t": "queue",
}
"""The value kind of each OpenCL type that stands for an object of the runtime."""

_VECTOR_ELEMENTS = {
    1: "char uchar",
    2: "short ushort half",
    4: "int uint float",
    8: "long ulong longlong ulonglong double",
}
_OTHER_SCALARS = {
    1: "bool _Bool int8_t uint8_t",
    2: "int16_t uint16_t _Float16 __fp16 __half __bf16 __hip_bfloat16 hip_bfloat16",
    4: "int32_t uint32_t __half2 __hip_bfloat162",
    8: "int64_t uint64_t size_t ssize_t ptrdiff_t intptr_t uintptr_t",
}


def _sizes(names_by_size: dict[int, str]) -> dict[str, int]:
    return {name: size for size, names in names_by_size.items() for name in names.split()}


OPENCL_TYPES = {
    **{name: Extent(size, size) for name, size in (_sizes(_VECTOR_ELEMENTS) | _sizes(_OTHER_SCALARS)).items()},
    **{
        f"{name}{count}": naturally_aligned(size * count)
        for name, size in _sizes(_VECTOR_ELEMENTS).items()
        for count in (1, 2, 3, 4, 8, 16)
    },
    "dim3": Extent(12, 4),
}

HIP_TYPES = OPENCL_TYPES | {f"{name}3": Extent(3 * size, size) for name, size in _sizes(_VECTOR_ELEMENTS).items()}
"""HIP does not pad a vector of three to four."""


def built_in_types(language: str | None) -> dict[str, Extent]:
    return HIP_TYPES if language == "HIP" else OPENCL_TYPES


@cache
def pointer_extent(address_space: str) -> Extent:
    return naturally_aligned(4 if address_space in ("local", "private", "region") else 8)
