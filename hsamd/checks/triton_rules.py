"""Rules on the LDS that Triton asks for when it launches a kernel."""

from hsamd.analysis.dynamic_lds import uses_undeclared_lds
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.kernel import Program
from hsamd.codeobj.siblings import sibling_name
from hsamd.codeobj.triton import is_named_as_tritons, names_triton, triton_files
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.metadata.document import Document, kernels_of

TRITON_LDS_LIMIT = declare("triton-lds-limit", "error")
NO_TRITON_JSON = declare("no-triton-json", "error")
UNKNOWN_LDS = declare("unknown-lds", "warning")


def check_triton(code_object: Payload, document: Document) -> list[Finding]:
    return [finding.under("amdhsa.kernels", 0) for finding in _check(code_object, kernels_of(document))]


def _check(code_object: Payload, kernels: list[Document]) -> list[Finding]:
    if len(kernels) != 1 or not (is_named_as_tritons(code_object) or code_object.node.member.dynamic_lds):
        return []
    (kernel,), files = kernels, triton_files(code_object, kernels)
    gpu, static = GPUS.get(code_object.elf.target.processor), kernel.get(".group_segment_fixed_size")
    if files.lds is not None:
        total = files.lds + (static if type(static) is int else 0)
        if gpu is None or total <= gpu.max_lds:
            return []
        which = f"with {files.configuration} " * bool(files.configuration)
        message = (
            f"{which}it needs {total:,} bytes of LDS, but a workgroup on {gpu.name} has at most {gpu.max_lds:,}, so "
            "Triton cannot launch it; use smaller blocks or fewer stages"
        )
        return [TRITON_LDS_LIMIT.at((), message)]
    if ".language" in kernel or not uses_undeclared_lds(Program(code_object.elf).kernel(kernel)):
        return []
    name = sibling_name(code_object.node, ".json")
    if files.configuration or names_triton(code_object):
        return [NO_TRITON_JSON.at((), f"Triton's {name} is missing or empty, and only it says whether the LDS fits")]
    return [
        UNKNOWN_LDS.at((), f"it uses LDS but states none, so whether that fits is not known; Triton's is in {name}")
    ]
