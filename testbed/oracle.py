"""Runs a model on Paddle itself."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import NDArray
from paddle import inference


class PaddleModel:
    """By default it runs the file's ops one by one, as an oracle should; `tuned` turns on the passes and oneDNN."""

    def __init__(
        self, program: Path, threads: int = 1, *, tuned: bool = False, inference: ModuleType = inference
    ) -> None:
        config = inference.Config(str(program), str(program.with_suffix(".pdiparams")))
        config.disable_gpu()
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(threads)
        config.switch_ir_optim(tuned)
        if tuned:
            config.enable_mkldnn()
        else:
            config.disable_mkldnn()
        self._predictor = inference.create_predictor(config)
        self._inputs = [self._predictor.get_input_handle(name) for name in self._predictor.get_input_names()]

    def run(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        for handle, array in zip(self._inputs, inputs, strict=True):
            handle.copy_from_cpu(array)
        self._predictor.run()
        return [self._predictor.get_output_handle(name).copy_to_cpu() for name in self._predictor.get_output_names()]
