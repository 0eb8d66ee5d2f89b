"""The limits on model files, files that change under a model, and unusual paths."""

import os
import threading

import numpy as np
import onnx
import onnx_text
import pytest
from isolated import CAP, cap_address_space, in_fresh_process, load_under_the_cap, status
from test_formats import LEGACY, PARAMETERS, PIR, check, pir, write

import sampan
from sampan.testing import Program

TOO_MANY_OPS = 2**18 + 1


def delimited(number, payload):
    """A protobuf field."""
    size, head = len(payload), bytes([number << 3 | 2])
    while size >= 128:
        size, head = size >> 7, head + bytes([size & 127 | 128])
    return head + bytes([size]) + payload


def onnx_bytes(graph, **weights):
    return onnx_text.model_of(graph, **weights).SerializeToString()


def deep_legacy():
    program = Program()

    def nest(depth):
        with program.block("conditional_block", {"Cond": "c"}, is_scalar_condition=True):
            nest(depth - 1) if depth else program.add("assign", {"X": "c"}, {"Out": "y"})

    program.input("c", (), "bool")
    nest(40)
    program.output("y")
    return program.serialize()[0]


def deep_onnx():
    graph = b""
    for _ in range(2000):
        graph = delimited(1, delimited(5, delimited(6, graph)))
    return b"\x08\x09" + delimited(7, graph)


def wide_legacy():
    op = delimited(4, delimited(3, b"relu"))
    return delimited(1, b"\x08\x00\x10\x00" + op * TOO_MANY_OPS)


def high_rank():
    program = Program()
    program.output(program.add("relu", {"X": program.input("x", [1] * 13)}))
    return program.serialize()[0]


BEYOND_LIMITS = {
    "nested JSON": (lambda: b'{"base_code":' + b"[" * 10**6, "nested more than 200"),
    "nested blocks": (deep_legacy, "32"),
    "nested ONNX graphs": (deep_onnx, "nested more than 32"),
    "rank": (high_rank, "limit of 12"),
    "legacy ops": (wide_legacy, "more than 262144 ops"),
    "PIR ops": (lambda: pir([{"#": "1.relu", "A": [], "I": [], "O": []}] * TOO_MANY_OPS), "more than 262144 ops"),
    "ONNX ops": (lambda: b"\x08\x09" + delimited(7, delimited(1, b"") * 10**7), "more than 262144 ops"),
}


@pytest.mark.parametrize("limit", BEYOND_LIMITS)
def test_a_file_beyond_a_limit_is_refused_in_little_memory(tmp_path, limit):
    contents, cause = BEYOND_LIMITS[limit]
    message, peak = in_fresh_process(load_under_the_cap, write(tmp_path, {"model": contents()}) / "model")
    assert cause in message.replace(str(tmp_path), "") and peak < CAP / 5


def test_a_huge_program_is_refused_unread(tmp_path):
    path = write(tmp_path, {"m.pdmodel": LEGACY}) / "m.pdmodel"
    os.truncate(path, 2**31 + 1)
    message, peak = in_fresh_process(load_under_the_cap, path)
    assert "too large" in message and peak < CAP / 5


def graph_under_the_cap(path):
    cap_address_space(CAP)
    return [node.op for node in sampan.Graph.load(path).nodes()], status("VmHWM")


@pytest.mark.parametrize("load", [load_under_the_cap, graph_under_the_cap])
def test_a_small_file_cannot_fill_memory_with_folded_constants(tmp_path, load):
    """Each of 2,000 steps would fold to 4 MB."""
    steps = " ".join(f"c{i + 1} = Neg(c{i})" for i in range(2000))
    graph = f"(float x) => (float[] y) {{ c0 = ConstantOfShape(shape) {steps} y = Add(x, c2000) }}"
    path = write(tmp_path, {"m.onnx": onnx_bytes(graph, shape=[2**20])})
    left_to_run, peak = in_fresh_process(load, path)
    assert left_to_run.count("negative") > 1000 and peak < CAP / 5


