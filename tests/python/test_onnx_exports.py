"""What exporters and ONNX Runtime's tools write, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_text import assert_matches_onnxruntime, load, model_of, noise

import sampan

RNG = np.random.default_rng(0)
X, IMAGE = noise(2, 5, 32), noise(1, 4, 6, 7)
BYTES = RNG.integers(0, 256, (1, 4, 6, 7), np.uint8)
TYPES = {"float32": "float", "float64": "double"}
WEIGHTS = {
    "gain": noise(32, seed=1),
    "shift": noise(32, seed=2),
    "square": noise(32, 32) / 6,
    "packed": noise(32, 96) / 6,
    "shifts": noise(96),
    "kernel": noise(4, 4, 3, 3),
    "four": noise(4),
    "table": noise(9, 32),
    "zero": np.array(0),
    "two": np.array(2),
    "last": np.array(-1),
    "halves": np.array([16, 16]),
    "s": np.float32(0.05),
    "t": np.float32(0.11),
    "z": np.uint8(120),
    "z16": np.uint16(30000),
    "fine": np.float32(1e-4),
    "levels": RNG.integers(-60, 60, (32, 8), np.int8),
    "no_level": np.int8(0),
    "byte_kernel": RNG.integers(115, 125, (4, 4, 1, 1), np.uint8),
}


def model_for(body, inputs, opset=19, **more):
    """The inputs are x, x1, ..., and all their sizes are open but the last."""

    def declared(i, x):
        sizes = ", ".join([*(f"D{i}{a}" for a in range(x.ndim - 1)), str(x.shape[-1])])
        return f"{TYPES.get(x.dtype.name, x.dtype.name)}[{sizes}] x{i or ''}"

    words = set(body.replace(",", " ").replace("(", " ").replace(")", " ").split())
    weights = {name: w for name, w in (WEIGHTS | more).items() if name in words}
    signature = ", ".join(declared(i, x) for i, x in enumerate(inputs))
    return model_of(f"({signature}) => (y) {{ {body.replace('ms.', 'com.microsoft.')} }}", opset, **weights)


def check(body, *inputs, opset=19, **more):
    assert_matches_onnxruntime(model_for(body, inputs, opset, **more), inputs)


SEEN = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
IDS = RNG.integers(0, 9, (2, 5), np.int32)
CASES = [
    ("y = Relu(a) a = Neg(b) b = Add(x, gain)", X),
    ("y = Relu(x) unread = Det(x)", noise(3, 3)),
    ("q = SplitToSequence<axis = 2>(x, halves) y = SequenceAt(q, last)", X),
    ("q = SplitToSequence<axis = 1, keepdims = 0>(x) y = SequenceAt(q, two)", X),
    ("q = SplitToSequence<axis = 1>(x, two) y = SequenceAt(q, last)", X),
    ("q = SplitToSequence<axis = 1>(x, two) y = SequenceLength(q)", X),
    (
        "e = SequenceEmpty() a = SequenceInsert(e, x) n = Neg(x) b = SequenceInsert(a, n, zero)"
        " y = ConcatFromSequence<axis = 1, new_axis = 1>(b)",
        X,
    ),
    ("n = Neg(x) a = SequenceConstruct(x, n, x) b = SequenceErase(a, zero) y = ConcatFromSequence<axis = -1>(b)", X),
    ('y = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, kernel)', IMAGE),
    ('y = MaxPool<auto_pad = "SAME_LOWER", strides = [2, 3], kernel_shape = [3, 2]>(x)', IMAGE),
    ("q = QuantizeLinear(x, fine, z16) y = DequantizeLinear(q, fine, z16)", X),
    ("y = STFT(x, two, gain)", noise(2, 70, 1)),
    ('y = ms.FusedConv<activation = "LeakyRelu", activation_params = [0.2]>(x, kernel, four)', IMAGE),
    ('y = ms.FusedGemm<activation = "Relu", transB = 1>(x, square, gain)', X[0]),
    ("y = ms.FusedMatMul<alpha = 0.5, transB = 1>(x, x)", X),
    ("y = ms.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(x, x)", X),
    ("y = ms.TransposeMatMul<transA = 1>(x, x)", X),
    ("y = ms.Gelu(x)", X),
    ("y = ms.BiasGelu(x, gain)", X),
    ("y = ms.FastGelu(x, gain)", X),
    ("y = ms.QuickGelu(x)", X),
    ("y = ms.Inverse(x)", noise(2, 3, 3) + 3 * np.eye(3, dtype=np.float32)),
    ("y = SimplifiedLayerNormalization(x, gain)", X),
    ("y = ms.SkipLayerNormalization(x, x1, gain, shift, gain)", X, X[::-1].copy()),
    ("n, , , y = ms.SkipLayerNormalization(x, x1, gain, shift, gain)", X, X[::-1].copy()),
    ("y = ms.SkipSimplifiedLayerNormalization(x, x1, gain)", X, X[::-1].copy()),
    ("y, n = ms.EmbedLayerNormalization(x, x1, table, table, table, gain, shift, x1)", IDS, SEEN),
    ("n, y = ms.EmbedLayerNormalization(x, x1, table, table, table, gain, shift, x1)", IDS, SEEN),
    ("y = ms.Attention<num_heads = 4>(x, packed, shifts, x1)", X, SEEN),
    ("y = ms.Attention<num_heads = 4>(x, packed, shifts, x1)", X, np.int32([3, 5])),
    ("y = ms.Attention<num_heads = 2, unidirectional = 1>(x, packed, shifts)", X),
    ("y = ms.MultiHeadAttention<num_heads = 4>(x, x1, x1, shifts, x2)", X[:, :3].copy(), X, SEEN),
    ("q = ms.QuantizeLinear(x, s, z) y = ms.DequantizeLinear(q, s, z)", X),
    ("y = ms.DynamicQuantizeMatMul(x, levels, s, no_level)", X),
    ("y = ms.MatMulIntegerToFloat(x, levels, s, t, z, no_level)", RNG.integers(0, 256, (3, 32), np.uint8)),
]


@pytest.mark.parametrize("case", CASES, ids=[case[0][:60] for case in CASES])
def test_case(case):
    check(*case, opset=21 if "z16" in case[0] else 19)


@pytest.mark.parametrize(
    "body",
    [
        'y = Resize<mode = "linear">(x, , scales)',
        "y = ms.QLinearAdd(x, s, z, x, t, z, t, z)",
        "y = ms.QLinearMul(x, s, z, x, s, z, t, z)",
        "y = ms.QLinearSigmoid(x, s, z, s, z)",
        "y = ms.QLinearLeakyRelu<alpha = 0.3>(x, s, z, t, z)",
        "y = ms.QLinearSoftmax<axis = -1, opset = 13>(x, s, z, s, z)",
        "y = ms.QLinearGlobalAveragePool<channels_last = 0>(x, s, z, t, z)",
        "y = ms.QLinearAveragePool<kernel_shape = [2, 3]>(x, s, z, t, z)",
        "y = ms.QLinearConv(x, s, z, byte_kernel, s, z, t, z)",
        "c = Less(x, z) y = ms.QLinearWhere(c, x, s, z, x, t, z, t, z)",
    ],
)
def test_bytes_agree_to_one_level(body):
    model = model_for(body, [BYTES], scales=np.float32([1, 1, 2, 1.5]))
    assert_matches_onnxruntime(model, [BYTES], atol=1)


def test_a_dynamically_quantized_lstm():
    """ONNX Runtime rounds the states to bytes too."""
    weights = {name: RNG.integers(-9, 9, (1, rows, 16), np.int8) for name, rows in (("w", 32), ("r", 4))}
    body = "y = ms.DynamicQuantizeLSTM<hidden_size = 4>(x, w, r, , , , , , unit, none, unit, none)"
    model = model_for(body, [X], unit=np.float32([0.02]), none=np.int8([0]), **weights)
    assert_matches_onnxruntime(model, [X], atol=0.02)


@pytest.mark.parametrize(("bits", "depth"), [(4, 32), (4, 40), (8, 48)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_weights_in_blocks_of_few_bits(bits, depth, has_zeros):
    blocks = -(-depth // 16)
    stored = {
        "b": RNG.integers(0, 256, (6, blocks, 2 * bits), np.uint8),
        "scales": RNG.random(6 * blocks, np.float32) / 2**bits,
        "zeros": RNG.integers(0, 256, 6 * -(-blocks * bits // 8), np.uint8),
    }
    body = (
        f"y = ms.MatMulNBits<K = {depth}, N = 6, bits = {bits}, block_size = 16>(x, b, scales{', zeros' * has_zeros})"
    )
    check(body, noise(2, 3, depth), **stored)


SQUEEZE_IF = """(float[A, B, C] x) => (y) {
    shape = Shape(x)
    size = Gather(shape, one)
    is_one = Equal(size, one)
    y = If(is_one) <then_branch = a () => (t) { t = Squeeze(x, one) }, else_branch = b () => (e) { e = Identity(x) }>
}"""


def test_a_squeeze_that_is_written_as_a_branch():
    model = model_of(SQUEEZE_IF, one=[1])
    assert_matches_onnxruntime(model, [noise(2, 1, 3)], [noise(1, 1, 1)])
    with pytest.raises(sampan.InputError, match="Squeeze"):
        load(model).run([noise(2, 2, 3)])


def test_a_squeeze_without_axes():
    """As after a detector's NMS. With one box ONNX Runtime fails, since the vector becomes a number."""
    picking = model_of("(int64[N, 1] x, int64[M] best) => (y) { kept = Squeeze(x) y = Gather(kept, best) }")
    assert_matches_onnxruntime(picking, [[[3], [7]], [1, 0]], [np.zeros((0, 1), np.int64), np.arange(0)])
    assert load(picking).run([[[3]], [0]])[0].tolist() == [3]
    plain = model_of("(float[N, 1, 3] x) => (y) { y = Squeeze(x) }")
    assert_matches_onnxruntime(plain, [noise(2, 1, 3)])
    with pytest.raises(sampan.InputError, match="must not be 1"):
        load(plain).run([noise(1, 1, 3)])


@pytest.mark.parametrize("mask", ["", ", flags", ", bias"])
@pytest.mark.parametrize("is_causal", [0, 1])
def test_attention_never_stores_all_its_scores(mask, is_causal):
    tokens = 1500
    graph = f"""(float[B, 2, T, 8] q, float[B, 2, S, 8] k, float[B, 2, R, 8] v, bool[1, 1, 1, M] flags,
                 float[1, 1, 1, L] bias) => (y) {{ y = Attention<is_causal = {is_causal}>(q, k, v{mask}) }}"""
    q, k, v = (noise(1, 2, tokens, 8, seed=seed) for seed in range(3))
    bias = noise(1, 1, 1, tokens)
    flags = (bias > -1) | (np.arange(tokens) == 0)
    (got,) = load(model_of(graph, 23), memory_limit=tokens * tokens).run([q, k, v, flags, bias])
    scores = q @ k.swapaxes(2, 3) / np.sqrt(8) + (bias if "bias" in mask else 0)
    seen = (flags if "flags" in mask else True) & (np.tri(tokens, dtype=bool) if is_causal else True)
    weights = np.exp(scores) * seen
    np.testing.assert_allclose(got, weights / weights.sum(-1, keepdims=True) @ v, atol=1e-5)
