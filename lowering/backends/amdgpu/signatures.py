"""A shader as a `KernelSignature`, with its types spelt as in OpenCL C."""

from hsamd.lowering.backends.amdgpu.spelling import FLOAT_NAMES
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.analysis import actual_access, callees_first, operations_in
from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.functions import Shader, Value
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.ir.opcodes import Id, Opcode
from hsamd.lowering.ir.verifier import verify
from hsamd.lowering.llvm.kernels import OPENCL_INTEGERS, SWITCHED_OFF_BY
from hsamd.lowering.signature.c_types import OPENCL_TYPES, pointer_extent
from hsamd.lowering.signature.hidden_arguments import USUAL, HiddenArguments
from hsamd.lowering.signature.model import KernelSignature, Parameter, SignatureSet
from hsamd.schemas.metadata.enums import Access

_WORKGROUP_COUNTS = HiddenArguments(HiddenArguments.named("block_count").required, USUAL.difference(SWITCHED_OFF_BY))
"""With the counts come those hidden arguments that LLVM cannot be told to leave out."""


def signatures_of(module: IrModule) -> SignatureSet:
    verify(module)
    return SignatureSet(tuple(map(signature_of, module.shaders)))


def signature_of(shader: Shader) -> KernelSignature:
    """The signature of a verified shader. It has hidden arguments only if the code asks for `workgroup_count`."""
    require(shader, Shader, "the shader", "one of a module's shaders")
    accesses = actual_access([shader])
    ids = (operation for function in callees_first([shader]) for operation in operations_in(function.body, Opcode.ID))
    needs_counts = any(operation.attribute[0] == Id.WORKGROUP_COUNT for operation in ids)
    return KernelSignature(
        shader.name,
        [_parameter(value, accesses.get(value)) for value in shader.parameters],
        hidden=_WORKGROUP_COUNTS if needs_counts else (),
        reqd_workgroup_size=shader.workgroup_size,
        uniform_work_group_size=True,
    )


def _parameter(value: Value, access: Access | None) -> Parameter:
    of = value.type
    if isinstance(of, t.DataType):
        return Parameter(of.size, of.alignment, name=value.name, type_name=_opencl_name(of))
    assert isinstance(of, t.Buffer)
    return Parameter(
        *pointer_extent("global"),
        "global_buffer",
        name=value.name,
        type_name=f"{_opencl_name(of.element)}*",
        address_space="global",
        actual_access=access,
        is_const=of.access == Access.READ_ONLY,
        is_restrict=of.restrict,
    )


def _opencl_name(of: t.DataType) -> str:
    match of:
        case t.Struct(name):
            # A launcher would pack a struct that is called `float4` as that vector.
            return f"struct {name}" if name in OPENCL_TYPES else name
        case t.Array(element, count):
            base, bracket, inner = _opencl_name(element).partition("[")
            return f"{base}[{count}]{bracket}{inner}"
        case t.Vector(element, count):
            return f"{_opencl_name(element)}{count}"
    if of.is_integer:
        return ("u" if of.kind == "uint" else "") + OPENCL_INTEGERS[f"i{of.bits}"]
    return "bool" if of == t.BOOL else FLOAT_NAMES[of.bits]
