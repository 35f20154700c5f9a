"""Reading MLIR text."""

import random
import re

import pytest

import hsamd
from hsamd.lowering.tosa.graph import Element, TensorType, UnreadableGraph
from hsamd.lowering.tosa.mlir.parser import parse
from tests.support import judges, tosa_cases
from tests.support.fixtures import EXAMPLES, cli, saved

SPELLINGS = """
!row = tensor<2xf32>
#ones = dense<1.0> : !row
module @model attributes {tf.versions = {producer = 1 : i32}, "tf.odd name" = [unit, "a }" : i8, @a::@"b", - 1.0]} {
  tosa.variable @state = dense<[1.0, 2.0]> : !row
  tosa.variable @"blank" : tensor<f16>
  func.func private @elsewhere(!row, tensor<?x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>) -> !row
  func.func @main(%x: !row {a.b = "x"}, %flag: tensor<i1>) -> (!row {a.b})
      attributes {set = affine_set<(d) : (d >= 0)>} {
    %ones = "tosa.const"() {values = #ones} : () -> !row  // A comment with a } in it.
    %blob = "tosa.const"() <{values = dense_resource<weights> : !row}> : () -> !row
    %cast = tensor.cast %x : !row to tensor<?xf32>
    %size = arith.constant 2 : index
    %copy = linalg.copy
        ins(%x : !row)
        outs(%ones : !row) -> !row
    %low = tosa.clamp %copy {min_val = 0xFF800000 : f32, max_val = 6.0e+00 : f32, nan_mode = IGNORE}
        : (!row) -> !row
    %high = "tosa.maximum"(%low, %blob) <{nan_mode = #tosa<nan_mode<PROPAGATE>>}> : (!row, !row) -> !row loc (#here)
    %old = tosa.variable_read @state : !row
    tosa.variable_write @state, %high : !row
    %chosen = tosa.cond_if %flag : tensor<i1> -> !row {
      tosa.yield %old : !row
    } else {
      tosa.yield %high : !row
    }
    %pair:2 = tosa.while_loop (%a = %chosen, %go = %flag) : (!row, tensor<i1>) -> (!row, tensor<i1>) {
      tosa.yield %go : tensor<i1>
    } do {
    ^bb0(%a: !row, %go: tensor<i1>):
      %stop = tosa.logical_not %go : (tensor<i1>) -> tensor<i1>
      tosa.yield %a, %stop : !row, tensor<i1>
    }
    %p, %q = tosa.custom %pair#0, %pair#1 {operator_name = "a", domain_name = "b", implementation_attrs = "\\22"}
        : (!row, tensor<i1>) -> (!row, !row)
    func.return %q : !row
  }
}
#here = loc(callsite("f"("model.py":1:2) at fused["a", "b"]))
{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } }
#-}
"""


def outline(text):
    """Each TOSA operation with its types, and the operations that give it its operands."""
    return [
        (op.name, [value.producer and value.producer.name for value in op.operands], [v.type for v in op.results])
        for op in parse("graph", text).module.walk()
        if op.name.startswith("tosa.")
    ]


@pytest.mark.parametrize("flags", [[], ["--mlir-print-op-generic"], ["--mlir-print-debuginfo"]], ids=str)
def test_it_reads_the_same_graph_in_each_form(flags):
    printed = judges.run("mlir-opt-22", *flags, input=SPELLINGS).decode()
    assert outline(printed) == outline(SPELLINGS)
    assert hsamd.tosa_validate([printed, SPELLINGS]) == []


def test_what_it_reads():
    graph = parse("graph", SPELLINGS)
    ops = {op.name: op for op in graph.module.walk()}
    assert ops["tosa.clamp"].attributes == {"min_val": float("-inf"), "max_val": 6.0, "nan_mode": "IGNORE"}
    assert ops["tosa.maximum"].attributes == {"nan_mode": "PROPAGATE"}
    assert ops["tosa.custom"].operands == ops["tosa.while_loop"].results
    assert ops["tosa.custom"].results[1].type == TensorType((2,), Element("f32"))
    assert str(graph.locate(ops["tosa.clamp"].offset)) == "graph:17:12"
    assert ops["tosa.const"].attributes["values"].to_bytes() == bytes.fromhex("0000803F00000040")


