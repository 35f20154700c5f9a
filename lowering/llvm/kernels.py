"""One IR kernel as a signature: what llc 22 makes of its attributes and attached metadata."""

import re
from collections.abc import Mapping
from functools import cached_property

from hsamd.lowering.llvm.headers import read_header
from hsamd.lowering.llvm.module import Function, Module
from hsamd.lowering.llvm.nodes import Constant, Operand, operands_of, unsigned
from hsamd.lowering.llvm.parameters import explicit_parameters, has_lds_parameter
from hsamd.lowering.llvm.tokens import unquoted
from hsamd.lowering.llvm.types import Scalar, Type, Vector
from hsamd.lowering.llvm.uses import Uses
from hsamd.lowering.signature.hidden_arguments import DYNAMIC_LDS_SIZE, PRINTF_BUFFER, USUAL, HiddenArguments
from hsamd.lowering.signature.model import KernelSignature
from hsamd.lowering.signature.validators import MAX_U32
from hsamd.schemas.errors import InputError, NotSupportedError
from hsamd.schemas.gpu.limits import MAX_WORKGROUP_SIZE
from hsamd.schemas.gpu.table import Gpu

SWITCHED_OFF_BY = {
    "hidden_hostcall_buffer": "amdgpu-no-hostcall-ptr",
    "hidden_multigrid_sync_arg": "amdgpu-no-multigrid-sync-arg",
    "hidden_heap_v1": "amdgpu-no-heap-ptr",
    "hidden_default_queue": "amdgpu-no-default-queue",
    "hidden_completion_action": "amdgpu-no-completion-action",
    "hidden_queue_ptr": "amdgpu-no-queue-ptr",
}
_NO_FIXED_CLUSTER = ((0, 0, 0), (1024, 1024, 1024))
"""How "amdgpu-cluster-dims" says that there are no clusters, and that their size varies."""
OPENCL_INTEGERS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_RUNTIME_HANDLE_SECTION = '".amdgpu.kernel.runtime.handle"'
_NUMBER = re.compile(r"\s*(?:(0[0-7]{1,20})|(0|[1-9][0-9]{0,20}|0[xX][0-9a-fA-F]{1,20}))\s*")


