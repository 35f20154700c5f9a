"""Run this to write the two manual pages that follow from the code. A test keeps them current."""

from enum import Enum
from pathlib import Path

from hsamd import Argument, Kernel, Metadata
from hsamd.cli import COMMANDS, command_parser
from hsamd.schemas.metadata.keys import keys_of

_TYPES = {int: "integer", bool: "boolean", str: "string"}
_ORIGIN = "`tools/write_reference.py` writes this page from"


def keys_page():
    lines = ["# Metadata keys", "", f"{_ORIGIN} the models. A finished note must have the keys in bold."]
    enumerations = {}
    for model in (Metadata, Kernel, Argument):
        lines += [
            "",
            f"## `{model.__name__}`",
            "",
            "| V3 to V6 | V2 | Python | Type | Meaning |",
            "|---|---|---|---|---|",
        ]
        for key in keys_of(model):
            v3 = "" if key.is_v2_only else f"**`{key.alias}`**" if key.required else f"`{key.alias}`"
            v2 = f"`{'/'.join(filter(None, (key.v2_section, key.v2)))}`" if key.v2 else ""
            kind = "list of " * key.is_list + _TYPES.get(key.holds, f"`{key.holds.__name__}`")
            lines.append(f"| {v3} | {v2} | `{key.name}` | {kind} | {key.meaning} |")
            if issubclass(key.holds, Enum):
                enumerations[key.holds.__name__] = ", ".join(f"`{member}`" for member in key.holds)
    lines += ["", "## Enumerations", "", "V2 spells most values in CamelCase.", "", "| Type | Values |", "|---|---|"]
    return "\n".join([*lines, *(f"| `{name}` | {values} |" for name, values in enumerations.items()), ""])


def commands_page():
    lines = ["# Commands", "", f"{_ORIGIN} the commands' own help, which also has examples."]
    lines += [
        "Results go to standard output and all else to standard error. The exit status is 0 for success, 1 if the"
    ]
    lines += ["answer is no, and 2 if hsamd could not do it."]
    for name in COMMANDS:
        parser = command_parser(name)
        lines += ["", f"## `{name}`", "", parser.description.strip(), "", "| Argument | Meaning |", "|---|---|"]
        for action in parser._actions[1:]:
            value = action.metavar or ("\\|".join(map(str, action.choices)) if action.choices else action.dest.upper())
            words = [*action.option_strings[:1], *[value] * (action.nargs != 0)]
            meaning = action.help % {"choices": ", ".join(map(str, action.choices or ()))}
            lines.append(f"| `{' '.join(words)}{'...' * (action.nargs == '+')}` | {meaning} |")
    return "\n".join([*lines, ""])


PAGES = {"keys.md": keys_page, "commands.md": commands_page}

if __name__ == "__main__":
    for file_name, write in PAGES.items():
        (Path(__file__).parents[1] / "docs" / file_name).write_text(write(), encoding="utf-8")
