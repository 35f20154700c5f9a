"""Judges `disasm --format asm`, then `link`. llvm-objdump and pyelftools say where each branch and reference leads."""

import random
import re
from bisect import bisect_left
from io import BytesIO

from elftools.elf.elffile import ELFFile

import hsamd
from tests.support import judges

_ROW = re.compile(r"^\t(\S+)[^/\n]*(?:/\*.*\*/[^/\n]*)?// ([0-9A-F]+): ([0-9A-F ]+)", re.MULTILINE)


def out(code_object, **options):
    return hsamd.disasm(code_object, format="asm", **options)


def back(text):
    return hsamd.link(text.encode(), allow_undefined=True, check=False)


def with_nops(text, seed=0):
    chance = random.Random(seed).random
    return re.sub(r"^  [sv]_", lambda found: "  s_nop 1\n" * (chance() < 0.1) + found[0], text, flags=re.MULTILINE)


def code_bytes(code_object):
    return ELFFile(BytesIO(code_object)).get_section_by_name(".text").data()


class Image:
    """What the loader sees of an object."""

    def __init__(self, code_object):
        elf = ELFFile(BytesIO(code_object))
        loaded = [one for one in elf.iter_sections() if one["sh_flags"] & 2]
        self.sections = [(one.name, one["sh_addr"], one.data()) for one in loaded]
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        self.descriptors = {one.name: one["st_value"] for one in symbols if one.name.endswith(".kd")}
        target = next(iter(hsamd.list_entries(code_object))).target
        self.is_gfx9 = bool(re.match("gfx[89]", str(target)))
        self.pointers = {}
        for table in elf.iter_sections("SHT_RELA"):
            for one in table.iter_relocations():
                symbol = elf.get_section(table["sh_link"]).get_symbol(one["r_info_sym"])
                is_import = symbol.name and symbol["st_shndx"] == "SHN_UNDEF"
                self.pointers[one["r_offset"]] = symbol.name if is_import else symbol["st_value"] + one["r_addend"]

    def section(self, address):
        return next(one for one in self.sections if 0 <= address - one[1] < len(one[2]))

    def read(self, address, size):
        _, start, data = self.section(address)
        return data[address - start : address - start + size]


class Meaning(Image):
    """What an object holds, with each address replaced by what lies there, and without `s_nop`s."""

    def __init__(self, code_object):
        super().__init__(code_object)
        options = [] if self.is_gfx9 else ["--mattr=+real-true16"]
        text = judges.run("llvm-objdump-22", "-dz", *options, "-", input=code_object).decode()
        self.rows = [(int(at, 16), name, words.split()) for name, at, words in _ROW.findall(text) if name != "s_nop"]
        self.addresses = [row[0] for row in self.rows]

    def at(self, address):
        if isinstance(address, str):
            return address
        if address in self.pointers:
            return "pointer", self.at(self.pointers[address])
        name, start, _ = self.section(address)
        if name == ".text":
            return bisect_left(self.addresses, address)
        return name, address - start, self.read(address, 4)

    def code(self):
        found, pc, low = [], None, None
        for address, name, words in self.rows:
            if name.startswith(("s_branch", "s_cbranch", "s_call")):
                distance = int.from_bytes(bytes.fromhex(words[0][4:]), "big", signed=True)
                words = words[0][:4], self.at(address + 4 + 4 * distance)
            elif name == "s_add_pc_i64":
                words = words[0], self.at((address + 12 + int(words[2] + words[1], 16)) % 2**64)
            elif name in ("s_getpc_b64", "s_get_pc_i64"):
                pc = address + 4
            elif pc and name in ("s_add_u32", "s_add_co_u32"):
                low, words = int(words[1], 16), words[0]
            elif pc and name in ("s_addc_u32", "s_add_co_ci_u32", "s_add_nc_u64"):
                distance = int(words[-1], 16) << 32 | (int(words[1], 16) if len(words) == 3 else low)
                words, pc = (words[0], self.at((pc + distance) % 2**64)), None
            found.append(words)
        return found

    def entries(self):
        found = {}
        for name, address in self.descriptors.items():
            entry = address + int.from_bytes(self.read(address + 16, 8), "little", signed=True)
            assert entry % 256 == 0
            found[name] = self.at(entry)
        return found

    def whole(self):
        return self.code(), self.entries(), [self.at(address) for address in sorted(self.pointers)]


def descriptor_bytes(code_object):
    """By name, and without the SGPR field that gfx10 and later reserve."""
    image = Image(code_object)
    mask = ~(0 if image.is_gfx9 else 0x3C0 << 8 * 48)
    return {name: int.from_bytes(image.read(at, 64), "little") & mask for name, at in image.descriptors.items()}


def assert_comes_back(original, text):
    same = back(text)
    assert code_bytes(same) == code_bytes(original), "the code differs"
    assert judges.raw_notes(same) == judges.raw_notes(original), "the note differs"
    assert descriptor_bytes(same) == descriptor_bytes(original), "a descriptor differs"
    wanted = Meaning(original)
    assert Image(same).pointers == wanted.pointers, "a pointer differs"
    assert Meaning(back(with_nops(text))).whole() == wanted.whole(), "something leads elsewhere after an edit"


def assert_round_trip(original):
    text = out(original)
    assert_comes_back(original, text)
    return text
