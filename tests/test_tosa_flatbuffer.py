"""Reading `.tosa` files: as Arm's tools write them, and as a small writer of our own bends them."""

import struct

import numpy as np
import pytest

import hsamd
from hsamd.codeobj.file_types import FileType, identify
from hsamd.lowering.tosa.reading import read_graph
from hsamd.lowering.tosa.validation.operators import operator
from tests.support import arm_tools, exports, tosa_cases
from tests.support.fixtures import cli, saved
from tests.support.tosa_cases import Tensor

CNN = (exports.FOLDER / "executorch/cnn_int8.tosa").read_bytes()
I4, F32 = 2, 7
ADD, ABS, CONST, COND_IF = 15, 32, 67, 70


def encoded(root):
    """A dict is a table by the numbers of its fields. An object that is listed twice is stored once."""
    data, pending = bytearray(b"\0\0\0\0TOSA"), {id(root): (root, [0])}

    def words(items):
        for item in items:
            if not isinstance(item, int):
                pending.setdefault(id(item), (item, []))[1].append(len(data))
            data.extend(struct.pack("<i", item if isinstance(item, int) else 0))

    while pending:
        item, places = pending.pop(next(iter(pending)))
        if isinstance(item, dict):
            offsets = [4 + 4 * list(item).index(field) if field in item else 0 for field in range(10)]
            data.extend(struct.pack("<12H", 24, 4 + 4 * len(item), *offsets))
        for place in places:
            struct.pack_into("<I", data, place, len(data) - place)
        if isinstance(item, str | bytes):
            words([len(item)])
            data.extend((item.encode() if isinstance(item, str) else item) + bytes(4 - len(item) % 4))
        else:
            words([24, *item.values()] if isinstance(item, dict) else [len(item), *item])
    return bytes(data)


def tensor(name, shape=(2,), element=F32, data=b""):
    return {0: name, 1: list(shape), 2: element, 3: data}


def op(number, inputs, outputs, attributes=None):
    return {0: number, 1: number, 2: attributes or {}, 3: list(inputs), 4: list(outputs)}


def graph(ops, tensors=None, inputs="x", version=(1, 0)):
    block = {1: ops, 2: tensors or [tensor(name) for name in "xyz"], 3: list(inputs), 4: ["z"]}
    return encoded({0: dict(enumerate(version)), 1: [{0: "main", 1: [block]}]})


def outline(source):
    """All that validation and lowering look at, but for the elements of constants."""
    found = []
    for one in read_graph("graph", memoryview(source)).module.walk():
        if one.name.startswith("tosa.") and not one.name.startswith("tosa.const"):
            given = {field.name: one.attributes.get(field.name) for field in operator(one.name).attributes}
            stated = {key: value for key, value in given.items() if value not in (None, False, "PROPAGATE")}
            found.append((one.name, [value.type for value in one.operands + one.results], stated))
    return found


def test_each_operator_is_what_its_text_says():
    changes = {"nan_mode": "IGNORE", "local_bound": True, "inverse": True, "min_val": -3}
    lines = []
    for name in set(tosa_cases.PLAIN_OPERATORS) - {"apply_scale"}:
        case, fields = tosa_cases.valid(name), {field.name for field in operator(f"tosa.{name}").attributes}
        case = case.having(**{key: changes[key] for key in fields & changes.keys()})
        lines.append(str(case).replace("%", f"%{name}_").splitlines())
    arguments = ", ".join(one[0].partition("(")[2].rpartition(")")[0] for one in sorted(lines))
    text = tosa_cases.function(arguments, *(line for one in sorted(lines) for line in one[1:-2]))
    expected = outline(text.encode())
    assert len(expected) == len(lines)
    assert outline(arm_tools.flatbuffer(text)) == expected == outline(arm_tools.printed(text).encode())


