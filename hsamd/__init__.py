"""Read, check, generate and write AMD GPU code objects and their HSA metadata.

Each name is imported when it is first used, so that `import hsamd` costs nothing. Type checkers read `__init__.pyi`.
"""

from hsamd.schemas import lazy

__version__ = "0.1.0"

_EXPORTS = {
    "api.checking": "check",
    "api.compiling": "compile",
    "api.converting": "convert schema",
    "api.descriptors": "KernelDescriptor descriptors",
    "api.diffing": "Change Diff diff",
    "api.dumping": "dump iter_dump",
    "api.editing": "embed set_fields",
    "api.emitting": "emit",
    "api.entries": "CodeObject Entry",
    "api.generating": "generate",
    "api.gpu_checking": "check_gpu",
    "api.graphs": "CompiledGraph LoweredGraph compile_graph lower_graph",
    "api.launching": "ArgumentSlot Packer argument_layout host_struct",
    "api.linking": "link",
    "api.metadata_input": "read_metadata",
    "api.packaging": "EntryRow bundle extract list_entries",
    "api.reporting": "report",
    "api.resources": "KernelRow kernels next_wave",
    "api.scanning": "Scan load scan",
    "api.tosa_validating": "tosa_validate",
    "checks.gpu_fit": "Verdict",
    "checks.rules": "Finding",
    "lowering.kernel_spec": "KernelSpec Resources",
    "lowering.signature": "KernelSignature Parameter",
    "lowering.tosa.options": "ValidationOptions",
    "lowering.tosa.plan": "LaunchPlan PlannedArgument PlannedBuffer PlannedKernel",
    "schemas.enums": "Access AddressSpace KernelKind Language ValueKind ValueType",
    "schemas.errors": "CheckError CompileError Error InputError IrError LinkError MetadataError NotSupportedError"
    " OutputError Remark TargetError",
    "schemas.models": "Argument Kernel Metadata",
    "schemas.target": "Target",
}
__all__, __getattr__ = lazy.exports(__name__, _EXPORTS)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
