"""Each engine, set up for its best latency at fp32. An engine is imported only in the process that runs it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from testbed.conversion import onnx_to_mnn
from testbed.models import Format, Model

from .workloads import Arrays

Run = Callable[[Arrays], Arrays]

SAMPAN = "sampan"

# OpenVINO reports each import unless it takes itself to be in CI, and has no other switch in the environment.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}


@dataclass(frozen=True)
class Engine:
    name: str  # its first word is that of its Python module
    load: Callable[[Path, int], Run]  # from a program file and a thread count
    reads: tuple[Format, ...]
    tries_every_format: bool = False
    convert: Callable[[Path], Path] = Path  # to a format of its own, which is not timed
    is_exact: bool = True  # whether it computes in fp32, and so must agree element by element
    packages: Path | None = None  # a folder in which its process looks for modules first

    def formats_for(self, model: Model) -> list[Format]:
        """The formats to race the model in: the most original one that the engine reads, or all that it reads."""
        readable = [form for form in model if form in self.reads]
        return readable if self.tries_every_format else readable[:1]


def is_peer(engine: str) -> bool:
    return not engine.startswith(SAMPAN)


def sampan_in(precision: str, **options: Any) -> Engine:
    is_exact = precision == "fp32"
    load = partial(_load_sampan, precision=precision, **options)
    return Engine(SAMPAN if is_exact else f"{SAMPAN} {precision}", load, ("legacy", "pir", "onnx"), is_exact=is_exact)


def _load_sampan(program: Path, threads: int, **options: Any) -> Run:
    import sampan

    run: Run = sampan.load(str(program), threads=threads, **options).run
    return run


def _load_openvino(program: Path, threads: int) -> Run:
    import openvino

    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(str(program), "CPU", options).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple())


def _load_onnxruntime(program: Path, threads: int) -> Run:
    import onnxruntime

    return load_session(onnxruntime, program, threads)


def load_session(onnxruntime: ModuleType, program: Path, threads: int) -> Run:
    """Through ONNX Runtime's module, or one that stands in for it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(program), options, providers=["CPUExecutionProvider"])
    names = [info.name for info in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _load_paddle(program: Path, threads: int) -> Run:
    from testbed.oracle import PaddleModel

    return PaddleModel(program, threads, tuned=True).run


def _load_mnn(program: Path, threads: int) -> Run:
    from MNN import expr, nn

    runtime = nn.create_runtime_manager([{"backend": 0, "precision": "high", "numThread": threads}])
    names = json.loads(program.with_suffix(".json").read_text())
    network = nn.load_module_from_file(str(program), *names, runtime_manager=runtime, rearrange=True)

    def variable(array: Any) -> Any:
        if array.dtype.kind == "i":  # it has no 64-bit integers
            return expr.const(array.astype(np.int32), list(array.shape), expr.NCHW, expr.int)
        return expr.const(array, list(array.shape), expr.NCHW)

    held = [runtime]  # an array that `read` gives lives only as long as its variable

    def run(inputs: Arrays) -> Arrays:
        held[1:] = [expr.convert(output, expr.NCHW) for output in network.forward(list(map(variable, inputs)))]
        return [output.read() for output in held[1:]]

    return run


ENGINES = {
    engine.name: engine
    for engine in (
        sampan_in("fp32"),
        # Its two readers build different graphs, and neither is always the faster.
        Engine("openvino", _load_openvino, reads=("legacy", "onnx"), tries_every_format=True),
        Engine("onnxruntime", _load_onnxruntime, reads=("onnx",)),
        Engine("paddle", _load_paddle, reads=("legacy", "pir")),
        Engine("MNN", _load_mnn, reads=("onnx",), convert=onnx_to_mnn),
    )
}