@pytest.mark.parametrize("kind", ["conditional", "loop", "variables"])
def test_regions_and_variables(kind):
    of = Tensor((2,))
    texts = {"conditional": tosa_cases.conditional([of], 2), "loop": tosa_cases.loop([of])}
    text = texts.get(kind) or list(tosa_cases.variables(of))[1]
    flatbuffer = arm_tools.flatbuffer(text)
    assert outline(flatbuffer) == outline(text.encode())
    assert hsamd.tosa_validate(flatbuffer) == []
    assert {one.rule for one in hsamd.tosa_validate(flatbuffer, hsamd.ValidationOptions("pro_fp"))} == {"tosa-profile"}


def test_a_finding_names_the_operators_number():
    path = saved("m.tosa", CNN)
    cli("tosa-validate", path, "--profile", "pro_int", "--strict")
    assert (
        "m.tosa:7,,tosa.transpose: i8 needs profile pro_int"
        in cli("tosa-validate", path, "--profile", "pro_fp", "--format", "csv", status=1).out
    )


def test_operators_may_be_in_any_order():
    plan = hsamd.lower_graph(graph([op(ADD, "xy", "z"), op(ABS, "x", "y")])).plan
    assert plan.kernels[0].operators == ("abs", "add")


def test_i4_is_unpacked():
    source = graph([op(CONST, "", "z")], [tensor("z", [3], I4, b"\xe1\x08")], inputs="")
    assert [*hsamd.lower_graph(source).plan.constants.values()] == [np.int8([1, -2, -8]).tobytes()]


def test_weights_may_follow_the_flatbuffer():
    # Each zero is also the upper half of the field before it.
    far = {0: "z", 1: [2], 2: F32, 7: 4096, 5: 0, 8: 8, 4: 0}
    source = graph([op(CONST, "", "z")], [far], inputs="").ljust(4096, b"\0") + struct.pack("<2f", 1, 2)
    assert [*hsamd.lower_graph(source).plan.constants.values()] == [source[4096:]]
    assert "cut short" in hsamd.tosa_validate(source[:-1])[0].message


_LONG, _WEIGHTS, _NAMES = [1] * 2000, bytes(8000), [f"t{index}" for index in range(100)]
DAMAGE = {
    "cut short or damaged": lambda: CNN[: len(CNN) // 2],
    "TOSA 0.80, from before TOSA 1.0": lambda: graph([], version=(0, 80)),
    "it is TOSA 2.0": lambda: graph([], version=(2, 0)),
    "z is no input and no result": lambda: graph([]),
    "w is not defined": lambda: graph([op(ABS, "w", "z")]),
    "x is defined twice": lambda: graph([], [tensor("x"), tensor("x")]),
    "z is computed twice": lambda: graph([op(ABS, "x", "z"), op(ABS, "x", "z")]),
    "is also computed": lambda: graph([op(ABS, "z", "x")]),
    "depends on itself": lambda: graph([op(ABS, "y", "z"), op(ABS, "z", "y")]),
    "z: it has 0 bytes, and a tensor<2xf32> takes 8": lambda: graph([op(CONST, "", "z")]),
    "there is no region 'other'": lambda: graph([op(COND_IF, "x", "z", {0: "other"})]),
    "nested more than 100 deep": lambda: graph([op(COND_IF, "x", "z", {0: "main"})]) + bytes(10_000),
    "more than 8 times its size": lambda: graph([], [tensor(name) | {1: _LONG} for name in _NAMES]),
    "its parts overlap": lambda: graph(
        [op(CONST, "", [name]) for name in _NAMES], [tensor(name, [2000], data=_WEIGHTS) for name in _NAMES], ""
    ),
    "no such operator": lambda: graph([op(250, "x", "z")]),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(message):
    (finding,) = hsamd.tosa_validate(path := saved("m.tosa", DAMAGE[message]()))
    assert finding.source.startswith("m.tosa") and message in finding.message
    with pytest.raises(hsamd.InputError, match=message):
        hsamd.lower_graph(path)


def test_text_is_no_flatbuffer():
    assert identify(b"The TOSA dialect") is FileType.TEXT
