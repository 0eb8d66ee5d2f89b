// Elementwise functions of any dtype, as plain loops that the compiler vectorises: it copes with mixed widths, as in a
// comparison or a cast, better than vector types do. Integers wrap around.
#include <limits>
#include <type_traits>

#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

using Byte = std::uint8_t;
using std::uint64_t;

template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

/// A function that gives a bool stores a byte, and any other its operand's type.
template <class T, class Result>
using Stored = std::conditional_t<std::is_same_v<Result, bool>, Byte, T>;

template <class T, class To, class Function>
SAMPAN_INLINE bool map_each(const Elements& all, Function function) {
  const T* x = static_cast<const T*>(all.in[0]);
  const T* y = static_cast<const T*>(all.in[1]);
  To* out = static_cast<To*>(all.out);
  const int64_t count = all.count;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      out[i] = static_cast<To>(function(x[i]));  // NOLINT(bugprone-signed-char-misuse): these bytes are numbers
    } else {
      out[i] = static_cast<To>(function(x[i], y[i]));
    }
  }
  return true;
}

template <class T, class Function>
Loop of_one(Function) {
  return [](const Elements& all) { return map_each<T, Stored<T, decltype(Function()(T()))>>(all, Function()); };
}

template <class T, class Function>
Loop of_two(Function) {
  return [](const Elements& all) { return map_each<T, Stored<T, decltype(Function()(T(), T()))>>(all, Function()); };
}

template <class T, class Test>
SAMPAN_INLINE bool holds_for_all(const void* data, int64_t count, Test test) {
  const T* x = static_cast<const T*>(data);
  using Count = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  Count exceptions = 0;
#pragma omp simd reduction(| : exceptions)
  for (int64_t i = 0; i < count; ++i) exceptions |= test(x[i]) ? 0 : 1;
  return exceptions == 0;
}

/// Every instruction set converts between int32 and reals, but few do so for int64.
constexpr auto fits_int32 = []<class T>(T x) {
  using Wide = std::common_type_t<T, int32_t>;
  return static_cast<bool>((x > static_cast<Wide>(INT32_MIN)) & (x < static_cast<Wide>(INT32_MAX)));
};

SAMPAN_INLINE float magnitude(float x) { return __builtin_fabsf(x); }
SAMPAN_INLINE double magnitude(double x) { return __builtin_fabs(x); }
SAMPAN_INLINE float signed_as(float y, float x) { return __builtin_copysignf(y, x); }
SAMPAN_INLINE double signed_as(double y, double x) { return __builtin_copysign(y, x); }

/// Halves go to the even neighbour. From `whole` on there are no fractions, so adding it rounds one away.
template <class T>
SAMPAN_INLINE T rounded(T x) {
  constexpr T whole = uint64_t{1} << (std::numeric_limits<T>::digits - 1);
  return magnitude(x) < whole ? signed_as(magnitude(x) + whole - whole, x) : x;
}

template <class T>
SAMPAN_INLINE T floored(T x) {
  return rounded(x) - (rounded(x) > x ? T{1} : T{0});
}

/// Of a positive, finite float32. With x = 2^n m and m within [sqrt(1/2), sqrt(2)], log m = 2 atanh((m - 1) / (m + 1)).
SAMPAN_INLINE double binary_log(double x) {
  constexpr uint64_t root_of_half = 0x3FE6A09E667F3BCD;
  const uint64_t biased = (bits_as<uint64_t>(x) + (bits_as<uint64_t>(1.0) - root_of_half)) >> 52;
  const auto m = bits_as<double>(bits_as<uint64_t>(x) - ((biased - 1023) << 52));
  const double n = bits_as<double>(biased | bits_as<uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const double s = (m - 1) / (m + 1);
  const double z = s * s;
  const double series = 1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11 + z * (1. / 13))))));
  return n + s * series * 2.8853900817779268;
}

/// For x within [-1000, 1000].
SAMPAN_INLINE double binary_exp(double x) {
  constexpr double shifter = 0x1.8p52 + 1023;
  const double shifted = x + shifter;
  const double r = (x - (shifted - shifter)) * 0.6931471805599453;
  const double tail = 1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320 + r * (1. / 362880))));
  const double series = 1 + r * (1 + r * (1. / 2 + r * (1. / 6 + r * (1. / 24 + r * tail))));
  return series * bits_as<double>(bits_as<uint64_t>(shifted) << 52);
}

