"""What ONNX's node tests leave out, against ONNX Runtime: open sizes, constant settings, old opsets, nested graphs."""

import numpy as np
import pytest
from onnx_text import assert_matches_onnxruntime, load, model_of, noise

import sampan

IMAGES = [[noise(2, 4, 7, 10)], [noise(1, 4, 6, 5)]]
CONSTANTS = {
    "w": noise(4, 4, 3, 2),
    "b": noise(4),
    "double": np.float32([1, 1, 2, 2]),
    "odd": np.float32([1, 1, 1.7, 0.7]),
    "smaller": np.float32([1, 1, 0.7, 0.6]),
    "lone": [1, 3],
    "nothing": np.float32([]),
}


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, 'y = Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w, b)'),
        (11, 'y = Conv<auto_pad = "SAME_LOWER">(x, w)'),
        (11, 'y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, w, b)'),
        (11, "y = ConvTranspose<strides = [2, 3], pads = [1, 0, 0, 1], output_padding = [1, 2]>(x, w, b)"),
        (19, "y = MaxPool<kernel_shape = [2, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)"),
        (19, "z, i = MaxPool<kernel_shape = [2, 2], dilations = [2, 1], strides = [2, 1]>(x) y = Cast<to = 1>(i)"),
        (19, "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)"),
        (
            19,
            "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1, "
            "count_include_pad = 1>(x)",
        ),
        (7, 'y = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 3.0]>(x)'),
        (9, "y = Upsample(x, double)"),
        (10, 'y = Resize<mode = "linear">(x, double)'),
        (10, "y = Resize(x, double)"),
        (10, "y = Resize(x, smaller)"),
        (11, "y = Resize(x, nothing, double)"),
        (13, 'y = Resize<mode = "linear">(x, , odd)'),
        (13, 'y = Resize<mode = "cubic">(x, , double)'),
        (13, 'y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , odd)'),
        (13, 'y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , odd)'),
        (19, 's = Shape<end = 2>(x) t = Concat<axis = 0>(s, lone) y = Resize<mode = "linear">(x, , , t)'),
        (11, "y = Softmax<axis = 2>(x)"),
        (9, "y = Slice<starts = [1, -3], ends = [1000, -1], axes = [2, 3]>(x)"),
        (10, 'y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 0], mode = "reflect">(x)'),
        (10, "y = Pad<pads = [0, 0, 1, 2, 0, 0, 2, 0], value = 3.0>(x)"),
        (10, "y = Clip<min = -0.5>(x)"),
        (9, "y, i = TopK<k = 2, axis = 2>(x)"),
        (11, "z, y = Split<axis = 1, split = [1, 3]>(x)"),
        (18, "z, y = Split<axis = 2, num_outputs = 2>(x)"),
        (11, "u = Unsqueeze<axes = [-1, 0]>(x) y = Squeeze<axes = [0, 5]>(u)"),
        (13, 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'),
        (13, "y = InstanceNormalization(x, b, b)"),
    ],
)
def test_ops_on_open_sizes(opset, body):
    model = model_of(f"(float[n, 4, h, v] x) => (float[] y) {{ {body} }}", opset, **CONSTANTS)
    assert_matches_onnxruntime(model, *IMAGES)


def test_resizing_to_a_computed_shape_takes_the_fast_primitive():
    model = model_of(
        """(float[n, 4, h, v] x) => (float[] y) {
        s = Shape<end = 2>(x)
        t = Concat<axis = 0>(s, lone)
        y = Resize<mode = "linear">(x, , , t)
        }""",
        lone=[1, 3],
    )
    assert load(model).op_types() == ["resize"]


@pytest.mark.parametrize(
    ("node", "gates"),
    [("y, h, c = LSTM<", 4), ("y, h = GRU<", 3), ("y, h = GRU<linear_before_reset = 1, ", 3), ("y, h = RNN<", 1)],
)
def test_recurrent_layers_in_both_directions(node, gates):
    model = model_of(
        f"""(float[t, n, 3] x, int32[n] lengths) => (float[] y, float[] h) {{
        {node} hidden_size = 5, direction = "bidirectional">(x, w, r, b, lengths)
        }}""",
        w=noise(2, gates * 5, 3, seed=1),
        r=noise(2, gates * 5, 5, seed=2) / 2,
        b=noise(2, gates * 10, seed=3),
    )
    assert_matches_onnxruntime(model, [noise(4, 2, 3), np.int32([4, 2])], [noise(1, 1, 3), np.int32([1])])


def test_a_loop_with_a_growing_state_a_branch_and_collected_items():
    model = model_of(
        """(float[2] x, int64 limit, float stop) => (float[] grown, float[] totals) {
        start = Constant<value = bool {1}>()
        grown, totals = Loop<body = step (int64 i, bool on, float[n] state) => (bool more, float[m] next, float total) {
            total = ReduceSum<keepdims = 0>(state)
            small = Less(total, five)
            added = If<then_branch = a () => (float[2] t) { t = Mul(x, five) },
                       else_branch = b () => (float[2] e) { f = Cast<to = 1>(i) e = Add(x, f) }>(small)
            next = Concat<axis = 0>(state, added)
            more = Less(total, stop)
        }>(limit, start, x)
        }""",
        five=np.float32(5),
    )
    x = np.float32([1, 2])
    assert_matches_onnxruntime(model, [x, 6, np.float32(1e9)], [x, 100, np.float32(30)], [x, 0, np.float32(0)])


def test_a_scan_along_other_axes_and_backwards():
    model = model_of("""(float[2] first, float[2, t] x) => (float[] last, float[] all) {
        last, all = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                         scan_output_axes = [1], scan_output_directions = [1],
                         body = step (float[2] s, float[2] item) => (float[2] next, float[2] shown) {
            next = Sub(item, s)
            shown = Abs(next)
        }>(first, x)
    }""")
    assert_matches_onnxruntime(model, [noise(2), noise(2, 5)], [noise(2), noise(2, 1)])


def test_functions_pass_attributes_on():
    header = '<domain: "local", opset_import: ["" : 19, "local" : 1]>'
    model = model_of(
        "(float[n] x) => (float[] y, float[] z) { y = local.Outer<slope = 0.5>(x) z = local.Inner(x) }",
        functions=f"""
        {header} Inner <a: float = 0.25> (x) => (y) {{ y = LeakyRelu<alpha: float = @a>(x) }}
        {header} Outer <slope> (x) => (y) {{ t = local.Inner<a: float = @slope>(x) y = Add(t, t) }}""",
    )
    outputs = load(model).run([np.float32([-4, 1])])
    assert [output.tolist() for output in outputs] == [[-4, 2], [-1, 1]]


def test_an_index_out_of_range_names_the_op():
    model = load(model_of("(float[n] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"))
    with pytest.raises(sampan.InputError, match='Gather "y": index 3 is out of range'):
        model.run([noise(3), np.int64([3])])


@pytest.mark.parametrize("length", [2, 4])
def test_parts_that_do_not_add_up_name_the_op(length):
    model = load(model_of("(float[n] x) => (float[] a, float[] b) { a, b = Split(x, sizes) }", sizes=[1, 2]))
    assert [part.tolist() for part in model.run([np.float32([1, 2, 3])])] == [[1], [2, 3]]
    with pytest.raises(sampan.InputError, match='Split "a"'):
        model.run([noise(length)])
