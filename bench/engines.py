"""Each engine, set up for its best latency at fp32. An engine is imported only in the process that runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from testbed.models import Format, Model

from .workloads import Arrays

Run = Callable[[Arrays], Arrays]

SAMPAN = "sampan"

# OpenVINO reports each import unless it takes itself to be in CI, and has no other switch in the environment.
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "CI": "true"}


@dataclass(frozen=True)
class Engine:
    name: str  # also that of its Python module
    load: Callable[[Path, int], Run]  # from a program file and a thread count
    reads: tuple[Format, ...]
    tries_every_format: bool = False

    def formats_for(self, model: Model) -> list[Format]:
        """The formats to race the model in: the most original one that the engine reads, or all that it reads."""
        readable = [form for form in model if form in self.reads]
        return readable if self.tries_every_format else readable[:1]


def _load_sampan(program: Path, threads: int) -> Run:
    import sampan

    run: Run = sampan.load(str(program), threads=threads).run
    return run


def _load_openvino(program: Path, threads: int) -> Run:
    import openvino

    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(str(program), "CPU", options).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple())


def _load_onnxruntime(program: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(program), options, providers=["CPUExecutionProvider"])
    names = [info.name for info in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _load_paddle(program: Path, threads: int) -> Run:
    from testbed.oracle import PaddleModel

    return PaddleModel(program, threads, tuned=True).run


ENGINES = {
    engine.name: engine
    for engine in (
        Engine(SAMPAN, _load_sampan, reads=("legacy", "pir", "onnx")),
        # Its two readers build different graphs, and neither is always the faster.
        Engine("openvino", _load_openvino, reads=("legacy", "onnx"), tries_every_format=True),
        Engine("onnxruntime", _load_onnxruntime, reads=("onnx",)),
        Engine("paddle", _load_paddle, reads=("legacy", "pir")),
    )
}
