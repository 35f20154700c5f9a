"""The numbers that a `.tosa` file gives to operators, types and fields, with MLIR's names for them."""

from enum import IntEnum

Graph = IntEnum("Graph", "VERSION REGIONS", start=0)
Version = IntEnum("Version", "MAJOR MINOR", start=0)
Region = IntEnum("Region", "NAME BLOCKS", start=0)
Block = IntEnum("Block", "NAME OPERATORS TENSORS INPUTS OUTPUTS SHAPES", start=0)
Operator = IntEnum("Operator", "OP ATTRIBUTE_TYPE ATTRIBUTE INPUTS OUTPUTS", start=0)
Tensor = IntEnum("Tensor", "NAME SHAPE TYPE DATA IS_VARIABLE IS_UNRANKED VARIABLE_NAME OFFSET SIZE", start=0)
Shape = IntEnum("Shape", "NAME RANK DATA", start=0)


def _from_one(names: str) -> dict[int, str]:
    return dict(enumerate(names.split(), 1))


OPERATORS = _from_one(
    """argmax avg_pool2d conv2d conv3d depthwise_conv2d fft2d matmul max_pool2d rfft2d transpose_conv2d clamp erf
    sigmoid tanh add arithmetic_right_shift bitwise_and bitwise_or bitwise_xor intdiv logical_and logical_left_shift
    logical_right_shift logical_or logical_xor maximum minimum mul pow sub table abs bitwise_not ceil clz cos exp floor
    log logical_not negate reciprocal rsqrt sin select equal greater greater_equal reduce_all reduce_any reduce_max
    reduce_min reduce_product reduce_sum concat pad reshape reverse slice tile transpose gather scatter resize cast
    rescale const identity custom cond_if while_loop variable variable_write variable_read const_shape
    matmul_t_block_scaled cast_from_block_scaled cast_to_block_scaled dim concat_shape add_shape sub_shape mul_shape
    slice_shape exp2_shape log2_ceil_shape log2_floor_shape max_shape min_shape mod_shape div_ceil_shape
    div_floor_shape assert_equal_shape conv2d_block_scaled max_pool2d_adaptive avg_pool2d_adaptive
    reshape_block_scaled row_gather_block_scaled row_gather matmul_t argmin"""
)
"""An operator's table of attributes has the same number."""
ELEMENTS = _from_one(
    "i1 i4 i8 i16 i32 i48 f32 f16 bf16 index f8E4M3FN f8E5M2 f6E2M3FN f6E3M2FN f4E2M1FN f8E8M0FNU i64 !tosa.mxint8"
)
ENUMERATORS = {
    "mode": _from_one("NEAREST_NEIGHBOR BILINEAR"),
    "nan_mode": _from_one("PROPAGATE IGNORE"),
    "rounding_mode": _from_one("SINGLE_ROUND INEXACT_ROUND DOUBLE_ROUND"),
}
ATTRIBUTES = {
    **dict.fromkeys(["argmax", "reduce_max", "reduce_min"], "axis nan_mode"),
    **dict.fromkeys(["concat", "reverse", "reduce_all", "reduce_any", "reduce_product", "reduce_sum"], "axis"),
    **dict.fromkeys(["conv2d", "conv3d", "depthwise_conv2d"], "pad stride dilation local_bound acc_type"),
    **dict.fromkeys(["maximum", "minimum"], "nan_mode"),
    "arithmetic_right_shift": "round",
    "avg_pool2d": "kernel stride pad acc_type",
    "cast": "input_unsigned",
    "clamp": "min_val max_val nan_mode",
    "cond_if": "then_graph else_graph",
    "custom": "operator_name domain_name implementation_attrs",
    "fft2d": "inverse local_bound",
    "max_pool2d": "kernel stride pad nan_mode",
    "rescale": "scale32 rounding_mode per_channel input_unsigned output_unsigned",
    "resize": "mode",
    "rfft2d": "local_bound",
    "transpose": "perms",
    "transpose_conv2d": "out_pad stride local_bound acc_type",
    "while_loop": "cond_graph body_graph",
}
"""In the order of their fields."""
