#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/simd/math.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// This one may work in place, which the general epilogue relies on.
template <class Function>
SAMPAN_TILE bool map_rows(const Rows& rows, Function function) {
  for (int64_t r = 0; r < rows.count; ++r) {
    const float* in = rows.in + r * rows.in_step;
    float* out = rows.out + r * rows.out_step;
    int64_t done = 0;
    if constexpr (std::is_invocable_v<Function, Wide>) {
      for (; done + wide_lanes <= rows.length; done += wide_lanes)
        store_wide(out + done, function(load_wide(in + done)));
    }
    for_each_vector(rows.length - done, [&](int64_t i, auto count) {
      store_first(out + done + i, function(load_first(in + done + i, count)), count);
    });
  }
  return true;
}

template <class T, class Function>
bool combine_rows(Matrix x, Matrix y, Plane plane, Function function) {
  for (int64_t r = 0; r < plane.rows; ++r) {
    const T* a = static_cast<const T*>(x.data) + r * x.row_step;
    const T* b = static_cast<const T*>(y.data) + r * y.row_step;
    T* out = static_cast<T*>(plane.data) + r * plane.row_step;
    const auto sweep = [&](auto left, auto right) SAMPAN_INLINE_LAMBDA {
      for_each_vector<T>(plane.columns, [&](int64_t i, auto count) SAMPAN_INLINE_LAMBDA {
        store_first(out + i, function(left(i, count), right(i, count)), count);
      });
    };
    const auto running = [](const T* from) {
      return [from](int64_t i, auto count) { return load_first(from + i, count); };
    };
    const auto fixed = [](const T* from) { return [value = splat(*from)](int64_t, auto) { return value; }; };
    if (x.column_step != 0) {
      y.column_step != 0 ? sweep(running(a), running(b)) : sweep(running(a), fixed(b));
    } else {
      y.column_step != 0 ? sweep(fixed(a), running(b)) : sweep(fixed(a), fixed(b));
    }
  }
  return true;
}

template <class T>
bool combine(ir::BinaryFunction function, Matrix x, Matrix y, Plane out) {
  using F = ir::BinaryFunction;
  using V = Vector<T>;
  switch (function) {
    case F::add: return combine_rows<T>(x, y, out, [](V a, V b) { return a + b; });
    case F::subtract: return combine_rows<T>(x, y, out, [](V a, V b) { return a - b; });
    case F::multiply: return combine_rows<T>(x, y, out, [](V a, V b) { return a * b; });
    case F::divide: return combine_rows<T>(x, y, out, [](V a, V b) { return a / b; });
    case F::maximum: return combine_rows<T>(x, y, out, [](V a, V b) { return maximum(a, b); });
    case F::minimum: return combine_rows<T>(x, y, out, [](V a, V b) { return minimum(a, b); });
    default: return false;
  }
}

}  // namespace

bool unary(const Activation& activation, const Rows& rows) {
  using F = ir::UnaryFunction;
  const Floats a = splat(activation.a);
  const Floats b = splat(activation.b);
  switch (activation.function) {
    case F::abs: return map_rows(rows, [](Floats x) { return abs(x); });
    case F::clip: return map_rows(rows, [=](Floats x) { return at_most(at_least(x, a), b); });
    case F::erf: return map_rows(rows, [](Floats x) { return erf(x); });
    case F::exp: return map_rows(rows, [](auto x) { return exp(x); });
    case F::gelu: return map_rows(rows, [](auto x) { return gelu(x); });
    case F::gelu_tanh: return map_rows(rows, [](auto x) { return gelu_tanh(x); });
    case F::hard_sigmoid: return map_rows(rows, [=](Floats x) { return clamp(fma(x, a, b), 0, 1); });
    case F::hard_swish: return map_rows(rows, [=](Floats x) { return x * clamp(fma(x, a, b), 0, 1); });
    case F::leaky_relu: return map_rows(rows, [=](Floats x) { return x < 0 ? x * a : x; });
    case F::log: return map_rows(rows, [](Floats x) SAMPAN_INLINE_LAMBDA { return log(x); });
    case F::negative: return map_rows(rows, [](Floats x) { return -x; });
    case F::reciprocal: return map_rows(rows, [](Floats x) { return 1.0F / x; });
    case F::relu: return map_rows(rows, [](Floats x) { return at_least(x, Floats{}); });
    case F::rsqrt: return map_rows(rows, [](Floats x) { return 1.0F / sqrt(x); });
    case F::sigmoid: return map_rows(rows, [](auto x) { return sigmoid(x); });
    case F::silu: return map_rows(rows, [](auto x) { return times_sigmoid(x, x); });
    case F::sqrt: return map_rows(rows, [](Floats x) { return sqrt(x); });
    case F::tanh: return map_rows(rows, [](auto x) { return tanh(x); });
    default: return false;
  }
}

bool binary(ir::BinaryFunction function, DType dtype, Matrix x, Matrix y, Plane out) {
  return dtype == DType::float32 ? combine<float>(function, x, y, out) : combine<double>(function, x, y, out);
}

}  // namespace sampan::cpu::SAMPAN_ISA
