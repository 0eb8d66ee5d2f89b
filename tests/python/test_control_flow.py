"""Branches, loops and tensor arrays: legacy programs against NumPy, and PIR exports against eager Paddle."""

import signal
from contextlib import ExitStack, contextmanager

import numpy as np
import paddle
import pytest

import sampan
from sampan.testing import Program
from sampan.testing.program import DTYPE_CODES

RNG = np.random.default_rng(0)
X = RNG.standard_normal((3, 4), np.float32)
W = RNG.standard_normal((4, 4), np.float32)


@pytest.fixture(params=[{"device": "cpu"}, {"device": "reference", "optimize": False}], ids=["cpu", "reference"])
def options(request):
    return request.param


class Script(Program):
    """A program with the inputs x and n, and shorthands for what Paddle's exporter writes."""

    def __init__(self, shape=(None, 4)):
        super().__init__()
        self.input("x", shape)
        self.input("n", (), "int64")

    def fill(self, value, dtype="int64", shape=()):
        return self.add("fill_constant", {}, value=float(value), dtype=DTYPE_CODES[dtype], shape=list(shape))

    def set(self, name, value):
        return self.add("assign", {"X": value}, {"Out": name})

    def scale(self, x, scale=1.0, bias=0.0):
        return self.add("scale", {"X": x}, scale=scale, bias=bias)

    def less(self, x, y):
        return self.add("less_than", {"X": x, "Y": y})

    def when(self, condition):
        return self.block("conditional_block", {"Cond": condition}, is_scalar_condition=True)

    @contextmanager
    def count(self, i, end):
        self.set(i, self.fill(0))
        go_on = self.less(i, end)
        with self.block("while", {"Condition": go_on}):
            yield
            self.add("increment", {"X": i}, {"Out": i}, step=1.0)
            self.set(go_on, self.less(i, end))

    def write(self, array, index, item):
        self.add("write_to_array", {"X": item, "I": index}, {"Out": self.array(array)})

    def append(self, array, item):
        self.write(array, self.add("lod_array_length", {"X": self.array(array)}), item)

    def row(self, x, i):
        bounds = {"StartsTensorList": i, "EndsTensorList": self.scale(i, bias=1.0)}
        return self.add("slice", {"Input": x, **bounds}, axes=[0], decrease_axis=[0])

    def load(self, *outputs, **options):
        self.output(*outputs)
        return sampan.load_memory(*self.serialize(), threads=1, **options)


def run(model, n, x=X):
    return model.run([x, np.array(n, np.int64)])


def check(outputs, *expected):
    for got, want in zip(outputs, expected, strict=True):
        assert got.shape == np.shape(want)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def recurrence():
    """h = tanh(h W + x W), whose second product is the same in every iteration."""
    s = Script()
    s.weight("w", W)
    s.set("h", "x")
    with s.count("i", "n"):
        products = [s.add("matmul_v2", {"X": name, "Y": "w"}) for name in "hx"]
        s.set("h", s.add("tanh", {"X": s.add("elementwise_add", dict(zip("XY", products, strict=True)))}))
    return s


def test_one_loaded_loop_runs_any_number_of_times_on_any_shape(options):
    model = recurrence().load("h", "i", **options)
    for n, x in [(3, X), (0, X), (5, X[:1]), (1, X[:0]), (3, X)]:
        h = x
        for _ in range(n):
            h = np.tanh(h @ W + x @ W)
        check(run(model, n, x), h, n)


@pytest.mark.parametrize(("disable", "products"), [((), 6), (("hoist_invariants",), 10)])
def test_an_invariant_product_runs_once(disable, products):
    profile = recurrence().load("h", device="reference", disable=disable).profile([X, np.array(5, np.int64)])
    assert sum("matmul" in entry.kernel for entry in profile) == products


def test_a_loop_that_is_sure_to_run_stays_ahead_of_its_readers(options):
    s = Script()
    s.weight("w", W)
    s.set("h", "x")
    with s.count("i", s.fill(3)):
        s.set("h", s.add("elementwise_add", {"X": "h", "Y": s.add("matmul_v2", {"X": "x", "Y": "w"})}))
    check(run(s.load(s.scale("h", 2.0), **options), 0), 2 * (X + 3 * X @ W))