/// As in C. The work is in double precision, so that a power that float32 can hold comes out exactly.
SAMPAN_INLINE float power(double x, double y) {
  constexpr double infinity = __builtin_inf();
  const double base = magnitude(x);
  const double log = base == 0 ? -infinity : base < infinity ? binary_log(base) : base;
  const double exponent = ((y == 0) | (base == 1)) ? 0 : y * log;
  const double size = binary_exp(magnitude(exponent) > 200 ? signed_as(200, exponent) : exponent);
  const double of_whole = rounded(y / 2) != y / 2 ? signed_as(size, x) : size;
  const double of_fraction = ((x < 0) & (x > -infinity)) ? __builtin_nan("") : size;
  return static_cast<float>(rounded(y) == y ? of_whole : of_fraction);
}

/// The polynomial whose coefficient k is `Sign`^k / (`First` + `Step` k)!.
template <int First, int Step, int Terms, int Sign = 1>
SAMPAN_INLINE double taylor(double x) {
  constexpr double coefficient = [] {
    double factorial = 1;
    for (int i = 2; i <= First; ++i) factorial *= i;
    return 1 / factorial;
  }();
  if constexpr (Terms == 1) {
    return coefficient;
  } else {
    return coefficient + Sign * x * taylor<First + Step, Step, Terms - 1, Sign>(x);
  }
}

/// e^x = scale * (1 + rest), for x within [-700, 700].
struct Exponential {
  SAMPAN_INLINE explicit Exponential(double x) {
    constexpr double shifter = 0x1.8p52 + 1023;
    const double shifted = x * 1.4426950408889634 + shifter;
    const double n = shifted - shifter;
    const double r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;  // ln 2, in two parts
    scale = bits_as<double>(bits_as<uint64_t>(shifted) << 52);
    rest = r * taylor<1, 1, 13>(r);
  }

  double scale, rest;
};

SAMPAN_INLINE double exponential(double x) {
  const Exponential e(x);
  return e.scale + e.scale * e.rest;
}

SAMPAN_INLINE double hyperbolic_tangent(double x) {
  const Exponential e(-2 * magnitude(x));
  const double less_one = e.scale * e.rest + (e.scale - 1);
  return signed_as(less_one / (less_one + 2), x);
}

/// Of x + `Quarters` pi / 2. The parts of pi / 2 are short enough that their products are exact.
template <int Quarters>
SAMPAN_INLINE double sine(double x) {
  constexpr double shifter = 0x1.8p52;
  const double shifted = x * 0.6366197723675814 + shifter;
  const double n = shifted - shifter;
  const double r = x - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69;
  const uint64_t quadrant = bits_as<uint64_t>(shifted) + Quarters;
  const double y = (quadrant & 1) != 0 ? taylor<0, 2, 9, -1>(r * r) : r * taylor<1, 2, 9, -1>(r * r);
  return bits_as<double>(bits_as<uint64_t>(y) ^ (quadrant & 2) << 62);
}

/// A float64 function that holds for magnitudes up to `Limit`.
template <int Limit, class Function>
Loop within(Function) {
  return [](const Elements& all) {
    return holds_for_all<double>(all.in[0], all.count, [](double x) { return magnitude(x) <= Limit; }) &&
           map_each<double, double>(all, Function());
  };
}

bool hard_sigmoid(const Elements& all) {
  return map_each<double, double>(all, [a = all.a, b = all.b](double x) {
    const double y = a * x + b;
    return y < 0 ? 0 : y > 1 ? 1 : y;
  });
}

template <class T>
bool clip(const Elements& all) {
  constexpr T lowest = std::is_integral_v<T> ? std::numeric_limits<T>::lowest() : -std::numeric_limits<T>::infinity();
  constexpr T highest = std::is_integral_v<T> ? std::numeric_limits<T>::max() : std::numeric_limits<T>::infinity();
  if (!(all.a < static_cast<double>(highest) && all.b >= static_cast<double>(lowest))) return false;
  const T low = all.a > static_cast<double>(lowest) ? static_cast<T>(all.a) : lowest;
  const T high = all.b < static_cast<double>(highest) ? static_cast<T>(all.b) : highest;
  return map_each<T, T>(all, [=](T x) {
    const T raised = x < low ? low : x;
    return raised > high ? high : raised;
  });
}

/// A quotient of two int32 is exact in double precision.
template <class T, bool Floors, bool GivesRest>
bool divide(const Elements& all) {
  if (!holds_for_all<T>(all.in[0], all.count, fits_int32) ||
      !holds_for_all<T>(all.in[1], all.count, [](T y) { return (y != 0) & fits_int32(y); }))
    return false;
  return map_each<T, T>(all, [](T wide_x, T wide_y) {
    const auto x = static_cast<int32_t>(+wide_x);
    const auto y = static_cast<int32_t>(+wide_y);
    const auto quotient = static_cast<int32_t>(static_cast<double>(x) / y);
    const int32_t rest = x - quotient * y;
    const bool rounded_up = Floors & (rest != 0) & ((rest ^ y) < 0);
    return GivesRest ? rest + (rounded_up ? y : 0) : quotient - (rounded_up ? 1 : 0);
  });
}

