"""Detection, sampling and sequence ops against Paddle's own kernels, on both devices."""

import numpy as np
import pytest

import sampan
from sampan.testing import Program

paddle = pytest.importorskip("paddle")
kernels = paddle._C_ops
RNG = np.random.default_rng(7)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def uniform(*shape):
    return RNG.random(shape, np.float32)


def boxes(*shape, size=1.0):
    corner = uniform(*shape, 2) * 0.6
    return np.concatenate([corner, corner + 0.05 + uniform(*shape, 2) * 0.35], -1) * np.float32(size)


def counts(*numbers):
    return np.array(numbers, np.int32)


def as_list(item):
    return list(item) if isinstance(item, list | tuple) else [item]


def tensors(inputs):
    return [[*map(paddle.to_tensor, x)] if isinstance(x, list) else paddle.to_tensor(x) for x in inputs.values()]


def run(op_type, inputs, outputs, *, device="cpu", stored=(), dynamic=False, version=None, **attributes):
    """`outputs` has a word for each result: its slot. Inputs in the slots `stored` are weights."""
    program, slots, feeds, results = Program(version), {}, {}, {}
    for slot, arrays in inputs.items():
        for i, array in enumerate(as_list(arrays)):
            slots.setdefault(slot, []).append(name := f"{slot}{i}")
            if slot in stored:
                program.weight(name, array)
            else:
                feeds[program.input(name, [None] * array.ndim if dynamic else array.shape, array.dtype)] = array
    for i, slot in enumerate(outputs.split()):
        results.setdefault(slot, []).append(f"result{i}")
        program.output(f"result{i}")
    program.add(op_type, slots, results, **attributes)
    return sampan.load_memory(*program.serialize(), device=device).run(feeds)


def check(want, op_type, inputs, outputs, **options):
    want = [np.asarray(x) for item in as_list(want) for x in as_list(item)]
    for device, dynamic in [("reference", False), ("cpu", False), ("cpu", True)]:
        got = run(op_type, inputs, outputs, device=device, dynamic=dynamic, **options)
        for actual, expected in zip(got, want, strict=True):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)


def check_kernel(kernel, op_type, inputs, outputs, **attributes):
    """For a kernel that takes the inputs and then the attributes in the order given."""
    want = as_list(kernel(*tensors(inputs), *attributes.values()))
    is_list = any(isinstance(item, list) for item in want)
    check(want if is_list else want[: len(outputs.split())], op_type, inputs, outputs, **attributes)


def rnn_inputs(mode, directions, layers, units, lengths):
    width, batch = {"LSTM": 4, "GRU": 3}.get(mode, 1) * units, len(lengths)
    sizes = [size for layer in range(layers) for size in [directions * units if layer else 5, units] * directions]
    return {
        "Input": normal(6, batch, 5),
        "PreState": [normal(layers * directions, batch, units) for _ in range(2 if mode == "LSTM" else 1)],
        "WeightList": [normal(width, size) * 0.2 for size in sizes] + [normal(width) for _ in sizes],
        "SequenceLength": counts(*lengths),
    }


@pytest.mark.parametrize("mode", ["LSTM", "GRU", "RNN_TANH", "RNN_RELU"])
@pytest.mark.parametrize(
    ("directions", "layers", "units", "lengths"),
    [(1, 1, 3, [6]), (2, 2, 37, [6, 2, 5, 1, 3, 6, 4, 4, 2]), (2, 1, 16, [3, 0, 4])],
)
def test_rnn(mode, directions, layers, units, lengths):
    inputs = rnn_inputs(mode, directions, layers, units, lengths)
    dropout_state = paddle.zeros([1], "uint8")
    out, _, states = kernels.rnn(*tensors(inputs), dropout_state, 0.0, directions == 2, 5, units, layers, mode, 0, True)
    settings = {"mode": mode, "is_bidirec": directions == 2, "num_layers": layers, "is_test": True}
    check([out, states], "rnn", inputs, "Out" + " State" * len(states), stored=["WeightList"], **settings)


@pytest.mark.parametrize("end_tags", [False, True])
@pytest.mark.parametrize("tags", [3, 19])
def test_viterbi(end_tags, tags):
    inputs = {"Input": normal(4, 7, tags), "Transition": normal(tags, tags), "Length": np.array([6, 1, 0, 3])}
    check_kernel(kernels.viterbi_decode, "viterbi_decode", inputs, "Scores Path", include_bos_eos_tag=end_tags)