SIDE = 2**10
SLOW_TO_FOLD = {
    "matmul": ("c = MatMul(ones, ones)", [SIDE, SIDE]),
    "conv": ("c = Conv<pads=[99,99,99,99]>(ones, ones)", [1, 1, SIDE // 4, SIDE // 4]),
    "max_pool": (f"c = MaxPool<kernel_shape=[{SIDE**2}], pads=[{SIDE**2 - 1},0]>(ones)", [1, 1, SIDE**2]),
    "resample": ('c = Resize<mode="cubic">(ones, "", "", sizes)', [1, 1, 1, SIDE**2]),
    "reduce_sum": ("c = ReduceSum(ones)", [0, SIDE**4]),
}


@pytest.mark.parametrize("op", SLOW_TO_FOLD)
def test_what_would_take_long_to_fold_is_left_to_the_run(tmp_path, op):
    step, shape = SLOW_TO_FOLD[op]
    graph = f"(float x) => (float[] y) {{ ones = ConstantOfShape(shape) {step} y = Add(x, c) }}"
    path = write(tmp_path, {"m.onnx": onnx_bytes(graph, shape=shape, sizes=[1, 1, SIDE**2, 1])})
    left_to_run, peak = in_fresh_process(load_under_the_cap, path)
    assert op in left_to_run and peak < CAP / 5


def with_one_weight(op, count, weight):
    steps = " ".join(f"x{i + 1} = {op}(x{i}, w)" for i in range(count))
    shape = "1,512,1,1" if op == "Conv" else "1,512"
    return onnx_bytes(f"(float[{shape}] x0) => (float[] x{count}) {{ {steps} }}", w=weight)


def test_a_weight_with_many_readers_is_not_packed_for_each(tmp_path):
    turn = np.roll(np.eye(512, dtype=np.float32), 1, axis=1)
    path = write(tmp_path, {"m.onnx": with_one_weight("MatMul", 2000, turn)})
    ops, peak = in_fresh_process(load_under_the_cap, path)
    assert len(ops) == 2000 and peak < CAP / 5
    x = onnx_text.noise(1, 512)
    np.testing.assert_array_equal(sampan.load(path).run([x])[0], np.roll(x, 2000))


def calls_of_a_large_constant():
    numbers = ",".join(["1"] * 2**17)
    body = f"c = Constant<value_ints=[{numbers}]>() y = Add(x, c)"
    function = f'<domain: "local", opset_import: ["" : 19]> F (x) => (y) {{ {body} }}'
    steps = " ".join(f"x{i + 1} = local.F(x{i})" for i in range(3000))
    return onnx_bytes(f"(int64 x0) => (int64[] x3000) {{ {steps} }}", functions=function)


COPIES = {
    "packed weights": lambda: with_one_weight("Conv", 3000, onnx_text.noise(512, 512, 1, 1)),
    "constants of a function": calls_of_a_large_constant,
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_small_file_cannot_fill_memory_with_copies(tmp_path, kind):
    message, peak = in_fresh_process(load_under_the_cap, write(tmp_path, {"m.onnx": COPIES[kind]()}))
    assert "128 times the size of its files" in message and peak < CAP / 2


@pytest.mark.parametrize(
    ("signature", "step", "cause"),
    [
        (f"float[{2**40},{2**40}]", "Relu(x)", 'input "x" has shape .* too large'),
        (f"float[0,{2**62}]", "Relu(x)", 'input "x" has shape .* too large'),
        (f"float[{2**30},1]", 'Einsum<equation="ij,kj->ik">(x, x)', "result has shape .* too large"),
        ("float[3]", "Pad(x, pads)", "cuts off more than any axis has"),
    ],
)
def test_sizes_that_no_tensor_can_have_are_refused(signature, step, cause):
    with pytest.raises(sampan.ModelError, match=cause):
        sampan.load_memory(onnx_bytes(f"({signature} x) => (float[] y) {{ y = {step} }}", pads=[-(2**63), 2**63 - 1]))


def test_a_pooling_kernel_too_large_for_any_tensor_is_refused():
    program = Program()
    x = program.input("x", [1, 1, 4, 4])
    program.output(program.add("pool2d", {"X": x}, ksize=[2**62, 1], pooling_type="max", padding_algorithm="SAME"))
    with pytest.raises(sampan.ModelError, match=r"pool2d.*kernel.*too large"):
        sampan.load_memory(*program.serialize())


def test_a_scalar_is_not_spread_over_channels_that_are_only_declared(tmp_path):
    graph = f"(float[1,4] x, float[4,{2**31}] w) => (float[] y) {{ p = MatMul(x, w) y = Add(p, one) }}"
    ops, peak = in_fresh_process(load_under_the_cap, write(tmp_path, {"m.onnx": onnx_bytes(graph, one=np.float32(1))}))
    assert ops == ["matmul", "add"] and peak < CAP / 5


def test_a_constant_too_large_to_fold_is_left_to_the_run_and_its_memory_limit():
    graph = "(float x) => (float y) { c = ConstantOfShape(shape) s = Add(c, x) y = ReduceSum<keepdims=0>(s) }"
    model = sampan.load_memory(onnx_bytes(graph, shape=[2**20, 2**20]), memory_limit=CAP)
    with pytest.raises(sampan.DeviceError, match="memory_limit"):
        model.run([np.float32(1)])


def external_onnx(folder):
    graph = "(float[?,4] x) => (float[?,4] y) { y = MatMul(x, w) }"
    model = onnx_text.model_of(graph, w=onnx_text.noise(4, 4))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)


WRITERS = {
    "legacy": lambda folder: write(folder, {"m.pdmodel": LEGACY, "m.pdiparams": PARAMETERS}),
    "pir": lambda folder: write(folder, {"m.json": PIR, "m.pdiparams": PARAMETERS}),
    "onnx": external_onnx,
}
X = onnx_text.noise(3, 4)
each_format = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


@each_format
@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: b"\xff" * len(data)], ids=["cut", "overwritten"])
def test_files_may_change_under_a_loaded_model(tmp_path, writer, spoil):
    writer(tmp_path)
    model, [want] = sampan.load(tmp_path), sampan.load(tmp_path).run([X])
    for file in tmp_path.iterdir():
        file.write_bytes(spoil(file.read_bytes()))
    np.testing.assert_array_equal(model.run([X])[0], want)