@pytest.mark.parametrize(
    ("literal", "expected"),
    [("[[1, -2], [0x10, 4]]", [1, -2, 16, 4]), ("7", [7]), ('"0x0100FEFF10000400"', [1, -2, 16, 4]), ("1.5", None)],
)
def test_integers(literal, expected):
    graph = parse("graph", tosa_cases.Tensor((2, 2), "i16", literal).definition())
    assert list(graph.module.walk())[1].attributes["values"].integers() == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("tosa.abs %y : (tensor<f32>) -> tensor<f32>", "2:10: %y is not defined"),
        ("tosa.abs %x : (tensor<i32>) -> tensor<i32>", "2:1: %x is a tensor<f32>, but tosa.abs takes it for"),
        ("%x = tosa.abs %x : (tensor<f32>) -> tensor<f32>", "2:1: %x is defined twice"),
        ("%y:2 = tosa.abs %x : (tensor<f32>) -> tensor<f32>", "2:1: tosa.abs has 1 results, but 2 are named"),
        ("tosa.abs %x : (tensor<f32>) -> tensor<2xfloat>", "2:41: expected a type, found 'float>'"),
        ("tosa.abs %x {a = 1, a = 2} : (tensor<f32>) -> tensor<f32>", "2:13: an attribute is given twice"),
        ("tosa.add %x, %y : (tensor<f32>, tensor<f32>) -> tensor<f32>", "2:14: %y is not defined"),
        ("tosa.add %x, : (tensor<f32>) -> tensor<f32>", "2:14: expected a value, found ':'"),
        ("%y tosa.abs %x : (tensor<f32>) -> tensor<f32>", "2:1: expected a result's name and '='"),
        ("tosa.abs %x {a = " + "[" * 5000, "nested more than 100 deep"),
    ],
)
def test_mistakes(body, expected):
    with pytest.raises(UnreadableGraph, match=re.escape(expected)):
        parse("graph", tosa_cases.function("%x: tensor<f32>", body))


def test_text_that_was_read_before_may_go_on_differently():
    endings = [
        "<{a = 1}>",
        "<{a = 1}> {b = 2}",
        "<{a = 1}> // c\n{b = 3}",
        "{a = 1}",
        "{a = {b = 1}}",
        "{a = {b = 1}, c}",
    ]
    lines = [f'"a.b"() {ending} : () -> ()' for ending in endings]
    together = parse("graph", "\n".join(lines * 2)).module.regions[0][0].ops
    alone = [parse("graph", line).module.regions[0][0].ops[0] for line in lines * 2]
    assert [op.attributes for op in together] == [op.attributes for op in alone]


def test_an_alias_has_one_meaning():
    with pytest.raises(UnreadableGraph, match="2:1: !t is defined twice"):
        parse("graph", "!t = f32\n!t = i32")


def test_comments_between_values():
    text = '%a // , %c\n, %b = "a.b"() : () -> (i1, i1)\n"a.c"(%a // , %c\n,%b, %a) : (i1, i1, i1) -> ()'
    first, second = parse("graph", text).module.regions[0][0].ops
    assert second.operands == [*first.results, first.results[0]]


def test_deep_regions_are_a_finding():
    (finding,) = hsamd.tosa_validate('"a.b"() ({\n' * 5000)
    assert "nested more than" in finding.message


def test_spellings_of_one_type():
    types = ["!quant.uniform<u8:f32, 0.5>", "!quant.uniform<u8:f32,5.0e-01:0>", "!quant.uniform<u8:f32, 0.5:1>"]
    types += ["!tosa.shape<2>", "!tosa<shape<2>>"]
    _, function = parse("graph", f"func.func private @f({', '.join(types)})").module.walk()
    plain, explicit, shifted, shape, verbose = function.attributes["function_type"].inputs
    assert plain == explicit != shifted and plain.name == "ui8" and shape == verbose


def test_absurd_numbers_are_findings():
    vast, long = (10**18,) * 500, "0x" + "F" * 9000
    reshape, mul = tosa_cases.valid("reshape"), tosa_cases.valid("mul")
    assert hsamd.tosa_validate(str(reshape.having(input1=vast)))
    assert hsamd.tosa_validate(str(mul.having(shift={"values": long})), hsamd.ValidationOptions("pro_fp", True))


