#include "ops/random.h"

#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/control_flow.h"
#include "ops/cumulative_sum.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/search.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::ir {
namespace {

thread_local RandomSource* current_source = nullptr;

/// The middle of one of 2^bits equal parts of [0, 1].
double draw_share(int bits) {
  return (static_cast<double>(RandomSource::draw() >> (64 - bits)) + 0.5) / static_cast<double>(int64_t{1} << bits);
}

/// By Box and Muller's method.
double draw_normal() {
  const double radius = std::sqrt(-2 * std::log(draw_share(52)));
  return radius * std::cos(2 * std::numbers::pi * draw_share(52));
}

Value drawn(Random::Distribution distribution, Value shape, DType dtype) {
  require<DTypeError>(is_float(dtype), "gives floating-point numbers, not ", dtype);
  return emit(Random{distribution, dtype == DType::float64 ? dtype : DType::float32}, {shape});
}

Value shares(Value shape) { return drawn(Random::Distribution::uniform, shape, DType::float64); }

}  // namespace

RandomSource::RandomSource(std::optional<std::uint64_t> seed)
    : state_(seed), outer_(std::exchange(current_source, this)) {}

RandomSource::~RandomSource() { current_source = outer_; }

// SplitMix64, by Steele, Lea and Flood: a counter, scrambled.
std::uint64_t RandomSource::draw() {
  require(current_source != nullptr, "random numbers can only be drawn in a run");
  std::optional<std::uint64_t>& state = current_source->state_;
  if (!state) {
    std::random_device system;
    state = std::uniform_int_distribution<std::uint64_t>()(system);
  }
  std::uint64_t bits = *state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

Type Random::infer(Types operands) const {
  Dims shape = list_entries(operands[0], "the shape");
  for (Size& size : shape) {
    if (!size.is_number() && !size.is_non_negative()) size = Size::symbol();
  }
  return {dtype, std::move(shape)};
}

std::vector<Tensor> Random::compute(Tensors operands) const {
  Tensor numbers(dtype, elements<int64_t>(operands[0]));
  const auto fill = [&]<class Real>(std::span<Real> all) {
    for_each_index(numbers.size(), [&](int64_t i) {
      all[i] = static_cast<Real>(
          distribution == Distribution::normal ? draw_normal() : draw_share(std::numeric_limits<Real>::digits - 1));
    });
  };
  dtype == DType::float64 ? fill(numbers.values<double>()) : fill(numbers.values<float>());
  return {numbers};
}

Value random_uniform(Value shape, DType dtype, Value low, Value high) {
  const Value share = drawn(Random::Distribution::uniform, shape, dtype);
  const auto bound = [&](Value given) { return cast(given, share.dtype()); };
  return cast(share * (bound(high) - bound(low)) + bound(low), dtype);
}

Value random_normal(Value shape, DType dtype, double mean, double deviation) {
  return cast(drawn(Random::Distribution::normal, shape, dtype) * deviation + mean, dtype);
}

Value bernoulli(Value probabilities) {
  return less(shares(shape_of(probabilities)), cast(probabilities, DType::float64));
}

Value multinomial(Value weights, Value count, Replacement replacement) {
  require_float(weights.type());
  require(weights.rank() >= 1, "the weights need an axis of classes");
  weights = cast(weights, DType::float64);
  count = cast(as_vector(count), DType::int64);
  const Value zero = scalar_like(weights, 0);
  const auto everywhere = [](Value truths) { return reduce(Reduction::min, as_vector(truths), {0}); };
  const auto at_most = [](Value a, Value b) { return binary(BinaryFunction::less_equal, a, b); };
  const Value possible = sum(cast(less(zero, weights), DType::int64), {-1});
  const Value needed = replacement == Replacement::with ? scalar_like(count, 1) : count;
  const Value is_sound =
      binary(BinaryFunction::logical_and, everywhere(at_most(zero, weights)), everywhere(at_most(needed, possible)));
  weights =
      emit(Guard{"the weights must not be negative or NaN, and enough of them must be above 0"}, {is_sound, weights});
  // Each class arrives after an exponential time at the rate of its weight, and the first to arrive are drawn.
  if (replacement == Replacement::without)
    return top_k(weights / -unary(UnaryFunction::log, shares(shape_of(weights))), count, -1).positions;
  const Value totals = emit(CumulativeSum{}, {weights, scalar_like(count, -1)});
  const Value shape = concat({slice(shape_of(weights), 0, 0, -1), count}, 0);
  const Value marks = shares(shape) * slice(totals, static_cast<int>(weights.rank()) - 1, -1, Slice::beyond);
  return reduce(Reduction::sum, cast(less(unsqueeze(totals, -2), unsqueeze(marks, -1)), DType::int64), {-1},
                ReducedAxes::dropped);
}

}  // namespace sampan::ir
