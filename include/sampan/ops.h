// Ops as functions. Given a Variable, each adds to that graph and returns a Variable; given only Tensors, it computes
// at once and returns a Tensor. Each is one Paddle op, and throws what `Graph::add_paddle_op` throws.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "sampan/graph.h"

namespace sampan::ops {

template <class T>
concept TensorLike = std::same_as<T, Variable> || std::same_as<T, Tensor>;
template <class T>
concept TensorOrNumber = TensorLike<T> || std::is_arithmetic_v<T>;

/// An optional operand that is left out.
struct None {};
template <class T>
concept TensorOrNone = TensorLike<T> || std::same_as<T, None>;

using Integers = std::vector<std::int64_t>;

namespace detail {

template <class T>
std::vector<Operand> connect(const T& operand) {
  if constexpr (std::same_as<T, None>) {
    return {};
  } else if constexpr (std::is_integral_v<T>) {
    return {static_cast<std::int64_t>(operand)};
  } else if constexpr (requires { operand.begin(); }) {
    return {operand.begin(), operand.end()};
  } else {
    return {operand};
  }
}

template <class... Operands>
auto call(std::string_view type, std::initializer_list<const char*> slots, const OpAttributes& attributes,
          const Operands&... operands) {
  OpInputs inputs;
  const auto* slot = slots.begin();
  (inputs.emplace(*slot++, connect(operands)), ...);
  if constexpr (((std::same_as<Operands, Variable> || std::same_as<Operands, std::vector<Variable>>) ||
                 ...)) {  // NOLINT(bugprone-branch-clone): the types differ
    return add_paddle_op(type, inputs, attributes).at(0);
  } else {
    return run_paddle_op(type, inputs, attributes).at(0);
  }
}

struct Unary {
  const char* type;
  auto operator()(const TensorLike auto& x) const { return call(type, {"X"}, {}, x); }
};

struct Binary {
  const char* type;
  auto operator()(const TensorOrNumber auto& x, const TensorOrNumber auto& y) const {
    return call(type, {"X", "Y"}, {}, x, y);
  }
};

struct Reduction {
  const char* type;
  /// No axes means all of them.
  auto operator()(const TensorLike auto& x, const Integers& axes = {}, bool keep_dims = false) const {
    return call(type, {"X"}, {{"dim", axes}, {"keep_dim", keep_dims}}, x);
  }
};

}  // namespace detail

/// NumPy's matmul. A flag swaps the last two axes of its operand, and has no effect on a vector.
auto matmul(const TensorLike auto& x, const TensorLike auto& y, bool transpose_x = false, bool transpose_y = false) {
  return detail::call("matmul_v2", {"X", "Y"}, {{"trans_x", transpose_x}, {"trans_y", transpose_y}}, x, y);
}

/// The product of x and y seen as matrices, whose rows are their first `num_col_dims` axes.
auto mul(const TensorLike auto& x, const TensorLike auto& y, int x_num_col_dims = 1, int y_num_col_dims = 1) {
  return detail::call("mul", {"X", "Y"}, {{"x_num_col_dims", x_num_col_dims}, {"y_num_col_dims", y_num_col_dims}}, x,
                      y);
}

/// beta * input + alpha * x * y, for float matrices.
auto addmm(const TensorLike auto& input, const TensorLike auto& x, const TensorLike auto& y, float alpha = 1,
           float beta = 1) {
  return detail::call("addmm", {"Input", "X", "Y"}, {{"Alpha", alpha}, {"Beta", beta}}, input, x, y);
}

/// [B, M, K] times [B, K, N].
auto bmm(const TensorLike auto& x, const TensorLike auto& y) { return detail::call("bmm", {"X", "Y"}, {}, x, y); }

/// x, seen as a matrix whose rows are its first `in_num_col_dims` axes, times a weight [K, N], plus a bias [N].
template <TensorOrNone Bias = None>
auto fc(const TensorLike auto& x, const TensorLike auto& weight, const Bias& bias = {}, int in_num_col_dims = 1) {
  return detail::call("fc", {"Input", "W", "Bias"}, {{"in_num_col_dims", in_num_col_dims}}, x, weight, bias);
}

/// factor * x + bias, or factor * (x + bias). The factor is a number or has one element.
auto scale(const TensorLike auto& x, const TensorOrNumber auto& factor, double bias = 0, bool bias_after_scale = true) {
  OpAttributes attributes{{"bias", bias}, {"bias_after_scale", bias_after_scale}};
  if constexpr (TensorLike<std::remove_cvref_t<decltype(factor)>>) {
    return detail::call("scale", {"X", "ScaleTensor"}, attributes, x, factor);
  } else {
    attributes["scale"] = static_cast<double>(factor);
    return detail::call("scale", {"X"}, attributes, x);
  }
}

// These broadcast as in NumPy, and one operand may be a number.
inline constexpr detail::Binary add{"elementwise_add"};
inline constexpr detail::Binary subtract{"elementwise_sub"};
inline constexpr detail::Binary multiply{"elementwise_mul"};
inline constexpr detail::Binary divide{"elementwise_div"};
inline constexpr detail::Binary floor_divide{"elementwise_floordiv"};
inline constexpr detail::Binary modulo{"elementwise_mod"};
inline constexpr detail::Binary power{"elementwise_pow"};
inline constexpr detail::Binary maximum{"elementwise_max"};
inline constexpr detail::Binary minimum{"elementwise_min"};
inline constexpr detail::Binary equal{"equal"};
inline constexpr detail::Binary not_equal{"not_equal"};
inline constexpr detail::Binary less{"less_than"};
inline constexpr detail::Binary less_equal{"less_equal"};
inline constexpr detail::Binary greater{"greater_than"};
inline constexpr detail::Binary greater_equal{"greater_equal"};
inline constexpr detail::Binary logical_and{"logical_and"};
inline constexpr detail::Binary logical_or{"logical_or"};
inline constexpr detail::Binary logical_xor{"logical_xor"};

inline constexpr detail::Unary abs{"abs"};
inline constexpr detail::Unary ceil{"ceil"};
inline constexpr detail::Unary cos{"cos"};
inline constexpr detail::Unary erf{"erf"};
inline constexpr detail::Unary exp{"exp"};
inline constexpr detail::Unary floor{"floor"};
inline constexpr detail::Unary hard_swish{"hard_swish"};
inline constexpr detail::Unary log{"log"};
inline constexpr detail::Unary logical_not{"logical_not"};
inline constexpr detail::Unary reciprocal{"reciprocal"};
inline constexpr detail::Unary relu{"relu"};
inline constexpr detail::Unary rsqrt{"rsqrt"};
inline constexpr detail::Unary sigmoid{"sigmoid"};
inline constexpr detail::Unary sign{"sign"};
inline constexpr detail::Unary silu{"silu"};
inline constexpr detail::Unary sin{"sin"};
inline constexpr detail::Unary sqrt{"sqrt"};
inline constexpr detail::Unary tanh{"tanh"};

inline constexpr detail::Reduction sum{"reduce_sum"};
inline constexpr detail::Reduction mean{"reduce_mean"};
inline constexpr detail::Reduction max{"reduce_max"};
inline constexpr detail::Reduction min{"reduce_min"};
inline constexpr detail::Reduction prod{"reduce_prod"};

auto negative(const TensorLike auto& x) { return scale(x, -1); }

auto gelu(const TensorLike auto& x, bool approximate = false) {
  return detail::call("gelu", {"X"}, {{"approximate", approximate}}, x);
}

auto leaky_relu(const TensorLike auto& x, double slope = 0.01) {
  return detail::call("leaky_relu", {"X"}, {{"alpha", slope}}, x);
}

auto hard_sigmoid(const TensorLike auto& x, double slope = 1.0 / 6, double offset = 0.5) {
  return detail::call("hard_sigmoid", {"X"}, {{"slope", slope}, {"offset", offset}}, x);
}

auto clip(const TensorLike auto& x, double low, double high) {
  return detail::call("clip", {"X"}, {{"min", low}, {"max", high}}, x);
}

auto where(const TensorLike auto& condition, const TensorOrNumber auto& x, const TensorOrNumber auto& y) {
  return detail::call("where", {"Condition", "X", "Y"}, {}, condition, x, y);
}

auto cast(const TensorLike auto& x, DType dtype) {
  return detail::call("cast", {"X"}, {{"out_dtype", std::string(to_string(dtype))}}, x);
}

auto softmax(const TensorLike auto& x, int axis = -1) { return detail::call("softmax", {"X"}, {{"axis", axis}}, x); }

/// Normalises over the axes from `axis` on.
template <TensorOrNone Gain = None, TensorOrNone Bias = None>
auto layer_norm(const TensorLike auto& x, const Gain& gain = {}, const Bias& bias = {}, int axis = -1,
                double epsilon = 1e-5) {
  return detail::call("layer_norm", {"X", "Scale", "Bias"}, {{"begin_norm_axis", axis}, {"epsilon", epsilon}}, x, gain,
                      bias);
}

/// In the shape, 0 copies the size at that index and -1 is the rest.
auto reshape(const TensorLike auto& x, const Shape& shape) {
  return detail::call("reshape2", {"X"}, {{"shape", shape}}, x);
}

auto transpose(const TensorLike auto& x, const Integers& order) {
  return detail::call("transpose2", {"X"}, {{"axis", order}}, x);
}

/// In the shape, -1 keeps a size.
auto expand(const TensorLike auto& x, const Shape& shape) {
  return detail::call("expand_v2", {"X"}, {{"shape", shape}}, x);
}

template <TensorLike Part = Variable>
auto concat(const std::vector<Part>& parts, int axis = 0) {
  return detail::call("concat", {"X"}, {{"axis", axis}}, parts);
}

/// Python's slicing along `axes`. Without steps, all are 1.
auto slice(const TensorLike auto& x, const Integers& axes, const Integers& starts, const Integers& ends,
           const Integers& steps = {}) {
  return detail::call(steps.empty() ? "slice" : "strided_slice", {"Input"},
                      {{"axes", axes}, {"starts", starts}, {"ends", ends}, {"strides", steps}}, x);
}

/// Convolves [N, C, H, W] with a weight [M, C / groups, KH, KW]. `padding` is {H, W} or {top, bottom, left, right}.
auto conv2d(const TensorLike auto& x, const TensorLike auto& weight, const Integers& strides = {1, 1},
            const Integers& padding = {0, 0}, const Integers& dilations = {1, 1}, int groups = 1) {
  return detail::call("conv2d", {"Input", "Filter"},
                      {{"strides", strides}, {"paddings", padding}, {"dilations", dilations}, {"groups", groups}}, x,
                      weight);
}

namespace detail {

struct Pooling {
  const char* kind;
  /// Without strides, the windows do not overlap. An average leaves the padding out.
  auto operator()(const TensorLike auto& x, const Integers& kernel, const Integers& strides = {},
                  const Integers& padding = {0, 0}, bool ceil_mode = false) const {
    return call("pool2d", {"X"},
                {{"pooling_type", kind},
                 {"ksize", kernel},
                 {"strides", strides.empty() ? kernel : strides},
                 {"paddings", padding},
                 {"ceil_mode", ceil_mode}},
                x);
  }
};

}  // namespace detail

inline constexpr detail::Pooling max_pool2d{"max"};
inline constexpr detail::Pooling avg_pool2d{"avg"};

}  // namespace sampan::ops