def test_an_invariant_does_not_run_unless_its_loop_does(options):
    s = Script()
    s.set("y", "x")
    with s.count("i", "n"):
        s.set("y", s.add("gather", {"X": "x", "Index": s.fill(7, shape=[1])}))
    model = s.load("y", **options)
    check(run(model, 0), X)
    with pytest.raises(sampan.InputError, match=r"gather.*index 7 is out of range"):
        run(model, 1)


def test_regions_are_listed_printed_and_placed():
    model = recurrence().load("h", precision="bf16", bfloat16_op_types=["matmul_v2", "while"])
    assert {"while", "matmul"} <= set(model.op_types())
    assert "body={" in model.text()
    assert "bfloat16" in model.text()
    np.testing.assert_allclose(run(model, 1)[0], np.tanh(2 * X @ W), atol=0.05)


def test_a_cache_grows_from_nothing(options):
    s = Script((3, 4))
    s.set("cache", s.fill(0, "float32", (0, 4)))
    with s.count("i", "n"):
        s.set("cache", s.add("concat", {"X": [s.scale("cache", 2.0), "x"]}, axis=0))
    model = s.load("cache", **options)
    assert model.outputs[0].shape == (None, 4)
    check(run(model, 3), np.concatenate([4 * X, 2 * X, X]))
    check(run(model, 0), X[:0])


def test_carried_values_swap_and_outputs_share_no_memory(options):
    s = Script()
    s.set("a", "x")
    s.set("b", s.scale("x", 2.0))
    with s.count("i", "n"):
        for to, source in ["ta", "ab", "bt"]:
            s.set(to, source)
    outputs = run(s.load("a", "b", "a", **options), 3)
    check(outputs, 2 * X, X, 2 * X)
    assert not np.shares_memory(outputs[1], X)
    assert not np.shares_memory(outputs[0], outputs[2])


def test_slices_are_written_without_changing_other_readers_values(options):
    s = Script()
    s.set("y", "x")
    with s.count("i", "n"):
        s.set("before", "y")
        bounds = {"StartsTensorList": "i", "EndsTensorList": s.scale("i", bias=1.0)}
        inputs = {"Input": "y", "ValueTensor": s.scale(s.row("y", "i"), 2.0), **bounds}
        s.add("set_value", inputs, {"Out": "y"}, axes=[0], steps=[1], decrease_axes=[0])
        s.append("changes", s.add("elementwise_sub", {"X": "y", "Y": "before"}))
    model = s.load("y", s.add("tensor_array_to_tensor", {"X": "changes"}, axis=0, use_stack=True), **options)
    x = X.copy()
    for _ in range(2):
        check(run(model, 2, x), X * [[2], [2], [1]], [X * [[1], [0], [0]], X * [[0], [1], [0]]])
    np.testing.assert_array_equal(x, X)


def test_a_slice_by_the_counter_can_be_a_size(options):
    s = Script()
    s.weight("counts", np.array([2, 0, 3]))
    with s.count("i", "n"):
        bounds = {"StartsTensorList": "i", "EndsTensorList": s.scale("i", bias=1.0)}
        shape = [s.add("slice", {"Input": "counts", **bounds}, axes=[0]), s.fill(4)]
        s.append("rows", s.add("expand_v2", {"X": s.row("x", "i"), "expand_shapes_tensor": shape}))
    model = s.load(s.add("tensor_array_to_tensor", {"X": "rows"}, axis=0), **options)
    check(run(model, 3), np.repeat(X, [2, 0, 3], axis=0))


def test_nested_loops_and_a_branch_write_one_outer_variable(options):
    s = Script()
    s.set("y", "x")
    with s.count("i", "n"), s.count("j", "i"), s.when(s.less("j", s.fill(2))):
        s.set("y", s.scale("y", bias=1.0))
    check(run(s.load("y", **options), 5), X + sum(min(i, 2) for i in range(5)))


