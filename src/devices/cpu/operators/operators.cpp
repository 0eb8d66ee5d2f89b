#include "devices/cpu/operators/operators.h"

#include <algorithm>

#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

const OperatorKind* find_kind(const ir::Node& node) {
  static const std::vector<OperatorKind> kinds = [] {
    std::vector<OperatorKind> all;
    for (const auto family : {attention_operators, bfloat16_operators, convolution_operators, conv_transposed_operators,
                              elementwise_operators, plain_elementwise_operators, gathering_operators,
                              integer_elementwise_operators, matmul_operators, movement_operators, padding_operators,
                              pixel_operators, ranking_operators, reduction_operators, resampling_operators,
                              recurrence_operators, sampling_operators, softmax_peak_operators}) {
      std::ranges::copy(family(), std::back_inserter(all));
    }
    return all;
  }();
  const auto found = std::ranges::find_if(kinds, [&](const OperatorKind& kind) { return kind.accepts(node); });
  return found != kinds.end() ? &*found : nullptr;
}

std::vector<Tensor> tensors_at(const std::vector<View>& views, const Place* places) {
  std::vector<Tensor> tensors;
  tensors.reserve(views.size());
  for (const View& view : views) tensors.push_back(Tensor::borrow(view.dtype, view.shape, places++->data));
  return tensors;
}

}  // namespace

bool has_operator(const ir::Node& node) { return find_kind(node) != nullptr; }

Operator make_operator(const ir::Node& node, const Target& target) {
  const OperatorKind* kind = find_kind(node);
  return kind != nullptr ? kind->make(node, target) : nullptr;
}

bool is_too_long_to_tabulate(const Binder& binder) {
  constexpr int64_t most_positions = 1 << 22;
  return std::ranges::any_of(binder.result_type().shape,
                             [](const ir::Size& size) { return size.number() > most_positions; });
}

void bind_reference(Binder& binder) {
  const ir::Node& node = binder.node();
  Task task{.kernel = "reference"};
  std::vector<View> operands;
  std::vector<View> results;
  for (size_t i = 0; i < node.operands().size(); ++i) {
    const View view = binder.operand(i);
    const bool is_read = view.count() > 0 && node.op().use(i) != ir::Use::shape;
    task.reads.push_back(Binder::whole(operands.emplace_back(is_read ? dense(binder, view) : view)));
  }
  for (size_t i = 0; i < node.result_count(); ++i) {
    task.writes.push_back(
        Binder::whole(results.emplace_back(binder.dense_result(row_major(node.result(i).rank()), i))));
  }
  task.run = [&node, operands = std::move(operands), results = std::move(results)](const Part& part) {
    std::vector<Tensor> outputs = tensors_at(results, part.writes);
    ir::blaming(node, [&] { node.op().reference(tensors_at(operands, part.reads), outputs); });
  };
  binder.add(std::move(task));
}

}  // namespace sampan::cpu
