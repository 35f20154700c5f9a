"""What the assembler prints, as one line for each error or warning, at a place in the user's files."""

import re
from typing import NamedTuple

_MESSAGE = re.compile(r"^(?:(.+?):(\d+):(?:\d+:)? )?(error|warning|note|LLVM ERROR): (.*)(?:\n(.*)\n[ \t~]*\^)?", re.M)
_OWN_FILE, _MACRO, _METADATA, _NOWHERE = "<stdin>", "<instantiation>", "YAML", "<unknown>"


class Message(NamedTuple):
    is_error: bool
    place: str
    """Empty, or ready to stand before the text. The file that was assembled is not named."""
    text: str

    def __str__(self) -> str:
        return self.place + self.text


def messages_in(printed: str) -> list[Message]:
    messages: list[Message] = []
    for file, line, kind, text, statement in _MESSAGE.findall(printed):
        is_placed = file not in ("", _MACRO, _METADATA, _NOWHERE)
        place = ("" if file == _OWN_FILE else f"{file}: ") + f"line {line}: " if is_placed else ""
        if kind != "note":
            shown = f", in '{statement.strip()[:120]}'" if statement.strip() else ""
            if text == "invalid HSA metadata":  # That is all that LLVM says of a key that is missing or wrong.
                shown = " in the block that ends here; 'hsamd check' names the key"
            elif text == "invalid character in input" and line == "1" and is_placed and file != _OWN_FILE:
                shown = "; save an included file as UTF-8 without a byte order mark"
            messages.append(Message(kind != "warning", place, text + shown))
        elif messages and not messages[-1].place:  # A macro's body has no lines, so the place is where it is used.
            messages[-1] = messages[-1]._replace(place=place)
    return messages


def errors_in(printed: str) -> list[Message]:
    errors = [message for message in messages_in(printed) if message.is_error]
    if not errors:
        return [Message(True, "", f"the assembler failed: {printed.strip()[:200]!r}")]
    if not errors[0].place:  # An error in the YAML comes first, and then one that has the block's place.
        errors[0] = errors[0]._replace(place=next((error.place for error in errors if error.place), ""))
    return errors