class IrKernel:
    def __init__(self, module: Module, uses: Uses, function: Function, defaults: Mapping[str, bool]) -> None:
        self._module = module
        self._uses = uses
        self._function = function
        self.name = function.name
        self.header = read_header(module, function)
        self.attributes = self.header.attributes
        self._linkage = set(function.prefix.split())
        stated = (feature.strip() for feature in self.attributes.get("target-features", "").split(","))
        self.features = {**defaults, **{feature[1:]: feature[0] == "+" for feature in stated if feature}}

    @property
    def is_compiled(self) -> bool:
        """Whether llc writes it. It passes over a local kernel that nothing refers to."""
        if self._runtime_handle is not None:  # llc exports such a kernel, whatever its linkage.
            return True
        if "available_externally" in self._linkage:
            return False
        return self._linkage.isdisjoint({"internal", "private"}) or self.name in self._uses.mentioned

    def is_for_another_gpu(self, gpu: Gpu) -> bool:
        return self.attributes.get("target-cpu", "") not in ("", gpu.name)

    def signature(self, gpu: Gpu, opencl_version: list[int] | None) -> KernelSignature:
        parameters = self._module.once(
            self.header, lambda: explicit_parameters(self._module, self._function, self.header)
        )
        has_dynamic_lds = self._uses.has_dynamic_lds(self._function) or has_lds_parameter(self._module, self.header)
        handle = self._runtime_handle
        with self._module.at(self._function.after_name, f"kernel '{self.name}'"):
            if not self.name or self._function.name_token[1:].isdigit():
                raise NotSupportedError("a kernel without a name cannot be looked up")
            cluster_dims = self._numbers("amdgpu-cluster-dims", 3)
            return KernelSignature(
                self.name,
                parameters,
                hidden=self._hidden_arguments(has_dynamic_lds),
                language="OpenCL C" if opencl_version else None,
                language_version=opencl_version,
                reqd_workgroup_size=self._dimensions("reqd_work_group_size"),
                workgroup_size_hint=self._dimensions("work_group_size_hint"),
                max_flat_workgroup_size=self._max_flat_workgroup_size(),
                max_num_workgroups=self._numbers("amdgpu-max-num-workgroups", 3),
                cluster_dims=None if cluster_dims in _NO_FIXED_CLUSTER else cluster_dims,
                # LLVMs after 22 write the attribute without a value.
                uniform_work_group_size=self.attributes.get("uniform-work-group-size") in ("true", ""),
                wavefront_size=self._wavefront_size(gpu),
                workgroup_processor_mode=not self.features.get("cumode") if gpu.has_wgp_mode else None,
                vec_type_hint=self._vec_type_hint(),
                device_enqueue_symbol=handle,
                kind=next((kind for kind in ("init", "fini") if f"device-{kind}" in self.attributes), None),
            )

    def _hidden_arguments(self, has_dynamic_lds: bool) -> HiddenArguments:
        if "amdgpu-no-implicitarg-ptr" in self.attributes:
            return HiddenArguments()
        kinds = {kind for kind in USUAL if SWITCHED_OFF_BY.get(kind) not in self.attributes}
        if "llvm.printf.fmts" in self._module.named_metadata:
            kinds.add(PRINTF_BUFFER)
        if has_dynamic_lds:
            kinds.add(DYNAMIC_LDS_SIZE)
        size = self._numbers("amdgpu-implicitarg-num-bytes", 1)
        return HiddenArguments(optional=frozenset(kinds), size=size[0] if size else None)

    def _max_flat_workgroup_size(self) -> int:
        lowest, highest = self._numbers("amdgpu-flat-work-group-size", 2) or (0, 0)
        return highest if 1 <= lowest <= highest <= MAX_WORKGROUP_SIZE else MAX_WORKGROUP_SIZE

    def _wavefront_size(self, gpu: Gpu) -> int:
        asked = [size for size in (32, 64) if self.features.get(f"wavefrontsize{size}")]
        if len(asked) > 1:
            raise InputError('"target-features" asks for both wavefrontsize32 and wavefrontsize64')
        if not asked or (asked[0] not in gpu.wave_sizes and self.is_for_another_gpu(gpu)):
            return gpu.wave_sizes[0]
        return asked[0]

    def _numbers(self, attribute: str, count: int) -> tuple[int, ...] | None:
        if attribute not in self.attributes:
            return None
        stated = self.attributes[attribute]
        found = [_NUMBER.fullmatch(part) for part in stated.split(",")]
        numbers = tuple(int(match[1], 8) if match[1] else int(match[2], 0) for match in found if match)
        if not len(found) == len(numbers) == count or max(numbers) > MAX_U32:
            expected = "a number" if count == 1 else f"{count} numbers with commas between them"
            raise InputError(f'"{attribute}" must be {expected}; found "{stated}"')
        return numbers

    def _attached(self, kind: str, count: int) -> list[Operand] | None:
        if kind not in self.header.attachments:
            return None
        operands = operands_of(self._module, self.header.attachments[kind])
        if len(operands) != count:
            raise InputError(f"!{kind} must have {count} operands; found {len(operands)}")
        return operands

    def _dimensions(self, kind: str) -> list[int] | None:
        operands = self._attached(kind, 3)
        return [unsigned(operand) for operand in operands] if operands else None

    def _vec_type_hint(self) -> str | None:
        match self._attached("vec_type_hint", 2):
            case None:
                return None
            case [Constant(hinted, _), is_signed]:
                return _opencl_name(hinted, bool(unsigned(is_signed)))
        raise InputError("!vec_type_hint must start with a value of the hinted type")

    @cached_property
    def _runtime_handle(self) -> str | None:
        """The variable through which OpenCL code on the device enqueues this kernel."""
        with self._module.at(self._function.after_name, f"kernel '{self.name}'"):
            (associated,) = self._attached("associated", 1) or [None]
        if isinstance(associated, Constant) and associated.value.startswith("@"):
            variable = self._module.variables.get(name := unquoted(associated.value))
            if variable and _RUNTIME_HANDLE_SECTION in self._module.text[variable.start : variable.end]:
                return name
        return None


def _opencl_name(of: Type, is_signed: bool) -> str:
    match of:
        case Vector(count, element):
            return f"{_opencl_name(element, is_signed)}{count}"
        case Scalar("half" | "float" | "double" as name):
            return name
        case Scalar(name) if name.startswith("i"):
            return ("" if is_signed else "u") + OPENCL_INTEGERS.get(name, name)
    return "unknown"
