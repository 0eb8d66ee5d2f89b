"""One small ONNX model for each op, in each of its common forms and dtypes, at a small and a large size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnx
from numpy.typing import NDArray

Shape = tuple[int, ...]

# Small and large. A case names the shape of an operand by its letter.
SHAPES: dict[str, tuple[Shape, Shape]] = {
    "M": ((4, 16), (512, 1024)),  # a matrix, one of its rows and one of its columns
    "R": ((16,), (1024,)),
    "C": ((4, 1), (512, 1)),
    "W": ((16, 16), (1024, 1024)),
    "L": ((64,), (1 << 19,)),  # a list
    "S": ((1, 32, 16), (1, 32, 16384)),  # a signal, an image and a volume with 32 channels
    "I": ((1, 32, 8, 8), (1, 32, 128, 128)),
    "V": ((1, 32, 4, 4, 4), (1, 32, 16, 32, 32)),
    "G": ((1, 1, 32, 32), (1, 1, 768, 768)),  # a grey picture, a coloured one, and that with its colours last
    "P": ((1, 3, 32, 32), (1, 3, 384, 384)),
    "N": ((1, 32, 32, 3), (1, 384, 384, 3)),
    "T": ((4, 1, 64), (128, 8, 64)),  # steps, sequences and features
    "H": ((1, 2, 8, 64), (1, 8, 256, 64)),  # heads of attention
    "B": ((1, 32, 4), (1, 20000, 4)),  # boxes and their scores
    "K": ((1, 2, 32), (1, 8, 20000)),
    "F": ((1, 4, 4, 2), (1, 96, 96, 2)),  # a field of positions
}
SIZES = ("small", "large")

F32 = ("float32",)
REALS = ("float32", "float16", "float64")
INTEGERS = ("int32", "int64", "uint8", "int8")
NUMBERS = REALS + INTEGERS
MOVED = ("float32", "int64", "uint8")


@lru_cache(maxsize=64)
def _numbers(shape: Shape, dtype: str, low: float, high: float, seed: int) -> NDArray[Any]:
    values = np.random.default_rng(seed).uniform(low, high, shape)
    return np.asarray(values > (low + high) / 2 if dtype == "bool" else values, dtype)


@dataclass(frozen=True)
class Operand:
    shape: str | Shape
    dtype: str | None = None  # or that of the case
    between: tuple[float, float] | None = None
    is_stored: bool = False

    def make(self, dtype: str, size: str, seed: int) -> NDArray[Any]:
        shape = SHAPES[self.shape][SIZES.index(size)] if isinstance(self.shape, str) else self.shape
        dtype = self.dtype or dtype
        return _numbers(shape, dtype, *(self.between or ((-3, 3) if dtype in REALS else (1, 11))), seed)


def stored(*shape: int, dtype: str | None = None) -> Operand:
    return Operand(shape, dtype, None if dtype in INTEGERS else (-0.1, 0.1), is_stored=True)


@dataclass(frozen=True)
class Case:
    name: str  # it starts with the op type
    body: str  # in ONNX's text syntax, with `y` as the result
    operands: Mapping[str, Operand | str | Sequence[float] | np.generic] = field(repr=False)  # a letter is an input
    dtypes: Sequence[str] = F32
    opset: int = 21
    peer: ClassVar[str] = "onnxruntime"

    def write(self, folder: Path, dtype: str, size: str) -> tuple[Path, list[NDArray[Any]]]:
        """The model's file and its inputs."""
        graph = onnx.parser.parse_graph(f"main () => () {{ {self.body} }}")
        graph.output.append(onnx.helper.make_empty_tensor_value_info("y"))
        inputs = []
        for seed, (name, given) in enumerate(self.operands.items()):
            operand = Operand(given) if isinstance(given, str) else given
            array = operand.make(dtype, size, seed) if isinstance(operand, Operand) else _constant(operand)
            if isinstance(operand, Operand) and not operand.is_stored:
                element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
                inputs.append(array)
            else:
                graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        opsets = [onnx.helper.make_opsetid("", self.opset), onnx.helper.make_opsetid("com.microsoft", 1)]
        onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "op.onnx")
        return folder / "op.onnx", inputs


