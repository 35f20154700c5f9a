"""A whole module: each shader as an entry point, and the functions that it reaches."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from hsamd.lowering.backends.spirv.arguments import DataBlock, declare_buffer
from hsamd.lowering.backends.spirv.declarations import Declarations
from hsamd.lowering.backends.spirv.functions import FunctionWriter
from hsamd.lowering.backends.spirv.interface import interface_of
from hsamd.lowering.backends.spirv.invocation import InvocationIds
from hsamd.lowering.backends.spirv.memory import Place
from hsamd.lowering.backends.spirv.options import Dialect, SerializationOptions
from hsamd.lowering.backends.spirv.saving import save_for_validation
from hsamd.lowering.backends.spirv.spec import GL_COMPUTE, LOCAL_SIZE, Capability, Op, StorageClass
from hsamd.lowering.backends.spirv.words import ModuleWords, string
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.analysis import callees_first, operations_in
from hsamd.lowering.ir.functions import Function, Shader, Value
from hsamd.lowering.ir.opcodes import Opcode
from hsamd.schemas.errors import located


class Written(NamedTuple):
    binary: bytes
    capabilities: set[Capability]


def write_module(shaders: Sequence[Shader], options: SerializationOptions, dialect: Dialect) -> Written:
    """The shaders must come from a verified module."""
    data_binding = max(len(interface_of(shader).buffers) for shader in shaders)
    writer = _ModuleWriter(ModuleWords(options, dialect), count_binding=data_binding + 1)
    with_barriers = _reaching_a_barrier(shaders)
    for shader in shaders:
        writer.entry_point(shader, has_barrier=shader in with_barriers)
    binary = writer.words.to_bytes()
    if options.save_module_for_validation:
        save_for_validation(binary, options.validation_file_prefix)
    return Written(binary, writer.words.capabilities)


def _reaching_a_barrier(shaders: Sequence[Shader]) -> set[Function]:
    found: set[Function] = set()
    for function in callees_first(shaders):
        operations = operations_in(function.body, Opcode.BARRIER, Opcode.CALL)
        if any(operation.opcode is Opcode.BARRIER or operation.attribute in found for operation in operations):
            found.add(function)
    return found


def _declaring(function: Function, value: Value | None = None) -> located:
    place = f"{function.location}: '{function.full_name}'"
    return located(f"{place}: '{value.name}'" if value else place)


def _buffers_and_data(function: Function) -> tuple[list[Value], list[Value]]:
    buffers = [value for value in function.parameters if isinstance(value.type, t.Buffer)]
    return buffers, [value for value in function.parameters if not isinstance(value.type, t.Buffer)]


class _ModuleWriter:
    def __init__(self, words: ModuleWords, count_binding: int) -> None:
        self.words, self.declared = words, Declarations(words)
        self.invocation = InvocationIds(self.declared, count_binding)
        self.copies: dict[tuple[Function, tuple[Place, ...]], int] = {}
        self.unwritten: deque[tuple[Function, tuple[Place, ...]]] = deque()

    def specialise(self, function: Function, buffers: tuple[Place, ...]) -> int:
        if (function, buffers) not in self.copies:
            self.copies[function, buffers] = self.words.new_id()
            self.unwritten.append((function, buffers))
        return self.copies[function, buffers]

    def entry_point(self, shader: Shader, *, has_barrier: bool) -> None:
        interface, (buffers, data) = interface_of(shader), _buffers_and_data(shader)
        shared = {value: self.workgroup_variable(shader, value) for value in shader.workgroup_variables}
        places = dict(shared)
        for value, binding in zip(buffers, interface.buffers, strict=True):
            with _declaring(shader, value):
                places[value] = declare_buffer(self.declared, binding, has_barrier=has_barrier)
        variables = [place.variable for place in places.values()]

        body = FunctionWriter(self.declared, self.invocation, places, self.specialise)
        with _declaring(shader):
            function_id = self.words.new_id()
            body.open(shader, function_id, [])
            if data:
                block = DataBlock(self.declared, shader.name, interface)
                variables.append(block.variable)
                for value, constant in zip(data, interface.push_constants, strict=True):
                    body.ids[value] = block.load(body.code, constant)
        self.words.functions += body.finish(shader.body)
        while self.unwritten:
            self.function(*self.unwritten.popleft(), shared)

        # Listing too many is allowed, and a function that an earlier shader called may use any of these.
        variables += self.invocation.variables.values()
        with _declaring(shader):
            self.words.entry_points.add(Op.EntryPoint, GL_COMPUTE, function_id, *string(shader.name), *variables)
        self.words.execution_modes.add(Op.ExecutionMode, function_id, LOCAL_SIZE, *shader.workgroup_size)

    def workgroup_variable(self, shader: Shader, value: Value) -> Place:
        assert isinstance(value.type, t.Variable)
        storage, of = StorageClass.Workgroup, value.type.element
        with _declaring(shader, value):
            return Place(self.declared.variable(storage, self.declared.type(of), value.name), storage, of)

    def function(self, function: Function, given: tuple[Place, ...], shared: dict[Value, Place]) -> None:
        buffers, data = _buffers_and_data(function)
        places = shared | dict(zip(buffers, given, strict=True))
        body = FunctionWriter(self.declared, self.invocation, places, self.specialise)
        with _declaring(function):
            body.open(function, self.copies[function, given], data)
        self.words.functions += body.finish(function.body)
