"""Finding and reading model files: layouts, both formats, damage, and what the errors say."""

import json
import os
import re
import shutil

import numpy as np
import pytest

import sampan
from sampan.testing import Program
from sampan.testing.program import record

RNG = np.random.default_rng(0)
X = RNG.standard_normal((3, 4), np.float32)
# Bytewise, w10 sorts before w2. Equal shapes leave the order as the only thing that tells them apart.
WEIGHTS = {name: RNG.standard_normal((4, 4), np.float32) for name in ("w2", "w10", "Wé")}
EXPECTED = np.maximum(X @ WEIGHTS["w2"] @ WEIGHTS["w10"] @ WEIGHTS["Wé"], 0)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1234\n"


def chain():
    program = Program()
    value = program.input("x", (None, 4))
    for name, values in WEIGHTS.items():
        value = program.add("matmul_v2", {"X": value, "Y": program.weight(name, values)})
    program.output(program.add("relu", {"X": value}, {"Out": "y"}))
    return program


def pir_value(number, shape):
    return {"%": number, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, shape, "NCHW", [], 0]}}


def pir_op(name, operands, result, /, **attributes):
    tags = {str: "0.a_str", int: "0.a_i32"}
    return {
        "#": name,
        "A": [{"N": key, "AT": {"#": tags[type(value)], "D": value}} for key, value in attributes.items()],
        "I": [{"%": operand} for operand in operands],
        "O": [pir_value(result, [-1, 4])],
    }


def pir_ops():
    """The ops of `chain`. The last is in place, and the output is read through its operand."""
    ops = [{"#": "p", "A": [0, 1, 1, name], "O": pir_value(i, [4, 4])} for i, name in enumerate(WEIGHTS, 1)]
    ops.append(pir_op("1.data", [], 4, name="x"))
    ops += [pir_op("1.matmul", [3 + i, i], 4 + i) for i in (1, 2, 3)]
    return [*ops, pir_op("1.relu_", [7], 8), pir_op("1.fetch", [7], 9, name="y", col=0)]


def pir(ops):
    block = {"#": "block_0", "args": [], "ops": ops}
    program = {"regions": [{"#": "region_0", "blocks": [block]}]}
    return json.dumps({"base_code": {"magic": "pir", "version": 3}, "program": program}).encode()


LEGACY, PARAMETERS = chain().serialize()
PIR = pir(pir_ops())
SEPARATE = {name: record(values) for name, values in WEIGHTS.items()}
both_formats = pytest.mark.parametrize(
    ("name", "program"), [("inference.pdmodel", LEGACY), ("inference.json", PIR)], ids=["legacy", "pir"]
)


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return folder


def check(model):
    assert model.inputs == [("x", np.float32, (None, 4))]
    assert model.outputs == [("y", np.float32, (None, 4))]
    np.testing.assert_allclose(model.run([X])[0], EXPECTED, rtol=1e-5, atol=1e-5)


def refusal(path, **options):
    with pytest.raises(sampan.ModelError) as caught:
        sampan.load(path, **options)
    assert not isinstance(caught.value, sampan.UnsupportedError)
    return str(caught.value)


