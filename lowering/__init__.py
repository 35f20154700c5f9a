"""Where metadata comes from: kernel signatures, their layout, the lowered IR, front ends and back ends."""

from hsamd.schemas import lazy

_EXPORTS = {
    "backends": "Backend backend_for",
    "backends.amdgpu": "AmdgpuBackend signature_of to_llvm_ir",
    "backends.spirv": "SerializationOptions interface_of serialize_spirv",
    "ir.builder": "Builder Expr",
    "ir.functions": "Function Operation Region Shader Value",
    "ir.locations": "Diagnostic Location",
    "ir.module": "IrModule",
    "ir.opcodes": "Atomic Opcode",
    "ir.types": "Array BOOL Buffer F16 F32 F64 I16 I32 I64 I8 Scalar Struct U16 U32 U64 U8 Variable Vector",
    "ir.verifier": "verify",
    "ir.walking": "WalkOrder WalkResult",
    "signature.model": "KernelSignature Parameter",
}
__all__, __getattr__, __dir__ = lazy.exports(__name__, _EXPORTS)