def test_only_the_chosen_branch_runs_and_shapes_may_differ(options):
    s = Script()
    is_small = s.less("n", s.fill(3))
    with s.when(is_small):
        s.set("a", s.add("gather", {"X": "x", "Index": s.add("reshape2", {"X": "n"}, shape=[1])}))
    with s.when(s.add("logical_not", {"X": is_small})):
        s.set("b", s.scale("x", 3.0))
    mask = s.add("cast", {"X": is_small}, out_dtype=DTYPE_CODES["int32"])
    model = s.load(s.add("select_input", {"X": ["b", "a"], "Mask": mask}), **options)
    check(run(model, 1), X[1:2])
    check(run(model, 9), 3 * X)


def test_select_output_feeds_select_input(options):
    s = Script()
    s.add("select_output", {"X": "x", "Mask": "n"}, {"Out": ["a", "b"]})
    model = s.load(s.add("select_input", {"X": ["a", "b", s.scale("x", 2.0)], "Mask": "n"}), **options)
    for n, factor in enumerate([1, 1, 2]):
        check(run(model, n), factor * X)
    for n in (-1, 3):
        with pytest.raises(sampan.InputError, match=r"select_input.*out of range for 3 inputs"):
            run(model, n)


@pytest.mark.parametrize("op_type", ["conditional_block", "conditional_block_infer"])
def test_a_block_without_a_scalar_condition_runs_if_its_inputs_hold_something(options, op_type):
    s = Script()
    with s.block(op_type, {"Cond": s.fill(1, "bool"), "Input": "x"}):
        s.set("n", s.scale("n", bias=1.0))
    model = s.load("n", **options)
    check(run(model, 4), 5)
    check(run(model, 4, X[:0]), 4)


@pytest.mark.parametrize("is_loop", [False, True])
def test_a_variable_that_was_never_written_is_an_error(options, is_loop):
    s = Script()
    with s.count("i", "n") if is_loop else s.when(s.less(s.fill(0), "n")):
        s.set("y", s.scale("x", 2.0))
    model = s.load("y", **options)
    with pytest.raises(sampan.InputError, match='"y" is read, but the block that writes it has not run'):
        run(model, 0)
    check(run(model, 1), 2 * X)


def test_an_array_holds_items_of_growing_shapes(options):
    s = Script((3, 4))
    s.append("items", "x")
    with s.count("i", "n"):
        last = s.add("read_from_array", {"X": "items", "I": "i"})
        s.append("items", s.add("concat", {"X": [last, "x"]}, axis=0))
    s.write("items", s.fill(1), s.scale("x", -1.0))
    s.add("tensor_array_to_tensor", {"X": "items"}, {"Out": "y", "OutIndex": "sizes"}, axis=0)
    final = s.add("slice", {"Input": "items"}, axes=[0], starts=[-1], ends=[0], decrease_axis=[0])
    items = [X, -X, *(np.tile(X, (k, 1)) for k in range(3, 42))]
    check(run(s.load("y", "sizes", final, **options), 40), np.concatenate(items), [*map(len, items)], items[-1])


@pytest.mark.parametrize(("n", "message"), [(3, "index 3 is out of range"), (1, "item 1 .* was never written")])
def test_a_missing_item_is_an_error(options, n, message):
    s = Script()
    s.write("items", s.fill(2), "x")
    model = s.load(s.add("read_from_array", {"X": "items", "I": "n"}), **options)
    with pytest.raises(sampan.InputError, match=f"read_from_array.*{message}"):
        run(model, n)
    check(run(model, 2), X)


def test_an_endless_loop_loads_and_can_be_interrupted(options):
    s = Script()
    s.set("y", s.fill(0))
    with s.block("while", {"Condition": s.fill(1, "bool")}):
        s.set("y", "y")
    model = s.load("y", **options)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            run(model, 0)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def rank_changes(s):
    with s.count("i", "n"):
        s.set("y", s.add("unsqueeze2", {"X": "y"}, axes=[0]))


