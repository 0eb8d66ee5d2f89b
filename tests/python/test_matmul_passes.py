"""The four rules that fold scales, reshapes and transposes into a product, and when they must not."""

import numpy as np
import pytest
from hypothesis import strategies as st

import sampan
from sampan.testing import Program, check_outputs, random_inputs, scan_pass

SCALE = "matmul_scale_fuse_pass"
V2_SCALE = "matmul_v2_scale_fuse_pass"
INPUT = "reshape_transpose_matmul_mkldnn_fuse_pass"
OUTPUT = "matmul_transpose_reshape_mkldnn_fuse_pass"
HEADS = [0, 2, 1, 3]

sizes = st.integers(1, 8)
product_types = st.sampled_from(["matmul", "matmul_v2"])


def normal(shape, dtype=np.float32, seed=1):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@st.composite
def scaled_products(draw, op_type):
    x_shape = draw(st.lists(sizes, min_size=2, max_size=5))
    y_shape = [*x_shape[:-2], x_shape[-1], draw(sizes)]
    has_scale_tensor = draw(st.booleans())
    program = Program()
    x = program.input("x", x_shape)
    is_stored = has_scale_tensor or op_type == "matmul_v2"
    y = program.weight("y", normal(y_shape)) if is_stored else program.input("y", y_shape)
    attrs = {"alpha": draw(st.floats(-2, 2)), "head_number": 1} if op_type == "matmul" else {}
    slots = {"X": program.add(op_type, {"X": x, "Y": y}, **attrs)}
    if has_scale_tensor:
        slots["ScaleTensor"] = program.weight("factor", normal([1], seed=draw(st.integers(0, 99))))
    scale, bias_after_scale = draw(st.floats(-5, 5)), draw(st.booleans())
    program.output(program.add("scale", slots, scale=scale, bias=0.0, bias_after_scale=bias_after_scale))
    return program


def test_matmul_and_scale_leave_one_matmul():
    assert scan_pass(SCALE, scaled_products("matmul"), ["matmul"]) == 100


def test_matmul_v2_and_scale_leave_one_matmul():
    assert scan_pass(V2_SCALE, scaled_products("matmul_v2"), ["matmul"], examples=40) == 40


def regroup(program, x, shape, order):
    reshaped = program.add("reshape2", {"X": x}, shape=shape)
    return reshaped, program.add("transpose2", {"X": reshaped}, axis=order)


@st.composite
def regrouped_operands(draw):
    seen = draw(st.lists(sizes, min_size=2, max_size=4))
    sides = draw(st.sampled_from(["X", "Y", "XY"]))
    dtype = draw(st.sampled_from(["float32", "int8"]))
    program = Program()
    slots = {}
    for side in "XY":
        if side not in sides:
            slots[side] = program.input(side, seen, dtype)
            continue
        order = draw(st.permutations(range(len(seen))).filter(lambda order: order != sorted(order)))
        shape = [seen[order.index(axis)] for axis in range(len(seen))]
        shape[draw(st.integers(0, len(seen) - 1))] = -1
        slots[side] = regroup(program, program.input(side, [np.prod(seen)], dtype), shape, order)[1]
    program.output(program.add(draw(product_types), slots, trans_y=True, transpose_Y=True, force_fp32_output=True))
    return program


def test_reshaped_and_transposed_operands_leave_one_matmul():
    assert scan_pass(INPUT, regrouped_operands(), ["matmul"], examples=60) == 60


def join_heads(program, product, order=HEADS, shape=(0, 0, -1)):
    permuted = program.add("transpose2", {"X": product}, axis=order)
    return permuted, program.add("reshape2", {"X": permuted}, shape=list(shape))


@st.composite
def regrouped_results(draw):
    batch, heads, m, k, n = draw(st.sampled_from([None, 1, 2])), *(draw(sizes) for _ in range(4))
    program = Program()
    slots = {"X": program.input("x", [batch, heads, m, k]), "Y": program.input("y", [batch, heads, k, n])}
    shape = draw(st.sampled_from([(0, 0, -1), (0, -1, n), (-1, heads, n)]))
    program.output(join_heads(program, program.add(draw(product_types), slots), shape=shape)[1])
    return program


def test_transposed_and_reshaped_results_leave_one_matmul():
    assert scan_pass(OUTPUT, regrouped_results(), ["matmul"], examples=40) == 40


