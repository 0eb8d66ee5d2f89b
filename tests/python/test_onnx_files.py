"""Finding and reading ONNX files, sound and damaged."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_text import load, model_of, noise

import sampan
from sampan.testing import Program

W = noise(3, 4)
X = noise(2, 3, seed=1)


def product():
    return model_of("(float[n, 3] x) => (float[n, 4] y) { y = MatMul(x, w) }", w=W)


def assert_is_product(model):
    np.testing.assert_allclose(model.run([X])[0], X @ W, atol=1e-5)


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def with_external_weight(**entries):
    model = product()
    [weight] = model.graph.initializer
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=value)
    return model


@pytest.mark.parametrize(("name", "given"), [("a.onnx", "a.onnx"), ("a.onnx", "."), ("a.onnx", "a"), ("blob", "blob")])
def test_a_file_is_found(tmp_path, name, given):
    save(product(), tmp_path / name)
    assert_is_product(sampan.load(tmp_path / given))


def test_a_folder_with_two_models_is_refused(tmp_path):
    for name in ("a.onnx", "b.onnx"):
        save(product(), tmp_path / name)
    with pytest.raises(sampan.ModelError, match=r'several models.*"a\.onnx", "b\.onnx"'):
        sampan.load(tmp_path)


def test_a_paddle_program_wins(tmp_path):
    save(product(), tmp_path / "inference.onnx")
    program = Program()
    program.output(program.add("relu", {"X": program.input("x", (2,))}))
    program.save(tmp_path)
    assert sampan.load(tmp_path).op_types() == ["relu"]


def test_parameters_beside_an_onnx_file_are_refused():
    with pytest.raises(sampan.ModelError, match="takes no parameters"):
        sampan.load_memory(product().SerializeToString(), b"weights")


def test_metadata():
    model = product()
    assert load(model).metadata == {}
    helper.set_model_props(model, {"character": "a\n字", "empty": ""})
    assert load(model).metadata == {"character": "a\n字", "empty": ""}


def test_an_input_with_an_initializer_is_a_constant():
    model = load(model_of("(float[n, 3] x, float[3, 4] w) => (float[n, 4] y) { y = MatMul(x, w) }", w=W))
    assert [(info.name, info.shape) for info in model.inputs] == [("x", (None, 3))]
    assert_is_product(model)


def test_sizes_with_one_name_may_differ_until_an_op_needs_them_equal():
    model = load(model_of("(float[n] a, float[n] b) => (int64[1] n, float[m] y) { n = Shape(b) y = Add(a, b) }"))
    size, total = model.run([noise(1), noise(4)])
    assert (size.tolist(), total.shape) == ([4], (4,))
    with pytest.raises(sampan.InputError, match='Add "y"'):
        model.run([noise(3), noise(4)])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("is_raw", [False, True])
def test_each_way_to_store_elements(dtype, is_raw):
    values = np.array([[0, 1, -2], [100, -100, 7]]).astype(dtype)
    element_type = helper.np_dtype_to_tensor_dtype(values.dtype)
    model = model_of("() => (float[2, 3] y) { y = Identity(w) }")
    model.graph.output[0].type.tensor_type.elem_type = element_type
    stored = values.tobytes() if is_raw else values.ravel()
    model.graph.initializer.append(helper.make_tensor("w", element_type, values.shape, stored, raw=is_raw))
    np.testing.assert_array_equal(load(model).run([])[0], values, strict=True)


def test_external_data(tmp_path):
    path = save(with_external_weight(location="data/w.bin", offset="5", length="48"), tmp_path / "m.onnx")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"front" + W.tobytes() + b"back")
    assert_is_product(sampan.load(path))


@pytest.mark.parametrize("shared", [{"m.onnx"}, {"w.bin"}, {"m.onnx", "w.bin"}], ids=str)
def test_external_data_in_a_cache_with_a_shared_store(tmp_path, shared):
    """huggingface_hub 2 links a repository's large blobs on into one store for all."""
    repository, store = tmp_path / "models--a--b", tmp_path / "blobs"
    snapshot = repository / "snapshots/main"
    for folder in (snapshot, repository / "blobs", store / "m.", store / "w."):
        folder.mkdir(parents=True)
    (store / ".huggingface-shared-blobs").write_text("1")
    files = {"m.onnx": with_external_weight(location="w.bin").SerializeToString(), "w.bin": W.tobytes()}
    for name, contents in files.items():
        (snapshot / name).symlink_to(f"../../blobs/{name}")
        if name in shared:
            (repository / "blobs" / name).symlink_to(f"../../blobs/{name[:2]}/{name}")
        (snapshot / name).write_bytes(contents)
    assert_is_product(sampan.load(snapshot))
    (tmp_path / "token").write_bytes(W.tobytes())
    (snapshot / "w.bin").unlink()
    (snapshot / "w.bin").symlink_to("../../../token")
    with pytest.raises(sampan.ModelError, match="leads out of the model's folder"):
        sampan.load(snapshot)


