"""The AMDGPU back end: an `IrModule` as LLVM IR, and as a code object whose metadata comes from its shaders."""

from hsamd.lowering.backends.amdgpu.backend import AmdgpuBackend
from hsamd.lowering.backends.amdgpu.module_writer import to_llvm_ir
from hsamd.lowering.backends.amdgpu.signatures import signature_of, signatures_of

__all__ = ["AmdgpuBackend", "signature_of", "signatures_of", "to_llvm_ir"]