def _constant(numbers: Sequence[float] | np.generic) -> NDArray[Any]:
    array = np.asarray(numbers)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def one(op: str, dtypes: Sequence[str] = F32, form: str = "", opset: int = 21, **operands: Any) -> Case:
    """One node on these operands. `op` may end in <attributes>, and an operand that is None is left out."""
    names = ", ".join(name if operand is not None else "" for name, operand in operands.items())
    given = {name: operand for name, operand in operands.items() if operand is not None}
    results = "y, more" if op.startswith(("TopK", "Split")) else "y, s, z" if op.startswith("DynamicQuantizeL") else "y"
    return Case(f"{op.partition('<')[0]} {form}".strip(), f"{results} = {op}({names})", given, dtypes, opset)


def _elementwise() -> Iterator[Case]:
    inside, positive, truths = Operand("M", None, (-0.9, 0.9)), Operand("M", None, (1.5, 9)), Operand("M", "bool")
    activations = "Celu Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Softplus Softsign ThresholdedRelu"
    yield from (one(op, x="M") for op in f"{activations} Asinh Atan Cosh Sinh".split())
    yield from (one(op, x=inside) for op in ("Acos", "Asin", "Atanh", "Tan"))
    of_any_real = "Ceil Cos Exp Floor IsInf IsNaN Round Sigmoid Sin Tanh"
    yield from (one(op, REALS, x="M") for op in of_any_real.split())
    yield from (one(op, REALS, x=positive) for op in ("Acosh", "Log", "Reciprocal", "Sqrt"))
    yield from (one(op, NUMBERS, x="M") for op in ("Abs", "Neg", "Relu", "Sign"))
    yield one("Swish", opset=24, x="M")
    yield one('Gelu<approximate="tanh">', form="tanh", x="M")
    yield one("Clip", NUMBERS, x="M", low=Operand((), None, (1, 2), True), high=Operand((), None, (2, 3), True))
    yield one("PRelu", x="I", slope=stored(32, 1, 1))
    for op in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]:
        yield one(op, NUMBERS, a="M", b="M")
    for op in ("Add", "Div", "Less"):
        for form, other in {"row": "R", "column": "C", "number": Operand(())}.items():
            yield one(op, ("float32", "int64"), f"by a {form}", a="M", b=other)
    yield one("Mul", form="by colours", a="N", b=Operand((3,)))
    yield from (one(op, a="M", b="M", c="M") for op in ("Sum", "Mean"))
    yield one("Mod", INTEGERS, a="M", b="M")
    yield one("Mod<fmod=1>", REALS, "fmod", a="M", b=positive)
    yield one("Pow", ("float32", "float64", "int32"), a=positive, b=Operand("M", None, (1, 4)))
    yield from (one("Pow", form=f"to {n}", a=positive, b=np.float32(n)) for n in (2, 3, 0.5, -0.75))
    yield from (one(op, a=truths, b=truths) for op in ("And", "Or", "Xor"))
    yield one("Not", x=truths)
    yield from (one(f"Bitwise{op}", INTEGERS, a="M", b="M") for op in ("And", "Or", "Xor"))
    yield one("BitwiseNot", INTEGERS, x="M")
    yield one('BitShift<direction="LEFT">', ("uint8",), a="M", b=Operand("M", None, (0, 7)))
    yield one("Where", MOVED, c=truths, a="M", b="M")
    yield one("Where", form="a number", c=truths, a="M", b=np.float32(0))
    for to in (*NUMBERS, "bool"):
        others = [dtype for dtype in (*NUMBERS, "bool") if dtype != to]
        code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(to))
        yield one(f"Cast<to={code}>", others, f"to {to}", x=Operand("M", None, (0, 100)))
    yield one("CastLike", ("int32",), x="M", like=np.float32(0))
    numbers = {"half": 0.5, "one": 1, "three": 3, "cubic": 0.044715, "root": 0.7978845608}
    yield Case(
        "Gelu as GPT-2 spells it",
        """h = Mul(x, half) c = Pow(x, three) d = Mul(c, cubic) s = Add(x, d) r = Mul(s, root)
           t = Tanh(r) u = Add(t, one) y = Mul(h, u)""",
        {"x": "M", **{name: np.float32(number) for name, number in numbers.items()}},
    )


