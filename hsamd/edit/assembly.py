"""Keeping the `.amdhsa_kernel` blocks of an assembly file and its metadata in agreement while either changes."""

import re
from collections.abc import Iterator

from hsamd.codeobj.descriptor import changes, settings as table
from hsamd.codeobj.descriptor.decoding import implied_user_sgprs
from hsamd.codeobj.descriptor.fields import MIRRORED_KEYS
from hsamd.codeobj.descriptor.settings import PREFIX, Values
from hsamd.edit import reliance
from hsamd.edit.kernel_blocks import KernelBlock, find_blocks
from hsamd.edit.settings import Follower, kernels_by_position, refuse_unsafe
from hsamd.io.filters import KernelFilter
from hsamd.schemas.errors import CheckError, MetadataError, TargetError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, name_of

_SAME_MEANING = MIRRORED_KEYS | {".workgroup_processor_mode": "workgroup_processor_mode"}
_UNSEEN_DESCRIPTORS = r"(?m)^[ \t]*\.(?:amd_kernel_code_t|include)\b"


class Assembly:
    """`directives` collects what must change in each block."""

    def __init__(self, text: str, follower: Follower, check: bool) -> None:
        self.follower, self.check = follower, check
        self.blocks = find_blocks(text)
        self.has_code = bool(self.blocks or re.search(_UNSEEN_DESCRIPTORS, text))
        self.directives: dict[KernelBlock, dict[str, int]] = {}
        self.target = _target(text, follower.document)
        self.version = _version(text, follower.document)
        self.positions: dict[str, list[int]] = {}
        for position, kernel in follower.kernels.items():
            self.positions.setdefault(_label(kernel), []).append(position)

    def set(self, asked: Values, picked: KernelFilter) -> None:
        """Settings change, and the metadata follows."""
        if not self.blocks:
            raise MetadataError(f"has no .amdhsa_kernel block for {PREFIX}{next(iter(asked))}")
        if self.target is None:
            raise MetadataError("names no known GPU, on which the settings depend; add .amdgcn_target")
        matches, kernels = picked.keeps, self.follower.kernels
        for block in self.blocks:
            own = self.positions.get(block.name, [])
            if matches(block.name) or any(matches(name_of(kernels[position])) for position in own):
                with located(f"kernel '{block.name}'"):
                    new = self._change(block, kernels[own[0]] if own else {}, asked, self.target)
                    for position in own:
                        self.follower.follow(position, asked, new, self.target, self.version)
        if not self.directives:
            raise MetadataError(f"no kernel matches {picked}")

    def follow(self, changed: Document) -> None:
        """The metadata has changed, and settings follow."""
        if not self.has_code:
            return
        by_name: dict[str, list[KernelBlock]] = {}
        for block in self.blocks:
            by_name.setdefault(block.name, []).append(block)
        for position, kernel in kernels_by_position(changed).items():
            old = self.follower.kernels.get(position, {})
            if self.check and (finding := next(reliance.unsafe_in_kernel(old, kernel, {}), None)):
                raise reliance.refusal(finding.under("amdhsa.kernels", position), changed)
            with located(f"kernel '{name_of(kernel)}'"):
                self._follow_kernel(old, kernel, by_name.get(_label(kernel), []))
        if self.check and (finding := next(reliance.unsafe_in_root(self.follower.document, changed), None)):
            raise reliance.refusal(finding, changed)

    def _follow_kernel(self, old: Document, kernel: Document, blocks: list[KernelBlock]) -> None:
        needed = dict(self._settings_for({key: value for key, value in kernel.items() if value != old.get(key)}))
        if needed and not blocks:
            self._doubt(f"found no .amdhsa_kernel block of that name, in which {PREFIX}{min(needed)} must agree")
        for block in blocks:
            current = self._values(block, old) | self.directives.get(block, {})
            asked = {name: value for name, value in needed.items() if value != current.get(name)}
            if "next_free_sgpr" in asked and self.target:
                asked["next_free_sgpr"] -= table.reserved_sgprs(current, self.target)
            for name in ("next_free_vgpr", "next_free_sgpr"):  # A block may allocate more than the metadata counts.
                if asked.get(name, 0) <= current.get(name, 0) or name in self.directives.get(block, {}):
                    asked.pop(name, None)
            if not asked:
                continue
            if self.target:
                self._change(block, old, self.directives.get(block, {}) | asked, self.target)
            else:
                if asked.keys() - MIRRORED_KEYS.values() - {"next_free_vgpr"}:
                    self._doubt(f"the file names no known GPU, so {PREFIX}{max(asked)} cannot be judged")
                self._doubt_expressions(block, asked)
                self.directives[block] = asked
            for name, value in asked.items():
                self.follower.consequences.add_change(block.name, PREFIX + name, block.values.get(name), value)

    def _settings_for(self, figures: Document) -> Iterator[tuple[str, int]]:
        names = _SAME_MEANING | {
            ".vgpr_count": "next_free_vgpr",
            ".sgpr_count": "next_free_sgpr",
            ".wavefront_size": "wavefront_size32",
        }
        for key, name in names.items():
            value = figures.get(key)
            if isinstance(value, int) and (self.target is None or name in table.settings_of(self.target.gpu)):
                yield name, int(value == 32 if key == ".wavefront_size" else value)

    def _values(self, block: KernelBlock, kernel: Document) -> dict[str, int]:
        """The metadata stands in for an expression, and for what the assembler takes from its command line."""
        stated = dict(self._settings_for(kernel))
        unknown = {*block.directives, "wavefront_size32", "workgroup_processor_mode"}
        values = {name: value for name, value in stated.items() if name in unknown} | block.values
        if self.target is None:
            return values
        values = {name: values.get(name, default) for name, default in table.defaults_of(self.target.gpu).items()}
        if "user_sgpr_count" not in block.values:
            values["user_sgpr_count"] = implied_user_sgprs(values, self.target.gpu)
        return values

    def _change(self, block: KernelBlock, kernel: Document, asked: Values, target: Target) -> Values:
        old = self._values(block, kernel)
        self._doubt_expressions(block, asked)
        new = changes.with_settings(old, asked, target)
        if self.check:
            refuse_unsafe(old, new, target)
        self.directives[block] = dict(asked)
        count = "user_sgpr_count"
        if count in block.directives and count not in asked and new[count] != old[count]:
            self.directives[block][count] = new[count]
            self.follower.consequences.add_change(block.name, PREFIX + count, old[count], new[count])
        return new

    def _doubt_expressions(self, block: KernelBlock, asked: Values) -> None:
        if not block.is_plain:
            self._doubt("its .amdhsa_kernel block has conditions or macros, so a directive may not take effect")
        for name in sorted(asked.keys() & block.directives.keys() - block.values.keys()):
            if name in changes.GUARDED or "gpr_" in name:
                self._doubt(f"{PREFIX}{name} is an expression, so the machine code may need more than {asked[name]}")

    def _doubt(self, message: str) -> None:
        if self.check:
            raise CheckError(message)


def _label(kernel: Document) -> str:
    return str(kernel.get(".symbol", name_of(kernel))).removesuffix(".kd")


def _target(text: str, document: Document) -> Target | None:
    stated = re.search(r'(?m)^[ \t]*\.amdgcn_target[ \t]+"(.*?)"', text)
    try:
        target = Target.parse(stated[1] if stated else str(document.get("amdhsa.target")))
        _ = target.gpu
    except TargetError:
        return None
    return target


def _version(text: str, document: Document) -> int:
    if stated := re.search(r"(?m)^[ \t]*\.amdhsa_code_object_version[ \t]+(\d)\b", text):
        return int(stated[1])
    return 4 if document.get("amdhsa.version") in ([1, 0], [1, 1]) else 5
