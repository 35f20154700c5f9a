"""Lines and inlined calls from DWARF, through pyelftools. Units and functions are read as they are asked for."""

import re
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.enums import DW_FORM_raw2name
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.ranges import BaseAddressEntry

from hsamd.codeobj.address_map import AddressMap
from hsamd.codeobj.elf.debug_sections import DebugSections
from hsamd.schemas.errors import InputError

Frame = tuple[str, int, int, str | None]
"""File, line, column, function."""
_Position = tuple[str, int, int]

_NEEDED = ("info", "abbrev", "str", "line", "line_str", "addr", "str_offsets", "ranges", "rnglists", "loclists")
_UNUSED = (
    *("debug_aranges_sec", "debug_frame_sec", "eh_frame_sec", "debug_loc_sec", "debug_pubtypes_sec"),
    *("debug_pubnames_sec", "debug_sup_sec", "gnu_debugaltlink_sec", "debug_types_sec"),
)
_MAX_DEPTH, _MAX_REFERENCES = 1024, 16
_ABSOLUTE = re.compile(r"/|\\\\|[A-Za-z]:[/\\]")
_PATH_FORMS = ("DW_FORM_string", "DW_FORM_strp", "DW_FORM_line_strp")
_FORM_PATTERNS = {
    f"DW_FORM_{form}": pattern
    for pattern, forms in {
        b"": "flag_present implicit_const",
        b".": "data1 ref1 flag strx1 addrx1",
        b"..": "data2 ref2 strx2 addrx2",
        b"...": "strx3 addrx3",
        b"....": "data4 ref4 strx4 addrx4",
        b".{8}": "data8 ref8 ref_sig8",
        rb"[\x80-\xff]*+.": "udata sdata ref_udata strx addrx loclistx rnglistx",
        rb"[^\0]*+\0": "string",
    }.items()
    for form in forms.split()
}
_OFFSET_FORMS = ("DW_FORM_strp", "DW_FORM_line_strp", "DW_FORM_sec_offset")


def _damage(error: Exception) -> InputError:
    """pyelftools trusts its input, so damage comes out of it as any kind of exception."""
    cause = str(error) if isinstance(error, InputError) else f"it cannot be parsed ({type(error).__name__})"
    return InputError(f"damaged debug information: {cause}")


class Dwarf:
    def __init__(self, sections: DebugSections, code: AddressMap[bool]) -> None:
        self._code = code
        self.contents = {name: sections.read(f".debug_{name}") for name in _NEEDED}
        # Any number of entries can point into one long list.
        self._ranges_left = 4 * sum(len(self.contents[name]) for name in ("info", "ranges", "rnglists"))
        streams: dict[str, Any] = dict.fromkeys(_UNUSED)
        for name, data in self.contents.items():
            descriptor = DebugSectionDescriptor(BytesIO(data), f".debug_{name}", None, len(data), 0)
            streams[f"debug_{name}_sec"] = descriptor if data else None
        try:
            self.info = DWARFInfo(DwarfConfig(True, "AMD GPU", 8), **streams)
            units = [_Unit(self, unit) for unit in self.info.iter_CUs()]
            self._units = AddressMap((*stretch, unit) for unit in reversed(units) for stretch in unit.stretches())
        except Exception as error:
            raise _damage(error) from error

    def find(self, address: int) -> tuple[list[Frame], int]:
        """The frames from the inside out, and the next address at which they may change."""
        unit, next_unit = self._units.find(address)
        if unit is None:
            return [], next_unit
        if unit.damage:
            raise InputError(unit.damage)
        try:
            frames, following = unit.find(address)
        except Exception as error:
            unit.damage = str(_damage(error))
            raise InputError(unit.damage) from error
        return frames, min(following, next_unit)

    def is_code(self, address: int) -> bool:
        """A linker puts code that it drops at 0, from where it can reach over the code that stays."""
        return bool(self._code.find(address)[0])

    def range_list(self, offset: int, unit: CompileUnit) -> list[Any]:
        lists = self.info.range_lists()
        if lists is None:
            raise InputError("it refers to a list of ranges, but has none")
        entries = lists.get_range_list_at_offset(offset, unit)
        self._ranges_left -= len(entries)
        if self._ranges_left < 0:
            raise InputError("its lists of ranges come to many times its size")
        return entries


class _Scope(NamedTuple):
    function: str | None
    callers: tuple[Frame, ...]


