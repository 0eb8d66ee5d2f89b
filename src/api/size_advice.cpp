#include "api/size_advice.h"

#include <algorithm>

#include "graph/specializer.h"
#include "runtime/host_ops.h"
#include "runtime/partition.h"

namespace sampan {
namespace {

/// Networks that shrink and enlarge a picture need sides that are multiples of their total stride.
constexpr int64_t largest_stride = 256;
/// An open axis that is no longer than this is more likely to hold channels.
constexpr int64_t most_channels = 4;

/// Tries other sizes on the part of a graph whose sizes follow from its inputs.
class SizeTrial {
 public:
  SizeTrial(const Piece& piece, std::vector<Tensor> inputs)
      : graph_(piece.extract()), specializer_(graph_), inputs_(std::move(inputs)) {}

  bool works() const { return works(inputs_); }

  /// Empty unless exactly one input has open sides, and some multiples of them work.
  std::string nearest() const {
    const auto has_sides = [&](ir::Value input) { return !sides_of(input).empty(); };
    if (std::ranges::count_if(graph_.inputs(), has_sides) != 1) return "";
    const auto input = std::ranges::find_if(graph_.inputs(), has_sides);
    const auto index = static_cast<size_t>(input - graph_.inputs().begin());
    const Tensor& given = inputs_[index];
    const Axes sides = sides_of(*input);
    for (int64_t stride = 2; stride <= largest_stride; ++stride) {
      // Multiple 0 is the largest that is no larger, and multiple 1 the smallest that is no smaller.
      const auto multiple = [&](int64_t nth) {
        Shape shape = given.shape();
        for (const int axis : sides)
          shape[axis] =
              stride * std::max<int64_t>(nth == 0 ? shape[axis] / stride : ceil_div(shape[axis], stride) + nth - 1, 1);
        return shape;
      };
      const auto fits = [&](int64_t nth) {
        std::vector<Tensor> tried = inputs_;
        tried[index] = Tensor::borrow(given.dtype(), multiple(nth), given.bytes());  // only its shape is read
        return works(tried);
      };
      // Several in a row, since one may fit by luck.
      if (!std::ranges::all_of(std::array{1, 2, 3, 4}, fits)) continue;
      const std::string smaller = multiple(0) != multiple(1) && fits(0) ? text(multiple(0), " and ") : "";
      return text("; multiples of ", stride, " work, and the nearest ", smaller.empty() ? "is " : "are ", smaller,
                  multiple(1));
    }
    return "";
  }

 private:
  bool works(ir::Tensors inputs) const {
    try {
      specializer_.specialize(inputs);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }

  Axes sides_of(ir::Value input) const {
    Axes sides;
    const Tensor& given = inputs_[std::ranges::find(graph_.inputs(), input) - graph_.inputs().begin()];
    for (int axis = 1; axis < static_cast<int>(input.rank()); ++axis) {
      if (!input.dim(axis).is_number() && given.shape()[axis] > most_channels) sides.push_back(axis);
    }
    return given.size() == 0 || read_at_binding_.contains(&input.node()) ? Axes() : sides;
  }

  ir::Graph graph_;
  ir::Specializer specializer_;
  std::unordered_set<const ir::Node*> read_at_binding_ = ir::needed_at_binding(graph_);
  std::vector<Tensor> inputs_;
};

}  // namespace

std::string size_advice(const ir::Graph& graph, ir::Tensors inputs) {
  const std::vector<Piece> pieces = partition(graph, host_nodes(graph, false));
  if (pieces.empty() || pieces[0].is_host_node) return "";
  std::vector<Tensor> read;
  std::vector<std::string> open;
  for (const ir::Value input : pieces[0].inputs) {
    const Tensor& given = read.emplace_back(inputs[std::ranges::find(graph.inputs(), input) - graph.inputs().begin()]);
    if (!std::ranges::all_of(input.shape(), &ir::Size::is_number))
      open.push_back(text("input ", quote(ir::input_name(input)), " has shape ", given.shape()));
  }
  const SizeTrial trial(pieces[0], std::move(read));
  return open.empty() || trial.works() ? "" : text("; ", join(open, ", "), trial.nearest());
}

}  // namespace sampan
