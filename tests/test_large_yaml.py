"""Large YAML is read one distinct argument list at a time, and checked without the models. Neither changes a result."""

import random
import runpy
import subprocess
import sys

import pytest
import yaml

import hsamd
from hsamd.schemas.encodings import text as text_module
from hsamd.schemas.encodings.text import MetadataText
from tests.support.fixtures import ROOT, saved


def document(kernels=60):
    def arguments(count):
        return [
            {".name": "12", ".offset": 8 * index, ".size": 8, ".type_name": "float*", ".value_kind": "global_buffer"}
            for index in range(count)
        ]

    listed = [{".args": arguments(2 + index % 3), ".name": f"k{index}", ".sgpr_count": 8} for index in range(kernels)]
    return {"amdhsa.kernels": listed, "amdhsa.version": [1, 2]}


TEXT = hsamd.convert(document(), "yaml")


def outcome(text):
    try:
        return MetadataText(text).document
    except hsamd.Error as error:
        return str(error)


def read_whole(text, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(text_module, "read_sharing_lists", lambda *_: None)
        return outcome(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_each_distinct_list_is_parsed_once(newline, monkeypatch):
    sizes, compose = [], text_module.compose
    monkeypatch.setattr(text_module, "compose", lambda text, line: sizes.append(len(text)) or compose(text, line))
    assert outcome(TEXT.replace("\n", newline)) == document()
    assert len(sizes) == 1 + 3 and sum(sizes) < len(TEXT) / 3


def test_lists_at_the_indentation_of_their_key():
    assert outcome(yaml.safe_dump(document())) == document()


LINES = [
    "# note",
    "    # .args:",
    "        .note: |+",
    "    .note: |",
    '    .note: "',
    "    .other:",
    "    .args:",
    "    - 1",
    "     x",
    "      - &shared {.size: 4}",
    "      - *shared",
    "        .size: 1",
    "    .args: argument-list-0",
    "\t",
    "      ---",
    "        .x: 1\u2028    .y: 2",
]


@pytest.mark.parametrize("line", LINES)
def test_an_odd_line_gives_what_reading_the_whole_text_gives(line, monkeypatch):
    lines = TEXT.splitlines()
    for place in random.Random(line).sample(range(2, 60), 12):
        text = "\n".join([*lines[:place], line, *lines[place:], ""])
        assert outcome(text) == read_whole(text, monkeypatch)


def test_a_list_inside_a_string_stays_text():
    quoted = "    .args:\n      - .size: 4\n"
    text = TEXT.replace("amdhsa.version", f"notes: |\n{quoted}amdhsa.version")
    assert outcome(text)["notes"] == ".args:\n  - .size: 4\n"


def test_a_wrong_value_in_a_repeated_list_is_reported_with_its_line():
    lines = TEXT.splitlines()
    place = max(index for index, line in enumerate(lines) if ".size" in line)
    lines[place] = lines[place].replace("8", "-8")
    with pytest.raises(hsamd.MetadataError, match=rf"line {place + 1}: kernel 'k59', argument 3 .*0 or more"):
        hsamd.convert("\n".join(lines), "json")


def test_converting_sound_text_imports_no_models():
    saved("m.yaml", TEXT)
    program = "import hsamd, sys; hsamd.convert('m.yaml', 'json'); print('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b"False"


def test_the_key_table_is_current():
    tool = runpy.run_path(ROOT / "tools" / "write_key_table.py")
    assert tool["TABLE"].read_text() == tool["table"](), "run tools/write_key_table.py"
