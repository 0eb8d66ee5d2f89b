"""Small ONNX models, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnxruntime

import sampan


def model_of(graph, opset=19, functions="", **weights):
    """`graph` is a signature and a body. The keywords become its initializers."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} main {graph} {functions}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())
    return model


def load(model, **options):
    return sampan.load_memory(model.SerializeToString(), threads=1, **options)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def assert_matches_onnxruntime(model, *feeds, atol=1e-5):
    """Runs each list of inputs on one loaded model, for both devices."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    oracle = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    for device in ("cpu", "reference"):
        loaded = load(model, device=device)
        for feed in feeds:
            named = {info.name: np.asarray(x) for info, x in zip(loaded.inputs, feed, strict=True)}
            for got, want in zip(loaded.run(named), oracle.run(None, named), strict=True):
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=atol)