def _reductions() -> Iterator[Case]:
    wide = ("float32", "float64", "int32", "int64")
    for form, axes in {"rows": [1], "columns": [0], "all": [0, 1]}.items():
        yield from (one(f"Reduce{op}", wide, form, x="M", axes=axes) for op in ("Sum", "Mean", "Max", "Min"))
    for op in ("L1", "L2", "LogSum", "LogSumExp", "Prod", "SumSquare"):
        yield one(f"Reduce{op}", x=Operand("M", None, (0.99, 1.01)), axes=[1])
    yield one("ReduceSum", form="colours", x="N", axes=[3])
    for form, axis in {"rows": 1, "columns": 0}.items():
        yield from (one(f"{op}<axis={axis}>", wide, form, x="M") for op in ("ArgMax", "ArgMin"))
        yield from (one(f"{op}<axis={axis}>", REALS, form, x="M") for op in ("Softmax", "LogSoftmax"))
        yield one("CumSum", wide, form, x="M", axis=np.int64(axis))
        yield one(f"TopK<axis={axis}>", wide, form, x=Operand("M", None, (0, 1e6)), k=[4])
    yield from (one(op, x="M") for op in ("Hardmax", "LpNormalization"))
    yield one("LayerNormalization", REALS, x="M", gain="R", bias="R")
    yield one("RMSNormalization", opset=23, x="M", gain="R")
    channels = Operand((32,), None, (0.5, 2), True)
    yield one("BatchNormalization", x="I", gain=channels, bias=channels, mean=channels, variance=channels)
    yield one("InstanceNormalization", x="I", gain=channels, bias=channels)
    yield one("GroupNormalization<num_groups=4>", x="I", gain=channels, bias=channels)
    yield from (one(op, x="I") for op in ("MeanVarianceNormalization", "LRN<size=5>"))
    yield from (one(f"Global{op}Pool", x="I") for op in ("Average", "Max"))


