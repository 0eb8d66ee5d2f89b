#include "support/random_graph.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/elements.h"
#include "ops/concat.h"
#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/gather.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/select.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

constexpr int64_t most_elements = 20000;
constexpr double largest_magnitude = 200;

/// Each step adds a few nodes and evaluates them at once, so the next one knows its shapes. A step whose operands do
/// not fit is undone. Every function is continuous in its computed operands, so rounding errors stay small.
class Grower {
 public:
  explicit Grower(Draw& draw) : d_(draw), is_poisoned_(draw.between(0, 4) == 0) {}

  void grow(RandomGraph& result) {
    Shape shape(d_.one_of({1, 2, 3, 3, 4, 4, 4, 4, 5}));
    for (int64_t& size : shape) size = any_size();
    if (shape.size() == 4) shape[0] = std::min<int64_t>(shape[0], 2);
    while (element_count(shape) > most_elements / 4) *std::ranges::max_element(shape) /= 2;
    for (int64_t count = d_.between(1, 2); count > 0; --count) add_input(shape);
    for (int64_t steps = d_.between(2, 16); steps > 0; --steps) try_step();
    for (const Value value : values_) {
      if (!value.readers().empty() && d_.between(0, 7) > 0) continue;
      d_.graph.add_output(text("y", result.outputs.size()), value);
      result.outputs.push_back(known_.at(value));
    }
    result.largest = largest_;
    d_.graph.remove_unused();
  }

 private:
  int64_t any_size() { return d_.between(0, 39) == 0 ? 0 : d_.one_of({1, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 24, 33}); }
  const Shape& shape_of(Value x) const { return known_.at(x).shape(); }
  int any_axis(Value x) { return static_cast<int>(d_.between(0, std::ssize(shape_of(x)) - 1)); }
  Value any_value() { return values_[d_.between(0, std::ssize(values_) - 1)]; }