def test_gather_tree():
    inputs = {"Ids": RNG.integers(0, 99, (5, 2, 3)), "Parents": RNG.integers(0, 3, (5, 2, 3))}
    check_kernel(kernels.gather_tree, "gather_tree", inputs, "Out")


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [False, True])
def test_grid_sample(mode, padding, corners):
    halves = RNG.integers(-24, 24, (1, 9, 9, 2)).astype(np.float32) / 8
    for x, grid in [
        (normal(2, 75, 5, 4), normal(2, 3, 70, 2) * 1.5),
        (normal(1, 2, 4, 5), halves),
        (normal(2, 2, 3, 4, 5), normal(2, 2, 3, 4, 3)),
    ]:
        settings = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        check_kernel(kernels.grid_sample, "grid_sampler", {"X": x, "Grid": grid}, "Output", **settings)


@pytest.mark.parametrize(("version", "want"), [((2, 6, 2), [1, 2]), ((3, 2, 0), [0, 2])])
def test_grid_sample_rounds_halves_as_its_writer_did(version, want):
    inputs = {"X": np.float32([[[[0, 1, 2]]]]), "Grid": np.float32([[[[-0.5, 0], [0.5, 0]]]])}
    check(np.float32([[[want]]]), "grid_sampler", inputs, "Output", version=version, mode="nearest")


@pytest.mark.parametrize("shape", [[2, 1, 3, 5], [2, 1, 2, 3, 4]])
@pytest.mark.parametrize("corners", [False, True])
def test_affine_grid(shape, corners):
    inputs = {"Theta": normal(2, len(shape) - 2, len(shape) - 1)}
    check_kernel(kernels.affine_grid, "affine_grid", inputs, "Output", output_shape=shape, align_corners=corners)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (3, 1)])
@pytest.mark.parametrize("has_mask", [False, True])
def test_deformable_conv(groups, offset_groups, has_mask):
    inputs = {"Input": normal(2, 6, 9, 8), "Offset": normal(2, offset_groups * 12, 5, 6) * 2}
    inputs["Filter"] = normal(12, 6 // groups, 3, 2)
    mask = {"Mask": uniform(2, offset_groups * 6, 5, 6)} if has_mask else {}
    settings = {"strides": [2, 1], "paddings": [1, 0], "dilations": [1, 2]}
    settings |= {"deformable_groups": offset_groups, "groups": groups, "im2col_step": 1}
    want = kernels.deformable_conv(*tensors(inputs), *tensors(mask) or [None], *settings.values())
    op_type = "deformable_conv" if has_mask else "deformable_conv_v1"
    check(want, op_type, inputs | mask, "Output", stored=["Filter"], **settings)


def regions():
    return {"X": normal(3, 70, 9, 11), "ROIs": boxes(7, size=32) - 4, "RoisNum": counts(3, 0, 4)}


@pytest.mark.parametrize("ratio", [-1, 3])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align(ratio, aligned):
    settings = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio}
    check_kernel(kernels.roi_align, "roi_align", regions(), "Out", **settings, aligned=aligned)


def test_roi_pool():
    check_kernel(kernels.roi_pool, "roi_pool", regions(), "Out", pooled_height=2, pooled_width=3, spatial_scale=0.5)


def test_psroi_pool():
    settings = {"pooled_height": 2, "pooled_width": 5, "output_channels": 7, "spatial_scale": 0.5}
    check_kernel(kernels.psroi_pool, "psroi_pool", regions(), "Out", **settings)


@pytest.mark.parametrize(("clip", "iou_aware"), [(True, False), (False, True)])
def test_yolo_box(clip, iou_aware):
    inputs = {"X": normal(2, 16 + 2 * iou_aware, 3, 5), "ImgSize": counts([20, 31], [9, 14])}
    settings = {"anchors": [10, 13, 16, 30], "class_num": 3, "conf_thresh": 0.4, "downsample_ratio": 8}
    settings |= {"clip_bbox": clip, "scale_x_y": 1.2, "iou_aware": iou_aware, "iou_aware_factor": 0.3}
    check_kernel(kernels.yolo_box, "yolo_box", inputs, "Boxes Scores", **settings)


@pytest.mark.parametrize(
    ("flag", "large", "step"), [(True, [5.0, 9.0], 0.0), (False, [5.0, 9.0], 7.0), (True, [], 3.0)]
)
def test_prior_box(flag, large, step):
    inputs = {"Input": normal(1, 2, 3, 4), "Image": normal(1, 3, 20, 30)}
    settings = {"min_sizes": [2.0, 8.0], "max_sizes": large, "aspect_ratios": [2.0, 1.0, 0.5, 3.0]}
    settings |= {"variances": [0.1, 0.2, 0.3, 0.4], "flip": flag, "clip": flag, "step_w": step, "step_h": 2 * step}
    settings |= {"offset": 0.4, "min_max_aspect_ratios_order": flag}
    check_kernel(kernels.prior_box, "prior_box", inputs, "Boxes Variances", **settings)