def test_external_data_in_a_snapshot_of_links(tmp_path):
    save(with_external_weight(location="w.bin"), tmp_path / "blobs/1")
    (tmp_path / "blobs/2").write_bytes(W.tobytes())
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "m.onnx").symlink_to("../../blobs/1")
    (snapshot / "w.bin").symlink_to("../../blobs/2")
    assert_is_product(sampan.load(snapshot))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../outside.bin"}, "inside the model's folder"),
        ({"location": "{root}/outside.bin"}, "inside the model's folder"),
        ({"location": "link.bin"}, "leads out of the model's folder"),
        ({"location": "up/outside.bin"}, "leads out of the model's folder"),
        ({"location": "absent.bin"}, "missing"),
        ({"location": "."}, "not a regular file"),
        ({}, "no location"),
        ({"location": "w.bin", "offset": "1"}, "cut short"),
        ({"location": "w.bin", "offset": str(2**64 - 1)}, "cut short"),
        ({"location": "w.bin", "offset": "-1"}, "not a number of bytes"),
        ({"location": "w.bin", "length": "44"}, "needs 48 bytes"),
    ],
)
def test_bad_external_data(tmp_path, entries, cause):
    entries = {key: value.format(root=tmp_path) for key, value in entries.items()}
    path = save(with_external_weight(**entries), tmp_path / "model/m.onnx")
    for name in ("outside.bin", "model/w.bin"):
        (tmp_path / name).write_bytes(W.tobytes())
    (tmp_path / "model/link.bin").symlink_to("../outside.bin")
    (tmp_path / "model/up").symlink_to("..")
    with pytest.raises(sampan.ModelError, match=f'm.onnx.*initializer "w".*{cause}'):
        sampan.load(path)


def test_external_data_needs_a_path():
    with pytest.raises(sampan.ModelError, match="must be loaded by path"):
        load(with_external_weight(location="w.bin"))


@pytest.mark.parametrize("shape", [[3, 5], [3, -4], [2**40, 2**40], [2**40, 4]])
def test_a_weight_whose_shape_does_not_fit_its_bytes(shape):
    model = product()
    model.graph.initializer[0].dims[:] = shape
    with pytest.raises(sampan.ModelError, match='initializer "w"'):
        load(model)


def test_all_unsupported_ops_are_listed_at_once():
    model = model_of("""(float[2] x, bool c) => (float[2] y) {
        q = Binarizer(x)
        z = other.Thing(q)
        y = If<then_branch = a () => (float[2] t) { t = Det(z) }, else_branch = b () => (float[2] e) { e = Abs(z) }>(c)
    }""")
    with pytest.raises(sampan.UnsupportedError, match=r'supported: "Binarizer", "Det", "other\.Thing"$'):
        load(model)