class _Unit:
    def __init__(self, dwarf: Dwarf, unit: CompileUnit) -> None:
        if unit.cu_offset + unit.size > len(dwarf.contents["info"]):
            raise InputError(f"the unit at {unit.cu_offset:#x} runs past the end of .debug_info")
        self.dwarf, self.unit, self.top = dwarf, unit, unit.get_top_DIE()
        self.damage: str | None = None
        self._scopes: dict[int, AddressMap[_Scope]] = {}
        self._layouts: dict[int, tuple[str, bool, list[Any]]] = {}

    def stretches(self) -> list[tuple[int, int]]:
        if "DW_AT_stmt_list" not in self.top.attributes:
            return []
        if self.top.attributes.keys() & {"DW_AT_ranges", "DW_AT_high_pc"}:
            return self._ranges(self.top)
        return [(start, stop) for start, stop, _ in self._rows()]

    def find(self, address: int) -> tuple[list[Frame], int]:
        position, next_row = self._positions.find(address)
        if position is None:
            return [], next_row
        offset, following = self._functions.find(address)
        scope = None
        if offset is not None:
            if offset not in self._scopes:
                self._scopes[offset] = AddressMap(self._scopes_of(offset))
            scope, next_scope = self._scopes[offset].find(address)
            following = min(following, next_scope)
        function, callers = scope or (None, ())
        return [(*position, function), *callers], min(following, next_row)

    @cached_property
    def _line_program(self) -> LineProgram:
        self._require_finite_tables()
        program = self.dwarf.info.line_program_for_CU(self.unit)
        assert program
        return program

    def _require_finite_tables(self) -> None:
        """pyelftools would read without end from a DWARF 5 table that claims many entries of no size."""
        structs: Any = self.unit.structs
        stream = BytesIO(self.dwarf.contents["line"])
        stream.seek(_number(self.top, "DW_AT_stmt_list"))
        structs.Dwarf_initial_length("").parse_stream(stream)
        if int.from_bytes(stream.read(2), "little") < 5:
            return
        opcode_base = stream.read(8 + structs.dwarf_format // 8)[-1]
        stream.read(max(opcode_base - 1, 0))
        number = structs.the_Dwarf_uleb128.parse_stream
        for _ in ("folders", "files"):
            fields = [(number(stream), number(stream)) for _ in range(stream.read(1)[0])]
            forms = [DW_FORM_raw2name[form] for _, form in fields]
            count = number(stream)
            if count and not any(form in _PATH_FORMS for form in forms):
                raise InputError("a line table lists files or folders without names")
            for _ in range(count):
                for form in forms:
                    structs.Dwarf_dw_form[form].parse_stream(stream)

    @cached_property
    def _files(self) -> dict[int, str]:
        header = self._line_program.header
        home = _text(self.top.attributes["DW_AT_comp_dir"].value) if "DW_AT_comp_dir" in self.top.attributes else ""
        stated = [_text(folder) for folder in header["include_directory"] or ()]
        # Before DWARF 5, number 0 is not stored: it stands for the unit's own folder and file.
        first = int(header["version"] < 5)
        folders = [home] if first else stated[:1]
        folders += [_joined(home, folder) for folder in stated[1 - first :]]
        return {
            number: _joined(folders[entry.dir_index or 0], _text(entry.name))
            for number, entry in enumerate(header["file_entry"] or (), first)
        }

    def _file(self, number: int) -> str:
        if number and number not in self._files:
            raise InputError(f"it refers to file {number}, but its line table has {len(self._files)}")
        return self._files.get(number, "")

    def _rows(self) -> Iterator[tuple[int, int, _Position]]:
        sequence = []
        for entry in self._line_program.get_entries():
            if entry.state:
                sequence.append(entry.state)
                if entry.state.end_sequence:
                    for row, following in pairwise(sequence) if self.dwarf.is_code(sequence[0].address) else ():
                        yield row.address, following.address, (self._file(row.file), row.line % (1 << 32), row.column)
                    sequence = []
        if sequence:
            raise InputError("a line table is cut short")

    @cached_property
    def _positions(self) -> AddressMap[_Position]:
        return AddressMap(self._rows())

    @cached_property
    def _functions(self) -> AddressMap[int]:
        """The offset of each function's entry."""
        return AddressMap(
            (*stretch, offset)
            for offset, tag, _ in self._walk(self.top.offset)
            if tag == "DW_TAG_subprogram"
            for stretch in self._ranges(self.unit.get_DIE_from_refaddr(offset))
        )

    def _scopes_of(self, function: int) -> Iterator[tuple[int, int, _Scope]]:
        """The function, and each call that was inlined into it, after its caller."""
        around: list[tuple[int, _Scope]] = []
        nested = None
        for offset, tag, depth in self._walk(function):
            if nested is not None and depth > nested:
                continue
            # A local class's methods are functions of their own.
            nested = depth if depth and tag == "DW_TAG_subprogram" else None
            if nested:
                continue
            while around and around[-1][0] >= depth:
                around.pop()
            if len(around) > _MAX_DEPTH:
                raise InputError(f"its inlined calls nest more than {_MAX_DEPTH} deep")
            entry = self.unit.get_DIE_from_refaddr(offset)
            callers: tuple[Frame, ...] = ()
            if around:
                file, line, column = (_number(entry, f"DW_AT_call_{part}") for part in ("file", "line", "column"))
                caller = around[-1][1]
                callers = ((self._file(file), line, column, caller.function), *caller.callers)
            scope = _Scope(_name(entry), callers)
            around.append((depth, scope))
            yield from ((*stretch, scope) for stretch in self._ranges(entry))

    def _walk(self, offset: int) -> Iterator[tuple[int, str, int]]:
        """The offset, tag and depth of the functions and inlined calls in an entry, itself included.

        Most entries are types and variables. Stepping over them is many times as fast as having them parsed.
        """
        data, end, depth = self.dwarf.contents["info"], self.unit.cu_offset + self.unit.size, 0
        stream: Any = BytesIO(data)
        while offset < end:
            start, code, offset = offset, data[offset], offset + 1
            if code > 0x7F:
                stream.seek(start)
                code, offset = self.unit.structs.the_Dwarf_uleb128.parse_stream(stream), stream.tell()
            if code:
                tag, has_children, steps = self._layouts.get(code) or self._layout(code)
                if tag:
                    yield start, tag, depth
                for step in steps:
                    if isinstance(step, re.Pattern):
                        if not (match := step.match(data, offset, end)):
                            raise InputError(f"the entry at {start:#x} runs past the end of its unit")
                        offset = match.end()
                    elif step == "DW_FORM_exprloc" and data[offset] < 0x80:
                        offset += 1 + data[offset]
                    elif step == "DW_FORM_indirect":
                        offset = start + self.unit.get_DIE_from_refaddr(start).size
                        break
                    else:
                        stream.seek(offset)
                        self._forms[step].parse_stream(stream)
                        offset = stream.tell()
                depth += has_children
            else:
                depth -= 1
            if depth <= 0:
                return

    @property
    def _forms(self) -> Any:
        return self.unit.structs.Dwarf_dw_form

    def _layout(self, code: int) -> tuple[str, bool, list[Any]]:
        """The tag if it is one with code, whether children follow, and a pattern or a form for each step over it."""
        declaration = self.unit.get_abbrev_table().get_abbrev(code)
        patterns = _FORM_PATTERNS | dict.fromkeys(_OFFSET_FORMS, b"." * (self.unit.dwarf_format() // 8))
        patterns["DW_FORM_addr"] = b"." * self.unit["address_size"]
        specs = list(declaration.iter_attr_specs())
        steps: list[Any] = []
        for _, form in specs:
            if form in patterns and steps and isinstance(steps[-1], bytes):
                steps[-1] += patterns[form]
            else:
                steps.append(patterns.get(form, form))
        steps = [re.compile(step, re.DOTALL) if isinstance(step, bytes) else step for step in steps]
        tag = declaration["tag"]
        is_placed = any(name in ("DW_AT_low_pc", "DW_AT_ranges") for name, _ in specs)
        has_code = tag == "DW_TAG_inlined_subroutine" or (tag == "DW_TAG_subprogram" and is_placed)
        self._layouts[code] = tag if has_code else "", declaration.has_children(), steps
        return self._layouts[code]

    def _ranges(self, entry: DIE) -> list[tuple[int, int]]:
        found = []
        if "DW_AT_ranges" in entry.attributes:
            base = _number(self.top, "DW_AT_low_pc")
            for item in self.dwarf.range_list(_number(entry, "DW_AT_ranges"), self.unit):
                if isinstance(item, BaseAddressEntry):
                    base = item.base_address
                elif item.is_absolute:
                    found.append((item.begin_offset, item.end_offset))
                elif self.dwarf.is_code(base) or self.unit["version"] < 5:  # There a base of 0 is usual.
                    found.append((base + item.begin_offset, base + item.end_offset))
        elif "DW_AT_high_pc" in entry.attributes:
            low, high = _number(entry, "DW_AT_low_pc"), _number(entry, "DW_AT_high_pc")
            is_address = entry.attributes["DW_AT_high_pc"].form.startswith("DW_FORM_addr")
            found.append((low, high if is_address else low + high))
        return [(start, stop) for start, stop in found if self.dwarf.is_code(start)]


def _number(entry: DIE, name: str) -> int:
    value = entry.attributes[name].value if name in entry.attributes else 0
    if not isinstance(value, int):
        raise InputError(f"{name} of the entry at {entry.offset:#x} is no number")
    return value


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        raise InputError("a name is no string, or lies outside its table")
    return value.decode(errors="surrogateescape")


def _name(entry: DIE) -> str | None:
    """An inlined call refers to its function, and that may refer to its declaration."""
    plain = None
    for _ in range(_MAX_REFERENCES):
        attributes = entry.attributes
        if mangled := attributes.get("DW_AT_linkage_name") or attributes.get("DW_AT_MIPS_linkage_name"):
            return _text(mangled.value)
        plain = plain or attributes.get("DW_AT_name")
        reference = next((key for key in ("DW_AT_abstract_origin", "DW_AT_specification") if key in attributes), None)
        if reference is None:
            return _text(plain.value) if plain else None
        entry = entry.get_DIE_from_attribute(reference)
    raise InputError(f"the references from the entry at {entry.offset:#x} do not end")


def _joined(folder: str, name: str) -> str:
    """The paths are those of the machine that compiled it, so `os.path` does not apply."""
    if not folder or _ABSOLUTE.match(name):
        return name
    if not name or folder.endswith(("/", "\\")):
        return folder + name
    return folder + ("\\" if _ABSOLUTE.match(folder) and "/" not in folder else "/") + name
