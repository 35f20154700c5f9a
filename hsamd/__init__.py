"""Read, check, generate and write AMD GPU code objects and their HSA metadata.

Each name is imported when it is first used, so that `import hsamd` costs nothing. Type checkers read `__init__.pyi`.
"""

from hsamd.schemas import lazy

__version__ = "0.1.0"

_EXPORTS = {
    "api.check": "check",
    "api.compile": "compile",
    "api.convert": "convert schema",
    "api.descriptor": "KernelDescriptor descriptors",
    "api.diff": "Change Diff diff",
    "api.dump": "dump iter_dump",
    "api.embed": "embed set_fields",
    "api.emit": "emit",
    "api.entries": "CodeObject Entry",
    "api.generate": "generate",
    "api.check_gpu": "check_gpu",
    "api.compile_graph": "CompiledGraph LoweredGraph compile_graph lower_graph",
    "api.args": "ArgumentSlot Packer argument_layout host_struct",
    "api.link": "link",
    "io.metadata_input": "read_metadata",
    "api.extract": "EntryRow bundle extract list_entries",
    "api.report": "report",
    "api.kernels": "KernelRow kernels next_wave",
    "io.scan": "Scan load scan",
    "api.tosa_validate": "tosa_validate",
    "checks.gpu_fit": "Verdict",
    "checks.rules": "Finding",
    "lowering.emit.spec": "KernelSpec Resources",
    "lowering.signature.model": "KernelSignature Parameter",
    "lowering.tosa.options": "ValidationOptions",
    "lowering.tosa.plan": "LaunchPlan PlannedArgument PlannedBuffer PlannedKernel",
    "schemas.metadata.enums": "Access AddressSpace KernelKind Language ValueKind ValueType",
    "schemas.errors": "CheckError CompileError Error InputError IrError LinkError MetadataError NotSupportedError"
    " OutputError Remark TargetError",
    "schemas.metadata.models": "Argument Kernel Metadata",
    "schemas.gpu.target": "Target",
}
__all__, __getattr__ = lazy.exports(__name__, _EXPORTS)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