@each_format
def test_files_that_are_cut_during_loading_give_the_model_or_an_error(tmp_path, writer):
    writer(tmp_path)
    [want] = sampan.load(tmp_path).run([X])
    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    done = threading.Event()

    def rewrite():
        while not done.is_set():
            for file, contents in files.items():
                file.write_bytes(contents)  # cuts it to nothing first

    rewriter = threading.Thread(target=rewrite)
    rewriter.start()
    refusals = 0
    try:
        while refusals < 50:
            try:
                np.testing.assert_array_equal(sampan.load(tmp_path, threads=1).run([X])[0], want)
            except sampan.ModelError:
                refusals += 1
    finally:
        done.set()
        rewriter.join()


@each_format
@pytest.mark.parametrize(
    "name", ["my models", "模型 é", os.fsdecode(b"latin-1 \xe9")], ids=["spaces", "UTF-8", "other"]
)
def test_any_folder_name_loads(tmp_path, writer, name):
    (tmp_path / "plain").mkdir()
    writer(tmp_path / "plain")
    [want] = sampan.load(tmp_path / "plain").run([X])
    folder = (tmp_path / "plain").rename(tmp_path / name)
    for path in (folder, str(folder), folder / "m"):
        np.testing.assert_array_equal(sampan.load(path).run([X])[0], want)


def test_a_hub_cache_of_relative_links_loads_through_a_linked_folder(tmp_path):
    write(tmp_path / "blobs", {"0a": PIR, "0b": PARAMETERS})
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "inference.json").symlink_to("../../blobs/0a")
    (snapshot / "inference.pdiparams").symlink_to("../../blobs/0b")
    (tmp_path / "current").symlink_to(snapshot)
    check(sampan.load(tmp_path / "current"))


@each_format
def test_a_read_only_folder_loads(tmp_path, writer):
    writer(tmp_path)
    paths = [tmp_path, *tmp_path.iterdir()]
    for path in paths:
        path.chmod(0o555)
        os.utime(path, ns=(0, 0))
    assert sampan.load(tmp_path).run([X])[0].shape == X.shape
    assert not any(path.stat().st_mtime_ns for path in paths), "root may write anyway, but nothing must be written"
    tmp_path.chmod(0o755)
