import json
import re

import msgpack
import pytest
from hypothesis import given, settings

import hsamd
from hsamd.io.metadata_input import read_input
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import same
from hsamd.schemas.metadata.hidden import SLOTS_V4
from tests.support import judges, strategies
from tests.support.fixtures import COMPILERS, assembly, cli, compiled, saved

quiet = pytest.mark.filterwarnings("ignore::hsamd.Remark")
SMALL = """\
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .args:
      - .name: n
        .size: 4
        .offset: 0
        .value_kind: by_value
"""
ARGUMENT = {".name": "n", ".size": 4, ".offset": 0, ".value_kind": "by_value"}
SMALL_DOCUMENT = {"amdhsa.version": [1, 2], "amdhsa.kernels": [{".name": "k", ".args": [ARGUMENT]}]}


def read(source):
    return read_input(source.encode() if isinstance(source, str) else source).document


@quiet
@pytest.mark.parametrize("encoding", ["yaml", "msgpack", "asm", "v2"])
@given(strategies.documents(strategies.any_values))
@pytest.mark.slow
def test_round_trip(encoding, document):
    assert same(as_v3(read(hsamd.convert(document, encoding))), document)


@given(strategies.documents(strategies.portable_values))
@pytest.mark.slow
def test_round_trip_through_json(document):
    assert same(read(hsamd.convert(document, "json")), document)


@pytest.mark.parametrize("llvm", [14, 16, 19, 22])
@settings(max_examples=60)
@given(strategies.documents(strategies.portable_values, ["by_value", "global_buffer", *SLOTS_V4]))
def test_assembly_gives_our_msgpack_in_every_llvm(llvm, document):
    if llvm < 22:  # They turn every float into nil.
        document = json.loads(json.dumps(document), parse_float=lambda text: 0)
    built = judges.assemble(hsamd.convert(document, "asm"), "gfx906", llvm=llvm)
    assert judges.raw_notes(built) == [hsamd.convert(document, "msgpack")]


@settings(max_examples=60)
@given(strategies.documents(strategies.portable_values))
def test_yaml_equals_readelf_but_for_the_words_that_older_llvms_misread(document):
    (theirs,) = judges.readelf_documents(judges.assemble(hsamd.convert(document, "asm"), "gfx906"))
    untagged = re.sub(
        r"(?m)!str (?=(?:[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|'(?:True|TRUE|False|FALSE)')$)",
        "",
        hsamd.convert(document, "yaml"),
    )
    assert untagged == theirs


@pytest.mark.parametrize(("llvm", "version"), [pair for pair in COMPILERS if pair[1] > 2])
def test_msgpack_is_the_compilers(llvm, version):
    built = compiled(llvm, version)
    assert [hsamd.convert(hsamd.dump(built), "msgpack")] == judges.raw_notes(built)


@quiet
@pytest.mark.parametrize("llvm", [14, 16])
def test_v2_gets_the_offsets_that_v3_has(llvm):
    def layouts(document):
        return [
            [(a[".offset"], a[".size"], a[".value_kind"]) for a in k.get(".args", [])]
            for k in document["amdhsa.kernels"]
        ]

    assert layouts(json.loads(hsamd.convert(compiled(llvm, 2), "json"))) == layouts(judges.note(compiled(llvm, 3)))
    assert judges.note(judges.assemble(hsamd.convert(compiled(llvm, 2), "asm"), "gfx906"))["amdhsa.kernels"]


def test_v2_without_extensions_assembles_in_llvm_14():
    document = judges.note(compiled(14, 3)) | {"amdhsa.printf": ["1:1:4:a;b %d\\n"]}
    source = f".amd_amdgpu_hsa_metadata\n{hsamd.convert(document, 'v2')}.end_amd_amdgpu_hsa_metadata\n"
    built = judges.assemble(source, "gfx906", "--amdhsa-code-object-version=2", llvm=14)
    back = hsamd.load(built).metadata
    assert back.printf == document["amdhsa.printf"]
    assert [a.to_document() for a in back.kernels[0].args] == document["amdhsa.kernels"][0][".args"]


def test_v2_says_what_it_carried_along():
    document = judges.note(compiled(22, 5))
    document["amdhsa.kernels"][1][".args"].append({".offset": 40, ".size": 4, ".value_kind": "hidden_block_count_x"})
    result = cli("convert", saved("m.json", json.dumps(document)), "--to", "v2")
    assert result.out.count("Offset:") == 1
    assert all(word in result.err for word in ("amdhsa.target", "Offset", "HiddenBlockCountX", "LLVM rejects"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        "Metadata of k\n\n" + SMALL,
        "From: the compiler\n---\n" + SMALL + "...\nThat is all: thanks\n",
        "Here:\n```yaml\n" + SMALL + "```\n",
        "%YAML 1.2\n--- # k\n" + SMALL.replace(": 4", ": 0x4  # bytes"),
        re.sub("(?m)^", "    ", SMALL),
        SMALL.replace(".size: 4", '.size: "4"').replace(": n", ": !str n"),
        "{amdhsa.version: [1, 2], amdhsa.kernels: [{.name: k,\n"
        " .args: [{.name: n, .size: 4, .offset: 0, .value_kind: by_value}]}]}",
        SMALL.replace(".size: 4", "<<: {.size: &four 4, .offset: *four}"),
        "s_endpgm\n/* .amdgpu_metadata\n*/\n\t.amdgpu_metadata\n"
        + SMALL.replace(": k", ": k; c // d")
        + "\t.end_amdgpu_metadata\n",
        json.dumps(SMALL_DOCUMENT),
        json.dumps(SMALL_DOCUMENT, indent="\t"),
    ],
)
def test_text_as_people_write_it(text):
    assert same(read(text), SMALL_DOCUMENT)


