"""What an AMD GPU, or LLVM without a device library, cannot do. It is refused here, while its location is known."""

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.analysis import callees_first
from hsamd.lowering.ir.functions import Function, Operation, Shader
from hsamd.lowering.ir.opcodes import TRANSCENDENTAL, Id, Opcode
from hsamd.schemas.errors import NotSupportedError
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import Gpu

MAX_SCALARS_IN_A_VALUE = 4096
"""LLVM gives each its own register and instructions. It takes minutes for many more, and then crashes."""


def refusal(where: Function | Operation, problem: str) -> NotSupportedError:
    subject = where.opcode if isinstance(where, Operation) else f"'{where.full_name}'"
    return NotSupportedError(f"{where.location}: {subject}: not supported: {problem}")


def require_supported(shader: Shader, gpu: Gpu, version: int) -> None:
    def require(operation: Operation) -> None:
        if operation.result and (problem := _problem(operation, operation.result.type, gpu, version)):
            raise refusal(operation, problem)

    shared = (variable.type for variable in shader.workgroup_variables)
    if problem := limits.lds(gpu, sum(of.element.size for of in shared if isinstance(of, t.Variable))):
        raise refusal(shader, f"its workgroup memory is {problem}")
    for function in callees_first([shader]):
        for parameter in function.parameters:
            if problem := _too_large(parameter.type):
                raise refusal(function, problem)
        function.body.walk(require)


def _problem(operation: Operation, result: t.Type, gpu: Gpu, version: int) -> str | None:
    if operation.opcode in TRANSCENDENTAL and t.scalar_of(result) == t.F64:
        return "in f64 it needs a device library; convert to f32"
    if operation.opcode is Opcode.ID and operation.attribute[0] == Id.WORKGROUP_COUNT and version < 5:
        return f"workgroup_count needs code object V5 or later, not V{version}"
    if isinstance(result, t.Variable):
        return limits.scratch(gpu, result.element.size, gpu.wave_sizes[0])
    return _too_large(result)


def _too_large(of: t.Type) -> str | None:
    if _scalars_in(of) <= MAX_SCALARS_IN_A_VALUE:
        return None
    return f"{of} has more than {MAX_SCALARS_IN_A_VALUE:,} scalars; keep it in memory, and load and store its members"


def _scalars_in(of: t.Type) -> int:
    if isinstance(of, t.Vector | t.Array):
        return of.count * _scalars_in(of.element)
    return sum(map(_scalars_in, t.members_of(of))) or 1
