#pragma once

#include <random>

#include "graph/graph.h"

namespace sampan::test {

/// Seeded choices, and the graph and input data that a case builds from them.
class Draw {
 public:
  explicit Draw(unsigned seed) : random_(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution<int64_t>(low, high)(random_); }
  bool coin() { return between(0, 1) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// A size at or next to a multiple of some vector or tile size.
  int64_t near_tile_edge();
  Shape shape(int64_t rank, int64_t largest);
  Axes permutation(size_t rank);

  /// Floats in [-1, 1] times `spread`, or integers over their whole 8-bit range.
  Tensor data(const Shape& shape, DType dtype = DType::float32, double spread = 1);
  ir::Value input(const Tensor& data, const Axes& open_axes = {});
  ir::Value input(const Shape& shape, DType dtype = DType::float32) { return input(data(shape, dtype)); }
  /// [N, C, H, W] with only the channels fixed in the graph.
  ir::Value image(const Shape& shape) { return input(data(shape), {0, 2, 3}); }
  ir::Value weight(const Shape& shape, DType dtype = DType::float32, double spread = 1) {
    return graph.constant(data(shape, dtype, spread));
  }

  ir::Graph graph;
  std::vector<Tensor> inputs;

 private:
  std::mt19937 random_;
};

}  // namespace sampan::test
