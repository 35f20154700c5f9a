"""From kernel specs to a note and descriptors. The note's figures are read from the descriptor's settings."""

from hsamd.codeobj.descriptor import settings as table
from hsamd.codeobj.elf.kernel_writer import RawKernel
from hsamd.lowering.emit.counts import counts_for
from hsamd.lowering.emit.settings import refuse, settings_for
from hsamd.lowering.emit.spec import KernelSpec, SpecSet
from hsamd.lowering.signature.layout import lay_out, metadata_for
from hsamd.lowering.signature.model import KernelSignature, SignatureSet
from hsamd.schemas.errors import Error, MetadataError, located
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document


def lower(specs: SpecSet, target: Target, version: int, check: bool) -> tuple[Document, list[RawKernel]]:
    """The complete metadata, and each kernel's code with its descriptor."""
    document = metadata_for(SignatureSet((), specs.printf), target, version)
    kernels: dict[str, RawKernel] = {}
    for index, spec in enumerate(specs.kernels):
        name = spec.signature.name
        try:
            _require_free_symbols(name, kernels)
            metadata, kernels[name] = _lower_kernel(spec, target, version, check)
        except Error as error:
            with specs.at(("kernels", index, *(getattr(error, "path", None) or ()))):
                raise
        document["amdhsa.kernels"].append(metadata)
    return document, list(kernels.values())


def _require_free_symbols(name: str, earlier: dict[str, RawKernel]) -> None:
    if name in earlier:
        raise MetadataError(f"two kernels are called '{name}'")
    for other in (f"{name}.kd", name.removesuffix(".kd")):
        if other in earlier:
            raise MetadataError(f"kernels '{other}' and '{name}' both need the symbol '{max(name, other)}'; rename one")


def _lower_kernel(spec: KernelSpec, target: Target, version: int, check: bool) -> tuple[Document, RawKernel]:
    name = spec.signature.name
    metadata = lay_out(spec.signature, target, version)
    with located(f"kernel '{name}'"):
        counts = counts_for(spec, target.gpu, check)
        values = settings_for(spec, counts, metadata[".kernarg_segment_size"], target)
        metadata |= _figures(spec, counts.agprs, values, target, version)
    return metadata, RawKernel(name, spec.code, table.build_descriptor(values, target))


def _figures(spec: KernelSpec, agprs: int, values: table.Values, target: Target, version: int) -> Document:
    gpu = target.gpu
    figures: Document = {
        ".group_segment_fixed_size": values["group_segment_fixed_size"],
        ".private_segment_fixed_size": values["private_segment_fixed_size"],
        ".wavefront_size": table.wavefront_size(values),
        ".sgpr_count": table.counted_sgprs(values, target),
        ".vgpr_count": values["next_free_vgpr"],
        ".max_flat_workgroup_size": _max_workgroup_size(spec.signature, values, gpu),
    }
    if gpu.has_agprs:
        figures[".agpr_count"] = agprs
    if version >= 5:
        figures[".uses_dynamic_stack"] = bool(values["uses_dynamic_stack"])
        if gpu.has_wgp_mode:
            figures[".workgroup_processor_mode"] = values["workgroup_processor_mode"]
    elif values["uses_dynamic_stack"]:
        refuse(f"needs code object V5 or later, not V{version}", "resources", "dynamic_stack")
    return figures


def _max_workgroup_size(signature: KernelSignature, values: table.Values, gpu: Gpu) -> int:
    usage = values["next_free_vgpr"], table.wavefront_size(values), bool(values.get("workgroup_processor_mode"))
    required, maximum = signature.required_work_items, signature.max_flat_workgroup_size
    if required:
        refuse(limits.required_workgroup_size(required, maximum or required), "max_flat_workgroup_size")
        refuse(limits.workgroup_vgprs(gpu, required, *usage), "reqd_workgroup_size")
    elif maximum:
        refuse(limits.workgroup_vgprs(gpu, maximum, *usage), "max_flat_workgroup_size")
    return maximum or required or limits.largest_workgroup(gpu, *usage)