  void add_input(const Shape& shape) {
    Tensor data = d_.data(shape);
    for (int i = 0; i < 3 && is_poisoned_ && data.size() > 0; ++i)
      data.values<float>()[d_.between(0, data.size() - 1)] = d_.one_of({NAN, INFINITY, -INFINITY});
    Axes open;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (d_.between(0, 3) == 0) open.push_back(axis);
    }
    known_[values_.emplace_back(d_.input(data, open))] = data;
  }

  void try_step() {
    const size_t before = d_.graph.nodes().size();
    const auto added = [&] { return d_.graph.nodes() | std::views::drop(before); };
    try {
      const Value y = any_step(d_.between(0, 2) > 0 ? values_.back() : any_value());
      for (const Node& node : added()) evaluate(node);
      if (!y.is_constant()) values_.push_back(y);
    } catch (const OperandError&) {
      for (const Node& node : added()) known_.erase(node.result());
      d_.graph.truncate(before);
    }
  }

  void evaluate(const Node& node) {
    std::vector<Tensor> operands;
    for (const Value operand : node.operands()) operands.push_back(known_.at(operand));
    const Tensor y = node.is_leaf() ? node.result().tensor() : node.op().evaluate(operands)[0];
    require(y.size() <= most_elements, "too large");
    double largest = largest_;
    for (const double x : elements<double>(y)) {
      if (is_float(y.dtype()) && std::isfinite(x)) largest = std::max(largest, std::abs(x));
    }
    require(largest <= largest_magnitude, "too large");
    largest_ = largest;
    known_[node.result()] = y;
  }

  Value any_step(Value x) {
    require(x.rank() > 0, "a scalar ends its branch");
    switch (d_.between(0, x.rank() == 4 ? 13 : 9)) {
      case 0: return any_function(x);
      case 1:
      case 2: return with_constant(x);
      case 3: return with_other(x);
      case 4:
      case 5: return any_view(x);
      case 6: return any_movement(x);
      case 7: return any_reduction(x);
      case 8:
      case 9: return x.rank() == 3 && d_.between(0, 3) == 0 ? any_conv(x) : any_product(x);
      case 10: return any_resampling(x);
      default: return any_conv(x);
    }
  }

  Value any_function(Value x) {
    using F = UnaryFunction;
    switch (d_.between(0, 5)) {
      case 0: return x * sigmoid(x);
      case 1: return x * clip(x + 3, 0, 6) / 6;
      case 2: return x * 0.5 * (unary(F::erf, x / std::sqrt(2.0)) + 1);
      default:
        return unary(d_.one_of({F::relu, F::relu, F::clip, F::hard_swish, F::hard_sigmoid, F::gelu, F::gelu_tanh,
                                F::silu, F::sigmoid, F::tanh, F::leaky_relu, F::abs, F::negative, F::elu}),
                     x, 0.25, 0.75);
    }
  }

  /// A constant that is a scalar, varies along one axis, or along several; it may raise the rank.
  Value with_constant(Value x) {
    Shape shape = shape_of(x);
    const int kept = d_.coin() ? std::min<int>(1, std::ssize(shape) - 1) : any_axis(x);
    const int64_t kind = d_.between(0, 4);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (kind == 0 || (kind == 1 ? d_.coin() : axis != kept)) shape[axis] = 1;
    }
    if (d_.between(0, 19) == 0) shape.insert(shape.begin(), 1);
    while (!shape.empty() && shape[0] == 1 && d_.coin()) shape.erase(shape.begin());
    const Value c = d_.between(0, 7) == 0 ? scalar_like(x, d_.one_of({0.0, 1.0, -1.0})) : d_.weight(shape);
    switch (d_.between(0, 5)) {
      case 0: return x * c + d_.weight(shape);
      case 1: return c * x;
      case 2: return x / (c + 2);
      case 3: return d_.coin() ? c - x : x - c;
      default: return x + c;
    }
  }

  Value with_other(Value x) {
    using F = BinaryFunction;
    Value other = any_value();
    for (int tries = 0; tries < 4 && shape_of(other) != shape_of(x); ++tries) other = any_value();
    require(std::max<int64_t>(element_count(shape_of(x)), 1) * element_count(shape_of(other)) < 100 * most_elements ||
                shape_of(other) == shape_of(x),
            "too large");
    if (d_.between(0, 7) == 0) return select(less(d_.weight(shape_of(x)), scalar_like(x, 0)), x, other);
    return binary(d_.one_of({F::add, F::add, F::add, F::subtract, F::multiply, F::maximum, F::minimum}), x, other);
  }

  Value any_view(Value x) {
    Shape shape = shape_of(x);
    const int axis = any_axis(x);
    switch (d_.between(0, 6)) {
      case 0: return transpose(x, d_.permutation(x.rank()));
      case 1: return swap_axes(x, -1, -2);
      case 2: return slice(x, axis, d_.between(-3, 2), d_.coin() ? Slice::beyond : d_.between(-2, 9), d_.between(1, 2));
      case 3: return slice(x, axis, -1, -Slice::beyond, -d_.between(1, 2));
      case 4: return unsqueeze(x, axis);
      default:
        // Copies the sizes before the axis, and merges or splits the rest.
        shape.assign(axis, 0);
        if (d_.coin()) shape.push_back(d_.one_of({1, 2, 3, 4}));
        shape.push_back(-1);
        return reshape(x, shape, Zero::copies_size);
    }
  }

  Value any_movement(Value x) {
    Shape shape = shape_of(x);
    const int axis = any_axis(x);
    const auto along_axis = [&](int64_t size) {
      Shape sizes(x.rank(), 0);
      sizes[axis] = size;
      return integers(d_.graph, sizes);
    };
    switch (d_.between(0, 4)) {
      case 0: return concat({x, any_value()}, axis);
      case 1: return concat({relu(x), x, x * 0.5}, axis);
      case 2: return gather(x, integers(d_.graph, {d_.between(-2, 2), 0, -1}), axis);
      case 3:
        return pad(x, along_axis(d_.between(-1, 2)), along_axis(d_.between(0, 2)),
                   d_.one_of({Border::constant, Border::constant, Border::reflect, Border::edge, Border::wrap}));
      default: std::ranges::replace(shape, 1, 3); return expand(x, integers(d_.graph, shape));
    }
  }

  Value any_reduction(Value x) {
    const int last = static_cast<int>(x.rank()) - 1;
    const Shape row{shape_of(x).back()};
    switch (d_.between(0, 5)) {
      case 0: return softmax(x, any_axis(x));
      case 1: return layer_norm(x, d_.weight(row), d_.weight(row), -1, 0.25);
      case 2: {
        const Value centred = x - mean(x, {last});
        return centred / sqrt(mean(centred * centred, {last}) + 0.25);
      }
      default:
        return reduce(d_.one_of({Reduction::sum, Reduction::mean, Reduction::mean, Reduction::max, Reduction::min}), x,
                      d_.coin() ? Axes{any_axis(x)} : axis_range(std::min(2, last), x.rank()),
                      d_.one_of({ReducedAxes::kept, ReducedAxes::dropped}));
    }
  }

  Value any_product(Value x) {
    const int64_t depth = shape_of(x).back();
    const double scale = 1 / std::sqrt(static_cast<double>(depth + 1));
    if (d_.between(0, 2) == 0) {
      require(element_count(shape_of(x)) < most_elements / 8, "too large");
      return matmul(x, d_.coin() ? x : any_value(),
                    {.transpose_x = d_.between(0, 3) == 0, .transpose_y = d_.coin(), .alpha = scale});
    }
    require(depth < 1000, "too large");
    const bool transpose = d_.coin();
    Shape shape{depth, any_size()};
    if (transpose) std::swap(shape[0], shape[1]);
    return matmul(x, d_.weight(shape, DType::float32, 2 * scale), {.transpose_y = transpose});
  }

  Window any_window(size_t axes) {
    Window window;
    const bool is_plain = d_.coin();
    for (size_t a = 0; a < axes; ++a) {
      window.axes.push_back(is_plain ? WindowAxis{}
                                     : WindowAxis{d_.one_of({1, 1, 2, 3}), d_.one_of({1, 1, 1, 2}),
                                                  d_.one_of({0, 1, 1, 2, 6}), d_.between(0, 2)});
    }
    return window;
  }

  Value any_conv(Value x) {
    const int64_t inputs = shape_of(x)[1];
    require(inputs > 0 && inputs < 100, "no channels, or too many");
    const int64_t groups = d_.one_of({int64_t{1}, int64_t{1}, inputs, 2 - inputs % 2});
    const int64_t outputs = groups == inputs ? d_.one_of({1, 1, 2}) : std::max<int64_t>(any_size(), 1);
    Shape kernel = d_.coin() ? Shape(x.rank() - 2, d_.one_of({1, 1, 3})) : d_.shape(std::ssize(x.shape()) - 2, 4);
    const double spread =
        1 / std::sqrt(static_cast<double>(element_count(kernel) * inputs) / static_cast<double>(groups));
    const bool is_transposed = d_.between(0, 4) == 0;
    const Window window = any_window(kernel.size());
    const Op op = is_transposed ? Op(ConvTranspose{window, groups, Shape(kernel.size(), 0)}) : Op(Conv{window, groups});
    kernel.insert(kernel.begin(),
                  {is_transposed ? inputs : groups * outputs, is_transposed ? outputs : inputs / groups});
    std::vector operands{x, d_.weight(kernel, DType::float32, 2 * spread)};
    if (d_.coin()) operands.push_back(d_.weight({groups * outputs}));
    return emit(op, std::move(operands));
  }

  Value any_resampling(Value x) {
    const Pooling pooling = d_.one_of({Pooling::max, Pooling::average, Pooling::padded_average});
    const WindowAxis axis{d_.between(1, 2), 1, d_.between(0, 1), d_.between(0, 1)};
    switch (d_.between(0, 2)) {
      case 0: return emit(Pool{pooling, {d_.between(2, 3), d_.between(2, 3)}, {{axis, axis}}}, {x});
      case 1: return emit(AdaptivePool{d_.one_of({Pooling::max, Pooling::average}), d_.shape(2, 3)}, {x});
      default:
        return emit(Resize{d_.one_of({Interpolation::nearest_below, Interpolation::linear}),
                           d_.one_of({Mapping::from_origin, Mapping::half_pixel, Mapping::align_corners})},
                    {x, integers(d_.graph, d_.shape(2, 20))});
    }
  }

  Draw& d_;
  bool is_poisoned_;
  std::vector<Value> values_;
  ValueMap<Tensor> known_;
  double largest_ = 1;
};

}  // namespace

RandomGraph::RandomGraph(unsigned seed) : draw(seed) { Grower(draw).grow(*this); }

}  // namespace sampan::test
