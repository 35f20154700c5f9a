"""The names that `__init__.py` imports on demand."""

from hsamd.api.args import ArgumentSlot, Packer, argument_layout, host_struct
from hsamd.api.check import check
from hsamd.api.check_gpu import check_gpu
from hsamd.api.compile import compile
from hsamd.api.compile_graph import CompiledGraph, LoweredGraph, compile_graph, lower_graph
from hsamd.api.convert import convert, schema
from hsamd.api.descriptor import KernelDescriptor, descriptors
from hsamd.api.diff import Change, Diff, diff
from hsamd.api.dump import dump, iter_dump
from hsamd.api.embed import embed, set_fields
from hsamd.api.emit import emit
from hsamd.api.entries import CodeObject, Entry
from hsamd.api.extract import EntryRow, bundle, extract, list_entries
from hsamd.api.generate import generate
from hsamd.api.kernels import KernelRow, kernels, next_wave
from hsamd.api.link import link
from hsamd.api.report import report
from hsamd.api.tosa_validate import tosa_validate
from hsamd.checks.gpu_fit import Verdict
from hsamd.checks.rules import Finding
from hsamd.io.metadata_input import read_metadata
from hsamd.io.scan import Scan, load, scan
from hsamd.lowering.emit.spec import KernelSpec, Resources
from hsamd.lowering.signature.model import KernelSignature, Parameter
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.plan import LaunchPlan, PlannedArgument, PlannedBuffer, PlannedKernel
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
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.enums import Access, AddressSpace, KernelKind, Language, ValueKind, ValueType
from hsamd.schemas.metadata.models import Argument, Kernel, Metadata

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
