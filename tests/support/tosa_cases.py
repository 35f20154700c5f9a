"""Small TOSA graphs, generated: a valid one for each operator, and that one changed in every way that could matter."""

from dataclasses import dataclass, replace
from itertools import product

from hsamd.lowering.tosa.validation.operators import operator
from hsamd.lowering.tosa.validation.table import OPERATORS

QUANTISED = "!quant.uniform<i8:f32, 0.5:3>"
ELEMENTS = ["i1", "i4", "i8", "i16", "i32", "i48", "i64", "ui8", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2"]
ELEMENTS += ["f4E2M1FN", QUANTISED]


@dataclass(frozen=True)
class Tensor:
    shape: tuple | None
    element: str = "f32"
    values: object = None
    """Set for a constant. With the element `index`, it is a !tosa.shape."""

    @property
    def tensor(self):
        return f"tensor<{'x'.join([*map(str, ['*'] if self.shape is None else self.shape), self.element])}>"

    def __str__(self):
        return f"!tosa.shape<{self.shape[0]}>" if self.element == "index" else self.tensor

    def definition(self):
        stored = replace(self, element="i8") if self.element == QUANTISED else self
        literal = f"{self.values}.0" if stored.element[0] in "fb" else self.values
        name = "tosa.const_shape" if self.element == "index" else "tosa.const"
        return f'"{name}"() <{{values = dense<{literal}> : {stored.tensor}}}> : () -> {self}'


def sizes(*values):
    return Tensor((len(values),), "index", list(values))


@dataclass(frozen=True)
class Case:
    name: str
    values: dict
    """The operands and then the results, by name. A list's members have a number after a dot."""
    attributes: dict

    def having(self, **changes):
        """An attribute or a value replaced; a tuple is a value's new shape, and a dict has its new fields."""
        values, attributes = dict(self.values), dict(self.attributes)
        for name, new in changes.items():
            if name not in values:
                attributes[name] = new
            elif isinstance(new, Tensor):
                values[name] = new
            else:
                values[name] = replace(values[name], **(new if isinstance(new, dict) else {"shape": new}))
        return Case(self.name, values, attributes)

    def typed(self, row):
        columns = dict(zip(operator(self.name).typed, row, strict=True))
        changes = {name: {"element": columns[base]} for name in self.values if (base := name.split(".")[0]) in columns}
        return self.having(**changes, **({"acc_type": columns["acc_type"]} if "acc_type" in columns else {}))

    def attribute(self, name, value):
        if isinstance(value, list):
            return f"array<{'i32' if name == 'perms' else 'i64'}: {', '.join(map(str, value))}>"
        if name in ("min_val", "max_val"):
            element = self.values["input"].element.replace(QUANTISED, "i8")
            return f"{value}{'.0' * (element[0] in 'fb')} : {element}"
        return f"{value} : i32" if name == "axis" else str(value).lower() if isinstance(value, bool) else value

    def __str__(self):
        result_names = {field.name for field in operator(self.name).results}
        results = [value for name, value in self.values.items() if name.split(".")[0] in result_names]
        operands = {name: value for name, value in self.values.items() if name.split(".")[0] not in result_names}
        arguments = ", ".join(f"%{name}: {value}" for name, value in operands.items() if value.values is None)
        lines = [f"%{name} = {value.definition()}" for name, value in operands.items() if value.values is not None]
        attributes = ", ".join(f"{name} = {self.attribute(name, value)}" for name, value in self.attributes.items())
        lines.append(
            f"{self.name} {', '.join(f'%{name}' for name in operands)} {{{attributes}}}"
            f" : ({', '.join(map(str, operands.values()))}) -> ({', '.join(map(str, results))})"
        )
        return function(arguments, *lines)


def function(arguments, *lines):
    return "\n".join([f"func.func @main({arguments}) {{", *lines, "return", "}", ""])


_IMAGE, _WINDOW = (1, 4, 4, 2), {"pad": [0] * 4, "stride": [1, 1]}
_POOL = {"input": _IMAGE, "output": (1, 3, 3, 2), "kernel": [2, 2], **_WINDOW}
_CONVOLUTION = {"input": _IMAGE, "weight": (2, 2, 2, 2), "bias": (2,), "output": (1, 3, 3, 2)}
_SPECIAL = {
    "argmax": {"output": (3,), "axis": 0},
    "arithmetic_right_shift": {"round": True},
    "avg_pool2d": _POOL,
    "max_pool2d": _POOL,
    "clamp": {"min_val": 0, "max_val": 1},
    "concat": {"output": (4, 3), "axis": 0},
    "conv2d": _CONVOLUTION | _WINDOW | {"dilation": [1, 1]},
    "depthwise_conv2d": _CONVOLUTION | _WINDOW | {"weight": (2, 2, 2, 1), "dilation": [1, 1]},
    "transpose_conv2d": _CONVOLUTION | {"output": (1, 5, 5, 2), "out_pad": [0] * 4, "stride": [1, 1]},
    "conv3d": {"input": (1, 4, 4, 4, 2), "weight": (2,) * 5, "bias": (2,), "output": (1, 3, 3, 3, 2)}
    | {"pad": [0] * 6, "stride": [1] * 3, "dilation": [1] * 3},
    "custom": {"operator_name": '"a"', "domain_name": '"b"', "implementation_attrs": '""'},
    "fft2d": dict.fromkeys(["input_real", "input_imag", "output_real", "output_imag"], (1, 4, 4)) | {"inverse": False},
    "rfft2d": {"input_real": (1, 4, 4), "output_real": (1, 4, 3), "output_imag": (1, 4, 3)},
    "gather": {"values": (2, 4, 3), "indices": (2, 2), "output": (2, 2, 3)},
    "scatter": {"values_in": (2, 4, 3), "indices": (2, 2), "input": (2, 2, 3), "values_out": (2, 4, 3)},
    "matmul": {"a": (1, 2, 3), "b": (1, 3, 4), "output": (1, 2, 4)},
    "mul": {"shift": Tensor((1,), "i8", 0)},
    "pad": {"padding": sizes(1, 0, 0, 2), "output": (3, 5)},
    "rescale": {"multiplier": Tensor((1,), "i16", 1), "shift": Tensor((1,), "i8", 2), "rounding_mode": "SINGLE_ROUND"}
    | dict.fromkeys(["scale32", "per_channel", "input_unsigned", "output_unsigned"], False),
    "reshape": {"shape": sizes(3, 2), "output": (3, 2)},
    "resize": {"input": _IMAGE, "scale": sizes(2, 1, 2, 1), "offset": sizes(0, 0), "border": sizes(0, 0)}
    | {"output": (1, 7, 7, 2), "mode": "BILINEAR"},
    "reverse": {"axis": 0},
    "select": {"input1": Tensor((2, 3), "i1")},
    "slice": {"start": sizes(0, 1), "size": sizes(2, 2), "output": (2, 2)},
    "table": {"table": Tensor((256,), "i8", 0)},
    "tile": {"multiples": sizes(2, 1), "output": (4, 3)},
    "transpose": {"perms": [1, 0], "output": (3, 2)},
    "apply_scale": dict.fromkeys(["value", "multiplier", "output"], Tensor((2, 3), "i32"))
    | {"shift": Tensor((2, 3), "i8"), "rounding_mode": "DOUBLE_ROUND"},
}
_WRITTEN_OUT = ["const", "const_shape", "cond_if", "while_loop", "yield", "variable", "variable_read", "variable_write"]
PLAIN_OPERATORS = [name for name in (name.removeprefix("tosa.") for name in OPERATORS) if name not in _WRITTEN_OUT]


def valid(name):
    definition, values = operator(f"tosa.{name}"), {}
    for field in definition.operands + definition.results:
        for suffix in (".0", ".1") if field.is_list else ("",):
            values[field.name + suffix] = Tensor((1,), values=0) if field.kind == "scalar" else Tensor((2, 3))
    special = {"output": (1, 3), "axis": 0} if name.startswith("reduce_") else _SPECIAL.get(name, {})
    case = Case(f"tosa.{name}", values, {}).having(**special)
    return case.typed(next(iter(definition.rows))) if definition.rows else case


def listed_types():
    """Every row of the table."""
    for name in PLAIN_OPERATORS:
        for row in operator(f"tosa.{name}").rows or [None]:
            case = valid(name).typed(row) if row else valid(name)
            yield case.having(table=(513,)) if name == "table" and row[0] == "i16" else case
    yield from _structures_of_each_type()


def other_types():
    """Every type in each column, and in each set of columns that some row gives the same type."""
    for name in PLAIN_OPERATORS:
        rows = list(operator(f"tosa.{name}").rows)
        changed = {
            tuple(
                element if index == column or (alike and old == row[column]) else old for index, old in enumerate(row)
            )
            for row in rows[:1] + rows[-1:]
            for column, alike, element in product(range(len(row)), (False, True), ELEMENTS)
            if alike or row is rows[0]
        }
        yield from (valid(name).typed(row) for row in sorted(changed))
    yield from (valid("cast").typed(row) for row in product(ELEMENTS, repeat=2))
    yield from (valid("custom").having(**{"input_list.0": {"element": element}}) for element in ELEMENTS)


def _structures_of_each_type():
    for element in ELEMENTS:
        tensor = Tensor((2,), element, 0)
        yield function("", tensor.definition())
        yield from (conditional([tensor]), loop([tensor]))
        if element != QUANTISED:  # mlir-opt crashes on such a variable.
            yield from variables(tensor)


def conditional(tensors, depth=1, condition="tensor<i1>", yielded="%x{level}_{index}"):
    types = ", ".join(map(str, tensors))

    def declared(level):
        return ", ".join([f"%c{level}: {condition}", *(f"%x{level}_{i}: {t}" for i, t in enumerate(tensors))])

    def nest(level):
        if level > depth:
            return ""
        passed = [f"%c{level} = %c{level - 1}", *(f"%x{level}_{i} = %x{level - 1}_{i}" for i in range(len(tensors)))]
        results = ", ".join(yielded.format(level=level, index=index) for index in range(len(tensors)))
        start, end = f"{{\n^bb0({declared(level)}):\n", f"tosa.yield {results} : {types}\n}}"
        heading = f"tosa.cond_if %c{level - 1} ({', '.join(passed)}) : {condition} ({condition}, {types}) -> ({types})"
        return f"{heading} {start}{nest(level + 1)}{end} else {start}{end}\n"

    return function(declared(0), nest(1))


def loop(tensors, condition="%more", yielded="%y"):
    types = ", ".join(map(str, tensors))

    def each(pattern):
        return ", ".join(pattern.format(index, tensor) for index, tensor in enumerate(tensors))

    return function(
        each("%x{0}: {1}") + ", %outer: tensor<i1>",
        f"tosa.while_loop ({each('%y{0} = %x{0}')}) : ({types}) -> ({types}) {{",
        f"%more = {Tensor((), 'i1', 0).definition()}\ntosa.yield {condition} : tensor<i1>",
        f"}} do {{\n^bb0({each('%y{0}: {1}')}):\ntosa.yield {each(yielded + '{0}')} : {types}\n}}",
    )


def variables(tensor, used=None):
    declaration, used = f"tosa.variable @v : {tensor}\n", used or tensor
    yield declaration
    yield declaration + function("", f"tosa.variable_read @v : {used}")
    yield declaration + function(f"%x: {used}", f"tosa.variable_write @v, %x : {used}")


def other_shapes():
    """Each size unknown or wrong, each rank wrong, each constant an argument or changed, each attribute off by one."""
    for case in map(valid, PLAIN_OPERATORS):
        for name, value in case.values.items():
            if value.element == "index":
                yield from (case.having(**{name: sizes(*new)}) for new in _neighbours(value.values))
                continue
            shapes = [None, (1, *value.shape), value.shape[1:]]
            for index, size in enumerate(value.shape):
                shapes += [(*value.shape[:index], new, *value.shape[index + 1 :]) for new in ("?", 1, size + 1)]
            yield from (case.having(**{name: {"shape": shape, "values": None}}) for shape in dict.fromkeys(shapes))
            if value.values is not None:
                yield from (case.having(**{name: {"values": new}}) for new in (None, 1))
        for name, value in case.attributes.items():
            if isinstance(value, list) or type(value) is int:
                for new in _neighbours(value) if isinstance(value, list) else (value - 1, value + 1, value + 2):
                    yield case.having(**{name: new})
            yield replace(case, attributes={key: other for key, other in case.attributes.items() if key != name})


def _neighbours(values):
    yield from (values[1:], [*values, 1])
    for index, step in product(range(len(values)), (-3, -1, 1)):
        yield [*values[:index], values[index] + step, *values[index + 1 :]]


def _widened(case, axis, size):
    """With `size` along one axis of every value of the first one's rank."""
    rank = len(next(iter(case.values.values())).shape)
    shapes = {name: value.shape for name, value in case.values.items() if value.values is None}
    return case.having(
        **{name: (*old[:axis], size, *old[axis + 1 :]) for name, old in shapes.items() if len(old) == rank}
    )


def _of_rank(name, rank):
    case = valid(name)
    extra = rank - 2
    changes = {key: (*value.shape, *[1] * extra) for key, value in case.values.items() if value.values is None}
    fillers = {"padding": [0, 0], "shape": [1], "start": [0], "size": [1], "multiples": [1]}
    changes |= {key: sizes(*case.values[key].values, *fillers[key] * extra) for key in fillers if key in case.values}
    return case.having(**changes, **({"perms": [1, 0, *range(2, rank)]} if name == "transpose" else {}))


def _with_window(name, key, index, value):
    """One entry of a window changed, with sizes to match."""
    case = valid(name)
    count = len(case.attributes["stride"])
    first = 0 if name == "depthwise_conv2d" else 1
    window = {"kernel": [1] * count, "stride": [1] * count, "dilation": [1] * count, "pad": [0] * 2 * count}
    window[key][index] = value
    if "pool" in name and key == "pad":
        window["kernel"][index // 2] = value + 1
    before, after = [], []
    for axis in range(count):
        reach, padding = (window["kernel"][axis] - 1) * window["dilation"][axis], sum(window["pad"][2 * axis :][:2])
        before.append(1 if name == "transpose_conv2d" else reach + 1)
        after.append(reach + padding + 1 if name == "transpose_conv2d" else padding + 1)
    window["out_pad"] = window["pad"]
    changes = {key: window[key] for key in window if key in case.attributes}
    if "weight" in case.values:
        old = case.values["weight"].shape
        changes["weight"] = (*old[:first], *window["kernel"], *old[first + count :])
    return case.having(input=(1, *before, 2), output=(1, *after, 2), **changes)


def limits(over):
    """Graphs that reach each limit of level 8K, or with `over` of 1 just pass it."""
    fixed_rank = [
        name for name in PLAIN_OPERATORS if any(f.kind[0] in "345" for f in operator(f"tosa.{name}").operands)
    ]
    for name in PLAIN_OPERATORS:
        if name not in (*fixed_rank, "custom", "apply_scale"):
            yield _of_rank(name, (3 if name == "pad" else 6) + over)
    for element, width in {"i1": 1, "i4": 1, "i8": 1, "f16": 2, "f32": 4, "i48": 6}.items():
        yield _widened(valid("identity").having(input1=(1,), output=(1,)), 0, (2**31 - 1) // width + over).typed(
            [element] * 2
        )
    for name in ("avg_pool2d", "max_pool2d", "conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d"):
        count = len(valid(name).attributes["stride"])
        keys = {
            "kernel": count,
            "stride": count,
            "pad": 2 * count,
            "dilation": count * ("dilation" in valid(name).attributes),
        }
        for key, length in keys.items():
            limit = 8191 if "pool" in name and key == "pad" else 8192
            yield from (_with_window(name, key, index, limit + over) for index in range(length))
    yield _with_window("conv2d", "kernel", 0, 2).having(dilation=[4096 + over, 1], input=(1, 4097 + over, 1, 2))
    yield from (_widened(valid("fft2d"), axis, 8192 << over) for axis in (1, 2))
    yield _widened(valid("rfft2d"), 1, 8192 << over)
    yield valid("resize").having(scale=sizes(256 + over, 1, 2, 1), output=(1, 769 + 3 * over, 7, 2))
    yield valid("resize").having(scale=sizes(2, 1, 513 + over, 2), input=(1, 4, 1, 2), output=(1, 7, 1, 2))
    many = [Tensor((1,), "i8")] * (64 + over)
    for name, field, rest in (
        ("concat", "input1", {"output": Tensor((len(many),), "i8")}),
        ("custom", "input_list", {}),
        ("custom", "output_list", {}),
    ):
        yield replace(valid(name), values={f"{field}.{index}": tensor for index, tensor in enumerate(many)} | rest)
    yield from (conditional(many[1:]), loop(many), conditional(many[:1], depth=5 + over))
    yield conditional(many[:1], condition=Tensor((1,) * (6 + over), "i1"))
    for tensor in (Tensor((1,) * (6 + over), "i8", 0), Tensor((2**31 - 1 + over,), "i8", 0)):
        yield from (*variables(tensor), function("", tensor.definition()))
    yield from (conditional([tensor]), loop([tensor]))


def conditions():
    """Both sides of what strict alignment adds, and of the rules for variables."""
    for row, shift in product(operator("tosa.mul").rows, (-1, 0, 1, 63, 64)):
        yield valid("mul").typed(row).having(shift={"values": shift})
    for row, length in product(operator("tosa.table").rows, (255, 256, 257, 512, 513, 514)):
        yield valid("table").typed(row).having(table=(length,))
    modes, flags = ("SINGLE_ROUND", "DOUBLE_ROUND", "INEXACT_ROUND"), (False, True)
    for row, mode, wide, before, after in product(operator("tosa.rescale").rows, modes, flags, flags, flags):
        case = valid("rescale").typed(row).having(multiplier={"element": "i32" if wide else "i16"})
        yield case.having(rounding_mode=mode, scale32=wide, input_unsigned=before, output_unsigned=after)
    for point in (0, 1, 32768, -32768):
        yield valid("rescale").typed(["i16"] * 4).having(input_zp={"values": point}, input_unsigned=True)
    for indices in ("[[0, 1], [1, 0]]", "[[0, 1], [2, 2]]", "1", '"0x00000000010000000100000001000000"'):
        yield valid("scatter").having(indices={"values": indices})
    yield from _resizes()
    small, large = Tensor((2,)), Tensor((1,) * 7)
    yield from (
        conditional([small], yielded="%x0_{index}"),
        loop([small], condition="%outer"),
        loop([small], yielded="%x"),
    )
    yield from (conditional([large]), loop([large]), conditional([Tensor(("?",))]), loop([Tensor(None)]))
    for used in (Tensor((3,)), Tensor(("?",)), Tensor((2,), "f16")):
        yield from variables(small, used)
    yield from variables(Tensor(("?", 2)))
    declaration, reading, _ = variables(small)
    yield from (reading.removeprefix(declaration) + declaration, f"module {{ {declaration} }}\n" * 2)
    yield from ("tosa.variable @v = dense<1.0> : tensor<2x2xf32>\n", "tosa.variable @v = dense<1.0> : tensor<f32>\n")
    yield str(valid("mul")).replace('"tosa.const"() <{values', '"arith.constant"() <{value')
    yield function("%x: tensor<2xf32>", "tosa.dim %x {axis = 0 : i32} : (tensor<2xf32>) -> !tosa.shape<1>")


def _resizes():
    def resized(size, numerator, denominator, offset=0, border=0):
        after = ((size - 1) * numerator - offset + border) // denominator + 1
        for order in (1, -1):
            yield valid("resize").having(
                input=(1, *(size, 1)[::order], 1),
                output=(1, *(after, 1)[::order], 1),
                scale=sizes(*(n for pair in ((numerator, denominator), (1, 1))[::order] for n in pair)),
                offset=sizes(*(offset, 0)[::order]),
                border=sizes(*(border, 0)[::order]),
            )

    for over in (0, 1):
        yield from (*resized(16383 + over, 1, 1), *resized(17, 2048 + over, 16), *resized(241, 1, 15 + over))
        yield from (*resized(40, 2, 1, offset=-2 - over), *resized(40, 2, 1, offset=31 + over))
        yield from (*resized(40, 2, 1, border=-32 - over), *resized(40, 2, 1, border=1 + over))
        yield from resized(1, 2, 2, border=over)