/// What the float32 kernels have is left out.
template <class T>
Loop unary_loop_of(ir::UnaryFunction function) {
  using F = ir::UnaryFunction;
  if (function == F::logical_not) return of_one<T>([](T x) { return x == 0; });
  if (function == F::sign) return of_one<T>([](T x) { return x > 0 ? T{1} : x < T{} ? static_cast<T>(-1) : x; });
  if constexpr (!std::is_same_v<T, float>) {
    if (function == F::clip) return clip<T>;
    if (function == F::relu) return of_one<T>([](T x) { return x < T{} ? T{} : x; });
    if (function == F::negative) return of_one<T>([](T x) { return -static_cast<Wrapping<T>>(x); });
  }
  if constexpr (std::is_same_v<T, double>) {
    if (function == F::abs) return of_one<T>([](T x) { return magnitude(x); });
    if (function == F::reciprocal) return of_one<T>([](T x) { return 1 / x; });
    if (function == F::sqrt) return of_one<T>([](T x) { return __builtin_sqrt(x); });
    if (function == F::hard_sigmoid) return hard_sigmoid;
    if (function == F::exp) return within<700>([](T x) { return exponential(x); });
    if (function == F::sigmoid) return within<700>([](T x) { return 1 / (1 + exponential(-x)); });
    if (function == F::tanh) return within<350>([](T x) { return hyperbolic_tangent(x); });
    if (function == F::sin) return within<100'000>([](T x) { return sine<0>(x); });
    if (function == F::cos) return within<100'000>([](T x) { return sine<1>(x); });
  }
  if constexpr (std::is_integral_v<T>) {
    if (function == F::abs) return of_one<T>([](T x) { return x < T{} ? static_cast<T>(-Wrapping<T>(x)) : x; });
    return function == F::bitwise_not ? of_one<T>([](T x) { return ~x; }) : nullptr;
  } else {
    switch (function) {
      case F::ceil: return of_one<T>([](T x) { return -floored(-x); });
      case F::floor: return of_one<T>([](T x) { return floored(x); });
      case F::is_infinite: return of_one<T>([](T x) { return magnitude(x) == static_cast<T>(__builtin_inf()); });
      case F::is_nan: return of_one<T>([](T x) { return __builtin_isnan(x) != 0; });
      case F::round: return of_one<T>([](T x) { return rounded(x); });
      case F::round_away:
        return of_one<T>(
            [](T x) { return magnitude(x - rounded(x)) == T{0.5} ? x + signed_as(T{0.5}, x) : rounded(x); });
      case F::trunc: return of_one<T>([](T x) { return signed_as(floored(magnitude(x)), x); });
      default: return nullptr;
    }
  }
}

template <class T>
Loop integer_loop_of(ir::BinaryFunction function) {
  using F = ir::BinaryFunction;
  using Bits = Wrapping<T>;
  static constexpr Bits last_bit = 8 * sizeof(T) - 1;
  switch (function) {
    case F::add: return of_two<T>([](Bits x, Bits y) { return x + y; });
    case F::subtract: return of_two<T>([](Bits x, Bits y) { return x - y; });
    case F::multiply: return of_two<T>([](Bits x, Bits y) { return x * y; });
    case F::divide: return divide<T, false, false>;
    case F::floor_divide: return divide<T, true, false>;
    case F::modulo: return divide<T, true, true>;
    case F::remainder: return divide<T, false, true>;
    case F::maximum: return of_two<T>([](T x, T y) { return x > y ? x : y; });
    case F::minimum: return of_two<T>([](T x, T y) { return x < y ? x : y; });
    case F::bitwise_and: return of_two<T>([](T x, T y) { return x & y; });
    case F::bitwise_or: return of_two<T>([](T x, T y) { return x | y; });
    case F::bitwise_xor: return of_two<T>([](T x, T y) { return x ^ y; });
    case F::shift_left: return of_two<T>([](Bits x, Bits y) { return y > last_bit ? 0 : x << (y & last_bit); });
    case F::shift_right:
      return of_two<T>([](T x, Bits y) { return y > last_bit ? (x < T{} ? -1 : 0) : x >> (y & last_bit); });
    default: return nullptr;
  }
}

