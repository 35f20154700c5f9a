"""Names of hardware registers, messages, export targets and buffer formats. LLVM keeps them in C++, so ask llvm-mc."""

import re
import subprocess
from collections.abc import Iterator

from layouts import Form
from records import Variant

WHOLE_REGISTER = 31 << 11
# The table's name, an instruction that shows it, the values to try, and where the name stands in the text.
PROBES = [
    ("hwreg", "s_getreg_b32", range(WHOLE_REGISTER, WHOLE_REGISTER + 64), r"hwreg\((HW\w+)"),
    ("message", "s_sendmsg", range(1024), r"sendmsg\((MSG.*)\)"),
    ("target", "exp(ort)?", range(64), r"^\s*exp\w* ([a-z_]+\d*) "),
    ("format", "tbuffer_load_format_x", range(128), r"format:\[(.*)\]"),
]


def symbolic_names(variant: Variant, forms: list[Form]) -> Iterator[str]:
    for table, mnemonic, values, pattern in PROBES:
        form = next((form for form in forms if re.fullmatch(mnemonic, form.mnemonic)), None)
        if form is None:
            continue
        (shift,) = re.findall(rf"^ \w+ - \w*{table} bits=@(\d+):", form.layout, re.MULTILINE)
        if table == "message" and variant.generation >= 11:
            values = range(256)
        encodings = [(form.bits | value << int(shift)).to_bytes(form.size, "little") for value in values]
        listing = subprocess.run(
            ["llvm-mc-22", "-disassemble", "-triple=amdgcn-amd-amdhsa", f"-mcpu={variant.gpu}"],
            input="\n".join(" ".join(map(hex, encoding)) for encoding in encodings),
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        for value, line in zip(values, [line for line in listing.splitlines() if ".text" not in line], strict=True):
            if (match := re.search(pattern, line)) and "invalid" not in match[1]:
                yield f"name {table} {value & ~WHOLE_REGISTER} {match[1]}"
