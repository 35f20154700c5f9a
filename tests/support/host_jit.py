"""Runs the LLVM IR that is meant for the GPU on the host, one work-item after the other, so not with barriers."""

import ctypes
import itertools
import re

import llvmlite.binding as llvm
import numpy as np

from hsamd.lowering import Buffer, to_llvm_ir

_ONLY_FOR_THE_GPU = re.compile(
    r'^target triple.*|^declare .*@llvm\.amdgcn\..*|,? addrspace\(\d\)|protected amdgpu_kernel| syncscope\("\w+"\)'
    r"| byref\(.*?\)|call void @llvm\.amdgcn\.sched\.barrier.*",
    re.MULTILINE,
)
_IDS = [f"{kind}.id.{axis}" for kind in ("workgroup", "workitem") for axis in "xyz"]
_STATE = f"@host.ids = global [{len(_IDS)} x i32] zeroinitializer\n@host.counts = global [3 x i32] zeroinitializer\n"
_INTRINSICS = "define ptr @host.implicitarg.ptr() { ret ptr @host.counts }\n" + "".join(
    f"define i32 @host.{name}() {{\n"
    f"%id = load i32, ptr getelementptr (i32, ptr @host.ids, i32 {index})\nret i32 %id }}\n"
    for index, name in enumerate(_IDS)
)
_ALIGNMENT = 32


def _entry(kernel, shader):
    """A function that takes the address of each argument's bytes, and calls the kernel."""
    lines, passed = [], []
    for index, argument in enumerate(kernel.arguments):
        if argument.type.is_pointer:
            passed.append(f"ptr %p{index}")
        else:
            lines.append(f"%v{index} = load {argument.type}, ptr %p{index}")
            passed.append(f"{argument.type} %v{index}")
    addresses = ", ".join(f"ptr %p{index}" for index in range(len(passed)))
    body = "\n".join([*lines, f"call void @{shader.name}({', '.join(passed)})", "ret void"])
    return f"define void @host.entry({addresses}) {{\n{body}\n}}\n"


def _engine(module, context, optimization):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.load_library_permanently("libgcc_s.so.1")  # For conversions to and from half.
    (shader,) = module.shaders
    text = _ONLY_FOR_THE_GPU.sub("", to_llvm_ir(module, "gfx942")).replace("@llvm.amdgcn.", "@host.")
    assert "@host.s.barrier" not in text, "a barrier needs work-items that run side by side"
    machine = llvm.Target.from_default_triple().create_target_machine(opt=optimization, jit=True)
    text = f'target datalayout = "{machine.target_data}"\n{text}{_STATE}{_INTRINSICS}'
    with llvm.create_context() as scratch, llvm.parse_assembly(text, scratch) as parsed:
        text += _entry(parsed.get_function(shader.name), shader)
    compiled = llvm.parse_assembly(text, context)
    compiled.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(optimization))
    passes.getModulePassManager().run(compiled, passes)
    engine = llvm.create_mcjit_compiler(compiled, machine)
    engine.finalize_object()
    return engine


def _aligned_copy(argument):
    data = np.frombuffer(argument if isinstance(argument, bytes) else argument.tobytes(), np.uint8)
    room = np.zeros(len(data) + _ALIGNMENT, np.uint8)
    copy = room[-room.ctypes.data % _ALIGNMENT :][: len(data)]
    copy[:] = data
    return copy


def run(module, workgroups, arguments, *, optimization=2):
    """The arguments after the module's one shader has run. Those that were given stay as they are."""
    (shader,) = module.shaders
    copies = list(map(_aligned_copy, arguments))
    addresses = [copy.ctypes.data for copy in copies]
    with llvm.create_context() as context, _engine(module, context, optimization) as engine:
        entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(copies))(engine.get_function_address("host.entry"))
        ids = (ctypes.c_uint32 * len(_IDS)).from_address(engine.get_global_value_address("host.ids"))
        (ctypes.c_uint32 * 3).from_address(engine.get_global_value_address("host.counts"))[:] = workgroups
        for work_item in itertools.product(*map(range, (*workgroups, *shader.workgroup_size))):
            ids[:] = work_item
            entry(*addresses)
    return [
        copy.view(given.dtype).reshape(given.shape) if isinstance(parameter.type, Buffer) else given
        for parameter, given, copy in zip(shader.parameters, arguments, copies, strict=True)
    ]