def _windows() -> Iterator[Case]:
    def window(rank: int, side: int, stride: int = 1) -> str:
        pads = [(side - stride + 1) // 2] * 2 * rank
        return f"kernel_shape={[side] * rank}, strides={[stride] * rank}, pads={pads}"

    for rank, x in enumerate("SIV", 1):
        form, slide, weights = f"{rank}-D", window(rank, 3), stored(32, 32, *[3] * rank)
        yield from (one(f"{op}Pool<{window(rank, 3, 2)}>", F32, form, x=x) for op in ("Max", "Average", "Lp"))
        yield one(f"Conv<{slide}>", F32, form, x=x, w=weights, b=stored(32))
        yield one(f"Conv<{slide}>", F32, f"{form}, fed bias", x=x, w=weights, b=Operand((32,)))
        yield one(f"Conv<{slide}>", F32, f"{form}, fed weights", x=x, w=Operand(weights.shape))
        yield one(f"Conv<{slide}, group=32>", F32, f"{form}, depthwise", x=x, w=stored(32, 1, *[3] * rank))
        yield one(f"Conv<{slide}, group=32>", F32, f"{form}, depthwise, fed", x=x, w=Operand((32, 1, *[3] * rank)))
        for side in (2, 4):
            op, shape = f"ConvTranspose<{window(rank, side, 2)}>", (32, 8, *[side] * rank)
            yield one(op, F32, f"{form}, kernel {side}", x=x, w=stored(*shape), b=stored(8))
        yield one(op, F32, f"{form}, fed weights", x=x, w=Operand(shape))
        for mode in ("nearest", "linear"):
            yield one(f'Resize<mode="{mode}">', F32, f"{form}, {mode}", x=x, roi=None, by=[1.0, 1.0, *[2.0] * rank])
    yield one(f"ConvTranspose<{window(1, 128, 32)}>", F32, "1-D, kernel 128", x="S", w=stored(32, 1, 128))
    yield one(f"Conv<{window(2, 3)}>", ("float16", "float64"), "2-D", x="I", w=stored(32, 32, 3, 3))
    yield one(f"Conv<{window(2, 5)}>", F32, "1 channel", x="G", w=stored(1, 1, 5, 5))
    yield one(f"Conv<{window(2, 3)}>", F32, "3 channels", x="P", w=stored(3, 3, 3, 3))
    yield one(f"Conv<{window(2, 5, 2)}, group=3>", F32, "3 channels, depthwise", x="P", w=stored(3, 1, 5, 5))
    yield one(f"Conv<{window(2, 3, 2)}>", F32, "3 channels to 32", x="P", w=stored(32, 3, 3, 3))
    yield from (one(f"MaxPool<{window(2, side)}>", F32, f"{side}x{side}, 1 channel", x="G") for side in (3, 15))
    yield one(f"MaxPool<{window(2, 9)}>", F32, "9x9", x="I")
    for mode in ("nearest", "linear", "cubic"):
        op = f'Resize<mode="{mode}">'
        yield one(op, F32, f"3 channels, {mode}", x="P", roi=None, by=[1.0, 1.0, 1.5, 1.5])
        if mode != "cubic":
            yield one(op, ("float32", "uint8"), f"colours last, {mode}", x="N", roi=None, by=[1.0, 1.5, 1.5, 1.0])
    yield one('Resize<mode="linear", antialias=1>', F32, "antialiased", x="P", roi=None, by=[1.0, 1.0, 0.25, 0.25])
    yield one("Upsample", opset=9, x="I", by=[1.0, 1.0, 2.0, 2.0])
    yield one("GridSample", x="I", grid=Operand("F", None, (-1, 1)))
    regions = [[0.0, 0.0, 3.0 + i / 16, 7.0] for i in range(64)]
    yield one("RoiAlign<output_height=7, output_width=7>", x="I", regions=regions, images=[0] * 64)


def _movement() -> Iterator[Case]:
    def indices(shape: str | Shape, limit: int = 4) -> Operand:
        return Operand(shape, "int64", (0, limit))

    yield from (one(op, x="I") for op in ("Identity", "Dropout", "Flatten", "Shape", "Size"))
    yield from (one(op, x="I", axes=[0]) for op in ("Squeeze", "Unsqueeze"))
    yield from (one(f"{op}<blocksize=2>", x="I") for op in ("DepthToSpace", "SpaceToDepth"))
    yield one("Reshape", x="I", shape=[-1, 8])
    yield one("Transpose", MOVED, x="M")
    yield one("Transpose<perm=[0, 3, 1, 2]>", MOVED, "colours first", x="N")
    yield one("Transpose<perm=[0, 2, 3, 1]>", MOVED, "colours last", x="P")
    yield one("Concat<axis=1>", MOVED, a="M", b="M")
    yield one("Split<axis=1, num_outputs=2>", MOVED, x="M")
    yield one("Slice", MOVED, x="M", starts=[1], ends=[1 << 30], axes=[1], steps=[2])
    yield one("Tile", MOVED, x="M", repeats=[2, 2])
    yield one("Expand", MOVED, x="C", shape=[1, 1024])
    yield one("Trilu", ("float32", "int64"), x="W")
    yield one("EyeLike", x="W")
    yield one("Pad", MOVED, "long", x="L", pads=[1, 1 << 22])
    for mode in ("constant", "reflect", "edge"):
        yield one(f'Pad<mode="{mode}">', F32, mode, x="I", pads=[0, 0, 2, 2] * 2)
    for form, axis in {"rows": 0, "columns": 1}.items():
        yield one(f"Gather<axis={axis}>", MOVED, form, x="M", at=indices("R"))
        yield one(f"GatherElements<axis={axis}>", MOVED, form, x="M", at=indices("M"))
    yield one("GatherND", x="M", at=indices("C"))
    yield one('ScatterElements<axis=1, reduction="add">', x="M", at=indices("M"), new="M")
    yield one("ScatterElements<axis=1>", form="one of each row", x="M", at=indices("C"), new="C")
    yield one("Scatter<axis=1>", opset=10, x="M", at=indices("C"), new="C")
    yield one("ScatterND", x="M", at=indices((1,)), new="R")
    yield one("OneHot", at=indices("R", 256), depth=[256], values=[0.0, 1.0])
    yield one("Compress", x="L", kept=Operand("L", "bool"))
    yield one("NonZero", ("float32", "bool"), x="M")
    yield one("Unique", ("int64",), x=Operand("R", None, (0, 300)))
    yield Case("ReverseSequence", "n = Squeeze(lengths, axes) y = ReverseSequence<batch_axis=0, time_axis=1>(x, n)",
               {"x": "M", "lengths": indices("C", 16), "axes": [1]})  # fmt: skip
    yield Case("ConstantOfShape", "s = Shape(x) y = ConstantOfShape(s)", {"x": "M"})
    yield one("Range", ("float32", "int64"), a=Operand((), None, (0, 0)), b=Operand((), None, (1e5, 1e5)),
              step=Operand((), None, (1, 1)))  # fmt: skip
    limits: dict[str, Any] = {"most": [100], "overlap": [0.5], "least": [0.1]}
    yield one("NonMaxSuppression", boxes=Operand("B", None, (0, 99)), scores=Operand("K", None, (0, 1)), **limits)


def _products() -> Iterator[Case]:
    weights = Operand("W", None, (-0.1, 0.1), is_stored=True)
    yield one("MatMul", (*REALS, "int32"), a="M", b=weights)
    yield one("MatMul", form="fed", a="M", b="W")
    yield one("Gemm<transB=1>", a="M", b=weights, c="R")
    yield one('Einsum<equation="bhqd,bhkd->bhqk">', a="H", b="H")
    yield one("Attention", opset=23, q="H", k="H", v="H")
    yield one("Attention<is_causal=1>", form="causal", opset=23, q="H", k="H", v="H")
    for op, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
        yield one(f"{op}<hidden_size=128>", x="T", w=stored(1, gates * 128, 64), r=stored(1, gates * 128, 128))
    yield one("GRU<hidden_size=128, linear_before_reset=1>", form="as PyTorch has it", x="T", w=stored(1, 384, 64),
              r=stored(1, 384, 128))  # fmt: skip
    scale, zero, image = np.float32(0.05), np.uint8(5), Operand("I", "uint8")
    matrix, filters = Operand("W", "int8", None, True), stored(32, 32, 3, 3, dtype="int8")
    grids: dict[str, Any] = {"ws": scale, "wz": np.int8(0), "ys": np.float32(9), "yz": zero}
    yield one("QuantizeLinear", x="M", scale=scale, zero=zero)
    yield one("DequantizeLinear", ("uint8",), x="M", scale=scale, zero=zero)
    yield one("DynamicQuantizeLinear", x="M")
    yield one("MatMulInteger", ("uint8",), a="M", b=matrix)
    yield one("ConvInteger", ("uint8",), x=image, w=stored(32, 32, 3, 3, dtype="uint8"))
    yield one("QLinearMatMul", ("uint8",), x="M", xs=scale, xz=zero, w=matrix, **grids)
    yield one("QLinearConv", ("uint8",), x=image, xs=scale, xz=zero, w=filters, **grids)


_FAMILIES: Sequence[Callable[[], Iterator[Case]]] = (_elementwise, _reductions, _windows, _movement, _products)
CASES = [case for family in _FAMILIES for case in family()]
