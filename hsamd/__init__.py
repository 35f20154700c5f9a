"""Read, check, generate and write AMD GPU code objects and their HSA metadata.

Each name is imported when it is first used, so that `import hsamd` costs nothing. Type checkers read `__init__.pyi`.
"""

from importlib import import_module

__version__ = "0.1.0"

_EXPORTS = {
    "api.checking": "check",
    "api.compiling": "compile",
    "api.converting": "convert schema",
    "api.dumping": "dump iter_dump",
    "api.editing": "embed set_fields",
    "api.emitting": "emit",
    "api.entries": "CodeObject Entry",
    "api.generating": "generate",
    "api.gpu_checking": "check_gpu",
    "api.linking": "link",
    "api.metadata_input": "read_metadata",
    "api.packaging": "EntryRow bundle extract list_entries",
    "api.scanning": "Scan load scan",
    "checks.gpu_fit": "Verdict",
    "checks.rules": "Finding",
    "lowering.kernel_spec": "KernelSpec Resources",
    "lowering.signature": "KernelSignature Parameter",
    "schemas.enums": "Access AddressSpace KernelKind Language ValueKind ValueType",
    "schemas.errors": "CheckError CompileError Error InputError LinkError MetadataError NotSupportedError"
    " OutputError Remark TargetError",
    "schemas.models": "Argument Kernel Metadata",
    "schemas.target": "Target",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'hsamd' has no attribute '{name}'")
    value = globals()[name] = getattr(import_module(f"hsamd.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
