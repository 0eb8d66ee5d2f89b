"""Models that ONNX Runtime's tool has quantized, and its own quantized ops, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_text import load, model_of, noise
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import sampan
from testbed import models

RNG = np.random.default_rng(0)
LEVELS = onnxruntime.GraphOptimizationLevel


class Feeds(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self._feeds = iter(feeds)

    def get_next(self):
        return next(self._feeds, None)


def oracle_for(model, level=LEVELS.ORT_ENABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without this, its sums saturate at 16 bits on a CPU without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def assert_agrees(model, feed, atol, usual=1e-4):
    """A value on the edge between two integers may go either way, so a few elements may be a step off."""
    wanted = oracle_for(model.SerializeToString(), LEVELS.ORT_DISABLE_ALL).run(None, feed)
    for device in ("cpu", "reference"):
        for got, want in zip(load(model, device=device).run(feed), wanted, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            errors = np.abs(got.astype(float) - want)
            assert errors.max() <= atol < np.ptp(want.astype(float)) / 10
            assert np.mean(errors > usual) <= 0.02


def network():
    return model_of(
        """(float[n, 3, 12, 12] x) => (float[n, 8, 4, 4] maps, float[n, 10] scores) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
            b = Relu(a)
            c = Conv <pads = [1, 1, 1, 1], group = 8> (b, w2)
            d = LeakyRelu <alpha = 0.2> (c)
            e = Add(b, d)
            f = Sigmoid(e)
            g = Mul(e, f)
            h = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (g)
            i = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (d)
            j = Concat <axis = 1> (h, i)
            k = Pad(h, pads)
            maps = Resize(k, , halves)
            l = GlobalAveragePool(j)
            m = Flatten(l)
            o = Gemm <transB = 1> (m, w3, b3)
            p = MatMul(o, w4)
            scores = Softmax(p)
        }""",
        w1=noise(8, 3, 3, 3, seed=1) / 4,
        b1=noise(8, seed=2),
        w2=noise(8, 1, 3, 3, seed=3) / 3,
        w3=noise(12, 16, seed=4) / 4,
        b3=noise(12, seed=5),
        w4=noise(12, 10, seed=6) / 3,
        pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]),
        halves=np.float32([1, 1, 0.5, 0.5]),
    )


def op_types_in(model):
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "activations", "weights"),
    [
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8),
        (QuantFormat.QOperator, QuantType.QInt8, QuantType.QInt8),
    ],
)
def test_static_forms(tmp_path, form, activations, weights, per_channel):
    feed = {"x": noise(32, 3, 12, 12)}
    settings = {"quant_format": form, "activation_type": activations, "weight_type": weights}
    # Seven-bit weights keep ONNX Runtime's convolutions from saturating.
    quantization.quantize_static(
        network(), tmp_path / "q.onnx", Feeds([feed]), per_channel=per_channel, reduce_range=True, **settings
    )
    model = onnx.load(tmp_path / "q.onnx")
    if form == QuantFormat.QOperator:
        kinds = ("Add", "Mul", "Concat", "AveragePool", "GlobalAveragePool", "Sigmoid", "Softmax", "LeakyRelu")
        assert {"QGemm", *(f"QLinear{kind}" for kind in kinds)} <= op_types_in(model)
    assert_agrees(model, feed, atol=0.05)
    assert not {"conv", "matmul"} & set(load(model).op_types())


@pytest.mark.parametrize("per_channel", [False, True])
def test_the_dynamic_form(tmp_path, per_channel):
    quantization.quantize_dynamic(network(), tmp_path / "q.onnx", per_channel=per_channel, weight_type=QuantType.QUInt8)
    model = onnx.load(tmp_path / "q.onnx")
    assert {"DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"} <= op_types_in(model)
    assert_agrees(model, {"x": noise(4, 3, 12, 12)}, atol=0.01)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamic_lstm_keeps_its_states_in_floats(tmp_path, per_channel):
    text = """(float[5, 2, 6] x) => (float[5, 2, 2, 4] y) {
        y = LSTM <hidden_size = 4, direction = "bidirectional"> (x, w, r, b)
    }"""
    floats = model_of(text, w=noise(2, 16, 6, seed=1) / 2, r=noise(2, 16, 4, seed=2) / 2, b=noise(2, 32, seed=3))
    quantization.quantize_dynamic(floats, tmp_path / "q.onnx", per_channel=per_channel, reduce_range=True)
    model = onnx.load(tmp_path / "q.onnx")
    assert op_types_in(model) == {"DynamicQuantizeLSTM"}
    assert_agrees(model, {"x": noise(5, 2, 6)}, atol=0.03, usual=0.01)  # the oracle rounds every state


def levels(*shape):
    return RNG.integers(0, 256, shape, np.uint8)


STORED = {
    "s": np.float32(0.021),
    "z": np.uint8(120),
    "t": np.float32(0.0137),
    "u": np.uint8(90),
    "wide": np.float32(0.11),
    "unit": np.float32(1 / 256),
    "w": levels(8, 6),
    "ws": np.float32(RNG.uniform(0.005, 0.01, 6)),
    "wz": RNG.integers(110, 140, 6, np.uint8),
    "kernel": levels(6, 8, 2, 2),
    "bias": noise(6),
    "sums": RNG.integers(-3000, 3000, 6, np.int32),
    "mask": levels(8) > 128,
}


def with_one_op(call, x, result="uint8"):
    kind = "float" if x.dtype.kind == "f" else x.dtype.name
    used = {name: value for name, value in STORED.items() if name in call[call.index("(") + 1 : -1].split(", ")}
    model = model_of(f"({kind}{list(x.shape)} x) => ({result}[] y) {{ y = {call} }}", opset=21, **used)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


@pytest.mark.parametrize(
    ("call", "x", "result"),
    [
        ("QLinearAdd(x, s, z, x, t, u, wide)", levels(5, 8), "uint8"),
        ("QLinearWhere(mask, x, s, z, x, t, u, s, u)", levels(5, 8), "uint8"),
        ("QLinearSoftmax <opset = 11, axis = 1> (x, s, z, unit, u)", levels(9, 2, 3), "uint8"),
        ("QLinearSoftmax <opset = 13, axis = 1> (x, s, z, unit, u)", levels(9, 4, 3), "uint8"),
        ("QLinearGlobalAveragePool <channels_last = 1> (x, s, z, t, u)", levels(2, 3, 5, 8), "uint8"),
        (
            "QLinearAveragePool <channels_last = 1, kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>"
            "(x, s, z, t, u)",
            levels(2, 4, 5, 8),
            "uint8",
        ),
        ("QLinearConv <channels_last = 1> (x, s, z, kernel, ws, u, wide, u, sums)", levels(2, 4, 5, 8), "uint8"),
        ("QGemm <alpha = 0.5, transA = 1> (x, s, z, w, ws, wz, sums)", levels(8, 5), "float"),
        ("MatMulIntegerToFloat(x, w, s, ws, z, wz, bias)", levels(2, 5, 8), "float"),
        ("DynamicQuantizeMatMul(x, w, ws, wz, bias)", noise(2, 5, 8), "float"),
        ("QuantizeLinear <axis = 1> (x, ws, wz)", noise(5, 6), "uint8"),
        ("DequantizeLinear <axis = 1> (x, ws, wz)", levels(5, 6), "float"),
    ],
    ids=lambda value: value.partition("(")[0] if isinstance(value, str) else "",
)
def test_its_own_ops(call, x, result):
    assert_agrees(with_one_op(f"com.microsoft.{call}", x, result), {"x": x}, atol=1 if result == "uint8" else 1e-4)


def test_a_quantized_mean():
    """ONNX Runtime defines the op, but has no kernel for it."""
    x = levels(5, 8)
    [got] = load(with_one_op("com.microsoft.QLinearReduceMean <axes = [1], keepdims = 0> (x, s, z, t, u)", x)).run([x])
    np.testing.assert_array_equal(got, np.rint((x.mean(axis=1) - 120) * 0.021 / 0.0137) + 90)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("DequantizeLinear(x, ws, wz)", "does not fit"),
        ("DequantizeLinear <axis = 2> (x, ws, wz)", "axis 2"),
        ("DequantizeLinear <block_size = 3> (x, ws)", "an entry for each block of 3"),
        ("DequantizeLinear(x, s, sums)", "DequantizeLinear"),
        ("QuantizeLinear <output_dtype = 22> (x, s)", "int4 is not supported"),
        ("QuantizeLinear <output_dtype = 3> (x, s, z)", "output_dtype differs"),
        ("com.microsoft.QLinearConcat <axis = 0> (s, z, x, s)", "each part needs a scale and a zero point"),
        ("com.microsoft.QGemm(x, s, z, w, ws, wz, bias)", "the bias must be int32"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sampan.ModelError, match=message):
        load(with_one_op(call, levels(5, 8)))


def tokenized(texts):
    """For words that the vocabulary holds whole."""
    vocabulary = models.minilm_vocabulary().read_text(encoding="utf-8").split("\n")
    ids = [[vocabulary.index(word) for word in f"[CLS] {text} [SEP]".split()] for text in texts]
    tokens = np.int64([each + [0] * (max(map(len, ids)) - len(each)) for each in ids])
    return {"input_ids": tokens, "attention_mask": np.int64(tokens > 0), "token_type_ids": np.zeros_like(tokens)}


TEXTS = [
    "the ferry leaves at seven .",
    "please keep the harbour gate closed at night , even when the guard is on duty .",
    "how much does a room with a river view cost ?",
    "twelve boats crossed the bay before the storm , but only nine of them came back to the village that evening .",
    "fresh fruit and green tea",
    "the bank raised interest rates for the third time this year .",
    "she wrote a program that reads the text in old newspapers .",
    "what time is it ?",
    "our team lost the final match by two goals , and the coach resigned the next morning .",
    "water is a liquid at room temperature .",
    "he could not remember where he had left the keys to his car .",
    "a small dog is running across the field",
]


@pytest.mark.parametrize("form", ["dynamic", "static"])
def test_a_quantized_sentence_encoder(tmp_path, form):
    path, floats = tmp_path / "quantized.onnx", onnx.load(models.MINILM["onnx"]())
    if form == "dynamic":
        quantization.quantize_dynamic(floats, path)
    else:
        # Settings that keep the model near its float self. With coarser ones, a single value that rounds the other way
        # grows into another embedding, also between ONNX Runtime's own optimization levels.
        quantization.quantize_static(
            onnx.version_converter.convert_version(floats, 13),  # which has steps for each channel
            path,
            Feeds([tokenized([text]) for text in TEXTS[:4]]),
            per_channel=True,
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=[f"/encoder/layer.{layer}/output/dense/MatMul" for layer in range(6)],
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"], "MatMulConstBOnly": True},
        )
    model, oracle = sampan.load(path), oracle_for(path)
    assert model.op_types().count("matmul_int8") >= 30
    for feed in (tokenized(TEXTS[4:5]), tokenized(TEXTS[5:])):
        mask = feed["attention_mask"][..., None]
        ours, theirs = ((states * mask).sum(axis=1) for [states] in (model.run(feed), oracle.run(None, feed)))
        cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
        assert cosines.min() >= 0.99