LAYOUTS = {
    "legacy": {"inference.pdmodel": LEGACY, "inference.pdiparams": PARAMETERS, "inference.pdiparams.info": b"?"},
    "pir": {"inference.json": PIR, "inference.pdiparams": PARAMETERS, "config.json": b'{"a": 1}'},
    "pir is preferred": {"m.json": PIR, "m.pdmodel": b"unread", "m.pdiparams": PARAMETERS},
    "settings named like the model": {"model.json": b"{}", "model.pdmodel": LEGACY, "model.pdiparams": PARAMETERS},
    "dots and spaces": {"my net.1.json": PIR, "my net.1.pdiparams": PARAMETERS},
    "hidden files": {"m.pdmodel": LEGACY, "._m.pdmodel": b"?", "m.pdiparams": PARAMETERS},
    "format told by content": {"m.pdmodel": PIR, "m.pdiparams": PARAMETERS},
    "byte order mark": {"m.json": b"\xef\xbb\xbf" + PIR, "m.pdiparams": PARAMETERS},
    "leading line feed": {"m.json": b"\n" + PIR, "m.pdiparams": PARAMETERS},
    "1.x params": {"model": LEGACY, "params": PARAMETERS},
    "1.x weights": {"__model__": LEGACY, "weights": PARAMETERS},
    "1.x __params__": {"__model__": LEGACY, "__params__": PARAMETERS},
    "1.x separate": {"__model__": LEGACY, **SEPARATE},
    "pir separate": {"__model__.json": PIR, **SEPARATE},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_folder_layouts(tmp_path, layout):
    check(sampan.load(write(tmp_path, LAYOUTS[layout])))


@pytest.mark.parametrize("suffix", ["", ".pdmodel", ".pdiparams"])
def test_prefix_or_file_picks_one_of_several_models(tmp_path, suffix):
    write(tmp_path, {"a.json": PIR, "b.1.pdmodel": LEGACY, "b.1.pdiparams": PARAMETERS})
    check(sampan.load(tmp_path / f"b.1{suffix}"))
    assert refusal(tmp_path).endswith('several models, so give the path of one: "a.json", "b.1.pdmodel"')


def test_symbolic_links(tmp_path):
    blobs = write(tmp_path / "blobs", {"1": PIR, "2": PARAMETERS})
    folder = write(tmp_path / "snapshot", {})
    (folder / "inference.json").symlink_to(blobs / "1")
    (folder / "inference.pdiparams").symlink_to(blobs / "2")
    check(sampan.load(folder))
    check(sampan.load(blobs / "1", parameters=blobs / "2"))
    (blobs / "2").unlink()
    assert refusal(folder).endswith('inference.pdiparams": the file is missing')


def test_no_file_outlives_loading(tmp_path):
    model = sampan.load(chain().save(tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    check(model)


def test_nothing_to_load(tmp_path):
    assert "no such file or folder" in refusal(tmp_path / "absent")
    assert "holds no Paddle program" in refusal(write(tmp_path, {"config.json": b"{}"}))
    assert "JSON, but not a Paddle program" in refusal(tmp_path / "config.json")
    os.mkfifo(tmp_path / "pipe.pdmodel")
    assert refusal(tmp_path).endswith('pipe.pdmodel": is not a regular file')


@both_formats
def test_memory(name, program):
    check(sampan.load_memory(program, PARAMETERS))
    with pytest.raises(sampan.ModelError, match="the parameters in memory: the file is empty"):
        sampan.load_memory(program)


DAMAGED_PARAMETERS = {
    "is missing": None,
    "is empty": b"",
    "Git LFS pointer": LFS_POINTER,
    'parameter "w2": the file is cut short': PARAMETERS[:-1],
    "ends after 2 of the program's 3 parameters": PARAMETERS[: -len(SEPARATE["w2"])],
    "90 bytes are left": PARAMETERS + SEPARATE["w2"],
    'parameter "Wé": the program declares shape [4,4], but the file holds [3,4]': record(X) * 3,
    "not a Paddle tensor": b"\x80\x04 a pickle, as training saves it",
}


@both_formats
@pytest.mark.parametrize("cause", DAMAGED_PARAMETERS)
def test_damaged_parameters(tmp_path, name, program, cause):
    write(tmp_path, {name: program})
    if DAMAGED_PARAMETERS[cause] is not None:
        write(tmp_path, {"inference.pdiparams": DAMAGED_PARAMETERS[cause]})
    message = refusal(tmp_path)
    assert message.startswith(f'"{tmp_path}/inference.pdiparams": ')
    assert cause in message


@both_formats
@pytest.mark.parametrize("cause", ["is empty", "Git LFS pointer", "cut short", "not a Paddle program"])
def test_damaged_program(tmp_path, name, program, cause):
    damaged = {"is empty": b"", "Git LFS pointer": LFS_POINTER, "cut short": program[:-9]}.get(cause, b"<html>")
    message = refusal(write(tmp_path, {name: damaged, "inference.pdiparams": PARAMETERS}))
    assert message.startswith(f'"{tmp_path}/{name}": ')
    assert cause in message


@both_formats
def test_every_cut_is_refused(name, program):
    for length in range(len(program)):
        with pytest.raises(sampan.ModelError):
            sampan.load_memory(program[:length], PARAMETERS)
    for length in range(len(PARAMETERS)):
        with pytest.raises(sampan.ModelError):
            sampan.load_memory(program, PARAMETERS[:length])


@both_formats
def test_changed_bytes_raise_only_model_errors(name, program):
    rng = np.random.default_rng(1)
    refused = 0
    for _ in range(1000):
        changed = bytearray(program)
        changed[rng.integers(len(changed))] ^= 1 << rng.integers(8)
        try:
            sampan.load_memory(bytes(changed), PARAMETERS, device="reference")
        except sampan.ModelError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (b'{"a":' + b"[" * 100_000, "nested more than"),
        (PIR.replace(b'"ops": [', b'"ops": [,'), "not valid JSON at byte"),
        (PIR.replace(b'"args": []', b'"args": 0'), 'an integer under "args" in place of an array'),
        (pir(pir_ops()[1:]), "value %1 is used before it is defined"),
        (pir([*pir_ops(), pir_op("1.relu", [7], 8)]), "value %8 is defined twice"),
        (pir(pir_ops()[:-1]), "has no outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_pir(program, cause):
    with pytest.raises(sampan.ModelError, match=re.escape(cause)):
        sampan.load_memory(program, PARAMETERS)


def test_separate_parameters_must_be_in_the_folder(tmp_path):
    write(tmp_path / "short", {"__model__": LEGACY, "w2": SEPARATE["w2"], "Wé": SEPARATE["Wé"]})
    assert refusal(tmp_path / "short").endswith('w10": the file is missing')
    program = Program()
    program.output(program.weight("../outside", X))
    write(tmp_path, {"outside": record(X)})
    write(tmp_path / "escaping", {"__model__": program.serialize()[0]})
    assert "does not name a file inside the model's folder" in refusal(tmp_path / "escaping")


def test_unsupported_ops_are_listed_before_parameters_are_read():
    program = chain()
    program.add("unneeded", {"X": "y"})
    program.output(program.add("zeta", {"X": program.add("alpha\n", {"X": program.add("zeta", {"X": "y"})})}))
    with pytest.raises(sampan.UnsupportedError, match=r'not supported: "alpha\\x0a", "zeta"$'):
        sampan.load_memory(program.serialize()[0])
    with pytest.raises(sampan.UnsupportedError, match=r'not supported: "custom_op.mine", "odd_"$'):
        sampan.load_memory(PIR.replace(b"1.matmul", b"3.mine").replace(b"1.relu_", b"1.odd_"))


def test_unneeded_ops_and_parameters_do_no_harm():
    program = chain()
    program.add("unneeded", {"X": "y", "Y": program.weight("unused", X)})
    check(sampan.load_memory(*program.serialize()))


def test_an_op_that_does_not_fit_is_named(tmp_path):
    program = chain()
    program.output(program.add("matmul_v2", {"X": "y", "Y": program.weight("odd", X)}, {"Out": "z"}))
    assert refusal(program.save(tmp_path)).startswith(f'"{tmp_path}/inference.pdmodel": matmul_v2 "z": cannot multiply')


def test_what_is_not_implemented_is_not_ignored():
    def message(op_type, inputs, outputs, **attributes):
        program = Program()
        program.input("x", (1, 1, 4, 4))
        program.add(op_type, inputs, outputs, **attributes)
        program.output("y")
        with pytest.raises(sampan.UnsupportedError) as caught:
            sampan.load_memory(*program.serialize())
        return str(caught.value)

    assert 'pooling_type="median"' in message("pool2d", {"X": "x"}, {"Out": "y"}, pooling_type="median")
    assert 'input "Extra"' in message("relu", {"X": "x", "Extra": "x"}, {"Out": "y"})
    assert 'side output "y"' in message("layer_norm", {"X": "x"}, {"Y": "z", "Mean": "y"})


def test_a_variable_may_be_written_twice():
    program = Program()
    x = program.input("x", X.shape)
    program.add("assign", {"X": x}, {"Out": "before"})
    program.add("scale", {"X": x}, {"Out": x}, scale=2.0)
    program.output(x, "before")
    after, before = sampan.load_memory(*program.serialize()).run([X])
    np.testing.assert_array_equal(after, 2 * X)
    np.testing.assert_array_equal(before, X)


@pytest.mark.parametrize("declared", [(), (1,)])
def test_the_declaration_decides_the_rank_of_a_scalar(declared):
    program = Program()
    program.output(program.add("mean", {"X": program.input("x", X.shape)}, {"Out": program.declare("y", declared)}))
    assert sampan.load_memory(*program.serialize()).run([X])[0].shape == declared


def test_a_file_that_paddle_wrote(tmp_path):
    import paddle

    class Net(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.body = paddle.nn.Sequential(paddle.nn.Conv2D(3, 4, 3), paddle.nn.BatchNorm2D(4), paddle.nn.Hardswish())

        def forward(self, x):
            left, right = paddle.split(self.body(x), 2, axis=1)
            return paddle.concat([right, left], axis=3).reshape([paddle.shape(x)[0], -1]), left.mean(axis=[2, 3])

    paddle.seed(0)
    net = Net()
    net.eval()
    signature = [paddle.static.InputSpec([None, 3, None, 8], "float32", "x")]
    paddle.jit.save(paddle.jit.to_static(net, signature, full_graph=True), str(tmp_path / "net"))
    x = np.random.default_rng(2).standard_normal((2, 3, 6, 8), np.float32)
    for got, want in zip(sampan.load(tmp_path).run([x]), net(paddle.to_tensor(x)), strict=True):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-4, atol=1e-5)


def test_paddle_reads_what_program_writes(tmp_path):
    from paddle import inference

    chain().save(tmp_path)
    config = inference.Config(str(tmp_path / "inference.pdmodel"), str(tmp_path / "inference.pdiparams"))
    config.disable_glog_info()
    config.switch_ir_optim(False)
    predictor = inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(X)
    predictor.run()
    np.testing.assert_allclose(predictor.get_output_handle("y").copy_to_cpu(), EXPECTED, rtol=1e-5, atol=1e-5)