template <class T>
Loop binary_loop_of(ir::BinaryFunction function) {
  using F = ir::BinaryFunction;
  switch (function) {
    case F::equal: return of_two<T>([](T x, T y) { return x == y; });
    case F::not_equal: return of_two<T>([](T x, T y) { return x != y; });
    case F::less: return of_two<T>([](T x, T y) { return x < y; });
    case F::less_equal: return of_two<T>([](T x, T y) { return x <= y; });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) return integer_loop_of<T>(function);
  if constexpr (std::is_same_v<T, float>) {
    if (function == F::power) return of_two<T>([](T x, T y) { return power(x, y); });
  }
  return nullptr;
}

/// Any byte but 0 is true.
Loop logic_loop(ir::BinaryFunction function) {
  using F = ir::BinaryFunction;
  switch (function) {
    case F::logical_and: return of_two<Byte>([](Byte x, Byte y) { return (x < y ? x : y) != 0; });
    case F::logical_or: return of_two<Byte>([](Byte x, Byte y) { return (x | y) != 0; });
    case F::logical_xor: return of_two<Byte>([](Byte x, Byte y) { return (x != 0) != (y != 0); });
    default: return nullptr;
  }
}

template <class From, class To>
bool cast(const Elements& all) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return holds_for_all<From>(all.in[0], all.count, fits_int32) &&
           map_each<From, To>(all, [](From x) { return static_cast<int32_t>(x); });
  } else {
    return map_each<From, To>(all, [](From x) { return x; });
  }
}

template <class T>
bool choose(const Elements& all) {
  const auto* condition = static_cast<const Byte*>(all.in[0]);
  const T* x = static_cast<const T*>(all.in[1]);
  const T* y = static_cast<const T*>(all.in[2]);
  T* out = static_cast<T*>(all.out);
  const int64_t count = all.count;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = y[i] ^ ((x[i] ^ y[i]) & static_cast<T>(condition[i] != 0 ? -1 : 0));
  return true;
}

constexpr int fold_chains = 4;

/// Several vectors of totals advance side by side, and then meet in pairs.
template <class T, class Combine>
SAMPAN_INLINE T fold_line(const T* x, int64_t count) {
  constexpr int64_t width = lanes_of<T>;
  T total = x[0];
  int64_t i = 1;
  if (count >= fold_chains * width) {
    Vector<T> totals[fold_chains];
    unroll<fold_chains>([&](int c) { totals[c] = load(x + c * width); });
    for (i = fold_chains * width; i + fold_chains * width <= count; i += fold_chains * width)
      unroll<fold_chains>([&](int c) { totals[c] = Combine()(totals[c], load(x + i + c * width)); });
    Vector<T> last = Combine()(Combine()(totals[0], totals[1]), Combine()(totals[2], totals[3]));
    for (; i + width <= count; i += width) last = Combine()(last, load(x + i));
    total = fold_lanes(last, Combine())[0];
  }
  for (; i < count; ++i) total = Combine()(total, x[i]);
  return total;
}

/// Gives a vector in which each of `Lines` lines has an equal share of the lanes. Two such vectors meet in one, with
/// half as many lanes for each line, so a line costs one step instead of one for each halving.
template <int Lines, class T, class Combine, class Mask>
SAMPAN_INLINE Vector<T> fold_abreast(const T* x, int64_t count, Mask is_in_tail, Vector<T> neutral) {
  constexpr int width = lanes_of<T>;
  if constexpr (Lines == 1) {
    Vector<T> total = neutral;
    int64_t i = 0;
    for (; i + width < count; i += width) total = Combine()(total, load(x + i));
    return Combine()(total, is_in_tail ? load(x + i) : neutral);
  } else {
    constexpr int share = width / Lines;
    const Vector<T> a = fold_abreast<Lines / 2, T, Combine>(x, count, is_in_tail, neutral);
    const Vector<T> b = fold_abreast<Lines / 2, T, Combine>(x + Lines / 2 * count, count, is_in_tail, neutral);
    return [&]<int... I>(std::integer_sequence<int, I...>) SAMPAN_INLINE_LAMBDA {
      return Combine()(__builtin_shufflevector(a, b, (I + I / share * share)...),
                       __builtin_shufflevector(a, b, (I + I / share * share + share)...));
    }(std::make_integer_sequence<int, width>());
  }
}

