"""Ops as functions.

Given a `Variable`, each adds to that graph and returns a `Variable`; arrays beside it become constants. Given only
arrays, it computes at once on the cpu device and returns an array. A wrong dtype, or an operand that is no tensor,
raises `TypeError` before shapes are looked at; a wrong shape or attribute raises `ValueError`. Each is one Paddle op.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from numpy.typing import DTypeLike

from sampan._arrays import dtype_name
from sampan._operands import Operand, Tensor, call, is_tensor
from sampan.errors import DTypeError

Pair = int | Sequence[int]


def _op(op_type: str, tensors: dict[str, object], **attributes: object) -> Any:
    for slot, tensor in tensors.items():
        if not is_tensor(tensor):
            raise DTypeError(f'"{op_type}": operand {slot} must be a Variable or an array, not {type(tensor).__name__}')
    slots: dict[str, Any] = tensors
    return call(op_type, slots, attributes)


def _given(**optional: Tensor | None) -> dict[str, object]:
    return {slot: tensor for slot, tensor in optional.items() if tensor is not None}


def _pair(setting: Pair) -> Sequence[int]:
    return (setting, setting) if isinstance(setting, int) else setting


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    """NumPy's matmul. A flag swaps the last two axes of its operand, and has no effect on a vector."""
    return _op("matmul_v2", {"X": x, "Y": y}, trans_x=transpose_x, trans_y=transpose_y)


