#include "loops.h"

#include <cmath>

namespace sampan::onednn {
namespace {

/// Fewer elements than this are not worth waking a thread for.
constexpr std::int64_t least_shared = 1 << 14;

/// `f` gets an element of the operand and what the result holds so far.
template <class F>
Loop each_element(std::int64_t count, F f) {
  return [=](const float* x, float* out) {
    const F own = f;  // a copy that no store to `out` can change
#pragma omp parallel for simd firstprivate(own) if (parallel : count >= least_shared)
    for (std::int64_t i = 0; i < count; ++i) out[i] = own(x[i], out[i]);
  };
}

float clamped(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

/// For each output position of one axis, the inputs that it pools.
struct Extents {
  Integers begins{0}, ends{1};
  std::int64_t input = 1;
};

}  // namespace

Loop cutting_loop(const Node& node, kit::Attributes& attributes, std::int64_t count) {
  const std::string_view op = kit::op(node);
  if (op != "relu" && op != "clip" && op != "hard_sigmoid" && op != "leaky_relu") return {};
  const auto a = static_cast<float>(attributes.real("a", 0));
  const auto b = static_cast<float>(attributes.real("b", 0));
  if (op == "relu") return each_element(count, [](float x, float) { return x < 0 ? 0 : x; });
  if (op == "clip") return each_element(count, [=](float x, float) { return clamped(x, a, b); });
  if (op == "hard_sigmoid") return each_element(count, [=](float x, float) { return clamped(a * x + b, 0, 1); });
  // With any other slope, oneDNN multiplies.
  return a == 0 ? each_element(count, [=](float x, float) { return x < 0 ? a * x : x; }) : Loop();
}

Loop max_pool_loop(const Node& node) {
  const Value& image = *node.operands[0];
  kit::Attributes derived = kit::Attributes::derived(node);
  std::array<Extents, 3> axes;
  for (std::size_t axis = 0; axis + 2 < image.rank; ++axis) {
    const std::string suffix = std::to_string(axis);
    axes[axis] = {derived.integers("begins" + suffix), derived.integers("ends" + suffix), image.shape[axis + 2]};
  }
  const std::int64_t channels = image.shape[1];
  const std::int64_t pixels = kit::count(*node.results[0]) / channels;
  return [=](const float* x, float* out) {
    const Extents& deep = axes[0];
    const Extents& high = axes[1];
    const Extents& wide = axes[2];
#pragma omp parallel for if (pixels * channels >= least_shared)
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      const auto [row, w] = std::div(pixel, std::ssize(wide.ends));
      const auto [plane, h] = std::div(row, std::ssize(high.ends));
      const auto [n, d] = std::div(plane, std::ssize(deep.ends));
      float* largest = out + pixel * channels;
      std::fill_n(largest, channels, -INFINITY);
      for (std::int64_t i = deep.begins[d]; i < deep.ends[d]; ++i) {
        for (std::int64_t j = high.begins[h]; j < high.ends[h]; ++j) {
          for (std::int64_t k = wide.begins[w]; k < wide.ends[w]; ++k) {
            const float* next = x + (((n * deep.input + i) * high.input + j) * wide.input + k) * channels;
#pragma omp simd
            for (std::int64_t c = 0; c < channels; ++c)
              largest[c] = std::isnan(next[c]) ? next[c] : std::max(largest[c], next[c]);
          }
        }
      }
    }
  };
}

Loop gelu_repair(std::int64_t count) {
  constexpr float unchanged_from = 8;
  return each_element(count, [](float x, float y) { return x < unchanged_from ? y : x; });
}

Loop softmax_repair(std::int64_t rows, std::int64_t width) {
  return [=](const float*, float* out) {
#pragma omp parallel for if (rows * width >= least_shared)
    for (std::int64_t row = 0; row < rows; ++row) {
      float* shares = out + row * width;
      int nans = 0;
#pragma omp simd reduction(| : nans)
      for (std::int64_t i = 0; i < width; ++i) nans |= std::isnan(shares[i]) ? 1 : 0;
      if (nans != 0) std::fill_n(shares, width, NAN);
    }
  };
}

}  // namespace sampan::onednn
