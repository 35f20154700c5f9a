"""Each operator in each combination of types, with random shapes, attributes and elements that have a result."""

from dataclasses import dataclass

import numpy as np

from hsamd.lowering.tosa.element_types import element_info
from hsamd.lowering.tosa.validation.operators import operator
from tests.support.tosa_cases import PLAIN_OPERATORS, Case, Tensor, sizes

_COVERED = {"pro_int", "pro_fp", "pro_int|pro_fp", "int16", "int4"}
ROWS = [
    (name, row)
    for name in PLAIN_OPERATORS
    for row, needs in operator(f"tosa.{name}").rows.items()
    if _COVERED.issuperset(needs)
]


@dataclass
class Operand:
    """Its elements lie from `low` to `high`, by default anywhere in an integer type."""

    shape: tuple
    low: float | None = None
    high: float | None = None
    element: str | None = None
    is_constant: bool = False
    array: object = None


class RandomGraph:
    """`folded` has the same elements, as constants in place of the inputs."""

    def __init__(self, seed, rows):
        self.rng = np.random.default_rng(seed)
        self.inputs, self.descriptions = [], []
        self._arguments, self._constants, self._lines, self._results = [], [], [], {}
        for name, row in rows:
            self._add(name, row)

    def _function(self, arguments, *lines):
        types = ", ".join(self._results.values())
        last = f"return {', '.join(self._results)} : {types}"
        return "\n".join([f"func.func @main({', '.join(arguments)}) -> ({types}) {{", *lines, last, "}\n"])

    @property
    def text(self):
        return self._function(self._arguments, *self._lines)

    @property
    def folded(self):
        return self._function([], *self._constants, *self._lines)

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def choice(self, *options):
        return options[self.number(0, len(options) - 1)]

    def _elements(self, operand, element):
        info = element_info(element)
        if operand.array is not None:
            return np.asarray(operand.array).astype(info.dtype).reshape(operand.shape)
        if info.float_format:
            low, high = (-3, 3) if operand.low is None else (operand.low, operand.high)
            return self.rng.uniform(low, high, operand.shape).astype(info.dtype)
        least, most = (0, 1) if element == "i1" else (-(1 << info.bits - 1), (1 << info.bits - 1) - 1)
        low, high = (least, most) if operand.low is None else (max(operand.low, least), min(operand.high, most))
        array = self.rng.integers(low, high + 1, operand.shape)
        return np.where(
            self.rng.random(operand.shape) < 0.15, self.rng.choice([low, high], operand.shape), array
        ).astype(info.dtype)

    def _operand(self, name, operand, element):
        if isinstance(operand, Tensor):
            self._lines.append(f"{name} = {operand.definition()}")
            return operand
        array, of = self._elements(operand, element), Tensor(tuple(operand.shape), element)
        words = np.vectorize(lambda x: f"{x:.9e}" if array.dtype.kind == "f" else str(x).lower())(array)
        literal = str(words.tolist()).replace("'", "")
        definition = f'{name} = "tosa.const"() <{{values = dense<{literal}> : {of}}}> : () -> {of}'
        if operand.is_constant:
            self._lines.append(definition)
        else:
            self._constants.append(definition)
            self._arguments.append(f"{name}: {of}")
            self.inputs.append(array)
        return of

    def _add(self, name, row):
        definition, result = operator(f"tosa.{name}"), f"%r{len(self._results)}"
        types = dict(zip(definition.typed, row, strict=True))
        shape = self.numbers(self.number(1, 4), 2, 4)
        operands, result_shape, attributes = _MAKERS.get(name, _elementwise)(self, name, row, shape)
        fields = [*definition.operands, *definition.operands[-1:] * len(operands)]
        named = {}
        for index, (operand, field) in enumerate(zip(operands, fields, strict=False)):
            value = f"{result}_{index}"
            named[value] = self._operand(value, operand, operand.element or types.get(field.name) or field.elements[0])
        attributes |= {"acc_type": types["acc_type"]} if "acc_type" in types else {}
        spelt = Case(name, {"input": Tensor((), row[0])}, {}).attribute
        self._results[result] = str(Tensor(tuple(result_shape), row[-1]))
        written = ", ".join(f"{key} = {spelt(key, value)}" for key, value in attributes.items())
        self._lines.append(
            f"{result} = tosa.{name} {', '.join(named)} {{{written}}}"
            f" : ({', '.join(map(str, named.values()))}) -> {self._results[result]}"
        )
        self.descriptions.append(self._lines[-1])


def _zero_point(element):
    return Operand((1,), *(() if element == "i8" else (0, 0)), is_constant=True)


def _summand(shape, element):
    """Small enough that no sum overflows."""
    return Operand(shape, *((-(1 << 24), 1 << 24) if element in ("i32", "i48") else ()))


