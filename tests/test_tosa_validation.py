"""TOSA validation, held to mlir-opt-22 on generated graphs."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import hsamd
from hsamd import ValidationOptions
from hsamd.lowering.tosa.options import EXTENSIONS
from hsamd.lowering.tosa.validation import table
from tests.support import judges, tosa_cases
from tests.support.fixtures import EXAMPLES, ROOT, cli
from tests.support.tosa_cases import Tensor, function, sizes, valid

MLP = EXAMPLES / "mlp.mlir"
SEPARATOR = "// -----\n"


def strict(profile="pro_int,pro_fp", extensions=EXTENSIONS, level="8k"):
    return ValidationOptions(profile, True, level, extensions)


def mlir_opt(texts, *flags):
    """The indices of the graphs that it refuses, and what it prints for each."""
    command = [judges.program("mlir-opt-22"), "--split-input-file", "--mlir-disable-threading", *flags]
    result = subprocess.run(command, input=SEPARATOR.join(texts), capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr[-2000:]
    printed = result.stdout.split(SEPARATOR)
    assert len(printed) == len(texts)
    return {index for index, text in enumerate(printed) if not text.strip()}, printed


@cache
def parsed(generate, *arguments):
    """The texts that mlir-opt parses, and those that it does not."""
    texts = list(dict.fromkeys(map(str, generate(*arguments))))
    refused, _ = mlir_opt(texts)
    return [text for index, text in enumerate(texts) if index not in refused], [texts[index] for index in refused]


def verdicts(texts, options):
    """Whether each is valid. We must agree with mlir-opt on all."""
    target = f"profiles={','.join(options.profile)} level={options.level}"
    target += f" extensions={','.join(options.extensions)}" * bool(options.extensions)
    refused, _ = mlir_opt(texts, f"--tosa-attach-target={target}", "--tosa-validate=strict-op-spec-alignment")
    findings = (hsamd.tosa_validate(text.encode(), options) for text in texts)
    differing = [
        f"{texts[index]}{[finding.message for finding in found]}"
        for index, found in enumerate(findings)
        if bool(found) != (index in refused)
    ]
    assert not differing, f"{len(differing)} of {len(texts)} differ:\n" + "\n\n".join(differing[:20])
    return [index not in refused for index in range(len(texts))]


def messages(case, options=None):
    return [finding.message for finding in hsamd.tosa_validate(str(case), options)]


def test_the_table_is_current():
    judges.program("llvm-tblgen-22")
    if not Path("/usr/lib/llvm-22/include/mlir").exists():
        judges.missing("libmlir-22-dev")
    derived = judges.run(sys.executable, ROOT / "tools" / "derive_tosa_table.py").decode()
    assert derived == Path(table.__file__).read_text()
    assert len(table.OPERATORS.keys() - {"tosa.yield", "tosa.apply_scale"}) == 75


def test_each_operator_has_a_valid_graph():
    assert all(verdicts([str(valid(name)) for name in tosa_cases.PLAIN_OPERATORS], strict()))


@pytest.mark.parametrize(
    "options",
    [
        strict(),
        strict(extensions=()),
        strict("pro_int"),
        strict("pro_fp"),
        # Of any two extensions, one of these has the first without the second.
        strict(extensions="int16,bf16,fft,variable"),
        strict(extensions="int4,bf16,fp8e4m3,controlflow"),
        strict(extensions="int16,fp8e4m3,fp8e5m2"),
    ],
    ids=lambda options: ",".join([*options.profile, *options.extensions[:4]]),
)
def test_each_row_of_types(options):
    assert set(verdicts(parsed(tosa_cases.listed_types)[0], options)) == {True, False}


def test_other_types():
    assert set(verdicts(parsed(tosa_cases.other_types)[0], strict())) == {True, False}


@pytest.mark.parametrize("options", [strict(level="none"), strict(extensions="fft")], ids=["lenient", "8k"])
def test_other_shapes_and_attributes(options):
    assert set(verdicts(parsed(tosa_cases.other_shapes)[0], options)) == {True, False}


def test_both_sides_of_each_limit():
    at, over = (list(map(str, tosa_cases.limits(step))) for step in (0, 1))
    assert all(verdicts(at, strict()))
    assert not any(verdicts(over, strict()))
    assert all(verdicts(over, strict(level="none")))


@pytest.mark.parametrize(
    "options",
    [strict(), strict(level="none", extensions="int16,doubleround,variable,controlflow")],
    ids=["all", "some"],
)
def test_conditions(options):
    assert set(verdicts(parsed(tosa_cases.conditions)[0], options)) == {True, False}


@pytest.mark.parametrize(
    "flags", [[], ["--mlir-print-op-generic", "--mlir-print-debuginfo"]], ids=["custom", "generic"]
)
def test_the_forms_that_mlir_prints(flags):
    texts = [str(valid(name)) for name in tosa_cases.PLAIN_OPERATORS]
    texts += parsed(tosa_cases.limits, 1)[0][-30:] + parsed(tosa_cases.conditions)[0][-90:]
    printed = mlir_opt(texts, *flags)[1]
    assert verdicts(printed, strict()) == verdicts(texts, strict())


def test_most_of_what_mlir_cannot_parse_is_a_finding():
    refused = [text for generate in (tosa_cases.other_shapes, tosa_cases.other_types) for text in parsed(generate)[1]]
    missed = [text for text in refused if not messages(text, strict(level="none"))]
    assert len(missed) < len(refused) / 100, "\n".join(missed)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (valid("reshape").having(shape=sizes(-1, -1)), "only have one negative size"),
        (valid("reshape").having(shape=sizes(-2, 2)), "only have one negative size"),
        (valid("reshape").having(shape=sizes(4, 2), output=("?", 2)), "input1 has 6 elements"),
        (valid("reshape").having(shape=sizes(-1, 7), output=("?", 7)), "input1 has 6 elements"),
        (valid("tile").having(multiples=sizes(0, 1)), "each must be positive"),
        (valid("fft2d").having(**dict.fromkeys(valid("fft2d").values, (1, 4, 6))), "width is 6, but must be a power"),
        (valid("rescale").having(input=(), output=(), per_channel=True), "per_channel needs an input of rank 1"),
        (valid("scatter").having(indices=(2, 5), input=(2, 5, 3)), "has only 4 rows"),
        (valid("scatter").having(values_in=None, values_out=(3, 4, 3)), "the batch sizes differ"),
        (valid("transpose_conv2d").having(out_pad=[-2, 2, 0, 0]), "must take off less than the kernel"),
        (function("", Tensor((2, 1), "index", 1).definition()), "must be a tensor of index, of rank 1"),
        (function("", Tensor(("?",), "i8", 1).definition()), "a constant's sizes must be known"),
        (function("", '"tosa.const"() {values = dense<1> : vector<2xi8>} : () -> tensor<2xi8>'), "must be a tensor"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_mlir_refuses_as_it_loads(case, expected):
    assert mlir_opt([str(case)])[0]
    assert expected in messages(case, strict(level="none"))[0]


@pytest.mark.slow
def test_similar_operations_do_not_share_a_verdict():
    cases = [*tosa_cases.other_shapes(), *tosa_cases.conditions()]
    texts = [f"module {{\n{case}}}\n" for case in cases if "tosa.variable" not in str(case)]
    options = strict(extensions="controlflow")
    alone = {text: messages(text, options) for text in texts}
    texts = [text for text, found in alone.items() if all(message.startswith("tosa.") for message in found)]
    texts.sort(key=lambda text: bool(alone[text]))
    assert messages("".join(texts), options) == [message for text in texts for message in alone[text]]


@pytest.mark.parametrize(
    ("case", "options", "expected"),
    [
        (valid("tanh"), ValidationOptions("bi"), "tosa.tanh: f16 needs profile pro_fp"),
        (valid("abs").typed(["bf16"] * 2), ValidationOptions("mi"), "tosa.abs: bf16 needs extension bf16"),
        (valid("abs").typed(["i64"] * 2), None, "tosa.abs: i64 is from the draft of TOSA 1.1"),
        (valid("abs").typed(["i8"] * 2), None, "no profile or extension takes i8; the nearest is i32, with profile"),
        (valid("mul").having(shift={"values": None}), strict(None, ()), "shift must be a constant, but %shift is not"),
        (
            valid("max_pool2d").having(stride=[8193, 1], input=(1, 2, 4, 2), output=(1, 1, 3, 2)),
            None,
            "tosa.max_pool2d: stride[0] is 8193, above level 8k's MAX_STRIDE of 8192; level none allows it",
        ),
        (function("", "tosa.frobnicate : () -> ()"), None, "TOSA 1.0 has no such operator"),
        (
            function("%x: tensor<2xf32>", "tosa.add %x : (tensor<2xf32>) -> tensor<2xf32>"),
            None,
            "tosa.add: takes 2 operands (input1, input2), but has 1",
        ),
    ],
)
def test_what_a_finding_says(case, options, expected):
    (message,) = messages(case, options)
    assert expected in message


def test_what_is_not_checked_by_default():
    assert not messages(valid("abs").typed(["bf16"] * 2))
    assert not messages(valid("mul").having(shift={"values": None}), ValidationOptions("pro_int"))
    assert not messages(valid("table").having(table=(3,)), ValidationOptions("pro_int"))
    unsigned = valid("rescale").having(input={"element": "ui8"}, input_unsigned=True)
    assert not messages(unsigned) and messages(unsigned, strict())


def test_padding_an_image_is_refused_only_in_following_mlir():
    case = valid("pad").having(input1=(1, 2, 2, 1), padding=sizes(*[1] * 8), output=(3, 4, 4, 3))
    assert verdicts([str(case)], strict()) == [False]
    assert not messages(case, ValidationOptions("pro_int")) and not messages(case, strict(None))


def test_an_operation_gets_all_its_findings():
    case = valid("tanh").having(input=Tensor((1,) * 7), output=Tensor((1,) * 7))
    findings = hsamd.tosa_validate(str(case), ValidationOptions("pro_int"))
    assert [finding.rule for finding in findings] == ["tosa-profile", "tosa-level", "tosa-level"]


def test_options():
    options = ValidationOptions()
    assert (options.profile, options.strict_operation_spec_alignment, options.level) == (None, False, "8k")
    assert options.set_profile("MI").enable_strict_operation_spec_alignment().set_level("none") is options
    assert options.set_extensions(["fft"]) == ValidationOptions("pro_fp", True, "none", "fft") != ValidationOptions()
    for wrong in ({"profile": "mt"}, {"level": "16k"}, {"extensions": "int64"}, {"profile": 3}):
        with pytest.raises(hsamd.InputError, match="choose from"):
            ValidationOptions(**wrong)


def test_arguments_of_the_wrong_type():
    with pytest.raises(hsamd.InputError, match="expected ValidationOptions, found str"):
        hsamd.tosa_validate(MLP, "pro_fp")
    with pytest.raises(hsamd.InputError, match="expected a path or bytes, found NoneType"):
        hsamd.tosa_validate(None)


def test_files_that_cannot_be_parsed_do_not_hide_the_others():
    Path("broken.mlir").write_text("func.func @main() {\n  %0 = \n")
    Path("binary.mlir").write_bytes(b"\x80\xfe\0\1")
    result = cli("tosa-validate", "broken.mlir", "binary.mlir", MLP, "--profile", "bi", "--format", "json", status=1)
    sources = [row["source"] for row in json.loads(result.out)]
    assert sources[:3] == ["broken.mlir:3:1", "binary.mlir:1:1", f"{MLP}:3:11"]


def test_a_missing_file():
    result = cli("tosa-validate", "absent.mlir", MLP, "--profile", "pro_int", status=2)
    assert "absent.mlir" in result.err and "needs profile pro_fp" in result.out
    with pytest.raises(hsamd.InputError):
        hsamd.tosa_validate("absent.mlir")


def test_it_starts_without_heavy_imports():
    program = f"import sys, hsamd.cli; hsamd.cli.main(['tosa-validate', {str(MLP)!r}]); print(*sys.modules)"
    imported = judges.run(sys.executable, "-c", program).decode().split()
    assert not {"numpy", "pydantic", "llvmlite", "dataclasses"} & set(imported)


def test_weights_are_not_decoded():
    assert not messages(function("", Tensor((4,), "i8", '"0xnot even digits"').definition()), strict())


@pytest.mark.parametrize(("low", "is_valid"), [("1.0001", True), ("1.001", False)])
def test_floats_are_compared_as_their_type_holds_them(low, is_valid):
    graph = f"""func.func @f(%x: tensor<2xf16>) -> tensor<2xf16> {{
      %y = tosa.clamp %x {{min_val = {low} : f16, max_val = 1.0 : f16}} : (tensor<2xf16>) -> tensor<2xf16>
      return %y : tensor<2xf16>
    }}"""
    theirs = subprocess.run([judges.program("mlir-opt-22")], input=graph.encode(), capture_output=True)
    assert (not hsamd.tosa_validate(graph)) == (theirs.returncode == 0) == is_valid
