"""Exports the PyTorch models as flatbuffers through ExecuTorch's Arm back end, in f32, f16 and int8.

Needs `pip install executorch torch==2.13.0`, and then `pip install --no-deps tosa-tools ml_dtypes`.

python tools/tosa_models/with_executorch.py FOLDER [MODEL ...]
"""

import sys
from pathlib import Path

import torch
from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.lowered_backend_module import get_lowered_submodules
from torch.fx import Interpreter
from torch_models import IN_HALF, MODELS, build, save_example
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


def quantised(model, inputs, spec):
    quantizer = TOSAQuantizer(spec).set_global(get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    observed(*inputs)
    return convert_pt2e(observed)


class Recorder(Interpreter):
    """Saves each part that went to TOSA, with what PyTorch computes for it. The rest, such as quantising, stays out."""

    def __init__(self, module, path):
        super().__init__(module)
        self.path, self.parts = path, 0

    def call_function(self, target, args, kwargs):
        if target is not torch.ops.higher_order.executorch_call_delegate:
            return super().call_function(target, args, kwargs)
        part, *inputs = args
        outputs = part.original_module.module()(*inputs)
        path = self.path.with_name(self.path.name + f"_part{self.parts}" * bool(self.parts))
        path.with_suffix(".tosa").write_bytes(part.processed_bytes)
        save_example(path, inputs, outputs)
        self.parts += 1
        return outputs


def export(path, model, inputs, profile="FP"):
    spec = TosaCompileSpec(f"TOSA-1.0+{profile}")
    if profile != "FP":
        model = quantised(model, inputs, spec)
    program = to_edge_transform_and_lower(
        torch.export.export(model, inputs),
        partitioner=[TOSAPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    ).exported_program()
    if not get_lowered_submodules(program.graph_module):
        raise SystemExit(f"{path.name}: nothing went to TOSA")
    Recorder(program.module(check_guards=False), path).run(*inputs)


if __name__ == "__main__":
    folder, wanted = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, models in (("", MODELS), ("_f16", IN_HALF), ("_int8", MODELS)):
        for make in models:
            if (name := make.__name__ + suffix) in wanted or not wanted:
                export(folder / name, *build(make, half=suffix == "_f16"), "INT" if suffix == "_int8" else "FP")