@pytest.mark.parametrize("name", ["n", "inf", "null", "~", "12", "1e3", "true", "010"])
def test_a_name_is_a_string(name):
    assert hsamd.read_metadata(SMALL.replace(": n\n", f": {name}\n")).kernels[0].args[0].name == name


def test_an_assembly_file_reads_as_the_assembler_reads_it():
    source = assembly().replace("---\n", "---\ncustom: [010, '12', null, 1.5, {a: b}]  // five\n")
    assert [hsamd.convert(source, "msgpack")] == judges.raw_notes(judges.assemble(source, "gfx1100"))


@pytest.mark.parametrize("llvm", [14, 22])
def test_pasted_readelf_output_with_two_notes(llvm):
    built = judges.lld(
        compiled(19, 4, linked=False), compiled(19, 4, source="kernel void more(int n) {}", linked=False)
    )
    pasted = judges.run(f"llvm-readelf-{llvm}", "--notes", "-", input=built)
    assert same(read(pasted), hsamd.load(built).document)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SMALL.replace(": 4", ": four"),
            r"line 6: kernel 'k', argument 0 \('n'\), .size: expected an integer, found 'four'",
        ),
        (
            "# a\n\n" + SMALL.replace("by_value", "byvalue"),
            "line 10: kernel 'k', .* 'byvalue' .did you mean 'by_value'",
        ),
        (
            "Kernels:\n- Name: k\n  CodeProps:\n    NumSGPRs: x\n",
            "line 4: kernel 'k', CodeProps, NumSGPRs: expected an",
        ),
        (json.dumps(SMALL_DOCUMENT, indent=1).replace(": 4", ': "4"'), "line 12: .* expected an integer, found '4'"),
        (SMALL + "        .size: 8\n", "line 9: the key '.size' appears twice"),
        (SMALL.replace("    .args", "\t.args"), "line 4: .*a tab is used for indentation"),
        (SMALL.replace(": k", ": *k"), r"line 3: '\*k' has no anchor"),
        (SMALL + "---\n" + SMALL, "line 10: the metadata of another code object"),
        (json.dumps(SMALL_DOCUMENT) + "\n" + json.dumps(SMALL_DOCUMENT), "line 2: the metadata of another code object"),
        ("\n.amdgpu_metadata\n" + SMALL, "line 2: .amdgpu_metadata has no .end_amdgpu_metadata"),
        (SMALL + "x: " + "[" * 70 + "]" * 70, "nested more than 64"),
        (
            SMALL + "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "aliases expand",
        ),
        (SMALL + "...\ncustom.x: 1\n", "line 10: 'custom.x' stands after"),
        (
            ".macro m name\n.amdgpu_metadata\n" + SMALL.replace(": k", ": \\name") + ".end_amdgpu_metadata",
            "line 5: .*macro",
        ),
        ("hello: world\n", "holds no AMDGPU metadata"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_error_names_the_file_line_kernel_and_key(text, message):
    with pytest.raises(hsamd.Error, match=f"^m.yaml: .*{message}"):
        hsamd.convert(saved("m.yaml", text), "json")


@pytest.mark.slow
def test_msgpack_through_pipes():
    packed = cli("convert", "-", "--to", "msgpack", input=SMALL).stdout
    assert msgpack.unpackb(packed) == SMALL_DOCUMENT
    assert json.loads(cli("convert", "-", "--to", "json", input=packed).out) == SMALL_DOCUMENT
    assert "cut short" in cli("convert", "-", "--to", "json", input=packed[:-30], status=2).err


def test_a_note_past_the_limit_is_refused():
    count = 3_000_001
    note = b"\x81\xaeamdhsa.kernels\xdd" + count.to_bytes(4) + b"\x80" * count
    with pytest.raises(hsamd.MetadataError, match="more than 3,000,000 maps and lists"):
        hsamd.convert(note, "json")


def test_one_line_of_text_is_not_silently_taken_for_a_missing_file():
    with pytest.raises(hsamd.InputError, match="only if it has a line break"):
        hsamd.convert("{amdhsa.kernels: []}", "json")


def test_what_llvm_readobj_prints_is_read():
    printed = judges.run("llvm-readobj-22", "--notes", saved("k.co", compiled()))
    assert hsamd.convert(printed, "msgpack") in compiled()


def test_a_signature_is_pointed_to_generate():
    with pytest.raises(hsamd.MetadataError, match="hsamd generate"):
        hsamd.convert("kernels:\n  - name: k\n", "json")