template <class T, class Combine>
SAMPAN_TILE void fold_short_lines(const Elements& all, T neutral) {
  constexpr int64_t width = lanes_of<T>;
  const int64_t count = all.count;
  Vector<T> lane{};
  unroll<width>([&](int i) { lane[i] = static_cast<T>(i); });
  const auto is_in_tail = lane <= static_cast<T>((count - 1) % width);
  T last[(fold_chains * width + 1) * width];  // a line's last vector may reach past the operand's end
  for (int64_t first = 0; first < all.lines; first += width) {
    const int64_t left = all.lines - first;
    const T* x = static_cast<const T*>(all.in[0]) + first * count;
    if (left * count < (count + 1) * width) {
      __builtin_memset(last, 0, (count + 1) * width * sizeof(T));
      x = static_cast<const T*>(__builtin_memcpy(last, x, left * count * sizeof(T)));
    }
    const Vector<T> totals = fold_abreast<width, T, Combine>(x, count, is_in_tail, splat(neutral));
    copy_few<sizeof totals>(static_cast<T*>(all.out) + first, &totals, min(left, width) * int64_t{sizeof(T)});
  }
}

template <class T, ir::Reduction Kind>
struct Combination {
  using Limits = std::numeric_limits<T>;
  static constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T neutral = Kind == ir::Reduction::max       ? lowest
                               : Kind == ir::Reduction::min     ? highest
                               : Kind == ir::Reduction::product ? T{1}
                                                                : T{0};

  template <class V>
  SAMPAN_INLINE V operator()(V a, V b) const {
    if constexpr (Kind == ir::Reduction::max) return maximum(a, b);
    if constexpr (Kind == ir::Reduction::min) return minimum(a, b);
    return static_cast<V>(Kind == ir::Reduction::product ? a * b : a + b);
  }
};

template <class T, ir::Reduction Kind>
SAMPAN_TILE bool fold(const Elements& all) {
  using Combine = Combination<T, Kind>;
  if constexpr (sizeof(T) >= 4) {
    if (all.count < fold_chains * lanes_of<T>) {
      fold_short_lines<T, Combine>(all, Combine::neutral);
      return true;
    }
  }
  for (int64_t i = 0; i < all.lines; ++i)
    static_cast<T*>(all.out)[i] = fold_line<T, Combine>(static_cast<const T*>(all.in[0]) + i * all.count, all.count);
  return true;
}

template <class T>
Loop folding_loop_of(ir::Reduction reduction) {
  using enum ir::Reduction;
  switch (reduction) {
    case max: return fold<T, max>;
    case min: return fold<T, min>;
    case product: return fold<Wrapping<T>, product>;
    default: return fold<Wrapping<T>, sum>;
  }
}

/// Calls `find` with a number of the dtype, if it is one that has loops of its own.
template <class Find>
Loop with_type(DType dtype, Find find) {
  switch (dtype) {
    case DType::uint8: return find(Byte());  // NOLINT(bugprone-branch-clone): the types differ
    case DType::int8: return find(std::int8_t());
    case DType::int32: return find(int32_t());
    case DType::int64: return find(int64_t());
    case DType::float32: return find(float());
    case DType::float64: return find(double());
    default: return nullptr;
  }
}

}  // namespace

Loop unary_loop(ir::UnaryFunction function, DType dtype) {
  if (dtype == DType::boolean && function == ir::UnaryFunction::logical_not) dtype = DType::uint8;
  return with_type(dtype, [&]<class T>(T) { return unary_loop_of<T>(function); });
}

Loop binary_loop(ir::BinaryFunction function, DType dtype) {
  if (dtype == DType::boolean) return logic_loop(function);
  return with_type(dtype, [&]<class T>(T) { return binary_loop_of<T>(function); });
}

Loop folding_loop(ir::Reduction reduction, DType dtype) {
  return with_type(dtype, [&]<class T>(T) { return folding_loop_of<T>(reduction); });
}

Loop select_loop(int64_t size) {
  return size == 1   ? choose<Byte>
         : size == 2 ? choose<std::uint16_t>
         : size == 4 ? choose<std::uint32_t>
                     : choose<uint64_t>;
}

Loop cast_loop(DType from, DType to) {
  if (from == DType::boolean) {
    return with_type(to, []<class To>(To) -> Loop {
      return [](const Elements& all) { return map_each<Byte, To>(all, [](Byte x) { return x != 0 ? To{1} : To{}; }); };
    });
  }
  if (from == DType::int16 && to == DType::int32) return cast<std::int16_t, int32_t>;
  return with_type(from, [&]<class From>(From) -> Loop {
    if (to == DType::boolean) return of_one<From>([](From x) { return x != 0; });
    if (to == DType::int16) return cast<From, std::int16_t>;
    return with_type(to, []<class To>(To) -> Loop { return cast<From, To>; });
  });
}

}  // namespace sampan::cpu::SAMPAN_ISA