def _elementwise(g, name, row, shape):
    bits, is_float = element_info(row[0]).bits, row[0][0] == "f"
    count = len(operator(f"tosa.{name}").operands)
    operands = [Operand(shape), *(Operand([g.choice(1, size) for size in shape]) for _ in range(count - 1))]
    if name in ("add", "sub", "abs") and not is_float:
        operands = [Operand(one.shape, -(1 << 30), (1 << 30) - 1) for one in operands]
    elif name in ("log", "rsqrt", "pow", "reciprocal"):
        operands[0] = Operand(shape, 0.1, 5)
    elif name == "intdiv":
        operands[1] = Operand(operands[1].shape, *g.choice((1, 1000), (-1000, -2)))
    elif name.endswith("_shift"):
        operands[1] = Operand(operands[1].shape, 0, bits - 1)
    elif name in ("equal", "greater", "greater_equal"):
        operands = [Operand(one.shape, array=g.rng.integers(-2, 3, one.shape)) for one in operands]
    elif name == "clz":
        operands = [Operand(shape, array=g.rng.integers(-(1 << 31), 1 << 31, shape) >> g.rng.integers(32, size=shape))]
    elif name == "cast" and is_float:
        halves = g.rng.integers(-9, 9, shape) / 2
        operands = [Operand(shape, array=np.where(g.rng.random(shape) < 0.5, halves, g.rng.uniform(-6e4, 6e4, shape)))]
    elif name == "cast" and row == ("i32", "f16"):
        operands = [Operand(shape, -60000, 60000)]
    return operands, shape, {"round": g.choice(True, False)} if name == "arithmetic_right_shift" else {}


def _mul(g, name, row, shape):
    shift = g.choice(0, g.number(1, 63)) if row[0] == "i32" else 0
    most = 1 << (30 + shift) // 2
    factors = [Operand(shape, *((-most, most) if row[0] == "i32" and shift else ())) for _ in range(2)]
    return [*factors, Operand((1,), shift, shift, is_constant=True)], shape, {}


def _clamp(g, name, row, shape):
    low, high = sorted(g.numbers(2, *(-2, 2) if row[0][0] == "f" else (-128, 127)))
    return [Operand(shape, *(() if row[0][0] == "f" else (-200, 200)))], shape, {"min_val": low, "max_val": high}


def _table(g, name, row, shape):
    table = Operand((256,) if row[0] == "i8" else (513,), -16000, 16000, is_constant=True)
    return [Operand(shape), table], shape, {}


def _rescale(g, name, row, shape):
    old, new = row[0], row[-1]
    scale32, per_channel = old != "i48" and g.choice(True, True, False), g.choice(True, False)
    unsigned = g.choice("", "input", "output") if {old, new} <= {"i8", "i16"} else ""
    bits, scale_bits = min(element_info(old).bits, 40), 31 if scale32 else 15
    # The value must fit the shift, and the result 32 bits. Some results saturate.
    least = max(bits + scale_bits - min(element_info(new).bits + 1, 29), bits + 2 if scale32 else 2)
    count = (shape[-1] if per_channel else 1,)
    multiplier = Operand(count, 1 << scale_bits - 2, (1 << scale_bits) - 1, f"i{scale_bits + 1}", is_constant=True)
    zero_points = [
        Operand((1,), array=g.choice(0, -32768), is_constant=True)
        if (side, one) == (unsigned, "i16")
        else _zero_point(one)
        for side, one in (("input", old), ("output", new))
    ]
    source = Operand(shape, -(1 << bits - 1), (1 << bits - 1) - 1)
    attributes = {
        "scale32": scale32,
        "rounding_mode": g.choice("SINGLE_ROUND", "DOUBLE_ROUND") if scale32 else "SINGLE_ROUND",
        "per_channel": per_channel,
        "input_unsigned": unsigned == "input",
        "output_unsigned": unsigned == "output",
    }
    return [source, multiplier, Operand(count, least, least + 3, is_constant=True), *zero_points], shape, attributes


def _along_axis(g, name, row, shape):
    axis = g.number(0, len(shape) - 1)
    size = {"argmax": [], "reverse": [shape[axis]], "concat": [3 * shape[axis]]}.get(name, [1])
    operands = [_summand(shape, row[0]) for _ in range(3 if name == "concat" else 1)]
    return operands, [*shape[:axis], *size, *shape[axis + 1 :]], {"axis": axis}