def after(name, program):
    """The graph after one pass. It, and the program under all passes, must give the unoptimised answer everywhere."""
    original = sampan.Graph.load_memory(*program.serialize())
    feeds = random_inputs(program)
    want = original.compile(device="reference", optimize=False).run(feeds)
    graph = original.clone()
    graph.apply(name)
    check_outputs(graph, feeds, want, optimize=False)
    check_outputs(original, feeds, want)
    return graph


def start(op_type, dtype="float32", x_shape=(2, 3, 4, 6), y_shape=(6, 5), **attrs):
    program = Program()
    y = program.weight("y", (normal(y_shape) * (2 if dtype == "int8" else 1)).astype(dtype))
    return program, program.add(op_type, {"X": program.input("x", x_shape, dtype), "Y": y}, **attrs)


@pytest.mark.parametrize(("name", "op_type"), [(SCALE, "matmul"), (V2_SCALE, "matmul_v2")])
class TestScaleGuards:
    def test_second_reader(self, name, op_type):
        program, product = start(op_type)
        program.output(program.add("scale", {"X": product}, scale=3.0), program.add("relu", {"X": product}))
        assert after(name, program).op_types() == ["matmul", "multiply", "relu"]

    def test_product_is_an_output(self, name, op_type):
        program, product = start(op_type)
        program.output(program.add("scale", {"X": product}, scale=3.0), product)
        assert after(name, program).op_types() == ["matmul", "multiply"]

    def test_factor_known_only_at_run_time(self, name, op_type):
        program, product = start(op_type)
        program.output(program.add("scale", {"X": product, "ScaleTensor": program.input("s", [1])}, scale=3.0))
        assert "multiply" in after(name, program).op_types()

    @pytest.mark.parametrize(("is_after", "left"), [(True, ["matmul", "add"]), (False, ["matmul", "add", "multiply"])])
    def test_even_a_tiny_bias_stays(self, name, op_type, is_after, left):
        program, product = start(op_type)
        program.output(program.add("scale", {"X": product}, scale=3.0, bias=1e-9, bias_after_scale=is_after))
        assert after(name, program).op_types() == left

    def test_float64_stays_float64(self, name, op_type):
        program, product = start(op_type, "float64")
        program.output(program.add("scale", {"X": product}, scale=0.1))
        assert [(node.op, node.dtype) for node in after(name, program).nodes()] == [("matmul", np.float64)]

    def test_int8_is_rounded_before_it_is_scaled(self, name, op_type):
        program, product = start(op_type, "int8")
        program.output(program.add("scale", {"X": product}, scale=2.5))
        assert after(name, program).op_types() == ["matmul", "multiply"]

    def test_infinite_factor(self, name, op_type):
        program, product = start(op_type)
        program.output(program.add("scale", {"X": product}, scale=float("inf")))
        assert after(name, program).op_types() == ["matmul", "multiply"]

    def test_shared_weight_is_not_scaled(self, name, op_type):
        program, product = start(op_type)
        twin = program.add(op_type, {"X": "x", "Y": "y"})
        program.output(program.add("scale", {"X": product}, scale=3.0), program.add("scale", {"X": twin}, scale=-2.0))
        assert after(name, program).op_types().count("multiply") == (2 if name == V2_SCALE else 0)
        assert sampan.load_memory(*program.serialize()).op_types() == ["matmul", "matmul"]


def test_alpha_takes_the_stored_factor_in_float32():
    program, product = start("matmul", alpha=0.3)
    factor = program.weight("factor", np.float32([0.7]))
    program.output(program.add("scale", {"X": product, "ScaleTensor": factor}, scale=9.0))
    [node] = after(SCALE, program).nodes()
    assert node.attributes["alpha"] == float(np.float32(0.3) * np.float32(0.7))
    assert (node.origin_type, node.origin_name) == ("matmul", product)


def test_the_v2_rule_needs_a_stored_weight():
    program = Program()
    product = program.add("matmul_v2", {"X": program.input("x", [3, 4]), "Y": program.input("y", [4, 5])})
    program.output(program.add("scale", {"X": product}, scale=3.0))
    assert after(V2_SCALE, program).op_types() == ["matmul", "multiply"]
    assert sampan.load_memory(*program.serialize()).op_types() == ["matmul"]


