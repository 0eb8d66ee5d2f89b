#include "runtime/host_ops.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/elements.h"
#include "devices/profiling.h"
#include "devices/reference/reference_device.h"
#include "graph/specializer.h"
#include "ops/array.h"
#include "ops/control_flow.h"
#include "ops/slice.h"

namespace sampan {
namespace {

using Operands = std::span<SharedTensor>;

/// A number for each axis, which unlike a Shape needs no allocation.
struct PerAxis {
  explicit PerAxis(size_t rank = 0) : rank(rank) {}
  bool operator==(const PerAxis&) const = default;
  size_t size() const { return rank; }
  int64_t& operator[](size_t axis) { return numbers[axis]; }
  int64_t operator[](size_t axis) const { return numbers[axis]; }
  std::span<const int64_t> span() const { return {numbers.data(), rank}; }

  size_t rank;
  std::array<int64_t, max_rank> numbers{};
};

struct TensorView : Strided<TensorView, PerAxis> {
  explicit TensorView(Tensor& tensor)
      : Strided{0, PerAxis(tensor.rank()), PerAxis(tensor.rank())}, data(tensor.bytes()) {
    int64_t stride = 1;
    for (size_t axis = rank(); axis-- > 0; stride *= shape[axis]) {
      shape[axis] = tensor.shape()[axis];
      strides[axis] = stride;
    }
  }

