"""Running every rule over a code object, or over metadata alone."""

import marshal
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from hsamd.checks import figure_rules
from hsamd.checks.argument_rules import check_arguments
from hsamd.checks.figure_rules import Context
from hsamd.checks.kernel_rules import CodeCheck, KernelChecker
from hsamd.checks.loading_rules import UNREADABLE_NOTE, check_loading
from hsamd.checks.schema_rules import examine, repeated_key
from hsamd.checks.text_rules import check_text
from hsamd.codeobj.descriptor.fields import Descriptor
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.kernel import Program
from hsamd.io.metadata_input import MetadataInput
from hsamd.schemas.errors import InputError, MetadataError, TargetError
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.gpu.table import GPUS, Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata import v2
from hsamd.schemas.metadata.dialects import as_v3, path_in
from hsamd.schemas.metadata.document import Document, KeyPath, RepeatingDict, is_v2, kernels_key, name_of, once
from hsamd.schemas.metadata.hidden import metadata_version
from hsamd.schemas.metadata.models import Kernel, Metadata

DUPLICATE_KERNEL = declare("duplicate-kernel", "error")
TARGET_MISMATCH = declare("target-mismatch", "error")
NO_TARGET = declare("no-target", "warning")
METADATA_VERSION = declare("metadata-version", "warning")
_KERNELS = "amdhsa.kernels"
_MAX_CACHE_KEY = 1024


class Checked(NamedTuple):
    findings: list[Finding]
    """Without their source and kernel."""
    document: Document
    """What their paths lead into."""

    def located(self, source_of: Callable[[KeyPath], str]) -> Iterator[Finding]:
        """The findings as users see them."""
        document = self.document
        for finding in self.findings:
            node, path, kernel = document, path_in(document, finding.path), None
            if len(path) > 1 and finding.path[0] == _KERNELS:
                node, path = document[kernels_key(document)][path[1]], path[2:]
                kernel = (name_of(node) if isinstance(node, dict) else "") or f"#{finding.path[1]}"
            message = finding._replace(path=path).describe(node)
            yield finding._replace(source=source_of(finding.path), kernel=kernel, message=message)


def check_code_object(
    elf: AmdgpuElf, code_check: Callable[[Program], CodeCheck | None] | None = None, *, loads: bool = False
) -> Checked:
    """Without `code_check`, the machine code is not read. `loads` says that its ELF structure is known to be sound."""
    try:
        document = elf.read_document()
    except (InputError, MetadataError) as error:
        return Checked([UNREADABLE_NOTE.at((), f"{error}; write the note again with 'hsamd embed'")], {})
    findings = check_loading(elf) if elf.is_linked and not loads else []
    program = Program(elf)
    kernels = KernelChecker(program, code_check(program) if code_check else None) if elf.sections else None
    if document is not None:
        findings += check_metadata(document, elf.target, elf.version, kernels)
    return Checked(findings + (kernels.unlisted() if kernels else []), document or {})


def check_input(given: MetadataInput) -> Checked:
    """In an assembly file, the directives tell what the ELF header will say."""
    target = version = None
    if given.text and given.text.parts[0].excerpt.in_assembly:
        if stated := re.search(r'(?m)^[ \t]*\.amdgcn_target[ \t]+"(.*?)"', given.text.text):
            with suppress(TargetError):
                target = Target.parse(stated[1])
        if stated := re.search(r"(?m)^[ \t]*\.amdhsa_code_object_version[ \t]+(\d)\b", given.text.text):
            version = int(stated[1])
    findings = check_metadata(given.document, target, version)
    return Checked(findings + (check_text(given.text) if given.text else []), given.document)


