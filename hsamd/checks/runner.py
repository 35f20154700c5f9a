"""Running every rule over a code object, or over metadata alone."""

import marshal
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hsamd.checks import kernel_rules
from hsamd.checks.argument_rules import judge_arguments
from hsamd.checks.kernel_rules import Subject
from hsamd.checks.loading_rules import judge_loading
from hsamd.checks.rules import Fault, Finding, declare
from hsamd.checks.schema_rules import UNREADABLE_NOTE, examine, repeated_key
from hsamd.checks.symbol_rules import KernelSymbols
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.schemas.errors import InputError, MetadataError, TargetError
from hsamd.schemas.gpu.table import GPUS, Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata import v2
from hsamd.schemas.metadata.document import (
    Document,
    KeyPath,
    RepeatingDict,
    describe_path,
    is_v2,
    kernels_key,
    name_of,
    once,
)
from hsamd.schemas.metadata.hidden import metadata_version
from hsamd.schemas.metadata.models import Kernel, Metadata

DUPLICATE_KERNEL = declare("duplicate-kernel", "error")
TARGET_MISMATCH = declare("target-mismatch", "error")
NO_TARGET = declare("no-target", "warning")
METADATA_VERSION = declare("metadata-version", "warning")
_KERNELS = "amdhsa.kernels"
_MAX_JUDGED, _MAX_IDENTITY_SIZE = 50_000, 1024
_judged: dict[tuple[Any, ...], list[Fault]] = {}


def judge_code_object(elf: AmdgpuElf) -> tuple[list[Fault], Document]:
    """The faults, and the document that their paths lead into."""
    try:
        document = elf.read_document()
    except (InputError, MetadataError) as error:
        return [Fault(UNREADABLE_NOTE, (), f"{error}; write the note again with 'hsamd embed'")], {}
    faults = judge_loading(elf) if elf.is_linked else []
    symbols = KernelSymbols(elf) if elf.sections else None
    if document is not None:
        faults += judge_metadata(document, elf.target, elf.version, symbols)
    return faults + (symbols.leftovers() if symbols else []), document or {}


def judge_metadata(
    document: Document, target: Target | None, version: int | None, symbols: KernelSymbols | None = None
) -> list[Fault]:
    """`target` and `version` are the header's. Where there is none, the metadata's own word is taken."""
    in_v2 = is_v2(document)
    root = v2.upgrade_map(Metadata, document, keep_v2_only=True) if in_v2 else document
    faults: list[Fault] = []
    # V2 leaves out an empty list of kernels.
    metadata = examine(Metadata, {_KERNELS: []} | root if in_v2 else root, in_v2, faults, _KERNELS) or Metadata()
    if version is None:
        version = 2 if in_v2 else next((v for v in (3, 4, 5) if metadata_version(v) == metadata.version), None)
    if metadata.version and metadata.version != metadata_version(version or 5):
        expected = f"code object V{version} has {metadata_version(version)}" if version else "[1, 2] is the newest"
        faults.append(
            Fault(METADATA_VERSION, ("amdhsa.version",), f"is {metadata.version}, but {expected}; state that")
        )
    target = _judge_target(root.get("amdhsa.target"), target, version, faults)

    gpu = GPUS.get(target.processor) if target else None
    listed: dict[str, int] = {}
    nodes = root.get(_KERNELS)
    for index, node in enumerate(nodes if isinstance(nodes, list) else []):
        own: list[Fault] = []
        if isinstance(node, dict):
            _judge_kernel(node, gpu, version, in_v2, symbols, own)
            name = node.get(".name")
            if isinstance(name, str) and listed.setdefault(name, index) != index:
                message = f"kernel {listed[name]} has this name too, and HIP finds only the last; list it once"
                own.append(Fault(DUPLICATE_KERNEL, (".name",), message))
        else:
            examine(Kernel, node, in_v2, own)
        if own:
            faults += [fault._replace(path=(_KERNELS, index, *fault.path)) for fault in own]
    return faults


