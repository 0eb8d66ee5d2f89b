#pragma once

#include <variant>

#include "graph/graph.h"
#include "ops/folding_cost.h"
#include "ops/window.h"

namespace sampan::ir {

enum class Pooling : std::uint8_t {
  max,             ///< keeps NaN; a window that holds only padding gives minus infinity
  average,         ///< divides by the number of input elements in the window, and gives 0 if there are none
  padded_average,  ///< counts the padding too, but not what a ceil-mode window has beyond it
};

/// Pools the spatial axes of [N, C, ...] in a sliding window.
struct Pool {
  Pooling pooling;
  Shape kernel;
  Window window;
  /// Paddle's count for `padded_average`: as if the padding after each axis were as wide as that before it.
  bool counts_symmetric_padding = false;
  /// Paddle's division rounds towards zero, so an input that is less than a stride too short still gets one window.
  bool keeps_short_window = false;

  std::string_view name() const { return pooling == Pooling::max ? "max_pool" : "average_pool"; }
  Attributes attributes() const {
    return window.attributes({{"kernel", kernel},
                              {"counts_padding", pooling == Pooling::padded_average},
                              {"symmetric", counts_symmetric_padding},
                              {"keeps_short", keeps_short_window}});
  }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return all_for_each(operands[0], result); }

  /// For each output position along a spatial axis: the input positions pooled, and their share of the divisor.
  struct Extent {
    Range range;
    int64_t divisor;
  };
  std::vector<Extent> extents(size_t axis, int64_t input, int64_t output) const;
};

/// Pools the spatial axes of [N, C, ...] to the sizes `output`, in windows that cover the input evenly.
struct AdaptivePool {
  Pooling pooling;
  Shape output;

  std::string_view name() const { return pooling == Pooling::max ? "adaptive_max_pool" : "adaptive_average_pool"; }
  Attributes attributes() const { return {{"output", output}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return all_for_each(operands[0], result); }
  std::vector<Pool::Extent> extents(size_t axis, int64_t input, int64_t output) const;
};

/// For each window of a max pool, the int64 position of its first maximum among the spatial elements, in row-major
/// order. A window that holds only padding gives -1.
struct MaxPoolPositions {
  static constexpr std::string_view name = "max_pool_positions";
  std::variant<Pool, AdaptivePool> pool;

  Attributes attributes() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return all_for_each(operands[0], result); }
};

}  // namespace sampan::ir