def test_anchor_generator_gives_the_anchors_of_faster_rcnn():
    settings = {"anchor_sizes": [128.0, 256.0], "aspect_ratios": [0.5, 2.0], "variances": [0.1, 0.2, 0.3, 0.4]}
    first = np.float32([[-84, -40, 99, 55], [-176, -88, 191, 103], [-36, -80, 51, 95], [-80, -168, 95, 183]])
    anchors = np.float32([[first + 16 * np.array([x, y, x, y]) for x in range(3)] for y in range(2)])
    want = [anchors, np.broadcast_to(np.float32(settings["variances"]), anchors.shape)]
    check(want, "anchor_generator", {"Input": normal(1, 1, 2, 3)}, "Anchors Variances", stride=[16.0, 16.0], **settings)


@pytest.mark.parametrize(("code", "axis"), [("encode", 0), ("decode", 0), ("decode", 1)])
@pytest.mark.parametrize("variance", ["tensor", "attribute", "none"])
def test_box_coder(code, axis, variance):
    priors, factors = boxes(5), uniform(5, 4) + 0.5
    target = boxes(3) if code == "encode" else normal(5, 3, 4) if axis else normal(3, 5, 4)
    settings = {"code_type": f"{code}_center_size", "box_normalized": variance != "none", "axis": axis}
    settings["variance"] = [0.1, 0.2, 0.3, 0.4] if variance == "attribute" else []
    given = {"PriorBoxVar": factors} if variance == "tensor" else {}
    inputs = {"PriorBox": priors, "TargetBox": target}
    first, last = tensors(inputs)
    want = kernels.box_coder(first, *tensors(given) or [None], last, *settings.values())
    check(want, "box_coder", inputs | given, "OutputBox", **settings)


@pytest.mark.parametrize(("threshold", "top", "keep"), [(0.1, -1, -1), (0.1, 40, 25), (0.3, -1, 3), (2.0, 9, 9)])
@pytest.mark.parametrize("has_class_boxes", [False, True])
@pytest.mark.parametrize("normalized", [False, True])
def test_multiclass_nms(threshold, top, keep, has_class_boxes, normalized):
    size = 1 if normalized else 30
    inputs = {"BBoxes": boxes(2, 60, size=size), "Scores": uniform(2, 4, 60)}
    if has_class_boxes:
        inputs = {"BBoxes": boxes(90, 4, size=size), "Scores": uniform(90, 4)}
    inputs["Scores"] = inputs["Scores"].round(1)  # many ties
    inputs["RoisNum"] = counts(50, 0, 40)
    settings = {"score_threshold": threshold, "nms_top_k": top, "keep_top_k": keep, "nms_threshold": 0.6}
    settings |= {"normalized": normalized, "nms_eta": 0.95, "background_label": 1}
    check_kernel(kernels.multiclass_nms3, "multiclass_nms3", inputs, "Out Index NmsRoisNum", **settings)


def test_first_multiclass_nms_marks_an_empty_result():
    inputs = {"BBoxes": boxes(1, 5), "Scores": uniform(1, 2, 5)}
    check(np.float32([[-1]]), "multiclass_nms", inputs, "Out", score_threshold=2.0, nms_top_k=-1, keep_top_k=-1)


@pytest.mark.parametrize("gaussian", [False, True])
@pytest.mark.parametrize(("top", "keep"), [(-1, -1), (40, 12)])
def test_matrix_nms(gaussian, top, keep):
    inputs = {"BBoxes": boxes(2, 60, size=30), "Scores": uniform(2, 4, 60)}
    settings = {"score_threshold": 0.1, "nms_top_k": top, "keep_top_k": keep, "post_threshold": 0.2}
    settings |= {"use_gaussian": gaussian, "gaussian_sigma": 1.5, "background_label": 0, "normalized": gaussian}
    check_kernel(kernels.matrix_nms, "matrix_nms", inputs, "Out Index RoisNum", **settings)


def test_nms():
    candidates = boxes(80).astype(np.float64)
    candidates[5:7] = 0.5  # empty boxes suppress nothing
    check_kernel(kernels.nms, "nms", {"Boxes": candidates}, "KeepBoxesIdxs", iou_threshold=0.3)