  std::byte* data;
};

/// The part of operand 0 that operands 1 to 3 select.
TensorView sliced(const ir::Slice& slice, Operands operands) {
  TensorView view(*operands[0]);
  std::array<PerAxis, 3> lists;
  for (size_t i = 0; i < lists.size(); ++i) {
    require(operands[i + 1]->size() == std::ssize(slice.axes), "axes ", slice.axes, " need as many bounds and steps");
    load(*operands[i + 1], 0, 1, std::span(lists[i].numbers).first(slice.axes.size()));
  }
  for (size_t i = 0; i < slice.axes.size(); ++i) {
    const int axis = normalize_axis(slice.axes[i], view.rank());
    const ir::Slice::Cut cut = ir::Slice::cut(view.shape[axis], lists[0][i], lists[1][i], lists[2][i]);
    view = view.sliced(axis, cut.start.number(), cut.count.number(), cut.step.number());
  }
  return view;
}

/// The views have one shape.
void copy(const TensorView& from, const TensorView& to, DType dtype) {
  if (element_count(to.shape.span()) == 0) return;
  int64_t run = 1;
  size_t outer = to.rank();
  while (outer > 0 && (to.shape[outer - 1] == 1 || (from.strides[outer - 1] == run && to.strides[outer - 1] == run)))
    run *= to.shape[--outer];
  PerAxis index;
  const std::span position = std::span(index.numbers).first(outer);
  const auto at = [&](const TensorView& view) {
    return view.data + std::inner_product(position.begin(), position.end(), view.strides.numbers.begin(), view.offset) *
                           static_cast<int64_t>(size_of(dtype));
  };
  do {
    copy_bytes(at(from), run * size_of(dtype), at(to));
  } while (next_index(position, to.shape.span().first(outer)));
}

SharedTensor run(const ir::Slice& op, Operands operands, TensorPool& pool) {
  const TensorView part = sliced(op, operands);
  SharedTensor result = pool.acquire(operands[0]->dtype(), part.shape.span());
  copy(part, TensorView(*result), result->dtype());
  return result;
}

SharedTensor run(const ir::ReplaceSlice& op, Operands operands, TensorPool& pool) {
  pool.make_exclusive(operands[0]);
  const TensorView part = sliced(op.slice, operands);
  const TensorView value(*operands[4]);
  for (size_t axis = 0; axis < value.rank(); ++axis) {
    require(value.shape[axis] == 1 || value.shape[axis] == part.shape[part.rank() - value.rank() + axis],
            "a value of shape ", value.shape.span(), " does not fill a slice of shape ", part.shape.span());
  }
  copy(value.broadcast_to(part.shape), part, operands[0]->dtype());
  return std::move(operands[0]);
}

SharedTensor run(const ir::ArrayWrite& /*op*/, Operands operands, TensorPool& pool) {
  pool.make_exclusive(operands[0]);
  ir::ArrayWrite::write(*operands[0], ir::only_integer(*operands[1]), *operands[2]);
  return std::move(operands[0]);
}

SharedTensor run(const ir::ArrayRead& op, Operands operands, TensorPool& pool) {
  const ir::ArrayView::Item item = ir::ArrayView(*operands[0]).at(ir::only_integer(*operands[1]), op.item);
  SharedTensor result = pool.acquire(item.dtype, item.shape);
  std::ranges::copy(item.bytes, result->bytes());
  return result;
}

SharedTensor run(const ir::ArrayLength& /*op*/, Operands operands, TensorPool& pool) {
  SharedTensor result = pool.acquire(DType::int64, {});
  result->values<int64_t>()[0] = ir::ArrayView(*operands[0]).length();
  return result;
}

SharedTensor run(const ir::Guard& op, Operands operands, TensorPool& /*pool*/) {
  require(ir::holds(*operands[0]), op.message);
  return std::move(operands[1]);
}

using Kernel = SharedTensor (*)(const ir::Op&, Operands, TensorPool&);

template <class T, class... Others>
Kernel kernel_among(const ir::Op& op) {
  if (op.as<T>() != nullptr) {
    return [](const ir::Op& any, Operands operands, TensorPool& pool) { return run(*any.as<T>(), operands, pool); };
  }
  if constexpr (sizeof...(Others) > 0) return kernel_among<Others...>(op);
  return nullptr;
}

Kernel find_kernel(const ir::Op& op) {
  return kernel_among<ir::Slice, ir::ReplaceSlice, ir::ArrayWrite, ir::ArrayRead, ir::ArrayLength, ir::Guard>(op);
}

bool overlap(const Tensor& a, const Tensor& b) {
  return std::less()(a.bytes(), b.bytes() + b.byte_size()) && std::less()(b.bytes(), a.bytes() + a.byte_size());
}

void run_reference(const ir::Node& node, Operands operands, std::span<SharedTensor> results, TensorPool& pool,
                   const RunOptions& options) {
  std::vector<Tensor> seen;
  for (const SharedTensor& operand : operands) seen.push_back(*operand);
  const std::vector<Tensor> computed = run_on_reference(node, seen, options);
  for (size_t i = 0; i < computed.size(); ++i) {
    // An op may hand an operand through, or give one tensor twice.
    const bool is_shared = std::ranges::any_of(seen, [&](const Tensor& other) { return overlap(computed[i], other); });
    results[i] = pool.adopt(seen.emplace_back(is_shared ? computed[i].clone() : computed[i]));
  }
}

}  // namespace

std::unordered_set<const ir::Node*> host_nodes(const ir::Graph& graph, bool is_repeated) {
  std::unordered_set<const ir::Node*> nodes;
  std::unordered_set<const ir::Node*> from_data;
  for (const ir::Node& node : graph.nodes()) {
    const ir::Op& op = node.op();
    bool has_data_bounds = false;
    if (op.as<ir::Input>() != nullptr && !node.result().type().elements) from_data.insert(&node);
    for (size_t i = 0; i < node.operands().size(); ++i) {
      if (op.use(i) == ir::Use::shape || !from_data.contains(&node.operand(i).node())) continue;
      from_data.insert(&node);
      has_data_bounds = has_data_bounds || (op.use(i) == ir::Use::sizes && op.as<ir::Slice>() != nullptr);
    }
    if (op.has_dynamic_results() || (is_repeated && (has_data_bounds || op.as<ir::ReplaceSlice>() != nullptr))) {
      nodes.insert(&node);
    }
  }
  return nodes;
}

bool has_host_kernel(const ir::Op& op) {
  const bool only_copies = op.as<ir::ArrayJoin>() != nullptr || op.as<ir::ArraySlice>() != nullptr;
  return only_copies || !ir::regions(op).empty() || find_kernel(op) != nullptr;
}

void run_on_host(const ir::Node& node, Operands operands, std::span<SharedTensor> results, TensorPool& pool,
                 const RunOptions& options) {
  const Kernel kernel = find_kernel(node.op());
  if (kernel == nullptr) return run_reference(node, operands, results, pool, options);
  const std::optional<Stopwatch> watch = options.profile != nullptr ? std::optional(Stopwatch()) : std::nullopt;
  results[0] = ir::blaming(node, [&] { return kernel(node.op(), operands, pool); });
  if (watch) options.profile->push_back(profile_entry(node, text("host ", node.op().name()), watch->seconds()));
}

}  // namespace sampan