@pytest.mark.parametrize(
    ("body", "error", "cause"),
    [
        ("y = Relu<slope = 2.0>(x)", sampan.UnsupportedError, 'Relu "y": the attribute "slope"'),
        ("y = Relu(x, x)", sampan.UnsupportedError, "at most 1 inputs"),
        ('y = MaxPool<kernel_shape = [1], auto_pad = "ANY">(x)', sampan.UnsupportedError, 'auto_pad "ANY"'),
        ("y = ReduceSum<keepdims = 2>(x)", sampan.UnsupportedError, "must be 0 or 1"),
        ("y = Cast<to = 13>(x)", sampan.UnsupportedError, "uint64"),
        ("z, y = Relu(x)", sampan.UnsupportedError, 'side output "y"'),
        ("y = Softmax<axis = 1.0>(x)", sampan.ModelError, "wrong type"),
        ("y = Softmax<axis = 3>(x)", sampan.ModelError, "axis 3"),
        ("y = Add(x)", sampan.ModelError, 'input "B" is missing'),
        ("y = Concat<axis = 0>()", sampan.ModelError, 'Concat "y"'),
        ("y = MaxPool<kernel_shape = [1], strides = [0]>(x)", sampan.ModelError, "must be positive"),
        ("s = Constant<value_ints = [1, 1]>() y, z = Split<axis = 2>(x, s)", sampan.ModelError, "add up to 2"),
        ("y = Relu(z) z = Relu(y)", sampan.ModelError, '"y" is read before'),
        ("y = Relu(x) y = Abs(x)", sampan.ModelError, '"y" is written twice'),
    ],
)
def test_bad_nodes(body, error, cause):
    with pytest.raises(error, match=cause):
        load(model_of(f"(float[1, 2, 3] x) => (float[1, 2, 3] y) {{ {body} }}"))


@pytest.mark.parametrize(
    ("declared", "opset", "cause"),
    [("float[2]", 6, "opset 6"), ("float[2]", 99, "opset 99"), ("float[]", 19, "rank"), ("string[2]", 19, "string")],
)
def test_unsupported_declarations(declared, opset, cause):
    with pytest.raises(sampan.UnsupportedError, match=cause):
        load(model_of(f"({declared} x) => (float[2] y) {{ y = Identity(x) }}", opset))


def function(name, body):
    return f'<domain: "local", opset_import: ["" : 19, "local" : 1]> {name} (x) => (y) {{ {body} }}'


def test_functions_cannot_ask_for_endless_work():
    main = "(float[2] x) => (float[2] y) { y = local.F0(x) }"
    with pytest.raises(sampan.ModelError, match="nested more than"):
        load(model_of(main, functions=function("F0", "y = local.F0(x)")))
    doubling = [function(f"F{i}", f"t = local.F{i + 1}(x) y = local.F{i + 1}(t)") for i in range(40)]
    with pytest.raises(sampan.UnsupportedError, match="expand to more than"):
        load(model_of(main, functions=" ".join([*doubling, function("F40", "y = Identity(x)")])))


def test_a_file_cut_anywhere_is_refused():
    model = product()
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for size in range(len(whole)):
        with pytest.raises(sampan.ModelError):
            sampan.load_memory(whole[:size])


def test_a_damaged_byte_anywhere_is_survived():
    whole = model_of(
        """(float[1, 2, 4, 4] x) => (float[1, 2, n] y) {
        c = Conv<pads = [1, 1, 1, 1], strides = [2, 1], group = 1>(x, w)
        p = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(c)
        r = Resize<mode = "linear">(p, , scales)
        t = Transpose<perm = [0, 1, 3, 2]>(r)
        y = Reshape(t, shape)
        }""",
        w=noise(2, 2, 1, 1),
        scales=np.float32([1, 1, 1, 1]),
        shape=[0, 2, -1],
    ).SerializeToString()
    ran = 0
    for position in range(len(whole)):
        for byte in (0, 3, 0x80, whole[position] ^ 1):
            with contextlib.suppress(sampan.Error):
                damaged = whole[:position] + bytes([byte]) + whole[position + 1 :]
                sampan.load_memory(damaged, threads=1, memory_limit=1 << 24).run([noise(1, 2, 4, 4)])
                ran += 1
    assert len(whole) // 4 < ran < 2 * len(whole)


def test_the_text_of_a_model_is_not_a_model(tmp_path):
    (tmp_path / "m.onnx").write_text(onnx.printer.to_text(product()))
    with pytest.raises(sampan.ModelError, match=r"m\.onnx.*damaged"):
        sampan.load(tmp_path / "m.onnx")
