"""Compile LLVM IR into a loadable code object, or a TOSA graph into kernels and their launch plan.

It needs no LLVM program, only extras: pip install 'hsamd[compile]' for AMD GPUs, and 'hsamd[tosa]' for graphs.
For glsl, hlsl and metal, OUT is a directory with a file for each kernel.

examples:
  hsamd compile examples/saxpy.ll --target gfx942 -o saxpy.co
  hsamd compile examples/mlp.mlir --target spirv -o mlp.spv --plan mlp.json
"""

import os
import re
from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.api.compile import refuse_libraries
from hsamd.api.compile_graph import CompiledGraph, is_graph, staged
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.io import inputs
from hsamd.schemas.errors import InputError, OutputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="IN", help="LLVM IR text or bitcode, or TOSA as a flatbuffer or MLIR text; - for stdin"
    )
    parser.add_argument(
        "--target",
        required=True,
        metavar="ID",
        help="the GPU, such as gfx942 or gfx90a:xnack-; for a graph also spirv, glsl, hlsl or metal",
    )
    parser.add_argument("--plan", metavar="FILE", help="write a graph's launch plan as JSON; - for stdout")
    parser.add_argument("--weights", metavar="FILE", help="write a graph's constants as safetensors, not into the plan")
    parser.add_argument(
        "--input-shape",
        action="append",
        default=[],
        metavar="1x8x8x3",
        help="fix the dynamic dimensions of a graph's input; once for each such input, in their order",
    )
    parser.add_argument(
        "--library", action="append", default=[], metavar="FILE", help="bitcode or IR to link in; repeatable"
    )
    parser.add_argument(
        "--device-libs", metavar="DIR", help="link what the IR needs of ROCm's bitcode, as in /opt/rocm/amdgcn/bitcode"
    )
    parser.add_argument(
        "--features", action="append", default=[], metavar="LIST", help="LLVM's features, such as +cumode,-real-true16"
    )
    parser._negative_number_matcher = re.compile(r"-\w[\w-]{2}")  # Or a list that starts with a minus is an option.
    parser.add_argument(
        "-O", dest="optimization", type=int, choices=range(4), default=2, help="the optimisation level; default: 2"
    )
    shared.add_version(parser)
    parser.add_argument("--allow-undefined", action="store_true", help="leave undefined symbols for the loader")
    shared.add_no_check(parser)
    parser.add_argument(
        "-o", "--output", dest="code", metavar="OUT", required=True, help="the file to write; - for stdout"
    )


def run(options: Namespace, console: Console) -> None:
    given = inputs.read(options.input)
    settings = {name: getattr(options, name) for name in ("optimization", "code_object_version", "check")}
    if is_graph(given):
        refuse_libraries(options.library or options.device_libs, options.features)
        graph = hsamd.compile_graph(given, options.target, input_shapes=options.input_shape, **settings)
        _deliver_graph(graph, options.code, options.plan, options.weights, console)
        return
    if options.plan is not None or options.weights is not None or options.input_shape:
        raise InputError(
            f"{given.name}: is no TOSA graph, and only a graph has a launch plan, weights and input shapes"
        )
    settings |= {name: getattr(options, name) for name in ("device_libs", "features", "allow_undefined")}
    code_object = hsamd.compile(given, options.target, libraries=options.library, **settings)
    with console.printing_to(options.code):
        console.deliver(code_object)


def _deliver_graph(graph: CompiledGraph, output: str, plan: str | None, weights: str | None, console: Console) -> None:
    if weights == "-":
        raise OutputError("the plan names the file of weights; give --weights a path")
    if output == "-":
        if graph.is_directory or plan == "-":
            reason = "has a file for each kernel" if graph.is_directory else "and its plan cannot share standard output"
            raise OutputError(f"{graph.plan.target} {reason}; give -o a path")
        with staged({}, graph.plan, plan, weights):
            console.deliver(next(iter(graph.files.values())))
    elif plan == "-":
        graph.save(output, None, weights)
        console.print(graph.named(os.path.basename(output)).plan.to_json(weights))
    else:
        graph.save(output, plan, weights)
