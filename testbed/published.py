"""Inputs for published ONNX models, and the tools with which ONNX Runtime rewrites models."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

from . import ocr, pictures

Feed = dict[str, NDArray[Any]]


def session(path: Path | bytes, **settings: Any) -> Any:
    options = onnxruntime.SessionOptions()
    for name, value in {"intra_op_num_threads": 1, "log_severity_level": 3, **settings}.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def in_float16(source: Path, target: Path) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def as_optimised(source: Path, target: Path) -> None:
    level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    session(source, graph_optimization_level=level, optimized_model_filepath=str(target))


def as_transformer(source: Path, target: Path) -> None:
    optimizer.optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(target))


def in_four_bits(source: Path, target: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def sentences(count: int = 2, length: int = 40) -> Feed:
    mask = (np.arange(length) < np.linspace(length, length // 2, count)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def lines(count: int = 2, width: int = 320) -> Feed:
    return {"x": ocr.line_batch([pictures.full_line(width, variant) for variant in range(count)], width)}


def phonemes(count: int = 60) -> Feed:
    ids = np.random.default_rng(0).integers(14, 60, (1, count))
    return {"input": ids, "input_lengths": np.array([count]), "scales": np.array([0, 1, 0], np.float32)}


def kokoro_inputs(count: int = 20) -> Feed:
    rng = np.random.default_rng(0)
    ids, style = rng.integers(20, 100, (1, count)), rng.normal(0, 0.1, (1, 256))
    return {"input_ids": ids, "style": style.astype(np.float32), "speed": np.ones(1, np.float32)}


def as_declared(feed: Feed, loaded: Any) -> Feed:
    """The transformer optimiser makes a model's integer inputs int32."""
    return {i.name: feed[i.name].astype(np.int32) if "int32" in i.type else feed[i.name] for i in loaded.get_inputs()}
