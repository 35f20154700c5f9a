"""Read, check, generate and write AMD GPU code objects and their HSA metadata.

Each name is imported when it is first used, so that `import hsamd` costs nothing. Type checkers read `__init__.pyi`.
"""

from hsamd.schemas import lazy

__version__ = "0.2.0"

_EXPORTS = {
    "analysis.budget": "Breach",
    "analysis.descriptors": "KernelDescriptor",
    "analysis.diff": "Change Diff",
    "analysis.explain.results": "CodePlace Explanation LiveRegisters LoadWidth Loop OccupancyLimit ScratchSite"
    " UnreadArgument",
    "analysis.resources": "KernelRow",
    "analysis.sizes": "SizeRow Sizes",
    "api.args": "ArgumentSlot argument_layout host_struct",
    "api.bundle": "bundle",
    "api.check": "check check_gpu",
    "api.code_object": "CodeObject",
    "api.compile": "compile",
    "api.compile_graph": "CompiledGraph LoweredGraph compile_graph lower_graph",
    "api.containers": "embed_in_container set_in_container",
    "api.convert": "convert read_metadata",
    "api.coverage": "coverage",
    "api.descriptor": "descriptors",
    "api.diff": "diff",
    "api.disasm": "disasm iter_disasm locate",
    "api.dump": "dump iter_dump",
    "api.embed": "embed",
    "api.emit": "emit",
    "api.explain": "explain",
    "api.extract": "extract",
    "api.generate": "generate",
    "api.kernels": "kernels next_wave over_budget",
    "api.link": "link",
    "api.list": "EntryRow list_entries",
    "api.repack": "Repacked repack",
    "api.report": "report",
    "api.scan": "Scan load scan",
    "api.schema": "schema",
    "api.set": "set_fields",
    "api.size": "size",
    "api.snapshot": "snapshot",
    "api.tosa_validate": "tosa_validate",
    "checks.fit.coverage": "Coverage CoverageRow",
    "checks.fit.verdicts": "Verdict",
    "codeobj.isa.forms": "Flow Kind",
    "codeobj.isa.instruction": "Instruction",
    "codeobj.kernel": "CompiledKernel",
    "codeobj.source_lines": "SourceFrame",
    "disassembly.locating": "CodeLocation",
    "io.entry": "Entry",
    "launch.packer": "Packer",
    "lowering.emit.spec": "KernelSpec Resources",
    "lowering.signature.model": "KernelSignature Parameter",
    "lowering.tosa.options": "ValidationOptions",
    "lowering.tosa.plan": "LaunchPlan PlannedArgument PlannedBuffer PlannedKernel",
    "repacking.job": "RepackedPart",
    "schemas.errors": "AssemblyError CheckError CompileError Error InputError IrError LinkError MetadataError"
    " NotSupportedError OutputError Remark TargetError",
    "schemas.findings": "Finding",
    "schemas.gpu.target": "Target",
    "schemas.metadata.enums": "Access AddressSpace KernelKind Language ValueKind ValueType",
    "schemas.metadata.models": "Argument Kernel Metadata",
}
__all__, __getattr__, __dir__ = lazy.exports(__name__, _EXPORTS)
