#include "devices/cpu/schedule/binder.h"

#include "ops/concat.h"

namespace sampan::cpu {
namespace {

/// More than any machine has, and little enough to add up for all threads.
constexpr int64_t most_scratch_bytes = int64_t{1} << 48;
/// Keeps the stack small. A concat that lies deeper inside others is copied.
constexpr int most_nested_joins = 256;

}  // namespace

Binder::Binder(const Kernels& kernels, const ir::Specializer& specializer, const ir::Specializer::Facts& facts,
               std::span<const Instruction* const> joins)
    : kernels_(kernels), specializer_(specializer), facts_(facts), joins_(joins), views_(specializer.values().size()) {
  work_.tasks.reserve(specializer.instructions().size() + 8);
}

View Binder::add_buffer(Buffer buffer, DType dtype, Shape shape, const Axes& order) {
  View view{work_.buffers.size(), 0, dtype, std::move(shape), {}};
  buffer.bytes = element_count(view.shape) * view.element_size();
  view.strides = dense_strides(view.shape, order);
  if (buffer.kind == Buffer::Kind::scratch && order == channels_last()) {
    buffer.rows = view.shape[2];
    buffer.row_bytes = view.strides[2] * view.element_size();
  }
  work_.buffers.push_back(buffer);
  return view;
}

View Binder::temporary(DType dtype, Shape shape, const Axes& order) {
  return add_buffer({}, dtype, std::move(shape), order);
}

View Binder::view_of(size_t slot) {
  std::optional<View>& view = views_[slot];
  if (view) return *view;
  // No task makes it, so it is an input, a constant or a result of binding.
  const ir::Value value = specializer_.values()[slot];
  Buffer buffer{Buffer::Kind::input, slot};
  if (value.producer<ir::Input>() == nullptr) {
    buffer = {Buffer::Kind::fixed, work_.fixed.size()};
    work_.fixed.push_back(value.is_constant() ? value.tensor() : facts_.tensor(slot));
  }
  const ir::Type& type = facts_.type(slot);
  return view.emplace(add_buffer(buffer, type.dtype, to_shape(type.shape), row_major(type.rank())));
}

View Binder::dense_result(const Axes& order, size_t i) {
  const Buffer buffer{.owner = instruction_->results[i]};
  return views_[buffer.owner].emplace(add_buffer(buffer, result_type(i).dtype, to_shape(result_type(i).shape), order));
}

bool Binder::is_disposable(const View& view, size_t i) const {
  const ir::Value value = node().operand(i);
  return work_.buffers[view.buffer].owner == instruction_->operands[i] && value.readers().size() == 1 &&
         !value.is_output();
}

View Binder::place(size_t slot, const Axes& order, int nesting) {
  const ir::Type& type = facts_.type(slot);
  if (const Instruction* join = joins_[slot]; join != nullptr && nesting < most_nested_joins) {
    const std::optional<View>& placed = views_[join->results[0]];
    const View joined = placed ? *placed : place(join->results[0], order, nesting + 1);
    if (joined.strides[order.back()] == 1) {
      const int axis = join->node->op().as<ir::Concat>()->axis;
      int64_t start = 0;
      for (size_t i = 0; join->operands[i] != slot; ++i) start += facts_.type(join->operands[i]).shape[axis].number();
      return views_[slot].emplace(joined.part(axis, {start, start + type.shape[axis].number()}));
    }
  }
  return views_[slot].emplace(temporary(type.dtype, to_shape(type.shape), order));
}

Access Binder::by_image(const View& view, std::optional<RowMap> rows) const {
  const Buffer& buffer = work_.buffers[view.buffer];
  const int64_t size = view.element_size();
  const int64_t last_in_row =
      view.offset + (view.shape[3] - 1) * view.strides[3] + (view.shape[1] - 1) * view.strides[1];
  const bool follows_rows = view.shape[2] == buffer.rows && view.strides[2] * size == buffer.row_bytes &&
                            view.strides[0] * size == buffer.rows * buffer.row_bytes && view.strides[3] >= 0 &&
                            view.strides[1] >= 0 && last_in_row * size < buffer.row_bytes;
  return {view.buffer, view.offset * size, view.strides[0] * size, follows_rows ? rows : std::nullopt};
}

void Binder::add(Task task) {
  if (task.scratch_bytes > most_scratch_bytes)
    fail<DeviceError>("out of memory: ", node().label(), " needs ", task.scratch_bytes, " bytes of scratch memory");
  task.node = node_;
  work_.tasks.push_back(std::move(task));
}

bool Binder::claim_as_output(const View& view, size_t index) {
  Buffer& buffer = work_.buffers[view.buffer];
  if (buffer.kind != Buffer::Kind::scratch || view.count() * view.element_size() != buffer.bytes ||
      !view.is_dense(row_major(view.rank())))
    return false;
  buffer.kind = Buffer::Kind::output;
  buffer.index = index;
  return true;
}

View Binder::output(const View& like, size_t index) {
  return add_buffer({Buffer::Kind::output, index}, like.dtype, like.shape, row_major(like.rank()));
}

}  // namespace sampan::cpu