@pytest.mark.parametrize(
    ("op_type", "x_shape", "y_shape", "attrs"),
    [
        ("matmul", (2, 3, 6), (2, 6, 5), {"head_number": 2}),
        ("matmul", (3, 6), (6, 5), {"Scale_out": 2.0, "unheard_of": 1}),
        ("matmul", (5,), (6,), {"transpose_X": True, "transpose_Y": True}),
        ("matmul", (5,), (5,), {}),
        ("mul", (3, 6), (6, 5, 2), {}),
    ],
    ids=str,
)
def test_other_attributes_and_ranks_do_not_stop_the_scale_rule(op_type, x_shape, y_shape, attrs):
    program, product = start(op_type, x_shape=x_shape, y_shape=y_shape, **attrs)
    program.output(program.add("scale", {"X": product}, scale=3.0))
    assert "multiply" not in after(SCALE, program).op_types()


class TestInputGuards:
    UNFUSED = ("reshape", "transpose", "matmul")

    @staticmethod
    def chain(shape=(0, 0, 2, 3), order=HEADS, y=None, **attrs):
        program = Program()
        reshaped, permuted = regroup(program, program.input("x", [2, 4, 6]), list(shape), order)
        y = permuted if y == "same" else program.input("y", [5, 3])
        program.output(program.add("matmul", {"X": permuted, "Y": y}, transpose_Y=True, **attrs))
        return program, reshaped, permuted

    def test_fused(self):
        [node] = after(INPUT, self.chain()[0]).nodes()
        assert node.attributes["x_view"] == "shape [0,0,2,3] order [0,2,1,3]"

    @pytest.mark.parametrize("which", [0, 1], ids=["reshaped", "permuted"])
    @pytest.mark.parametrize("is_read", [False, True], ids=["output", "read"])
    def test_intermediate_is_needed(self, which, is_read):
        program, *intermediates = self.chain()
        program.output(program.add("relu", {"X": intermediates[which]}) if is_read else intermediates[which])
        assert after(INPUT, program).op_types()[:3] == [*self.UNFUSED]

    def test_one_value_on_both_sides(self):
        assert after(INPUT, self.chain(y="same")[0]).op_types() == [*self.UNFUSED]

    def test_five_axes(self):
        assert after(INPUT, self.chain((2, 2, 2, 2, 3), [0, 2, 1, 3, 4])[0]).op_types() == [*self.UNFUSED]

    def test_side_is_fused_already(self):
        program = self.chain(fused_reshape_X=[3, 16], fused_transpose_X=[1, 0])[0]
        assert after(INPUT, program).op_types() == [*self.UNFUSED]

    def test_shape_known_only_at_run_time(self):
        graph = sampan.Graph()
        slots = {"X": graph.input("x", "float32", [12]), "Shape": graph.input("shape", "int32", [2])}
        permuted = sampan.ops.transpose(*graph.add_paddle_op("reshape2", slots), [1, 0])
        graph.output(permuted @ normal([3, 5]))
        assert graph.apply(INPUT) == 0


class TestOutputGuards:
    UNFUSED = ("matmul", "transpose", "reshape")

    def test_fused(self):
        program, product = start("matmul")
        program.output(join_heads(program, product)[1])
        [node] = after(OUTPUT, program).nodes()
        assert (node.attributes["out_view"], node.shape) == ("shape [0,0,-1] order [0,2,1,3]", (2, 4, 15))

    @pytest.mark.parametrize("which", [0, 1], ids=["product", "permuted"])
    @pytest.mark.parametrize("is_read", [False, True], ids=["output", "read"])
    def test_intermediate_is_needed(self, which, is_read):
        program, product = start("matmul")
        permuted, joined = join_heads(program, product)
        needed = [product, permuted][which]
        program.output(joined, program.add("relu", {"X": needed}) if is_read else needed)
        assert after(OUTPUT, program).op_types()[:3] == [*self.UNFUSED]

    @pytest.mark.parametrize(
        ("dtype", "order", "shape"),
        [("float32", [0, 3, 1, 2], [0, 0, -1]), ("float32", HEADS, [0, -1]), ("int8", HEADS, [0, 0, -1])],
        ids=["other order", "two axes", "int8"],
    )
    def test_other_forms(self, dtype, order, shape):
        program, product = start("matmul", dtype)
        program.output(join_heads(program, product, order, shape)[1])
        assert after(OUTPUT, program).op_types() == [*self.UNFUSED]