def check_metadata(
    document: Document, target: Target | None, version: int | None, kernels: KernelChecker | None = None
) -> list[Finding]:
    """`target` and `version` are the header's. Where there is none, the metadata's own word is taken."""
    in_v2 = is_v2(document)
    root = as_v3(document, keep_v2_only=True)
    findings: list[Finding] = []
    # V2 leaves out an empty list of kernels.
    metadata = examine(Metadata, {_KERNELS: []} | root if in_v2 else root, in_v2, findings, _KERNELS) or Metadata()
    if version is None:
        version = 2 if in_v2 else next((v for v in (3, 4, 5) if metadata_version(v) == metadata.version), None)
    if metadata.version and metadata.version != metadata_version(version or 5):
        expected = f"code object V{version} has {metadata_version(version)}" if version else "[1, 2] is the newest"
        findings.append(METADATA_VERSION.at(("amdhsa.version",), f"is {metadata.version}, but {expected}; state that"))
    target = _check_target(root.get("amdhsa.target"), target, version, findings)

    gpu = GPUS.get(target.processor) if target else None
    listed: dict[str, int] = {}
    nodes = root.get(_KERNELS)
    for index, node in enumerate(nodes if isinstance(nodes, list) else []):
        own: list[Finding] = []
        if isinstance(node, dict):
            _check_kernel(node, gpu, version, in_v2, kernels, own)
            name = node.get(".name")
            if isinstance(name, str) and listed.setdefault(name, index) != index:
                message = f"kernel {listed[name]} has this name too, and HIP finds only the last; list it once"
                own.append(DUPLICATE_KERNEL.at((".name",), message))
        else:
            examine(Kernel, node, in_v2, own)
        if own:
            findings += [finding.under(_KERNELS, index) for finding in own]
    return findings


def _check_target(text: Any, header: Target | None, version: int | None, findings: list[Finding]) -> Target | None:
    key, mend = (
        ("amdhsa.target",),
        f"state {header.full_name}" if header else "state one like amdgcn-amd-amdhsa--gfx942",
    )
    if text is None and (version or 0) >= 4:
        findings.append(NO_TARGET.at(key, f"is missing, though V4 and later should have it; {mend}"))
    if not isinstance(text, str):
        return header
    try:
        stated = Target.parse(text)
    except TargetError as error:
        findings.append(TARGET_MISMATCH.at(key, str(error)))
        return header
    if header and not stated.describes(header):
        findings.append(TARGET_MISMATCH.at(key, f"the metadata is for {stated}, but the code is for {header}; {mend}"))
    return header or stated


def _check_kernel(
    node: Document,
    gpu: Gpu | None,
    version: int | None,
    in_v2: bool,
    kernels: KernelChecker | None,
    findings: list[Finding],
) -> None:
    figures = node.copy()
    if type(node) is RepeatingDict:
        findings.append(repeated_key(()))
    has_arguments = False
    size, alignment = node.get(".kernarg_segment_size"), node.get(".kernarg_segment_align")
    size = size if type(size) is int and size >= 0 else None
    alignment = alignment if type(alignment) is int else None
    if isinstance(node.get(".args"), list):
        found, has_arguments = once(check_arguments, figures.pop(".args"), size, alignment, version, in_v2)
        findings += found
    elif size and ".args" not in node:
        findings += check_arguments([], size, alignment, version, in_v2)[0]
    descriptor = None
    if kernels:
        kernel = kernels.program.kernel(node)
        kernels.check(kernel, findings)
        descriptor = kernel.stored and kernel.stored.descriptor

    # Most kernels of a library have an earlier one's figures. The key holds all that the rules on figures can see.
    if type(figures.get(".name")) is type(figures.get(".symbol")) is str:
        figures[".name"] = figures[".symbol"] = ""
    context = gpu, version, descriptor and (*descriptor[:3], 0, *descriptor[4:]), has_arguments
    try:
        packed = marshal.dumps(figures, 2)
    except ValueError:  # It holds something other than plain values.
        packed = b""
    is_cached = 0 < len(packed) <= _MAX_CACHE_KEY
    findings += _check_packed(packed, context, in_v2) if is_cached else _check_figures(figures, context, in_v2)


@lru_cache(maxsize=50_000)
def _check_packed(packed: bytes, context: tuple[Any, ...], in_v2: bool) -> list[Finding]:
    return _check_figures(marshal.loads(packed), context, in_v2)


def _check_figures(figures: Document, values: tuple[Any, ...], in_v2: bool) -> list[Finding]:
    context = Context(values[0], values[1], values[2] and Descriptor._make(values[2]), values[3])
    findings: list[Finding] = []
    kernel = examine(Kernel, dict.fromkeys(v2.ZERO_WHEN_ABSENT, 0) | figures if in_v2 else figures, in_v2, findings)
    if kernel is None:
        return findings
    for test, rule, key in figure_rules.rule.entries:
        if message := test(kernel, context):
            findings.append(rule.at(key, message))
    if descriptor := context.descriptor:
        for compare, rule, key in figure_rules.descriptor_rule.entries:
            if message := compare(kernel, descriptor, context):
                findings.append(rule.at(key, message))
    return findings
