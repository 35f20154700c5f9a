"""A shader for each fused group, and the plan that launches them."""

import re
from collections.abc import Iterable
from typing import Literal

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Builder, Expr
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.signature.c_types import pointer_extent
from hsamd.lowering.tosa.codegen.function import Program
from hsamd.lowering.tosa.codegen.fusion import Group, fuse
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import Storage, dtype_of
from hsamd.lowering.tosa.plan import LaunchPlan, PlannedArgument, PlannedBuffer, PlannedKernel, Role

WORKGROUP_SIZE = 64
_MAX_WORKGROUPS = 65535
"""Along one dimension: all that Vulkan and Direct3D promise."""
_MAX_NAME_LENGTH = 64


def write_kernels(program: Program) -> tuple[IrModule, LaunchPlan]:
    """The plan has no target yet, and names no files."""
    module, groups = IrModule(_identifier(program.name) or "graph"), list(fuse(program))
    buffers = _buffers(program, groups)
    kernels = tuple(_kernel(module, group, buffers) for group in groups)
    constants = {buffer.name: one.elements.tobytes() for one, buffer in buffers.items() if one.elements is not None}
    return module, LaunchPlan(module.name, "", tuple(buffers.values()), kernels, constants)


def _identifier(name: str) -> str:
    """Nothing for a name such as `%12`, which says nothing."""
    plain = "_".join(re.findall(r"[A-Za-z0-9]+", name[:_MAX_NAME_LENGTH]))
    return plain if plain[:1].isalpha() else ""


def _buffers(program: Program, groups: list[Group]) -> dict[Storage, PlannedBuffer]:
    by_role: dict[Role, Iterable[Storage]] = {
        "input": program.inputs,
        "output": [tensor.storage for tensor in program.outputs],
        "constant": dict.fromkeys(storage for group in groups for storage in group.reads if storage.is_constant),
        "intermediate": [storage for group in groups for storage in group.writes],
    }
    buffers: dict[Storage, PlannedBuffer] = {}
    taken: set[str] = set()
    for role, storages in by_role.items():
        for index, storage in enumerate([one for one in storages if one not in buffers]):
            name = _identifier(storage.name) or f"{role}{index}"
            while name in taken:
                name += f"_{index}"
            taken.add(name)
            size = storage.count * storage.scalar.size
            buffers[storage] = PlannedBuffer(name, role, dtype_of(storage.scalar), storage.shape, size)
    return buffers


def _kernel(module: IrModule, group: Group, buffers: dict[Storage, PlannedBuffer]) -> PlannedKernel:
    main = next((node for node in group.nodes if not node.is_elementwise), group.nodes[0])
    name, count = f"{module.name}_{len(module.shaders)}_{main.name}", main.result.storage.count
    columns, rows = _grid(count)
    b = Builder.shader(module, name, WORKGROUP_SIZE)
    b.built.location = main.location
    arguments, parameters = [], {}
    pointer_size, _ = pointer_extent("global")
    for binding, storage in enumerate([*group.reads, *group.writes]):
        buffer = buffers[storage].name
        access: Literal["read_only", "write_only"] = "read_only" if storage in group.reads else "write_only"
        arguments.append(PlannedArgument(buffer, access, binding, binding * pointer_size))
        parameters[storage] = b.parameter(buffer, t.Buffer(storage.scalar, access, restrict=True))
    with b.at(main.location):
        position = b.global_id(1) * (columns * WORKGROUP_SIZE) + b.global_id(0) if rows > 1 else b.global_id(0)
        with b.if_(position < count):
            _compute(group, position, parameters)
    operators = tuple(node.name for node in group.nodes)
    return PlannedKernel(name, "", name, (columns, rows, 1), (WORKGROUP_SIZE, 1, 1), tuple(arguments), operators)


def _grid(count: int) -> tuple[int, int]:
    workgroups = -(-count // WORKGROUP_SIZE)
    rows = -(-workgroups // _MAX_WORKGROUPS)
    return -(-workgroups // rows), rows


def _compute(group: Group, position: Expr, parameters: dict[Storage, Expr]) -> None:
    values: dict[Storage, Expr] = {}
    for node in group.nodes:
        result = node.result.storage
        with position.builder.at(node.location):
            values[result] = node.compute(WorkItem(position, node.result.shape, parameters, values))
            if result in group.writes:
                parameters[result][position] = values[result]
