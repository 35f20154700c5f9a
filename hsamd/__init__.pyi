"""The names that `__init__.py` imports on demand."""

from hsamd.api.checking import check
from hsamd.api.compiling import compile
from hsamd.api.converting import convert, schema
from hsamd.api.descriptors import KernelDescriptor, descriptors
from hsamd.api.diffing import Change, Diff, diff
from hsamd.api.dumping import dump, iter_dump
from hsamd.api.editing import embed, set_fields
from hsamd.api.emitting import emit
from hsamd.api.entries import CodeObject, Entry
from hsamd.api.generating import generate
from hsamd.api.gpu_checking import check_gpu
from hsamd.api.graphs import CompiledGraph, LoweredGraph, compile_graph, lower_graph
from hsamd.api.launching import ArgumentSlot, Packer, argument_layout, host_struct
from hsamd.api.linking import link
from hsamd.api.metadata_input import read_metadata
from hsamd.api.packaging import EntryRow, bundle, extract, list_entries
from hsamd.api.reporting import report
from hsamd.api.resources import KernelRow, kernels, next_wave
from hsamd.api.scanning import Scan, load, scan
from hsamd.api.tosa_validating import tosa_validate
from hsamd.checks.gpu_fit import Verdict
from hsamd.checks.rules import Finding
from hsamd.lowering.kernel_spec import KernelSpec, Resources
from hsamd.lowering.signature import KernelSignature, Parameter
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.plan import LaunchPlan, PlannedArgument, PlannedBuffer, PlannedKernel
from hsamd.schemas.enums import Access, AddressSpace, KernelKind, Language, ValueKind, ValueType
from hsamd.schemas.errors import (
    CheckError,
    CompileError,
    Error,
    InputError,
    IrError,
    LinkError,
    MetadataError,
    NotSupportedError,
    OutputError,
    Remark,
    TargetError,
)
from hsamd.schemas.models import Argument, Kernel, Metadata
from hsamd.schemas.target import Target

__version__: str
__all__ = [
    "Access",
    "AddressSpace",
    "Argument",
    "ArgumentSlot",
    "Change",
    "CheckError",
    "CodeObject",
    "CompileError",
    "CompiledGraph",
    "Diff",
    "Entry",
    "EntryRow",
    "Error",
    "Finding",
    "InputError",
    "IrError",
    "Kernel",
    "KernelDescriptor",
    "KernelKind",
    "KernelRow",
    "KernelSignature",
    "KernelSpec",
    "Language",
    "LaunchPlan",
    "LinkError",
    "LoweredGraph",
    "Metadata",
    "MetadataError",
    "NotSupportedError",
    "OutputError",
    "Packer",
    "Parameter",
    "PlannedArgument",
    "PlannedBuffer",
    "PlannedKernel",
    "Remark",
    "Resources",
    "Scan",
    "Target",
    "TargetError",
    "ValidationOptions",
    "ValueKind",
    "ValueType",
    "Verdict",
    "argument_layout",
    "bundle",
    "check",
    "check_gpu",
    "compile",
    "compile_graph",
    "convert",
    "descriptors",
    "diff",
    "dump",
    "embed",
    "emit",
    "extract",
    "generate",
    "host_struct",
    "iter_dump",
    "kernels",
    "link",
    "list_entries",
    "load",
    "lower_graph",
    "next_wave",
    "read_metadata",
    "report",
    "scan",
    "schema",
    "set_fields",
    "tosa_validate",
]
