"""TOSA graphs with NumPy's results: edge cases of f32, i32 and i1, and three models. Each fills a `GraphWriter`."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.graphs import GraphWriter

CASES = {}
EDGES = np.array([0, 1, -1, 2, -7, 65535, -65536, 123456789, -987654321, 2**31 - 1, -(2**31)], np.int32)
_random = np.random.default_rng


def case(fill):
    def build():
        graph = GraphWriter()
        with np.errstate(all="ignore"):
            fill(graph)
        return graph

    CASES[fill.__name__] = build
    return fill


def floats(*shape, seed=0):
    return _random([seed, *shape]).normal(size=shape).astype(np.float32)


def integers(*shape):
    return _random(shape).integers(-4, 5, shape, np.int32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x.astype(float)))


def dense_array(name, values):
    return f"{name} = array<i64: {', '.join(map(str, values))}>"


@case
def float_functions(g):
    x = g.input(np.append(floats(70) * 2, np.float32([0, 0.5, -1.5])))
    same = {name: getattr(np, name) for name in ("abs", "ceil", "floor", "exp", "log", "sin", "cos", "tanh")}
    others = {
        "erf": np.vectorize(math.erf),
        "rsqrt": lambda x: x**-0.5,
        "reciprocal": np.reciprocal,
        "identity": np.copy,
    }
    for name, function in (same | others).items():
        g.output(name, [x], function(x.array))
    g.output("negate", [x, g.zero(), g.zero()], -x.array)
    far = np.float32([-np.inf, -200, -3, 0, 2, 200, np.inf, np.nan])
    for name, function in {"sigmoid": sigmoid, "tanh": np.tanh, "erf": others["erf"]}.items():
        g.output(name, [far], function(far))


@case
def broadcasting(g):
    for a, b in [(floats(2, 1, 5), floats(1, 3, 5)), (EDGES[:, None], EDGES[None, :]), (floats(), floats(seed=1))]:
        x, y = g.input(a), g.input(b)
        functions = {"add": np.add, "sub": np.subtract, "maximum": np.maximum, "minimum": np.minimum}
        for name, function in (functions | {n: getattr(np, n) for n in ("equal", "greater", "greater_equal")}).items():
            g.output(name, [x, y], function(a, b))
        g.output("mul", [x, y, g.zero(np.int8)], a * b)
        g.output("select", [g.op("greater", [y, x], b > a), x, y], np.where(b > a, a, b))
    base, exponent = np.float32([[0.5], [1], [2.5], [-2]]), np.float32([[-2, 0, 0.5, 3]])
    g.output("pow", [base, exponent], base**exponent)


@case
def integer_arithmetic(g):
    a, amounts = EDGES[:, None], np.int32([[0, 1, 2, 15, 31]])
    x, y, by, wide = g.input(a), g.input(a.T), g.input(amounts), a.astype(np.int64)
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        g.output(name, [x, y], getattr(np, name)(a, a.T))
    g.output("bitwise_not", [x], ~a)
    g.output("abs", [x], abs(a))
    g.output("negate", [x, g.zero(np.int32), g.zero(np.int32)], -a)
    g.output("clz", [x], [[32 - int(one).bit_length()] for one in EDGES.view(np.uint32)])
    g.output("intdiv", [x, np.int32([[1, 2, -3]])], np.trunc(a / [[1, 2, -3]]).astype(int))
    g.output("logical_left_shift", [x, by], wide << amounts)
    g.output("logical_right_shift", [x, by], (wide & 0xFFFFFFFF) >> amounts)
    g.output("arithmetic_right_shift", [x, by], a >> amounts, "round = false")
    g.output("arithmetic_right_shift", [x, by], (wide + (np.int64(1) << amounts >> 1)) >> amounts, "round = true")
    for shift in (1, 7, 31, 32, 33, 63):
        product = (a.astype(object) * a.T.astype(object) + (1 << shift - 1)) >> shift
        g.output("mul", [x, y, g.constant(np.int8([shift]))], product.astype(np.int64))


@case
def logic_and_casts(g):
    a, b = np.array([[True], [False]]), np.array([[True, False, True]])
    for name in ("logical_and", "logical_or", "logical_xor"):
        g.output(name, [a, b], getattr(np, name)(a, b))
    g.output("logical_not", [b], ~b)
    g.output("cast", [b], b.astype(int))
    g.output("cast", [EDGES], EDGES != 0)
    g.output("cast", [EDGES], EDGES.astype(float))
    x = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, 2.7, 2147483520, 2**31, 1e20, -1e20, np.inf, -np.inf])
    g.output("cast", [x], np.clip(np.rint(x.astype(float)), -(2**31), 2**31 - 1).astype(np.int64))


@case
def nan_modes(g):
    nan = np.nan
    a = np.float32([[1, nan, 3, nan], [nan, -2, 5, 5], [nan] * 4, [-np.inf] * 4])
    x, y, image = g.input(a), g.input(a.T), a.reshape(1, 4, 4, 1)
    modes = {"PROPAGATE": (np.maximum, np.minimum, [1, 0, 0, 0]), "IGNORE": (np.fmax, np.fmin, [2, 2, 0, 0])}
    for mode, (larger, smaller, places) in modes.items():
        mode = f"nan_mode = {mode}"
        g.output("maximum", [x, y], larger(a, a.T), mode)
        g.output("minimum", [x, y], smaller(a, a.T), mode)
        g.output("clamp", [x], smaller(larger(a, -1), 4), f"min_val = -1.0 : f32, max_val = 4.0 : f32, {mode}")
        g.output("reduce_max", [x], larger.reduce(a, 1, keepdims=True), f"axis = 1 : i32, {mode}")
        g.output("reduce_min", [x], smaller.reduce(a, 1, keepdims=True), f"axis = 1 : i32, {mode}")
        g.output("argmax", [x], places, f"axis = 1 : i32, {mode}")
        window = f"kernel = array<i64: 1, 2>, {geometry((0,) * 4, (1, 2))}, {mode}"
        g.output("max_pool2d", [image], larger(image[:, :, ::2], image[:, :, 1::2]), window)


@case
def reductions(g):
    numbers = {"reduce_sum": np.sum, "reduce_max": np.max, "reduce_min": np.min}
    for a, functions in [
        (floats(3, 1, 5), numbers | {"reduce_product": np.prod}),
        (integers(3, 1, 5), numbers),
        (integers(3, 1, 5) > -3, {"reduce_all": np.all, "reduce_any": np.any}),
    ]:
        for axis in range(3):
            for name, function in functions.items():
                g.output(name, [a], function(a, axis, keepdims=True), f"axis = {axis} : i32")
    for a, axis in [(np.round(floats(3, 6, 4)), 1), (floats(9), 0)]:
        g.output("argmax", [a], a.argmax(axis), f"axis = {axis} : i32")
    long = integers(100_003)
    g.output("reduce_sum", [long], long.sum(keepdims=True), "axis = 0 : i32")


@case
def movement(g):
    for a in (floats(2, 3, 4), integers(2, 3, 4), integers(2, 3, 4) > 0):
        x, filler = g.input(a), np.array([3]).astype(a.dtype)
        g.output("reshape", [x, g.shape(6, -1)], a.reshape(6, 4))
        g.output("transpose", [x], a.transpose(2, 0, 1), "perms = array<i32: 2, 0, 1>")
        g.output("slice", [x, g.shape(1, 0, 1), g.shape(1, 3, 2)], a[1:, :, 1:3])
        g.output("reverse", [x], a[:, ::-1], "axis = 1 : i32")
        g.output("tile", [x, g.shape(2, 1, 3)], np.tile(a, (2, 1, 3)))
        g.output("concat", [x, a[:, 1:2], x], np.concatenate([a, a[:, 1:2], a], 1), "axis = 1 : i32")
        padded = np.pad(a, [(0, 1), (2, 0), (1, 1)], constant_values=filler[0])
        g.output("pad", [x, g.shape(0, 1, 2, 0, 1, 1), g.constant(filler)], padded)
    values, indexes = floats(2, 4, 3), np.int32([[3, 0], [1, 1]])
    g.output("gather", [values, indexes], np.take_along_axis(values, indexes[..., None], 1))


def geometry(pad, stride):
    return f"{dense_array('pad', pad)}, {dense_array('stride', stride)}"


def windows(image, kernel, pad, stride, dilation=(1, 1), filler=0):
    """Indexed by batch, row, column, channel, and row and column in the window."""
    padded = np.pad(image.astype(float), [(0, 0), pad[:2], pad[2:], (0, 0)], constant_values=filler)
    reach = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    return sliding_window_view(padded, reach, (1, 2))[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def convolve(g, name, x, weights, bias, pad, stride=(1, 1), dilation=(1, 1)):
    if name == "conv2d":
        sums = np.einsum("nyxchw,ohwc->nyxo", windows(x.array, weights.shape[1:3], pad, stride, dilation), weights)
    else:
        sums = np.einsum("nyxchw,hwcm->nyxcm", windows(x.array, weights.shape[:2], pad, stride, dilation), weights)
    attributes = f"acc_type = f32, {geometry(pad, stride)}, {dense_array('dilation', dilation)}"
    operands = [x, g.constant(weights), g.constant(bias), g.zero(), g.zero()]
    return g.op(name, operands, sums.reshape(*sums.shape[:3], -1) + bias, attributes)


def pool(g, name, x, kernel, pad, stride):
    seen = windows(x.array, kernel, pad, stride, filler=np.nan)
    attributes = f"{dense_array('kernel', kernel)}, {geometry(pad, stride)}"
    if name == "max_pool2d":
        return g.op(name, [x], np.nanmax(seen, (4, 5)), attributes)
    return g.op(name, [x, g.zero(), g.zero()], np.nanmean(seen, (4, 5)), f"acc_type = f32, {attributes}")


def matmul(g, x, y):
    return g.op("matmul", [x, y, g.zero(), g.zero()], x.array @ y.array)


def relu(g, x):
    return g.op("clamp", [x], np.maximum(x.array, 0), "min_val = 0.0 : f32, max_val = 0x7F800000 : f32")


def layer(g, x, width):
    product, bias = matmul(g, x, g.constant(floats(1, x.array.shape[2], width) / 3)), floats(1, 1, width)
    return g.op("add", [product, g.constant(bias)], product.array + bias)


def softmax(g, x):
    top = g.op("reduce_max", [x], x.array.max(2, keepdims=True), "axis = 2 : i32")
    shifted = g.op("sub", [x, top], x.array - top.array)
    powers = g.op("exp", [shifted], np.exp(shifted.array))
    total = g.op("reduce_sum", [powers], powers.array.sum(2, keepdims=True), "axis = 2 : i32")
    inverse = g.op("reciprocal", [total], 1 / total.array)
    return g.op("mul", [powers, inverse, g.zero(np.int8)], powers.array * inverse.array)


@case
def sliding_windows(g):
    x = g.input(floats(2, 7, 6, 3))
    for name, weights, bias in [("conv2d", floats(4, 3, 2, 3), 4), ("depthwise_conv2d", floats(3, 2, 3, 2), 6)]:
        g.outputs.append(convolve(g, name, x, weights, floats(bias), (2, 0, 0, 1), (2, 1), (1, 2)))
        g.outputs.append(convolve(g, name, x, weights, floats(1), (0, 0, 0, 0), (1, 2), (2, 1)))
    g.outputs += [pool(g, name, x, (3, 2), (2, 0, 1, 1), (2, 3)) for name in ("avg_pool2d", "max_pool2d")]


@case
def mlp(g):
    hidden = relu(g, layer(g, relu(g, layer(g, g.input(floats(1, 5, 12)), 20)), 9))
    g.outputs.append(softmax(g, layer(g, hidden, 4)))


@case
def cnn(g):
    x = relu(g, convolve(g, "conv2d", g.input(floats(2, 8, 8, 3)), floats(4, 3, 3, 3) / 4, floats(4), (1,) * 4))
    x = pool(g, "max_pool2d", x, (2, 2), (0,) * 4, (2, 2))
    x = relu(g, convolve(g, "depthwise_conv2d", x, floats(3, 3, 4, 2) / 3, floats(8), (1,) * 4))
    x = pool(g, "avg_pool2d", x, (2, 2), (0,) * 4, (2, 2))
    scores = layer(g, g.op("reshape", [x, g.shape(1, 2, 32)], x.array.reshape(1, 2, 32)), 10)
    g.outputs += [scores, g.op("argmax", [scores], scores.array.argmax(2), "axis = 2 : i32")]


@case
def attention(g):
    x = g.input(floats(1, 6, 8))

    def transposed(value, *order):
        return g.op("transpose", [value], value.array.transpose(order), f"perms = array<i32: {str(order)[1:-1]}>")

    def heads(seed, *order):
        projected = matmul(g, x, g.constant(floats(1, 8, 8, seed=seed) / 3))
        return transposed(g.op("reshape", [projected, g.shape(6, 2, 4)], projected.array.reshape(6, 2, 4)), *order)

    scores, mask = matmul(g, heads(1, 1, 0, 2), heads(2, 1, 2, 0)), np.tri(6, dtype=bool)[None]
    scores = g.op("mul", [scores, g.constant(np.float32([[[0.5]]])), g.zero(np.int8)], scores.array / 2)
    never = g.constant(np.float32([[[-np.inf]]]))
    scores = g.op("select", [g.constant(mask), scores, never], np.where(mask, scores.array, -np.inf))
    mixed = transposed(matmul(g, softmax(g, scores), heads(3, 1, 0, 2)), 1, 0, 2)
    merged = g.op("reshape", [mixed, g.shape(1, 6, 8)], mixed.array.reshape(1, 6, 8))
    g.output("add", [merged, x], merged.array + x.array)
