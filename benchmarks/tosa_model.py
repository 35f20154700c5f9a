"""A deep model in MLIR text, as a framework exports it: residual convolutions and attention, of many widths."""

import random
from math import prod
from typing import NamedTuple


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    type: str


def _tensor_type(shape: tuple[int, ...], element: str = "f32") -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


class _Model:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.chance = random.Random(0)
        self.zero, self.shift = self.constant("0.000000e+00", (1,)), self.constant("0", (1,), "i8")

    def define(self, text: str, shape: tuple[int, ...], of: str) -> Tensor:
        name = f"%{len(self.lines)}"
        self.lines.append(f"  {name} = {text} -> {of}")
        return Tensor(name, shape, of)

    def constant(self, literal: str, shape: tuple[int, ...], element: str = "f32") -> Tensor:
        of = _tensor_type(shape, element)
        return self.define(f'"tosa.const"() <{{values = dense<{literal}> : {of}}}> : ()', shape, of)

    def weights(self, *shape: int) -> Tensor:
        return self.constant(f'"0x{self.chance.randbytes(4 * prod(shape)).hex().upper()}"', shape)

    def apply(self, name: str, *operands: Tensor, attributes: str = "", shape: tuple[int, ...] = ()) -> Tensor:
        names, types = ", ".join(one.name for one in operands), ", ".join(one.type for one in operands)
        shape, attributes = shape or operands[0].shape, attributes and f" {{{attributes}}}"
        return self.define(f"tosa.{name} {names}{attributes} : ({types})", shape, _tensor_type(shape))

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        text = f"tosa.const_shape {{values = dense<{list(shape)}> : tensor<{len(shape)}xindex>}} : ()"
        return self.apply("reshape", x, self.define(text, (), f"!tosa.shape<{len(shape)}>"), shape=shape)

    def convolution(self, x: Tensor, channels: int, size: int) -> Tensor:
        """With batch normalisation and ReLU6."""
        pad = ", ".join([str(size // 2)] * 4)
        window = f"acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: {pad}>, stride = array<i64: 1, 1>"
        operands = x, self.weights(channels, size, size, x.shape[3]), self.weights(channels), self.zero, self.zero
        x = self.apply("conv2d", *operands, attributes=window, shape=(*x.shape[:3], channels))
        x = self.apply("mul", x, self.weights(1, 1, 1, channels), self.shift)
        x = self.apply("add", x, self.weights(1, 1, 1, channels))
        return self.apply("clamp", x, attributes="max_val = 6.000000e+00 : f32, min_val = 0.000000e+00 : f32")

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self.apply("matmul", a, b, self.zero, self.zero, shape=(*a.shape[:2], b.shape[2]))

    def softmax(self, x: Tensor) -> Tensor:
        along = {"attributes": "axis = 2 : i32", "shape": (*x.shape[:2], 1)}
        powers = self.apply("exp", self.apply("sub", x, self.apply("reduce_max", x, **along)))
        return self.apply(
            "mul", powers, self.apply("reciprocal", self.apply("reduce_sum", powers, **along)), self.shift
        )

    def attention(self, image: Tensor) -> Tensor:
        _, height, width, channels = image.shape
        x, inner = self.reshape(image, 1, height * width, channels), self.width()
        query, key, value = (self.matmul(x, self.weights(1, channels, size)) for size in (inner, inner, channels))
        key = self.apply("transpose", key, attributes="perms = array<i32: 0, 2, 1>", shape=(1, inner, height * width))
        return self.reshape(self.matmul(self.softmax(self.matmul(query, key)), value), *image.shape)

    def width(self) -> int:
        return self.chance.randrange(4, 20, 2)

    def stage(self, x: Tensor) -> Tensor:
        """Three residual blocks, on an image of a new width and height."""
        height = self.chance.choice([4, 8, 12, 16, 24, 36])
        x = self.convolution(self.reshape(x, 1, height, 576 // height, x.shape[3]), self.width(), 1)
        for _ in range(2):
            x = self.apply("add", x, self.convolution(self.convolution(x, self.width(), 3), x.shape[3], 1))
        return self.apply("add", x, self.attention(x))


def model(operators: int) -> str:
    """With that many operators, constants included, or up to one stage more."""
    built = _Model()
    x = image = Tensor("%image", (1, 24, 24, 3), _tensor_type((1, 24, 24, 3)))
    while len(built.lines) < operators:
        x = built.stage(x)
    heading = f"func.func @main({image.name}: {image.type}) -> {x.type} {{"
    return "\n".join([heading, *built.lines, f"  return {x.name} : {x.type}", "}\n"])
