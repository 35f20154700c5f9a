"""Telling the syntax from before TOSA 1.0, in which nearly every operation would be a finding."""

from hsamd.lowering.tosa.graph import Op

_RENAMED = ("tosa.div", "tosa.int_div", "tosa.fully_connected", "tosa.reduce_prod")
_ATTRIBUTES = {
    "tosa.clamp": "min_int",
    "tosa.const": "value",
    "tosa.const_shape": "value",
    "tosa.mul": "shift",
    "tosa.rescale": "double_round",
    "tosa.reshape": "new_shape",
    "tosa.resize": "scale",
    "tosa.slice": "start",
    "tosa.tile": "multiples",
}
_OPERAND_COUNTS = {
    **dict.fromkeys(["tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d", "tosa.transpose_conv2d"], 3),
    **dict.fromkeys(["tosa.avg_pool2d", "tosa.negate"], 1),
    **dict.fromkeys(["tosa.matmul", "tosa.pad", "tosa.transpose"], 2),
}
"""Before zero points became operands, and the permutation an attribute."""


def old_spelling(op: Op) -> str | None:
    """What gives it away, for an operation that does not fit its operator."""
    if op.name in _RENAMED:
        return "its name"
    if _ATTRIBUTES.get(op.name) in op.attributes:
        return f"its attribute {_ATTRIBUTES[op.name]}"
    return "its number of operands" if _OPERAND_COUNTS.get(op.name) == len(op.operands) else None
