"""Writing TOSA graphs as MLIR text, and running what they compile to with nothing but the files and the JSON plan."""

import json
from base64 import b64decode

import numpy as np

import hsamd
from tests.support import host_jit, judges
from tests.support.vulkan import Lavapipe, recompile

_ELEMENTS = {"float16": "f16", "float32": "f32", "float64": "f64", "int32": "i32", "int8": "i8", "bool": "i1"}


def type_of(array):
    return f"tensor<{'x'.join([*map(str, array.shape), _ELEMENTS[array.dtype.name]])}>"


class Known:
    """A value of a graph, with what NumPy says that it holds."""

    def __init__(self, name, array, of=None):
        self.name, self.array, self.type = name, array, of or type_of(array)


class GraphWriter:
    def __init__(self):
        self.lines, self.inputs, self.outputs = [], [], []

    def input(self, array):
        self.inputs.append(Known(f"%arg{len(self.inputs)}", np.asarray(array)))
        return self.inputs[-1]

    def _define(self, text, array, of=None):
        value = Known(f"%{len(self.lines)}", array, of)
        self.lines.append(f"  {value.name} = {text} {value.type}")
        return value

    def constant(self, array, written=None):
        data = np.packbits(array, bitorder="little") if array.dtype == bool else array
        written = written or f'dense<"0x{data.tobytes().hex()}">'
        return self._define(f'"tosa.const"() <{{values = {written} : {type_of(array)}}}> : () ->', array)

    def zero(self, dtype=np.float32):
        return self.constant(np.zeros(1, dtype))

    def shape(self, *sizes):
        values = f"dense<{list(sizes) or ''}> : tensor<{len(sizes)}xindex>"
        return self._define(f"tosa.const_shape {{values = {values}}} : () ->", None, f"!tosa.shape<{len(sizes)}>")

    def op(self, name, operands, expected, attributes=""):
        """An operand that is an array becomes an input."""
        operands = [one if isinstance(one, Known) else self.input(one) for one in operands]
        names, types = (", ".join(getattr(one, key) for one in operands) for key in ("name", "type"))
        expected = np.asarray(expected)
        narrow = {"f": np.float32, "i": np.int32, "u": np.int32, "b": bool}[expected.dtype.kind]
        return self._define(f"tosa.{name} {names} {{{attributes}}} : ({types}) ->", expected.astype(narrow))

    def output(self, *arguments):
        self.outputs.append(self.op(*arguments))

    def __str__(self):
        arguments = ", ".join(f"{one.name}: {one.type}" for one in self.inputs)
        names, types = (", ".join(getattr(one, key) for one in self.outputs) for key in ("name", "type"))
        lines = [f"func.func @main({arguments}) -> ({types}) {{", *self.lines, f"  return {names} : {types}", "}\n"]
        return "\n".join(lines)


def through_mlir(text, *flags):
    """As MLIR prints a graph that it finds valid."""
    target = "--tosa-attach-target=profiles=pro_int,pro_fp"
    return judges.run("mlir-opt-22", target, "--tosa-validate=strict-op-spec-alignment", *flags, input=text).decode()


def run_plan(plan, files, inputs):
    """The outputs, on lavapipe."""
    waiting, buffers = iter(inputs), {}
    with Lavapipe() as gpu:
        for buffer in plan["buffers"]:
            if buffer["role"] == "input":
                contents = next(waiting).tobytes()
            elif buffer["role"] == "constant":
                contents = b64decode(plan["constants"][buffer["name"]])
            else:
                contents = b"\x55" * buffer["bytes"]
            assert len(contents) == buffer["bytes"]
            buffers[buffer["name"]] = gpu.buffer(contents)
        for kernel in plan["kernels"]:
            code = files[kernel["file"]]
            spirv = code if plan["target"] == "spirv" else recompile(code, plan["target"])
            arguments = sorted(kernel["arguments"], key=lambda argument: argument["binding"])
            gpu.dispatch(spirv, kernel["entry_point"], kernel["grid"], [buffers[one["buffer"]] for one in arguments])
        outputs = [buffer for buffer in plan["buffers"] if buffer["role"] == "output"]
        return [buffers[one["name"]].read(one["dtype"]).reshape(one["shape"]) for one in outputs]


def run_on_host(source, inputs):
    """The outputs, from the LLVM IR that is written for AMD GPUs."""
    module, plan = hsamd.lower_graph(source, input_shapes=[one.shape for one in inputs])
    given = dict(zip((one.name for one in plan.buffers if one.role == "input"), inputs, strict=True))
    arrays = {one.name: given.get(one.name, np.ones(one.shape, one.dtype)) for one in plan.buffers}
    arrays |= {name: np.frombuffer(data, arrays[name].dtype) for name, data in plan.constants.items()}
    for shader, kernel in zip(list(module.shaders), plan.kernels, strict=True):
        module.shaders[:], names = [shader], [one.buffer for one in kernel.arguments]
        arrays.update(zip(names, host_jit.run(module, kernel.grid, [arrays[name] for name in names]), strict=True))
    return [arrays[one.name] for one in plan.buffers if one.role == "output"]


def assert_computes(graph, text=None, target="spirv"):
    """Returns the plan."""
    compiled = hsamd.compile_graph(text or str(graph), target)
    plan = json.loads(compiled.plan.to_json())
    results = run_plan(plan, compiled.files, [one.array for one in graph.inputs])
    for result, expected in zip(results, graph.outputs, strict=True):
        line = next((line for line in graph.lines if line.startswith(f"  {expected.name} ")), expected.name)
        assert (result.dtype, result.shape) == (expected.array.dtype, expected.array.shape), line
        if result.dtype == np.float32:
            np.testing.assert_allclose(result, expected.array, rtol=2e-5, atol=2e-5, err_msg=line)
        else:
            np.testing.assert_array_equal(result, expected.array, err_msg=line)
    return compiled.plan
