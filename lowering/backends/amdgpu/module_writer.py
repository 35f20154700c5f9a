"""An `IrModule` as the text of an LLVM module: kernels, their functions and variables, attributes and metadata."""

from collections.abc import Iterable

from hsamd.lowering.backends.amdgpu import spelling
from hsamd.lowering.backends.amdgpu.function_writer import FunctionWriter, hidden_arguments, result_type_of
from hsamd.lowering.backends.amdgpu.instructions import Instructions
from hsamd.lowering.backends.amdgpu.signatures import signatures_of
from hsamd.lowering.backends.amdgpu.spelling import Typed, memory_type, quoted, value_type
from hsamd.lowering.backends.amdgpu.support import require_supported
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.analysis import callees_first
from hsamd.lowering.ir.functions import Function, Shader, Value
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.llvm.kernels import SWITCHED_OFF_BY
from hsamd.lowering.signature.layout import choose_version
from hsamd.lowering.signature.model import KernelSignature, Parameter, SignatureSet
from hsamd.schemas.gpu.target import TRIPLE, Target

_ACCESS_ATTRIBUTES: dict[str | None, str] = {"read_only": " readonly", "write_only": " writeonly"}


def to_llvm_ir(module: IrModule, target: str | Target, *, code_object_version: int | None = None) -> str:
    """LLVM IR with a kernel for each shader. It needs neither LLVM to be written nor a library to be compiled."""
    target = Target.parse(target)
    return write_module(module, signatures_of(module), target, choose_version(code_object_version, None, target))


def write_module(module: IrModule, signatures: SignatureSet, target: Target, version: int) -> str:
    writer = _ModuleWriter()
    for shader, signature in zip(module.shaders, signatures.kernels, strict=True):
        require_supported(shader, target.gpu, version)
        writer.add_shader(shader, signature)
    return writer.text(module, version)


class _ModuleWriter:
    def __init__(self) -> None:
        self._definitions: list[str] = []
        self._declarations: set[str] = set()
        self._nodes: dict[str, int] = {}

    def text(self, module: IrModule, version: int) -> str:
        flag = self._node(["i32 1", '!"amdhsa_code_object_version"', f"i32 {version}00"])
        sections = [
            f'target triple = "{TRIPLE}"',
            "\n".join(map(spelling.struct_definition, module.structs)),
            *self._definitions,
            "\n".join(sorted(self._declarations)),
            f"!llvm.module.flags = !{{{flag}}}",
            "\n".join(f"!{number} = !{{{operands}}}" for operands, number in self._nodes.items()),
        ]
        return "\n\n".join(filter(None, sections)) + "\n"

    def add_shader(self, shader: Shader, signature: KernelSignature) -> None:
        """Each kernel has its own copy of what it calls, since global IDs depend on its workgroup size."""
        shared = {
            variable: self._workgroup_variable(f"@{shader.name}.workgroup.{index}", variable)
            for index, variable in enumerate(shader.workgroup_variables)
        }
        functions = callees_first([shader])
        symbols = {function: "@" + quoted(f"{shader.name}.function.{function.full_name}") for function in functions}
        attributes = _attributes(signature)
        for function in functions:
            code = Instructions(self._declarations)
            if function is shader:
                head, values = _kernel_head(code, shader, signature)
                attributes += self._attachments(signature)  # The shader comes last.
            else:
                head, values = _function_head(function, symbols[function])
            FunctionWriter(code, values | shared, symbols, shader.workgroup_size).write(function)
            self._definitions.append(f"define {head} {attributes} {{\n{code.text()}\n}}")

    def _workgroup_variable(self, symbol: str, variable: Value) -> Typed:
        assert isinstance(variable.type, t.Variable)
        of = variable.type.element
        self._definitions.append(
            f"{symbol} = internal addrspace(3) global {memory_type(of)} poison, align {of.alignment}"
        )
        return Typed(memory_type(variable.type), symbol)

    def _node(self, operands: Iterable[str]) -> str:
        return f"!{self._nodes.setdefault(', '.join(operands), len(self._nodes))}"

    def _attachments(self, signature: KernelSignature) -> str:
        lists: dict[str, list[str | None]] = {
            "name": [parameter.name for parameter in signature.parameters],
            "type": [parameter.type_name for parameter in signature.parameters],
            "type_qual": list(map(_qualifiers, signature.parameters)),
        }
        size = self._node(f"i32 {count}" for count in signature.reqd_workgroup_size or ())
        return f" !reqd_work_group_size {size}" + "".join(
            f" !kernel_arg_{key} {self._node('!' + quoted(text or '') for text in texts)}"
            for key, texts in lists.items()
        )


def _qualifiers(parameter: Parameter) -> str:
    return " ".join(
        word for word, is_set in (("const", parameter.is_const), ("restrict", parameter.is_restrict)) if is_set
    )


def _attributes(signature: KernelSignature) -> str:
    """What is not needed is stated, not left to the optimiser, so that the arguments are the same at every level."""
    unused = [*SWITCHED_OFF_BY.values(), *([] if signature.hidden.required else ["amdgpu-no-implicitarg-ptr"])]
    size = signature.required_work_items
    launch = f'"amdgpu-flat-work-group-size"="{size},{size}" "uniform-work-group-size"="true"'
    return f"convergent nounwind {launch} {' '.join(map(quoted, unused))}"


def _function_head(function: Function, symbol: str) -> tuple[str, dict[Value, Typed]]:
    values = {value: Typed(value_type(value.type), f"%{value.name}") for value in function.parameters}
    return f"internal {result_type_of(function)} {symbol}({', '.join(map(str, values.values()))})", values


def _kernel_head(code: Instructions, shader: Shader, signature: KernelSignature) -> tuple[str, dict[Value, Typed]]:
    """Also starts the body, with what turns the arguments into values."""
    declared, values = [], {}
    for value, parameter in zip(shader.parameters, signature.parameters, strict=True):
        of, name = value.type, f"%{value.name}"
        if isinstance(of, t.Array | t.Struct):
            declared.append(f"{spelling.CONSTANT_POINTER} byref({memory_type(of)}) align {of.alignment} {name}")
            values[value] = code.load(Typed(spelling.CONSTANT_POINTER, name), of)
        else:
            promises = " noalias" if parameter.is_restrict else ""
            promises += _ACCESS_ATTRIBUTES.get(parameter.actual_access, "")
            declared.append(f"{memory_type(of)}{promises} {name}")
            values[value] = code.from_memory(Typed(memory_type(of), name), of)
    if signature.hidden.required:
        # Should the optimiser remove every other use, it would take the hidden arguments out of the signature.
        code.compute("i32", f"load volatile i32, {hidden_arguments(code)}")
    return f"protected amdgpu_kernel void @{shader.name}({', '.join(declared)})", values
