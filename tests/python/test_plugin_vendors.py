"""The onednn and openvino plug-ins against the reference. With fallback off, a pass means that they did the work."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from extreme_cases import CASES, COMPARISONS, check_extremes
from ml_dtypes import bfloat16
from onnx_text import load, model_of, noise
from placed import MUL_CASES, check_wholly_on, kernels, mul_case, where
from test_core_matmul import FLOAT_CASES, HEADS, exact_product, full_range, matmul_attributes
from test_matmul_passes import SCALE, scaled_products

import sampan
from sampan import ops
from sampan.testing import Tolerance, check_op, check_outputs, op_graph, scan_pass
from testbed import models, ocr, pictures

ONEDNN, OPENVINO = "onednn", "openvino:CPU"


@pytest.fixture(params=[ONEDNN, OPENVINO])
def vendor(request):
    return request.param


def graph_of(build, *arrays):
    graph = sampan.Graph()
    feeds = {f"x{i}": array for i, array in enumerate(arrays)}
    graph.output(build(*(graph.input(name, array.dtype, array.shape) for name, array in feeds.items())))
    return graph, feeds


@pytest.mark.parametrize("stored", [[], ["Y"]], ids=["fed", "stored"])
@pytest.mark.parametrize(("x_shape", "y_shape", "transposed", "alpha"), [case[:4] for case in FLOAT_CASES], ids=str)
def test_products(vendor, x_shape, y_shape, transposed, alpha, stored):
    inputs = {"X": noise(*x_shape), "Y": noise(*y_shape, seed=1)}
    check_wholly_on(vendor, *op_graph("matmul", inputs, matmul_attributes(transposed, alpha), stored=stored))


@pytest.mark.parametrize(
    ("op_type", "x_shape", "y_shape"),
    [
        ("matmul", (2, 3, 4, 5), (6, 5, 2)),
        ("matmul_v2", (2, 1, 4, 5), (3, 5, 2)),
        ("matmul_v2", (5,), (3, 5, 2)),
        ("matmul_v2", (3, 2, 5), (5,)),
    ],
    ids=str,
)
def test_paired_broadcast_and_vector_products(vendor, op_type, x_shape, y_shape):
    check_wholly_on(vendor, *op_graph(op_type, {"X": noise(*x_shape), "Y": noise(*y_shape, seed=1)}))


def test_attention(vendor):
    def attend(q, k, v):
        q, k, v = (ops.transpose(ops.reshape(x, [2, 9, 3, 8]), HEADS) for x in (q, k, v))
        shares = ops.softmax(ops.matmul(q, k, transpose_y=True) * 0.35)
        joined = ops.reshape(ops.transpose(ops.matmul(shares, v), HEADS), [2, 9, 24])
        return ops.layer_norm(joined, noise(24), noise(24, seed=1))

    ran = check_wholly_on(vendor, *graph_of(attend, *(noise(2, 9, 24, seed=seed) for seed in range(3))))
    assert sum("reorder" in kernel for kernel in ran) <= 1  # the heads are read by strides


@pytest.mark.parametrize("seed", range(24))
def test_convolutions(vendor, seed):
    rng = np.random.default_rng(seed)
    is_transposed, rank = seed % 3 == 2, 3 if seed % 8 == 7 else 2
    groups, inputs, outputs = [(1, 3, 16), (1, 17, 9), (12, 1, 1), (2, 8, 8)][rng.integers(4)]
    kernel = rng.integers(1, 4, rank).tolist()
    weights = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    attrs = {
        "groups": groups,
        "strides": rng.integers(1, 3, rank).tolist(),
        "dilations": rng.integers(1, 3, rank).tolist(),
        "paddings": rng.integers(0, 3, 2 * rank).tolist(),
    }
    if seed % 6 == 0:
        attrs["padding_algorithm"] = "SAME"
    slots = {"Input": noise(2, groups * inputs, *rng.integers(6, 12, rank)), "Filter": noise(*weights, *kernel) / 4}
    op_type = f"conv{rank}d{'_transpose' * is_transposed}"
    check_wholly_on(vendor, *op_graph(op_type, slots, attrs, stored=["Filter"] if seed % 5 else []))


@pytest.mark.parametrize(
    "attrs",
    [
        {"ksize": [3, 2], "strides": [2, 1], "paddings": [1, 0]},
        {"ksize": [3, 3], "strides": [2, 2], "paddings": [1, 1], "ceil_mode": True},
        {"ksize": [3, 3], "strides": [1, 1], "paddings": [1, 1], "exclusive": False},
        {"ksize": [2, 3], "strides": [2, 2], "padding_algorithm": "SAME"},
        {"ksize": [4, 5], "adaptive": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pools(vendor, kind, attrs):
    graph, feeds = op_graph("pool2d", {"X": noise(2, 5, 8, 10) - 2}, {"pooling_type": kind, **attrs})
    check_wholly_on(vendor, graph, feeds, optimize=False)


LEFT_TO_THE_CPU = {
    ONEDNN: {
        *("ceil", "cos", "erf", "exp", "floor", "log", "reciprocal", "rsqrt", "sin", "softplus", "power", "maximum"),
        *("minimum", *COMPARISONS, "sum", "mean", "max", "min", "resizes", "movements", "epsilons"),
        "products",  # only with a factor of 0
    },
    OPENVINO: {"max", "min"},
}


@pytest.mark.parametrize("name", CASES)
def test_nan_infinities_and_tiny_numbers(vendor, name):
    check_extremes(name, vendor, may_decline=name in LEFT_TO_THE_CPU[vendor])


@pytest.mark.long
@pytest.mark.parametrize(("vendor", "precision"), [(ONEDNN, "bf16"), (OPENVINO, "bf16"), (OPENVINO, "fp16")])
def test_half_precision_keeps_nan(vendor, precision):
    for name in CASES:
        check_extremes(name, vendor, name in LEFT_TO_THE_CPU[vendor], precision)


@pytest.mark.long
@pytest.mark.parametrize("isa", ["SSE41", "AVX2"])
def test_the_libraries_older_kernels(isa):
    chosen = "tiny_numbers or int8 or multiplies_bfloat16"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    subprocess.run(command, env={**os.environ, "ONEDNN_MAX_CPU_ISA": isa, "OV_CPU_MAX_ISA": isa}, check=True)


DROP_NAN_IN_ONEDNN = [ops.relu, ops.gelu, lambda x: ops.hard_sigmoid(x, 0.2, 0.4), lambda x: ops.clip(x, -0.5, 1.5)]
ACTIVATIONS = [
    *DROP_NAN_IN_ONEDNN,
    *(ops.sigmoid, ops.tanh, ops.silu, ops.hard_swish, ops.negative, ops.abs),
    lambda x: ops.gelu(x, approximate=True),
    lambda x: ops.leaky_relu(x, 0.3),
]


def random_step(rng, x):
    """One more op on a value of rank 4, which meets whatever layout the earlier ones left."""
    shape, axis = list(x.shape), int(rng.integers(4))
    other = rng.uniform(0.5, 1.5, [size if rng.integers(2) else 1 for size in shape][axis:]).astype(np.float32)
    steps = [
        lambda: ops.conv2d(x, noise(8, shape[1], 3, 3) / 6, padding=1),
        lambda: ops.matmul(x, noise(shape[3], 5) / 2),
        lambda: ops.matmul(x, x, transpose_y=True) * 0.1,
        lambda: ACTIVATIONS[rng.integers(len(ACTIVATIONS))](x),
        lambda: [x.__add__, x.__mul__, x.__sub__, x.__rsub__, x.__truediv__][rng.integers(5)](other),
        lambda: x + ops.tanh(ops.matmul(x, noise(shape[3], shape[3]) / 2)),
        lambda: x * ops.sigmoid(ops.mean(x, [2, 3], keep_dims=True)),
        lambda: ops.transpose(x, rng.permutation(4).tolist()),
        lambda: ops.reshape(x, rng.permutation(shape).tolist()),
        lambda: ops.slice(x, [axis], [shape[axis] // 3], [shape[axis] - shape[axis] // 4]),
        lambda: ops.concat([x, ops.tanh(x)], axis),
        lambda: ops.softmax(x, axis),
    ]
    return steps[rng.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(40))
def test_random_chains(vendor, seed):
    rng = np.random.default_rng(seed)

    def chain(x):
        for _ in range(8):
            x = random_step(rng, x)
        return x

    graph, feeds = graph_of(chain, noise(*rng.choice([1, 2, 5, 8], 4)))
    check_wholly_on(vendor, graph, feeds, tolerance=Tolerance(1e-4, 1e-4))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_layer_is_one_primitive_on_onednn_unless_that_loses_nan(activation):
    def layer(x, skip):
        return activation(ops.matmul(x, noise(16, 24)) * 0.5 + noise(24) + skip)

    ran = check_wholly_on(ONEDNN, *graph_of(layer, noise(2, 7, 16), noise(2, 7, 24, seed=1)))
    is_fused = activation not in DROP_NAN_IN_ONEDNN
    assert ran[0].startswith("onednn matmul + add + add " + ("+" if is_fused else "("))
    assert len(ran) == 1 if is_fused else ran[-1].endswith("(own loop)")


def test_matmul_and_scale_leave_one_matmul_on_onednn():
    assert scan_pass(SCALE, scaled_products("matmul"), ["matmul"], devices=ONEDNN) == 100


@pytest.mark.parametrize("case", MUL_CASES, ids=str)
def test_mul_through_the_openvino_bridge(rng, case):
    graph, feeds, want = mul_case(rng, *case)
    check_wholly_on(OPENVINO, graph, feeds, [want], Tolerance(2e-5))
    check_wholly_on(OPENVINO, graph, feeds, [want], Tolerance(1e-2), precision="fp16")
    [rounded] = graph.compile(device=OPENVINO, precision="fp16").run(feeds)
    assert np.abs(rounded - want).max() > 2e-5


X = noise(2, 3, 5, 6)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs"),
    [
        *((name, [X], {}) for name in ("ceil", "floor", "cos", "sin", "erf", "exp", "elu", "softplus")),
        *((name, [np.abs(X) + 0.1], {}) for name in ("log", "sqrt", "rsqrt", "reciprocal")),
        *((f"reduce_{name}", [X], {"dim": [1, 3]}) for name in ("sum", "mean")),
        *((f"elementwise_{name}", [np.abs(X), noise(6)], {}) for name in ("max", "min", "pow")),
        *((name, [X.round(), noise(6).round()], {}) for name in ("equal", "not_equal", "less_than", "less_equal")),
        *((name, [X > 0, noise(6) > 0], {}) for name in ("logical_and", "logical_or")),
        ("logical_not", [X > 0], {}),
        ("cast", [X > 0], {"in_dtype": 0, "out_dtype": 5}),
        ("expand_v2", [noise(3, 1, 6)], {"shape": [2, 3, 4, 6]}),
        ("flip", [X], {"axis": [1, 3]}),
        *(
            ("pad3d", [X[None]], {"paddings": [1, 2, 0, 1, 2, 0], "mode": m, "value": 3.0})
            for m in ("constant", "reflect", "replicate")
        ),
        ("nearest_interp_v2", [X], {"out_h": 8, "out_w": 4, "align_corners": False, "interp_method": "nearest"}),
        ("bilinear_interp_v2", [X], {"out_h": 8, "out_w": 4, "align_corners": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_other_bridges(op_type, inputs, attrs):
    check_wholly_on(OPENVINO, *op_graph(op_type, dict(zip("XY", inputs, strict=False)), attrs))


def test_select_gather_and_strided_slices_through_the_bridge():
    model = model_of(
        """(float[4, 7] x) => (float[?, ?] y) {
            a = Gather(x, rows)
            b = Slice(a, starts, ends, axes, steps)
            c = Less(b, zero)
            y = Where(c, zero, b)
        }""",
        **{"rows": [3, -1, 0], "starts": [0, 5], "ends": [9, 0], "axes": [0, 1], "steps": [2, -2]},
        zero=np.float32(0),
    )
    x = noise(4, 7)
    graph = sampan.Graph.load_memory(model.SerializeToString())
    check_wholly_on(OPENVINO, graph, {"x": x}, [np.maximum(x[[3, -1, 0]][::2, 5:0:-2], 0)])


@pytest.mark.parametrize("stored", [[], ["Y"]], ids=["fed", "stored"])
@pytest.mark.parametrize("x_type", ["int8", "uint8"])
def test_extreme_int8_sums_are_exact(vendor, rng, x_type, stored):
    x, y = full_range(rng, (12, 64), x_type), full_range(rng, (64, 19))
    x[0], y[:, 0] = np.iinfo(x_type).max, 127
    want = exact_product(x, y).astype(np.float32)
    attrs = {"force_fp32_output": True}
    check_op("matmul", {"X": x, "Y": y}, attrs, want, stored=stored, devices=vendor, tolerance=Tolerance())


@pytest.mark.parametrize("force_fp32_output", [False, True])
@pytest.mark.parametrize("x_type", ["int8", "uint8"])
def test_onednn_multiplies_int8_with_scales_where_it_cannot_saturate(rng, x_type, force_fp32_output):
    x, y = full_range(rng, (2, 12, 64), x_type), rng.integers(-63, 64, (64, 19), np.int8)
    x[0, 0], y[:, 0] = np.iinfo(x_type).max, 63
    attrs = {"Scale_x": 32.0, "Scale_y": 8.0, "Scale_out": 0.5, "force_fp32_output": force_fp32_output}
    graph, feeds = op_graph("matmul", {"X": x, "Y": y}, attrs, stored=["Y"])
    is_exact = onednn_may_use("avx512_vnni") or (onednn_may_use("avx2") and not onednn_may_use("avx512bw"))
    check_on_onednn_only_if(is_exact, graph, feeds, Tolerance())


def onednn_may_use(flag):
    """By the system's word and oneDNN's own cap, so that the plug-in has no say in what is expected of it."""
    allowed = {"SSE41": [], "AVX2": ["avx2"]}.get(os.environ.get("ONEDNN_MAX_CPU_ISA"), [flag])
    return flag in allowed and flag in Path("/proc/cpuinfo").read_text().split()


def check_on_onednn_only_if(is_able, graph, feeds, tolerance):
    assert {device for _, device in where(graph.compile(device=ONEDNN))} == {ONEDNN if is_able else "cpu"}
    check_outputs(graph, feeds, devices=ONEDNN, tolerance=tolerance, fallback=not is_able)


def test_onednn_multiplies_bfloat16():
    graph, feeds = graph_of(ops.matmul, noise(9, 32).astype(bfloat16), noise(32, 20, seed=1).astype(bfloat16))
    check_on_onednn_only_if(onednn_may_use("avx512bw"), graph, feeds, Tolerance(1e-2, 1e-2))
    rounded = graph_of(lambda x: ops.matmul(x, noise(32, 20) / 6), noise(9, 32))
    check_wholly_on(ONEDNN, *rounded, tolerance=Tolerance(2e-2, 1e-2), precision="bf16")


def test_openvino_without_a_target_is_its_cpu():
    check_wholly_on("openvino", *graph_of(ops.relu, X))


def test_wide_types_stay_exact(vendor):
    for x in (1 + noise(3, 4).astype(np.float64) * 1e-12, np.arange(12).reshape(3, 4) + 2**40):
        graph, feeds = graph_of(lambda x: ops.transpose(ops.matmul(x, np.eye(4, dtype=x.dtype)), [1, 0]), x)
        check_outputs(graph, feeds, x.T, devices=vendor, tolerance=Tolerance())
        assert vendor not in {device for _, device in where(graph.compile(device=vendor))}


def test_threads_with_more_shapes_than_the_cache_holds(vendor):
    graph = sampan.Graph()
    weights = noise(16, 8)
    graph.output(ops.matmul(graph.input("x", "float32", [None, 16]), weights))
    model = graph.compile(device=vendor, threads=1)

    def run(rows):
        x = noise(rows, 16, seed=rows)
        np.testing.assert_allclose(model.run([x])[0], x @ weights, atol=1e-5)

    with ThreadPoolExecutor(3) as pool:
        assert len(list(pool.map(run, [*range(12)] * 2))) == 24


def test_the_bridge_stops_compiling_for_a_tensor_that_grows_in_a_loop():
    model = model_of(
        """(float[n, 4] x, int64 count) => (float[?, 4] y) {
            y = Loop(count, , x) <body = step (int64 i, bool go, float[?, 4] all) => (bool again, float[?, 4] more) {
                again = Identity(go)
                turned = MatMul(all, w)
                more = Concat<axis = 0>(turned, x)
            }>
        }""",
        w=noise(4, 4) / 3,
    )
    feeds = [noise(1, 4), np.array(30)]
    bridged = load(model, device=OPENVINO)
    np.testing.assert_allclose(bridged.run(feeds)[0], load(model).run(feeds)[0], atol=1e-5)
    assert 0 < sum(kernel.startswith(OPENVINO) for kernel in kernels(bridged, feeds)) < 10


@pytest.mark.parametrize(
    ("device", "options", "advice"),
    [
        ("openvino:TPU", {}, "use openvino:NPU, openvino:GPU or openvino:CPU"),
        ("openvino:GPU.99", {}, "finds no such GPU; .*driver"),
        ("openvino:NPU", {}, 'finds no such NPU; .*driver|allow that with precision "fp16"'),
        ("onednn:1", {}, 'use "onednn"'),
        ("onednn", {"precision": "fp16"}, 'use precision "fp32" or "bf16"'),
    ],
)
def test_unusable_settings_say_what_to_do(device, options, advice):
    with pytest.raises(sampan.DeviceError, match=advice):
        graph_of(ops.relu, X)[0].compile(device=device, **options)


@pytest.mark.parametrize("name", ["det", "rec"])
def test_real_models_have_every_product_and_convolution_on_the_device(vendor, name):
    path = str({"det": models.DET, "rec": models.REC}[name]["pir"]())
    x = (
        ocr.page_batch([pictures.page(96, 224, 0)])
        if name == "det"
        else ocr.line_batch([pictures.full_line(160, 0)], 160)
    )
    model = sampan.load(path, device=vendor)
    np.testing.assert_allclose(model.run([x])[0], sampan.load(path).run([x])[0], atol=1e-3)
    assert {device for op, device in where(model) if op.startswith(("conv", "matmul"))} == {vendor}
    on_cpu = {entry.op_type for entry in model.profile([x]) if not entry.kernel.startswith(vendor)}
    assert on_cpu <= {op.op_type for op in model.placement() if op.device != vendor}
