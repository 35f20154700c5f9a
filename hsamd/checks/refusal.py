"""The refusal to write a code object that `check` would find an error in."""

from collections.abc import Callable, Iterator

from hsamd.checks.rules import Fault
from hsamd.checks.runner import judge_code_object, put_in_words
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.schemas.errors import CheckError, and_more, remark
from hsamd.schemas.metadata import v2
from hsamd.schemas.metadata.document import Document, describe_path, is_v2


def refuse_errors(code_object: bytes) -> None:
    """For a code object that was just made."""
    faults, document = judge_code_object(AmdgpuElf(memoryview(code_object)))
    if faults:
        _refuse([fault for fault in faults if fault.rule.severity == "error"], document)


def refuse_new_errors(after: tuple[list[Fault], Document], before: Callable[[], tuple[list[Fault], Document]]) -> None:
    """For an edit: faults that the input had already are let through, and new warnings are remarks."""
    faults, document = after
    known = set(_identities(*before())) if faults else set()
    new = [fault for fault, identity in zip(faults, _identities(*after), strict=True) if identity not in known]
    _refuse([fault for fault in new if fault.rule.severity == "error"], document)
    for fault in {fault.rule: fault for fault in reversed(new)}.values():
        remark(_describe(fault, document))


def _identities(faults: list[Fault], document: Document) -> Iterator[tuple[object, ...]]:
    """A fault stays the same one if its figures change, or its kernel moves within the list."""
    for fault, finding in zip(faults, put_in_words(faults, document, str), strict=True):
        yield (
            (fault.rule, finding.kernel, fault.path[2:])
            if finding.kernel
            else (fault.rule, fault.path or fault.message)
        )


def _describe(fault: Fault, document: Document) -> str:
    place = describe_path(document, v2.v2_path(fault.path) if is_v2(document) else fault.path)
    return f"{place}: {fault.message} [{fault.rule.name}]".removeprefix(": ")


def _refuse(errors: list[Fault], document: Document) -> None:
    if errors:
        error = CheckError(_describe(errors[0], document) + and_more(len(errors) - 1), errors[0].path)
        error.findings = list(put_in_words(errors, document, lambda path: "<output>"))
        raise error