def _movement(g, name, row, shape):
    rank, source = len(shape), Operand(shape)
    if name == "pad":
        padding = g.numbers(2 * rank, 0, 2)
        padded = [size + sum(padding[2 * axis : 2 * axis + 2]) for axis, size in enumerate(shape)]
        return [source, sizes(*padding), Operand((1,), is_constant=True)], padded, {}
    if name == "slice":
        starts, kept = g.numbers(rank, 0, 1), [g.number(1, size - 1) for size in shape]
        return [source, sizes(*starts), sizes(*kept)], kept, {}
    if name == "tile":
        multiples = g.numbers(rank, 1, 3)
        return [source, sizes(*multiples)], np.multiply(shape, multiples).tolist(), {}
    order = g.rng.permutation(rank).tolist()
    moved = [shape[axis] for axis in order]
    return ([source, sizes(*moved)], moved, {}) if name == "reshape" else ([source], moved, {"perms": order})


def _indexed(g, name, row, shape):
    batches, rows, channels = g.numbers(3, 2, 5)
    width = g.number(1, rows)
    indices = Operand((batches, width), array=[g.rng.permutation(rows)[:width] for _ in range(batches)])
    values, picked = (batches, rows, channels), (batches, width, channels)
    if name == "gather":
        return [Operand(values), indices], picked, {}
    return [Operand(values), indices, Operand(picked)], values, {}


def _matmul(g, name, row, shape):
    batches, rows, depth, columns = g.numbers(4, 1, 5)
    operands = [Operand((batches, rows, depth)), Operand((batches, depth, columns))]
    return [*operands, _zero_point(row[0]), _zero_point(row[1])], (batches, rows, columns), {}


def _window(g, name, row, shape):
    rank, (batches, channels, filters) = 3 if name == "conv3d" else 2, g.numbers(3, 1, 3)
    kernel, stride, steps = g.numbers(rank, 1, 3), g.numbers(rank, 1, 3), g.numbers(rank, 4, 5)
    dilation = [1] * rank if "pool" in name or "transpose" in name else g.numbers(rank, 1, 2)
    is_transposed = name == "transpose_conv2d"
    pad = [g.number(-(kernel[side // 2] > 1) * is_transposed, kernel[side // 2] - 1) for side in range(2 * rank)]
    spread = np.multiply(np.subtract(steps, 1), stride) + np.multiply(np.subtract(kernel, 1), dilation) + 1
    margins = np.add(pad[::2], pad[1::2])
    before, after = (steps, (spread + margins).tolist()) if is_transposed else ((spread - margins).tolist(), steps)
    image, attributes = (
        Operand((batches, *before, channels)),
        {"out_pad" if is_transposed else "pad": pad, "stride": stride},
    )
    if "pool" in name:
        zero_points = [_zero_point(row[0]), _zero_point(row[0])] * (name == "avg_pool2d")
        return [image, *zero_points], (batches, *after, channels), attributes | {"kernel": kernel}
    weights = Operand((*kernel, channels, filters) if "depthwise" in name else (filters, *kernel, channels))
    filters *= channels if "depthwise" in name else 1
    operands = [image, weights, _summand((g.choice(1, filters),), row[2]), _zero_point(row[0]), _zero_point(row[1])]
    return operands, (batches, *after, filters), attributes | ({} if is_transposed else {"dilation": dilation})


def _resize(g, name, row, shape):
    image, scale, offsets, borders, after = g.numbers(4, 2, 5), [], [], [], []
    for size in image[1:3]:
        unit = g.number(2, 8)
        step, offset = g.number(1, unit + 2), g.number(-unit, 0)
        reach = (size - 1) * unit - offset
        after.append((reach + unit - 1) // step + 1)
        scale, offsets, borders = [*scale, unit, step], [*offsets, offset], [*borders, (after[-1] - 1) * step - reach]
    is_bilinear = g.choice(True, False) if row[0][0] == "f" else row[0] != row[1]
    operands = [Operand(image), sizes(*scale), sizes(*offsets), sizes(*borders)]
    return operands, (image[0], *after, image[3]), {"mode": "BILINEAR" if is_bilinear else "NEAREST_NEIGHBOR"}


def _negate(g, name, row, shape):
    return [_summand(shape, row[0]), _zero_point(row[0]), _zero_point(row[0])], shape, {}


_MAKERS = {
    **{name: _along_axis for name in PLAIN_OPERATORS if name.startswith("reduce_")},
    **dict.fromkeys(["argmax", "concat", "reverse"], _along_axis),
    **dict.fromkeys(["pad", "reshape", "slice", "tile", "transpose"], _movement),
    **{name: _window for name in PLAIN_OPERATORS if "conv" in name or "pool" in name},
    "gather": _indexed,
    "scatter": _indexed,
    "matmul": _matmul,
    "mul": _mul,
    "clamp": _clamp,
    "table": _table,
    "negate": _negate,
    "rescale": _rescale,
    "resize": _resize,
}