def mul(x: Tensor, y: Tensor, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Any:
    """The product of x and y seen as matrices, whose rows are their first `num_col_dims` axes."""
    return _op("mul", {"X": x, "Y": y}, x_num_col_dims=x_num_col_dims, y_num_col_dims=y_num_col_dims)


def addmm(input: Tensor, x: Tensor, y: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Any:
    """beta * input + alpha * x @ y, for float matrices. The two coefficients are rounded to float32."""
    return _op("addmm", {"Input": input, "X": x, "Y": y}, Alpha=alpha, Beta=beta)


def bmm(x: Tensor, y: Tensor) -> Any:
    """[B, M, K] times [B, K, N]."""
    return _op("bmm", {"X": x, "Y": y})


def fc(x: Tensor, weight: Tensor, bias: Tensor | None = None, in_num_col_dims: int = 1) -> Any:
    """x, seen as a matrix whose rows are its first `in_num_col_dims` axes, times a weight [K, N], plus a bias [N]."""
    return _op("fc", {"Input": x, "W": weight, **_given(Bias=bias)}, in_num_col_dims=in_num_col_dims)


def scale(x: Tensor, scale: Operand = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> Any:
    """scale * x + bias, or scale * (x + bias). `scale` is a number or has one element."""
    if is_tensor(scale):
        return _op("scale", {"X": x, "ScaleTensor": scale}, bias=bias, bias_after_scale=bias_after_scale)
    return _op("scale", {"X": x}, scale=scale, bias=bias, bias_after_scale=bias_after_scale)


def _binary(op_type: str) -> Callable[[Operand, Operand], Any]:
    def function(x: Operand, y: Operand) -> Any:
        """Broadcasts as in NumPy. One operand may be a number, which takes the other's dtype."""
        return call(op_type, {"X": [x], "Y": [y]}, {})

    return function


add = _binary("elementwise_add")
subtract = _binary("elementwise_sub")
multiply = _binary("elementwise_mul")
divide = _binary("elementwise_div")
floor_divide = _binary("elementwise_floordiv")
modulo = _binary("elementwise_mod")
power = _binary("elementwise_pow")
maximum = _binary("elementwise_max")
minimum = _binary("elementwise_min")
equal = _binary("equal")
not_equal = _binary("not_equal")
less = _binary("less_than")
less_equal = _binary("less_equal")
greater = _binary("greater_than")
greater_equal = _binary("greater_equal")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")


def _unary(op_type: str) -> Callable[[Tensor], Any]:
    def function(x: Tensor) -> Any:
        """Acts on each element."""
        return _op(op_type, {"X": x})

    return function


abs = _unary("abs")
ceil = _unary("ceil")
cos = _unary("cos")
erf = _unary("erf")
exp = _unary("exp")
floor = _unary("floor")
hard_swish = _unary("hard_swish")
log = _unary("log")
logical_not = _unary("logical_not")
reciprocal = _unary("reciprocal")
relu = _unary("relu")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sign = _unary("sign")
silu = _unary("silu")
sin = _unary("sin")
sqrt = _unary("sqrt")
tanh = _unary("tanh")


class _Reduction(Protocol):
    def __call__(self, x: Tensor, axes: int | Sequence[int] = (), keep_dims: bool = False) -> Any: ...


def _reduction(op_type: str) -> _Reduction:
    def function(x: Tensor, axes: int | Sequence[int] = (), keep_dims: bool = False) -> Any:
        """Reduces the axes; none means all of them."""
        return _op(op_type, {"X": x}, dim=axes, keep_dim=keep_dims)

    return function


sum = _reduction("reduce_sum")
mean = _reduction("reduce_mean")
max = _reduction("reduce_max")
min = _reduction("reduce_min")
prod = _reduction("reduce_prod")


def negative(x: Tensor) -> Any:
    return scale(x, -1)


def gelu(x: Tensor, approximate: bool = False) -> Any:
    return _op("gelu", {"X": x}, approximate=approximate)


def leaky_relu(x: Tensor, slope: float = 0.01) -> Any:
    return _op("leaky_relu", {"X": x}, alpha=slope)


def hard_sigmoid(x: Tensor, slope: float = 1 / 6, offset: float = 0.5) -> Any:
    return _op("hard_sigmoid", {"X": x}, slope=slope, offset=offset)


def clip(x: Tensor, low: float, high: float) -> Any:
    return _op("clip", {"X": x}, min=low, max=high)


def where(condition: Tensor, x: Operand, y: Operand) -> Any:
    return call("where", {"Condition": [condition], "X": [x], "Y": [y]}, {})


def cast(x: Tensor, dtype: DTypeLike) -> Any:
    return _op("cast", {"X": x}, out_dtype=dtype_name(dtype))


def softmax(x: Tensor, axis: int = -1) -> Any:
    return _op("softmax", {"X": x}, axis=axis)


def layer_norm(
    x: Tensor, gain: Tensor | None = None, bias: Tensor | None = None, axis: int = -1, epsilon: float = 1e-5
) -> Any:
    """Normalises over the axes from `axis` on."""
    return _op("layer_norm", {"X": x, **_given(Scale=gain, Bias=bias)}, begin_norm_axis=axis, epsilon=epsilon)


def reshape(x: Tensor, shape: Sequence[int]) -> Any:
    """In the shape, 0 copies the size at that index and -1 is the rest."""
    return _op("reshape2", {"X": x}, shape=shape)


def transpose(x: Tensor, order: Sequence[int]) -> Any:
    return _op("transpose2", {"X": x}, axis=order)


def expand(x: Tensor, shape: Sequence[int]) -> Any:
    """In the shape, -1 keeps a size."""
    return _op("expand_v2", {"X": x}, shape=shape)


def concat(parts: Sequence[Tensor], axis: int = 0) -> Any:
    if not isinstance(parts, list | tuple) or not all(map(is_tensor, parts)):
        raise DTypeError('"concat": the parts must be a list of Variables or arrays')
    return call("concat", {"X": parts}, {"axis": axis})


def slice(x: Tensor, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int], steps: Sequence[int] = ()) -> Any:
    """Python's slicing along `axes`. Without steps, all are 1."""
    return _op(
        "strided_slice" if len(steps) else "slice", {"Input": x}, axes=axes, starts=starts, ends=ends, strides=steps
    )


def conv2d(
    x: Tensor, weight: Tensor, strides: Pair = 1, padding: Pair = 0, dilations: Pair = 1, groups: int = 1
) -> Any:
    """Convolves [N, C, H, W] with a weight [M, C / groups, KH, KW]. `padding` may be (top, bottom, left, right)."""
    window = {"strides": _pair(strides), "paddings": _pair(padding), "dilations": _pair(dilations)}
    return _op("conv2d", {"Input": x, "Filter": weight}, groups=groups, **window)


def max_pool2d(x: Tensor, kernel: Pair, strides: Pair | None = None, padding: Pair = 0, ceil_mode: bool = False) -> Any:
    """Without strides, the windows do not overlap."""
    return _pool2d("max", x, kernel, strides, padding, ceil_mode)


def avg_pool2d(x: Tensor, kernel: Pair, strides: Pair | None = None, padding: Pair = 0, ceil_mode: bool = False) -> Any:
    """Without strides, the windows do not overlap. The average leaves the padding out."""
    return _pool2d("avg", x, kernel, strides, padding, ceil_mode)


def _pool2d(kind: str, x: Tensor, kernel: Pair, strides: Pair | None, padding: Pair, ceil_mode: bool) -> Any:
    window = {"ksize": _pair(kernel), "strides": _pair(kernel if strides is None else strides)}
    return _op("pool2d", {"X": x}, pooling_type=kind, paddings=_pair(padding), ceil_mode=ceil_mode, **window)
