"""The names that `__init__.py` imports on demand."""

from hsamd.analysis.budget import Breach as Breach
from hsamd.analysis.descriptors import KernelDescriptor as KernelDescriptor
from hsamd.analysis.diff import Change as Change, Diff as Diff
from hsamd.analysis.explain.results import (
    CodePlace as CodePlace,
    Explanation as Explanation,
    LiveRegisters as LiveRegisters,
    LoadWidth as LoadWidth,
    Loop as Loop,
    OccupancyLimit as OccupancyLimit,
    ScratchSite as ScratchSite,
    UnreadArgument as UnreadArgument,
)
from hsamd.analysis.resources import KernelRow as KernelRow
from hsamd.analysis.sizes import SizeRow as SizeRow, Sizes as Sizes
from hsamd.api.args import ArgumentSlot as ArgumentSlot, argument_layout as argument_layout, host_struct as host_struct
from hsamd.api.bundle import bundle as bundle
from hsamd.api.check import check as check, check_gpu as check_gpu
from hsamd.api.code_object import CodeObject as CodeObject
from hsamd.api.compile import compile as compile
from hsamd.api.compile_graph import (
    CompiledGraph as CompiledGraph,
    LoweredGraph as LoweredGraph,
    compile_graph as compile_graph,
    lower_graph as lower_graph,
)
from hsamd.api.containers import embed_in_container as embed_in_container, set_in_container as set_in_container
from hsamd.api.convert import convert as convert, read_metadata as read_metadata
from hsamd.api.coverage import coverage as coverage
from hsamd.api.descriptor import descriptors as descriptors
from hsamd.api.diff import diff as diff
from hsamd.api.disasm import disasm as disasm, iter_disasm as iter_disasm, locate as locate
from hsamd.api.dump import dump as dump, iter_dump as iter_dump
from hsamd.api.embed import embed as embed
from hsamd.api.emit import emit as emit
from hsamd.api.explain import explain as explain
from hsamd.api.extract import extract as extract
from hsamd.api.generate import generate as generate
from hsamd.api.kernels import kernels as kernels, next_wave as next_wave, over_budget as over_budget
from hsamd.api.link import link as link
from hsamd.api.list import EntryRow as EntryRow, list_entries as list_entries
from hsamd.api.repack import Repacked as Repacked, repack as repack
from hsamd.api.report import report as report
from hsamd.api.scan import Scan as Scan, load as load, scan as scan
from hsamd.api.schema import schema as schema
from hsamd.api.set import set_fields as set_fields
from hsamd.api.size import size as size
from hsamd.api.snapshot import snapshot as snapshot
from hsamd.api.tosa_validate import tosa_validate as tosa_validate
from hsamd.checks.fit.coverage import Coverage as Coverage, CoverageRow as CoverageRow
from hsamd.checks.fit.verdicts import Verdict as Verdict
from hsamd.codeobj.isa.forms import Flow as Flow, Kind as Kind
from hsamd.codeobj.isa.instruction import Instruction as Instruction
from hsamd.codeobj.kernel import CompiledKernel as CompiledKernel
from hsamd.codeobj.source_lines import SourceFrame as SourceFrame
from hsamd.disassembly.locating import CodeLocation as CodeLocation
from hsamd.io.entry import Entry as Entry
from hsamd.launch.packer import Packer as Packer
from hsamd.lowering.emit.spec import KernelSpec as KernelSpec, Resources as Resources
from hsamd.lowering.signature.model import KernelSignature as KernelSignature, Parameter as Parameter
from hsamd.lowering.tosa.options import ValidationOptions as ValidationOptions
from hsamd.lowering.tosa.plan import (
    LaunchPlan as LaunchPlan,
    PlannedArgument as PlannedArgument,
    PlannedBuffer as PlannedBuffer,
    PlannedKernel as PlannedKernel,
)
from hsamd.repacking.job import RepackedPart as RepackedPart
from hsamd.schemas.errors import (
    AssemblyError as AssemblyError,
    CheckError as CheckError,
    CompileError as CompileError,
    Error as Error,
    InputError as InputError,
    IrError as IrError,
    LinkError as LinkError,
    MetadataError as MetadataError,
    NotSupportedError as NotSupportedError,
    OutputError as OutputError,
    Remark as Remark,
    TargetError as TargetError,
)
from hsamd.schemas.findings import Finding as Finding
from hsamd.schemas.gpu.target import Target as Target
from hsamd.schemas.metadata.enums import (
    Access as Access,
    AddressSpace as AddressSpace,
    KernelKind as KernelKind,
    Language as Language,
    ValueKind as ValueKind,
    ValueType as ValueType,
)
from hsamd.schemas.metadata.models import Argument as Argument, Kernel as Kernel, Metadata as Metadata

__version__: str
