"""From signatures to metadata: the one place where arguments get their offsets."""

from dataclasses import fields

from hsamd.lowering.signature.hidden_arguments import listed_slots
from hsamd.lowering.signature.model import KernelSignature, Parameter, SignatureSet
from hsamd.lowering.signature.validators import MAX_U32
from hsamd.schemas.errors import NotSupportedError, TargetError, located
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import FEATURES, Target
from hsamd.schemas.metadata import hidden
from hsamd.schemas.metadata.document import Document, round_up

DEFAULT_VERSION = 5
"""More ROCm releases load V5 than V6."""
_GENERIC_VERSION = 6
_DWORD = 4
_ARGUMENT_KEYS = {field.name: f".{field.name}" for field in fields(Parameter)}


def choose_version(requested: int | None, stated: int | None, target: Target) -> int:
    """The code object version: the one asked for, else the one that the input states, else the default."""
    is_generic = target.gpu.is_generic
    version = stated if requested is None else requested
    if version is None:
        return _GENERIC_VERSION if is_generic else DEFAULT_VERSION
    origin = " (which the input states)" if requested is None else ""
    if version == 2:
        raise NotSupportedError(f"cannot generate code object V2{origin}; generate for V3, then use `convert --to v2`")
    if type(version) is not int or not 3 <= version <= 6:
        raise NotSupportedError(f"unknown code object version {version!r}{origin}; expected 3, 4, 5 or 6")
    if is_generic and version < _GENERIC_VERSION:
        raise TargetError(f"{target.processor} needs code object V{_GENERIC_VERSION}, not V{version}{origin}")
    return version


def metadata_for(signatures: SignatureSet, target: Target, version: int | None = None) -> Document:
    """The metadata of a code object with these kernels, but for the figures that only code generation knows."""
    version = choose_version(version, signatures.version_for(target), target)
    target = with_needed_features(target, signatures)
    document: Document = {
        "amdhsa.version": hidden.metadata_version(version),
        "amdhsa.kernels": [lay_out(kernel, target, version) for kernel in signatures.kernels],
    }
    if version >= 4:
        document["amdhsa.target"] = target.full_name
    if signatures.printf is not None:
        document["amdhsa.printf"] = list(signatures.printf)
    return document


def lay_out(signature: KernelSignature, target: Target, version: int) -> Document:
    """One kernel's metadata. Keys that the code object version lacks are left out, as LLVM leaves them out."""
    gpu = target.gpu
    with located(f"kernel '{signature.name}'"):
        return _kernarg_segment(signature, gpu, version) | _properties(signature, gpu, version)


def with_needed_features(target: Target, signatures: SignatureSet) -> Target:
    """The target, with each setting that it leaves open and the kernels do not."""
    for feature in FEATURES:
        needed = getattr(signatures, feature)
        if needed is not None:
            if getattr(target, feature) not in (None, needed):
                raise TargetError(
                    f"the kernels were compiled with {feature} {'on' if needed else 'off'}, unlike {target}"
                )
            target = target._replace(**{feature: needed})
    return target


def _kernarg_segment(signature: KernelSignature, gpu: Gpu, version: int) -> Document:
    arguments = []
    end, align = 0, _DWORD
    for parameter in signature.parameters:
        offset = round_up(end, parameter.align)
        end, align = offset + parameter.size, max(align, parameter.align)
        argument = {_ARGUMENT_KEYS[field]: value for field, value in vars(parameter).items() if value}
        del argument[".align"]
        argument[".size"], argument[".offset"] = parameter.size, offset
        arguments.append(argument)
    if block_size := signature.hidden.block_size(version):
        start = hidden.block_start(end)
        end, align = start + block_size, max(align, hidden.BLOCK_ALIGNMENT)
        for kind, slot in listed_slots(signature.hidden, gpu, version):
            arguments.append({".offset": start + slot.offset, ".size": slot.size, ".value_kind": kind})
    size = round_up(end, _DWORD)
    if size > MAX_U32:
        raise NotSupportedError(f"the arguments take {size:,} bytes; a kernel descriptor holds at most {MAX_U32:,}")
    return {".args": arguments, ".kernarg_segment_size": size, ".kernarg_segment_align": align}


def _properties(signature: KernelSignature, gpu: Gpu, version: int) -> Document:
    stated = {
        ".name": signature.name,
        ".symbol": f"{signature.name}.kd",
        ".language": signature.language,
        ".language_version": signature.language_version,
        ".reqd_workgroup_size": signature.reqd_workgroup_size,
        ".workgroup_size_hint": signature.workgroup_size_hint,
        ".max_flat_workgroup_size": signature.max_flat_workgroup_size or signature.required_work_items,
        ".wavefront_size": _wavefront_size(signature, gpu),
        ".vec_type_hint": signature.vec_type_hint,
        ".device_enqueue_symbol": signature.device_enqueue_symbol,
        ".kind": signature.kind,
        ".cluster_dims": signature.cluster_dims if version >= 6 else None,
    }
    kernel: Document = {
        key: list(value) if isinstance(value, tuple) else value for key, value in stated.items() if value
    }
    for axis, limit in zip("xyz", signature.max_num_workgroups or (), strict=False):
        if 0 < limit < MAX_U32:
            kernel[f".max_num_workgroups_{axis}"] = limit
    if signature.workgroup_processor_mode and not gpu.has_wgp_mode:
        raise NotSupportedError(f"{gpu.name} has no workgroup processor mode")
    # LLVM's verifier takes these two as integers only.
    if version >= 5 and signature.uniform_work_group_size:
        kernel[".uniform_work_group_size"] = 1
    if version >= 5 and gpu.has_wgp_mode and signature.workgroup_processor_mode is not None:
        kernel[".workgroup_processor_mode"] = int(signature.workgroup_processor_mode)
    return kernel


def _wavefront_size(signature: KernelSignature, gpu: Gpu) -> int | None:
    size = signature.wavefront_size
    if size is None:
        return gpu.wave_sizes[0] if len(gpu.wave_sizes) == 1 else None
    if problem := limits.wavefront_size(gpu, size):
        raise NotSupportedError(problem)
    return size
