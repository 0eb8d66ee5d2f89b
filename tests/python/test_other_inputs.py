"""Inputs that a file does not declare, but that Paddle or ONNX Runtime takes."""

import os
import pickle

import numpy as np
import pytest
from onnx_text import load, model_of, noise

import sampan
from sampan.testing import Program

KERNEL, TABLE = noise(2, 3, 1, 1), noise(9, 4)


def detector():
    """It enlarges by a scale and measures its input, so that the declared sizes would be folded in."""
    program = Program()
    x = program.input("x", [1, 3, 64, 64])
    mixed = program.add("conv2d", {"Input": x, "Filter": program.weight("w", KERNEL)}, "Output")
    program.output(program.add("nearest_interp_v2", {"X": mixed}, scale=[2.0, 2.0], align_corners=False))
    program.output(program.add("shape", {"Input": x}))
    return program


def assert_detects(model, x, fed=None):
    got, shape = model.run([x if fed is None else fed])
    want = np.einsum("nchw,oc->nohw", x, KERNEL[..., 0, 0]).repeat(2, 2).repeat(2, 3)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)
    assert tuple(shape) == x.shape


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_other_sizes_than_a_paddle_file_declares(tmp_path, monkeypatch, device):
    monkeypatch.chdir(detector().save(tmp_path / "model"))
    from_files = sampan.load(".", device)
    monkeypatch.chdir(tmp_path)
    from_memory = sampan.load_memory(*detector().serialize(), device=device)
    for model in (from_files, from_memory, pickle.loads(pickle.dumps(from_files))):
        assert model.inputs[0].shape == (1, 3, 64, 64)
        for batch in (1, 2):
            for sides in [(24, 40), (64, 64), (5, 64), (64, 7), (8, 9)]:
                assert_detects(model, noise(batch, 3, *sides))


def test_a_picture_of_another_size():
    model = sampan.load_memory(*detector().serialize(), pictures=sampan.Picture(scale=1))
    picture = np.random.default_rng(0).integers(0, 4, (1, 64, 11, 3), np.uint8)
    assert_detects(model, np.float32(picture.transpose(0, 3, 1, 2)), picture)


def test_a_size_that_the_ops_cannot_take_is_refused():
    with pytest.raises(sampan.InputError, match=r'input "x" .* axis 1 has size 4, not 3 as declared.*conv2d'):
        sampan.load_memory(*detector().serialize()).run([noise(1, 4, 64, 64)])


def test_files_that_have_changed_are_not_mixed_in(tmp_path):
    model = sampan.load(detector().save(tmp_path))
    os.utime(tmp_path / "inference.pdiparams", ns=(0, 0))
    with pytest.raises(sampan.InputError, match="has changed since it was loaded"):
        model.run([noise(1, 3, 8, 8)])
    assert_detects(model, noise(1, 3, 64, 64))


def embedding(dtype):
    program = Program()
    slots = {"Ids": program.input("ids", [None], dtype), "W": program.weight("w", TABLE)}
    program.output(program.add("lookup_table_v2", slots))
    return sampan.load_memory(*program.serialize())


@pytest.mark.parametrize(("declared", "given"), [("int64", "int32"), ("int32", "int64"), ("int64", "uint8")])
def test_another_integer_type_than_a_paddle_file_declares(declared, given):
    np.testing.assert_array_equal(embedding(declared).run([np.array([8, 0, 3], given)])[0], TABLE[[8, 0, 3]])


def test_integers_are_never_cut_short_nor_made_from_reals():
    with pytest.raises(sampan.InputError, match="int32, which cannot hold 4294967297"):
        embedding("int32").run([np.array([2**32 + 1])])
    with pytest.raises(sampan.InputError, match="the dtype differs"):
        embedding("int64").run([np.float32([1])])


def test_onnx_files_are_held_to_their_declarations():
    model = load(model_of("(int64[2] x) => (y) { y = Neg(x) }"))
    for given, message in [(np.arange(3), "has size 3, not 2"), (np.int32([1, 2]), "the dtype differs")]:
        with pytest.raises(sampan.InputError, match=message):
            model.run([given])


def test_a_vector_of_one_for_a_scalar():
    model = load(model_of("(float[2] x, float k) => (y) { y = Mul(x, k) }"))
    assert model.run([np.float32([1, 2]), np.float32([3])])[0].tolist() == [3, 6]
    with pytest.raises(sampan.InputError, match="the rank is 1, not 0"):
        model.run([np.float32([1, 2]), np.float32([3, 3])])


def test_an_initializer_that_is_listed_as_an_input_may_be_fed():
    graph = "(float[2] x, float[2] gain) => (y) { a = Mul(x, gain) y = Add(a, shift) }"
    model = load(model_of(graph, gain=np.float32([2, 2]), shift=np.float32(1)))
    x = np.float32([1, 2])
    assert [info.name for info in model.inputs] == ["x"]
    assert model.run({"gain": np.float32([5, 7]), "x": x})[0].tolist() == [6, 15]
    assert model.run({"x": x})[0].tolist() == [3, 5]
    with pytest.raises(sampan.InputError, match='there is no input "shift"'):
        model.run({"x": x, "shift": np.float32(0)})