@pytest.mark.parametrize(
    ("before", "after", "overlap", "least"), [(50, 20, 0.5, 3.0), (0, 5, 0.0, 0.0), (9, 9, 0.5, 99.0)]
)
@pytest.mark.parametrize("pixel_offset", [False, True])
def test_generate_proposals(before, after, overlap, least, pixel_offset):
    inputs = {
        "Scores": uniform(2, 3, 5, 6),
        "BboxDeltas": normal(2, 12, 5, 6),
        "ImShape": np.float32([[20, 28], [30, 24]]),
    }
    inputs |= {"Anchors": boxes(5, 6, 3, size=30), "Variances": uniform(5, 6, 3, 4)}
    settings = {"pre_nms_topN": before, "post_nms_topN": after, "nms_thresh": overlap, "min_size": least}
    settings |= {"eta": 1.0, "pixel_offset": pixel_offset}
    outputs = "RpnRois RpnRoiProbs RpnRoisNum"
    check_kernel(kernels.generate_proposals, "generate_proposals_v2", inputs, outputs, **settings)


def test_distribute_proposals():
    inputs = {"FpnRois": boxes(30, size=600), "RoisNum": counts(12, 0, 18)}
    settings = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 150, "pixel_offset": True}
    outputs = "MultiFpnRois " * 4 + "MultiLevelRoIsNum " * 4 + "RestoreIndex"
    check_kernel(kernels.distribute_fpn_proposals, "distribute_fpn_proposals", inputs, outputs, **settings)


def test_collect_proposals():
    inputs = {"MultiLevelRois": [boxes(9), boxes(7)], "MultiLevelScores": [uniform(9, 1), uniform(7, 1)]}
    inputs["MultiLevelRoIsNum"] = [counts(4, 5), counts(6, 1)]
    check_kernel(kernels.collect_fpn_proposals, "collect_fpn_proposals", inputs, "FpnRois RoisNum", post_nms_topN=12)


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_a_wild_grid_reads_nothing_outside(device):
    grid = np.float32([[[[1e30, 0], [np.nan, 0], [0, -np.inf]]]])
    (got,) = run("grid_sampler", {"X": normal(1, 1, 3, 3), "Grid": grid}, "Output", device=device)
    np.testing.assert_array_equal(got.ravel(), [0, np.nan, np.nan])


NMS = {"score_threshold": 0.1, "nms_top_k": -1, "keep_top_k": -1}
TREE = {"Ids": np.zeros((2, 1, 2), np.int64), "Parents": np.full((2, 1, 2), 2)}
CRF = {"Input": normal(1, 3, 4), "Transition": normal(4, 4), "Length": np.array([4])}
YOLO = {"X": normal(1, 7, 2, 2), "ImgSize": counts([8, 8])}


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize(
    ("op_type", "inputs", "slot", "settings", "error", "message"),
    [
        ("rnn", rnn_inputs("LSTM", 1, 1, 2, [7]), "Out", {}, "Input", "length 7 is out of range for 6 steps"),
        ("rnn", rnn_inputs("LSTM", 1, 1, 2, [6]), "Out", {"num_layers": 2}, "Model", "do not have 4 weights"),
        ("rnn", rnn_inputs("GRU", 1, 1, 2, [6]), "Out", {"mode": "SRU"}, "Unsupported", 'mode="SRU"'),
        ("viterbi_decode", CRF, "Path", {}, "Input", "length 4 is out of range for 3 steps"),
        ("gather_tree", TREE, "Out", {}, "Input", "parent 2 is out of range for 2 beams"),
        ("roi_align", regions() | {"RoisNum": counts(3, 3, 3)}, "Out", {}, "Input", "add up to 9, but there are 7"),
        ("roi_align", regions() | {"ROIs": boxes(7, size=1e20)}, "Out", {}, "Input", "cannot be sampled"),
        ("roi_pool", regions() | {"ROIs": boxes(7, size=np.inf)}, "Out", {}, "Input", "cannot be pooled"),
        ("grid_sampler", {"X": normal(1, 1, 2, 2), "Grid": normal(1, 2, 2, 3)}, "Output", {}, "Model", "the grid must"),
        ("yolo_box", YOLO, "Boxes", {"anchors": [1, 2], "class_num": 3}, "Model", r"must have shape \[1,8,2,2\]"),
        ("multiclass_nms3", {"BBoxes": normal(1, 3, 8), "Scores": normal(1, 2, 3)}, "Out", NMS, "Unsupported", "polyg"),
        ("multiclass_nms3", {"BBoxes": boxes(3, 2), "Scores": normal(3, 2)}, "Out", NMS, "Unsupported", "LoD"),
    ],
)
def test_refusals(device, op_type, inputs, slot, settings, error, message):
    with pytest.raises(getattr(sampan, f"{error}Error"), match=f"{op_type}.*{message}"):
        run(op_type, inputs, slot, device=device, stored=["WeightList"], **settings)
