// Random numbers. They are drawn when a model runs, never when it is loaded, and afresh on each turn of a loop.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace sampan::ir {

/// While one exists, the random ops that run on its thread draw from it, one after another. Without a seed it takes
/// one from the system when it is first drawn from.
class RandomSource {
 public:
  explicit RandomSource(std::optional<std::uint64_t> seed);
  RandomSource(const RandomSource&) = delete;
  RandomSource& operator=(const RandomSource&) = delete;
  ~RandomSource();

  /// 64 bits from this thread's source, of which there must be one.
  static std::uint64_t draw();

 private:
  mutable std::optional<std::uint64_t> state_;
  RandomSource* outer_;
};

/// Independent floats of `dtype`, in the shape that the size list in operand 0 gives.
struct Random {
  enum class Distribution : std::uint8_t {
    uniform,  ///< between 0 and 1, and never either
    normal,   ///< with mean 0 and variance 1
  };
  Distribution distribution;
  DType dtype;  ///< float32 or float64

  std::string_view name() const { return distribution == Distribution::uniform ? "random_uniform" : "random_normal"; }
  Attributes attributes() const { return {{"dtype", dtype}}; }
  Use use(size_t) const { return Use::sizes; }
  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// `dtype` is any float. `shape` is a size list.
Value random_uniform(Value shape, DType dtype, Value low, Value high);
Value random_normal(Value shape, DType dtype, double mean, double deviation);
/// 1 with each of these probabilities, else 0, as bool.
Value bernoulli(Value probabilities);

enum class Replacement : std::uint8_t { without, with };
/// `count` int64 positions along the last axis of `weights`, each drawn in proportion to its weight.
Value multinomial(Value weights, Value count, Replacement replacement);

}  // namespace sampan::ir