def _judge_target(text: Any, header: Target | None, version: int | None, faults: list[Fault]) -> Target | None:
    key, mend = (
        ("amdhsa.target",),
        f"state {header.full_name}" if header else "state one like amdgcn-amd-amdhsa--gfx942",
    )
    if text is None and (version or 0) >= 4:
        faults.append(Fault(NO_TARGET, key, f"is missing, though V4 and later should have it; {mend}"))
    if not isinstance(text, str):
        return header
    try:
        stated = Target.parse(text)
    except TargetError as error:
        faults.append(Fault(TARGET_MISMATCH, key, str(error)))
        return header
    if header and not stated.describes(header):
        faults.append(
            Fault(TARGET_MISMATCH, key, f"the metadata is for {stated}, but the code is for {header}; {mend}")
        )
    return header or stated


def _judge_kernel(
    node: Document,
    gpu: Gpu | None,
    version: int | None,
    in_v2: bool,
    symbols: KernelSymbols | None,
    faults: list[Fault],
) -> None:
    figures = node.copy()
    if type(node) is RepeatingDict:
        faults.append(repeated_key(()))
    has_arguments = False
    if isinstance(node.get(".args"), list):
        size = node.get(".kernarg_segment_size")
        size = size if type(size) is int and size >= 0 else None
        found, has_arguments = once(judge_arguments, figures.pop(".args"), size, version, in_v2)
        faults += found
    name = node.get(".name" if in_v2 else ".symbol")
    descriptor = symbols.descriptor(name, faults) if symbols and isinstance(name, str) else None

    # Without their names and places, most kernels of a library are like some earlier one.
    if type(figures.get(".name")) is type(figures.get(".symbol")) is str:
        figures[".name"] = figures[".symbol"] = ""
    try:
        identity = (
            marshal.dumps(figures, 2),
            descriptor and descriptor[:3] + descriptor[4:],
            has_arguments,
            gpu,
            version,
            in_v2,
        )
    except ValueError:  # It holds something other than plain values.
        faults += _judge_figures(figures, Subject(gpu, version, descriptor, has_arguments), in_v2)
        return
    known = _judged.get(identity)
    if known is None:
        known = _judge_figures(figures, Subject(gpu, version, descriptor, has_arguments), in_v2)
        if len(_judged) >= _MAX_JUDGED:
            _judged.clear()
        if len(identity[0]) <= _MAX_IDENTITY_SIZE:
            _judged[identity] = known
    faults += known


def _judge_figures(figures: Document, subject: Subject, in_v2: bool) -> list[Fault]:
    faults: list[Fault] = []
    kernel = examine(Kernel, dict.fromkeys(v2.ZERO_WHEN_ABSENT, 0) | figures if in_v2 else figures, in_v2, faults)
    if kernel is None:
        return faults
    for judge, rule, key in kernel_rules.rule.entries:
        if message := judge(kernel, subject):
            faults.append(Fault(rule, key, message))
    if descriptor := subject.descriptor:
        for compare, rule, key in kernel_rules.descriptor_rule.entries:
            if message := compare(kernel, descriptor, subject):
                faults.append(Fault(rule, key, message))
    return faults


def put_in_words(faults: Iterable[Fault], document: Document, source_of: Callable[[KeyPath], str]) -> Iterator[Finding]:
    for rule, path, message in faults:
        own_path = v2.v2_path(path) if is_v2(document) else path
        node, kernel = document, None
        if len(path) > 1 and path[0] == _KERNELS:
            node, own_path = document[kernels_key(document)][path[1]], own_path[2:]
            kernel = (name_of(node) if isinstance(node, dict) else "") or f"#{path[1]}"
        place = describe_path(node, own_path)
        yield Finding(rule.severity, rule.name, source_of(path), kernel, f"{place}: {message}" if place else message)