def condition_is_a_matrix(s):
    with s.when(s.fill(1, "bool", (2, 2))):
        s.set("y", "x")


def tensor_as_array(s):
    s.add("read_from_array", {"X": "x", "I": "n"}, {"Out": "y"})


def array_as_tensor(s):
    s.add("relu", {"X": s.array("items")}, {"Out": "y"})


def tensor_into_array(s):
    s.add("cast", {"X": "x"}, {"Out": s.array("items")}, out_dtype=DTYPE_CODES["uint8"])
    s.add("read_from_array", {"X": "items", "I": "n"}, {"Out": "y"})


def unknown_op_inside(s):
    with s.count("i", "n"):
        s.add("no_such_op", {"X": "y"}, {"Out": "y"})


def nested(depth):
    def build(s):
        with ExitStack() as stack:
            for level in range(depth):
                stack.enter_context(s.count(f"i{level}", "n"))
                s.set("y", s.scale(s.add("reduce_sum", {"X": "y"}, dim=[0], keep_dim=True)))
            s.set("y", s.add("concat", {"X": ["y", "x"]}, axis=0))

    return build


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (rank_changes, sampan.UnsupportedError, "while.*differ in dtype or rank"),
        (condition_is_a_matrix, sampan.ModelError, "conditional_block.*must be one bool"),
        (tensor_as_array, sampan.ModelError, '"x" is not a tensor array'),
        (array_as_tensor, sampan.UnsupportedError, 'relu.*"items" is a tensor array'),
        (tensor_into_array, sampan.UnsupportedError, 'cast.*"items" is a tensor array'),
        (unknown_op_inside, sampan.UnsupportedError, "no_such_op"),
        (nested(40), sampan.ModelError, "nested more than 32 deep"),
        (nested(30), sampan.UnsupportedError, "too many nested loops"),
    ],
)
def test_refusals(build, error, message):
    s = Script()
    s.set("y", "x")
    build(s)
    with pytest.raises(error, match=message):
        s.load("y")


def early_return(x, n):
    if n > 2:
        return paddle.concat([x, x])
    return x * 2


def loop_with_break(x, n):
    total = paddle.zeros([4])
    for i in range(n):
        total = total + x[i]
        if i == 1:
            break
    return total


def slices_in_place(x, n):
    y = paddle.zeros([3, 4])
    for i in range(n):
        y[:, i] = x[:, i] + y.sum()
    return y


def list_with_pop(x, n):
    items = paddle.tensor.create_array("float32", [x])
    for _ in range(n):
        items.append(items[-1] * 2)
    last = items.pop()
    return paddle.concat(items, axis=1) + last.sum()


def nested_loops(x, n):
    for i in range(n):
        for _ in range(i):
            x = x + 1 if x.sum() < 10 else x * 0.5
    return x


@pytest.fixture
def block_arguments_by_value(monkeypatch):
    """Avoids a use after free in Paddle's export of loops.

    `Block.args` lends pointers into a vector, and `while_loop` still holds one when it grows that vector. If a result
    of the loop is allocated at the old address, pybind11 returns the stale object for it.
    """
    lent = paddle.pir.Block.args
    monkeypatch.setattr(paddle.pir.Block, "args", lambda block: [value._clone() for value in lent(block)])


@pytest.mark.usefixtures("block_arguments_by_value")
@pytest.mark.parametrize("function", [early_return, loop_with_break, slices_in_place, list_with_pop, nested_loops])
def test_pir_exports_match_eager_paddle(tmp_path, function):
    specs = [paddle.static.InputSpec([3, 4], "float32", "x"), paddle.static.InputSpec([], "int64", "n")]
    paddle.jit.save(paddle.jit.to_static(function, input_spec=specs, full_graph=True), str(tmp_path / "inference"))
    for device in ("cpu", "reference"):
        model = sampan.load(str(tmp_path), device=device, threads=1)
        assert {"if", "while"} & set(model.op_types())
        for n in (1, 3):
            check(run(model, n), function(paddle.to_tensor(X), paddle.to_tensor(n)).numpy())
