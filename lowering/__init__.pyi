"""The names that `__init__.py` imports on demand."""

from hsamd.lowering.backends import Backend, backend_for
from hsamd.lowering.backends.amdgpu import AmdgpuBackend, signature_of, to_llvm_ir
from hsamd.lowering.backends.spirv import SerializationOptions, interface_of, serialize_spirv
from hsamd.lowering.ir.builder import Builder, Expr
from hsamd.lowering.ir.functions import Function, Operation, Region, Shader, Value
from hsamd.lowering.ir.locations import Diagnostic, Location
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.ir.opcodes import Atomic, Opcode
from hsamd.lowering.ir.types import (
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Array,
    Buffer,
    Scalar,
    Struct,
    Variable,
    Vector,
)
from hsamd.lowering.ir.verifier import verify
from hsamd.lowering.ir.walking import WalkOrder, WalkResult
from hsamd.lowering.signature.model import KernelSignature, Parameter

__all__ = [
    "BOOL",
    "F16",
    "F32",
    "F64",
    "I8",
    "I16",
    "I32",
    "I64",
    "U8",
    "U16",
    "U32",
    "U64",
    "AmdgpuBackend",
    "Array",
    "Atomic",
    "Backend",
    "Buffer",
    "Builder",
    "Diagnostic",
    "Expr",
    "Function",
    "IrModule",
    "KernelSignature",
    "Location",
    "Opcode",
    "Operation",
    "Parameter",
    "Region",
    "Scalar",
    "SerializationOptions",
    "Shader",
    "Struct",
    "Value",
    "Variable",
    "Vector",
    "WalkOrder",
    "WalkResult",
    "backend_for",
    "interface_of",
    "serialize_spirv",
    "signature_of",
    "to_llvm_ir",
    "verify",
]