def test_windows_text():
    text = (EXAMPLES / "mlp.mlir").read_text()
    options = hsamd.ValidationOptions("pro_int")
    expected = hsamd.tosa_validate(text.encode(), options)
    assert expected and hsamd.tosa_validate(text.replace("\n", "\r\n").encode("utf-8-sig"), options) == expected


def damaged(text, chance):
    tokens = re.findall(r"[%@^#!]?[\w.]+|\s+|.", text)
    odd = ["0", "-1", "9" * 30, "?", "*", "[]", "true", '"a"', "f32", "1.5", "dense<>", "!tosa.shape<999999999>", "i0"]
    for _ in range(chance.randint(1, 2)):
        place = chance.randrange(len(tokens))
        tokens[place] = chance.choice(["", chance.choice(tokens), chance.choice(odd)])
    return "".join(tokens)


def test_damage_only_gives_findings():
    chance, options = random.Random(0), hsamd.ValidationOptions("pro_fp", True)
    texts = [SPELLINGS] * 10 + [str(tosa_cases.valid(name)) for name in tosa_cases.PLAIN_OPERATORS]
    errors = []
    findings = [hsamd.tosa_validate(damaged(t, chance).encode(), options, on_error=errors.append) for t in texts * 30]
    assert all("no TOSA operation" in str(error) for error in errors)
    assert {"tosa-syntax", "tosa-signature", "tosa-shape"} <= {finding.rule for found in findings for finding in found}


def test_a_carriage_return_alone_ends_a_line():
    text, options = (EXAMPLES / "mlp.mlir").read_text(), hsamd.ValidationOptions("pro_int")
    findings = hsamd.tosa_validate(text.encode(), options)
    assert findings and hsamd.tosa_validate(text.replace("\n", "\r").encode(), options) == findings


def test_a_file_without_tosa_does_not_pass():
    path = saved("other.mlir", "func.func @f() { return }")
    assert "other.mlir: has no TOSA operation" in cli("tosa-validate", path, EXAMPLES / "mlp.mlir", status=2).err


@pytest.mark.parametrize("text", [b"", b"// nothing\n", b"module {}\n"])
def test_an_empty_file_is_no_valid_graph(text):
    with pytest.raises(hsamd.InputError, match="holds no operation"):
        hsamd.tosa_validate(text)


FOREIGN = {
    "typed attribute": '%y = "a.b"() {place = #my.device<"gpu"> : !my.handle, other = #my.none : i1} : () -> !t',
    "dictionary on several lines": """%y = linalg.generic {
        indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]} ins(%x : !t) outs(%x : !t) {
      ^bb0(%in: f32, %out: f32):
        linalg.yield %in : f32
      } -> !t""",
    "arguments on several lines": """%y = affine.for %i = 0 to 4 iter_args(
        %carried = %x) -> (!t) {
        affine.yield %carried : !t
      }""",
    "name without a dialect": """%w = arith.constant 1 : i32
      %y = builtin.unrealized_conversion_cast %w : i32 to !t
      builtin.module {
        %v = arith.constant 1 : i32
        unrealized_conversion_cast %v : i32 to i64
      }""",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_dialects_are_passed_over(name):
    lines = FOREIGN[name], "%z = tosa.abs %y : (!t) -> !t"
    text = "!t = tensor<4xf32>\n" + tosa_cases.function("%x: !t", *lines)
    assert hsamd.tosa_validate(text) == []
    assert len(hsamd.tosa_validate(text, hsamd.ValidationOptions("pro_int"))) == 1
    judges.run("mlir-opt-22", "--allow-unregistered-dialect", input=text)


def test_tosa_within_another_dialects_region_of_one_line_is_judged():
    text = tosa_cases.function("%x: tensor<f64>", "scf.execute_region { tosa.abs %x : (tensor<f64>) -> tensor<f64> }")
    assert [finding.rule for finding in hsamd.tosa_validate(text)] == ["tosa-type"]


def test_the_custom_form_of_later_mlir():
    clauses = "min_val(0xFF800000 : f32) max_val(6.0 : f32) nan_mode<IGNORE> {a.b}"
    graph = parse(
        "graph", tosa_cases.function("%x: tensor<f32>", f"tosa.clamp %x {clauses} : (tensor<f32>) -> tensor<f32>")
    )
    expected = {"min_val": float("-inf"), "max_val": 6.0, "nan_mode": "IGNORE", "a.b": True}
    assert list(graph.module.walk())[2].attributes == expected
