"""The names that `__init__.py` imports on demand."""

from hsamd.lowering.backends import Backend as Backend, backend_for as backend_for
from hsamd.lowering.backends.amdgpu import (
    AmdgpuBackend as AmdgpuBackend,
    signature_of as signature_of,
    to_llvm_ir as to_llvm_ir,
)
from hsamd.lowering.backends.spirv import (
    SerializationOptions as SerializationOptions,
    interface_of as interface_of,
    serialize_spirv as serialize_spirv,
)
from hsamd.lowering.ir.builder import Builder as Builder, Expr as Expr
from hsamd.lowering.ir.functions import (
    Function as Function,
    Operation as Operation,
    Region as Region,
    Shader as Shader,
    Value as Value,
)
from hsamd.lowering.ir.locations import Diagnostic as Diagnostic, Location as Location
from hsamd.lowering.ir.module import IrModule as IrModule
from hsamd.lowering.ir.opcodes import Atomic as Atomic, Opcode as Opcode
from hsamd.lowering.ir.types import (
    BOOL as BOOL,
    F16 as F16,
    F32 as F32,
    F64 as F64,
    I8 as I8,
    I16 as I16,
    I32 as I32,
    I64 as I64,
    U8 as U8,
    U16 as U16,
    U32 as U32,
    U64 as U64,
    Array as Array,
    Buffer as Buffer,
    Scalar as Scalar,
    Struct as Struct,
    Variable as Variable,
    Vector as Vector,
)
from hsamd.lowering.ir.verifier import verify as verify
from hsamd.lowering.ir.walking import WalkOrder as WalkOrder, WalkResult as WalkResult
from hsamd.lowering.signature.model import KernelSignature as KernelSignature, Parameter as Parameter
