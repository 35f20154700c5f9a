"""Comparing our linker with lld by what ROCr's loader makes of each one's output."""

import struct
from io import BytesIO

from elftools.elf.elffile import ELFFile

import hsamd
from tests.support import judges

ABS64, REL32, REL64, GOTPCREL, GOT_LO, GOT_HI, REL_LO, REL_HI = 3, 4, 5, 7, 8, 9, 10, 11


def _named(elf):
    return [
        s for s in elf.get_section_by_name(".symtab").iter_symbols() if s["st_size"] and isinstance(s["st_shndx"], int)
    ]


def _relocated_places(relocatable):
    """Symbol, offset in it, type, addend and target of each relocation in loaded code or data."""
    elf = ELFFile(BytesIO(relocatable))
    symbols = _named(elf)
    for table in elf.iter_sections("SHT_RELA"):
        for record in table.iter_relocations():
            for symbol in symbols:
                inside = record["r_offset"] - symbol["st_value"]
                if symbol["st_shndx"] == table["sh_info"] and 0 <= inside < symbol["st_size"]:
                    target = elf.get_section(table["sh_link"]).get_symbol(record["r_info_sym"])
                    bias = record["r_addend"] if target["st_info"]["type"] != "STT_SECTION" else 4
                    yield symbol.name, inside, record["r_info_type"], bias, target.name


class Loaded:
    def __init__(self, code_object):
        self.outcome = judges.rocr(code_object)
        self.image, self.base = self.outcome["image"], self.outcome["base"]
        self.elf = ELFFile(BytesIO(code_object))
        self.symbols = {s.name: (s["st_value"], s["st_size"]) for s in _named(self.elf)}

    def read(self, layout, address):
        return struct.unpack_from(layout, self.image, address)[0]

    def describe(self, address):
        """The symbols that an address lies in, or else what is stored there."""
        inside = {
            (name, address - start) for name, (start, size) in self.symbols.items() if 0 <= address - start < size
        }
        return inside or self.image[address:].partition(b"\0")[0][:16]

    def leads_to(self, name, offset, kind, bias, target_name):
        place = self.symbols[name][0] + offset
        if kind in (GOT_HI, REL_HI):  # Within so small an image this half is the sign of the other.
            return self.read("<i", place) in (0, -1)
        if kind == ABS64:
            pointer = self.read("<Q", place)
            return pointer and self.describe(pointer - self.base)
        target = place + self.read("<q" if kind == REL64 else "<i", place) - bias
        if kind in (GOTPCREL, GOT_LO):
            target = self.read("<Q", target) - self.base
        if target_name.startswith(("__init_array", "__fini_array")):
            return target - self.elf.get_section_by_name("." + target_name[2:12])["sh_addr"]
        return self.describe(target)

    def array(self, name):
        section = self.elf.get_section_by_name(name)
        places = range(section["sh_addr"], section["sh_addr"] + section["sh_size"], 8) if section else []
        return [self.describe(self.read("<Q", place) - self.base) for place in places]

    def without_addresses(self, kind):
        return {name: fields | {"address": None} for name, fields in self.outcome[kind].items()}


def assert_links_like_lld(*objects):
    """Returns our output."""
    linked = hsamd.link(objects)
    ours, theirs = Loaded(linked), Loaded(judges.lld(*objects))
    for name, kernel in theirs.outcome["kernels"].items():  # lld does not add a callee's stack
        kernel["scratch"] = max(kernel["scratch"], ours.outcome["kernels"][name]["scratch"])
    for kind in ("kernels", "variables"):
        assert ours.without_addresses(kind) == theirs.without_addresses(kind)
    assert ours.elf["e_flags"] == theirs.elf["e_flags"]
    assert ours.symbols.keys() == theirs.symbols.keys()
    places = [place for relocatable in objects for place in _relocated_places(relocatable)]
    assert places
    for place in places:
        if place[1] < ours.symbols[place[0]][1]:
            assert ours.leads_to(*place) == theirs.leads_to(*place), place
    for name in (".init_array", ".fini_array"):
        assert ours.array(name) == theirs.array(name)
    assert len(judges.readelf_documents(linked)) == 1
    seen = judges.comgr(linked)
    assert sorted(kernel[".symbol"] for kernel in seen["metadata"]["amdhsa.kernels"]) == sorted(ours.outcome["kernels"])
    assert set(ours.outcome["kernels"]) <= set(seen["symbols"])
    return linked
