#include "devices/cpu/operators/pipeline.h"

#include <algorithm>

#include "base/elements.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/select.h"

namespace sampan::cpu {
namespace {

/// A term may convert two operands and its result.
constexpr size_t most_pipeline_slots = Formula::max_operands + 4 * Formula::max_terms;
/// Half of a level-1 cache or more, and room for one vector of bytes in each slot.
constexpr int64_t pipeline_buffer_bytes = 24 << 10;
constexpr int64_t chunk_unit = 32;
static_assert(most_pipeline_slots * sizeof(double) * chunk_unit <= pipeline_buffer_bytes);
constexpr int64_t longest_chunk = 1024;

bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

int64_t bytes_of(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

}  // namespace

DType computed_as(DType dtype) {
  if (is_half(dtype)) return DType::float32;
  return dtype == DType::boolean || dtype == DType::int16 ? DType::int32 : dtype;
}

Pass vector_pass(const Kernels& kernels, const ir::Op& op, DType dtype) {
  if (const auto* unary = op.as<ir::Unary>()) {
    if (dtype == DType::float32 && has_kernel(unary->function)) {
      return [kernel = kernels.unary, activation = to_activation(*unary)](const Elements& e) {
        return kernel(activation, {1, e.count, static_cast<const float*>(e.in[0]), 0, static_cast<float*>(e.out), 0});
      };
    }
    const Loop loop = kernels.unary_loop(unary->function, dtype);
    if (loop == nullptr) return {};
    return [loop, a = unary->a, b = unary->b](const Elements& e) { return loop({{e.in[0]}, e.out, e.count, a, b}); };
  }
  const ir::BinaryFunction function = op.as<ir::Binary>()->function;
  if (!is_float(dtype) || is_half(dtype) || !has_kernel(function)) return kernels.binary_loop(function, dtype);
  return [kernel = kernels.binary, function, dtype](const Elements& e) {
    return kernel(function, dtype, {e.in[0], 0, 1}, {e.in[1], 0, 1}, {1, e.count, e.out, 0});
  };
}

Pipeline::Pipeline(const Kernels& kernels, const ir::Node& node) : kernels_(kernels), node_(node) {
  std::vector<size_t> results;
  for (const ir::Value operand : node.operands()) results.push_back(add_slot(operand.dtype()));
  for (const Formula::Term& term : Formula::of(node).terms) {
    std::vector<size_t> inputs;
    for (const size_t index : term.operands) inputs.push_back(results[index]);
    results.push_back(add_term(term, std::move(inputs)));
    name_ += text(name_.empty() ? "" : "+", term.op.as<ir::Cast>() != nullptr ? "convert" : term.op.name());
  }
  result_ = results.back();
  if (std::ranges::any_of(stages_, [](const Stage& stage) { return !stage.pass; })) name_.insert(0, "scalar ");
}

size_t Pipeline::add_slot(DType dtype) {
  slots_.push_back({dtype, slot_bytes_});
  slot_bytes_ += bytes_of(dtype);
  return slots_.size() - 1;
}

size_t Pipeline::add_stage(Pass pass, std::optional<ir::Op> op, std::vector<size_t> inputs, DType result,
                           double cycles) {
  cycles_ += pass ? cycles : costs::per_converted_scalar;
  return stages_.emplace_back(Stage{std::move(pass), std::move(op), std::move(inputs), add_slot(result)}).output;
}

size_t Pipeline::add_cast(size_t slot, DType to) {
  const DType from = slots_[slot].dtype;
  if (from == to) return slot;
  if (from != computed_as(from) && to != computed_as(from) && kernels_.cast_loop(from, to) == nullptr)
    return add_cast(add_cast(slot, computed_as(from)), to);
  if (is_half(to) && from != DType::float32) return add_cast(add_cast(slot, DType::float32), to);
  const auto between_reals = [kernel = kernels_.convert, from, to](const Elements& e) {
    kernel(from, to, {e.in[0], 0, 1}, {1, e.count, e.out, 0});
    return true;
  };
  return add_stage(is_half(from) || is_half(to) ? Pass(between_reals) : kernels_.cast_loop(from, to), std::nullopt,
                   {slot}, to, costs::per_streamed);
}

size_t Pipeline::add_term(const Formula::Term& term, std::vector<size_t> inputs) {
  if (term.op.as<ir::Cast>() != nullptr) return add_cast(inputs[0], term.dtype);
  if (term.op.as<ir::Select>() != nullptr)
    return add_stage(kernels_.select_loop(bytes_of(term.dtype)), term.op, inputs, term.dtype, costs::per_streamed);
  const DType own = slots_[inputs[0]].dtype;
  const auto* unary = term.op.as<ir::Unary>();
  const bool flips_truth =
      unary != nullptr && unary->function == ir::UnaryFunction::bitwise_not && own == DType::boolean;
  const ir::Op op = flips_truth ? ir::Unary{ir::UnaryFunction::logical_not} : term.op;
  const double cycles = unary != nullptr ? costs::per_computed : costs::per_streamed;
  const Pass wide = vector_pass(kernels_, op, computed_as(own));
  if (const Pass direct = vector_pass(kernels_, op, own); direct || !wide)
    return add_stage(direct, op, std::move(inputs), term.dtype, cycles);
  for (size_t& input : inputs) input = add_cast(input, computed_as(own));
  const ir::Type type(computed_as(own), {});
  const DType result = op.infer(ir::Types(std::vector(inputs.size(), &type)))[0].dtype;
  return add_cast(add_stage(wide, op, std::move(inputs), result, cycles), term.dtype);
}

void Pipeline::run_scalar(const Stage& stage, const Elements& elements) const {
  constexpr int64_t part_length = 128;
  const DType from = slots_[stage.inputs[0]].dtype;
  const DType to = slots_[stage.output].dtype;
  with_number_type(from, [&]<class Number>(Number) {
    std::array<std::array<Number, part_length>, 2> numbers;
    for (int64_t done = 0; done < elements.count; done += part_length) {
      const auto part = [&](size_t i) {
        return std::span(numbers[i]).first(std::min(part_length, elements.count - done));
      };
      for (size_t i = 0; i < stage.inputs.size(); ++i)
        load(from, static_cast<const std::byte*>(elements.in[i]) + done * bytes_of(from), 1, part(i));
      if (stage.inputs.size() == 2) {
        ir::blaming(node_, [&] { stage.op->as<ir::Binary>()->transform(part(0), part(1)); });
      } else if (stage.op) {
        stage.op->as<ir::Unary>()->transform(part(0), from);
      }
      store<Number>(part(0), to, static_cast<std::byte*>(elements.out) + done * bytes_of(to));
    }
  });
}

bool Pipeline::runs_directly(const Matrix* in, Plane out) const {
  const DType dtype = slots_[0].dtype;
  if (stages_.size() != 1 || (out.rows > 1 && out.columns < kernels_.lanes / 2)) return false;
  if (const auto* unary = node_.op().as<ir::Unary>()) {
    return dtype == DType::float32 && in[0].column_step == 1 &&
           kernels_.unary(to_activation(*unary), {out.rows, out.columns, static_cast<const float*>(in[0].data),
                                                  in[0].row_step, static_cast<float*>(out.data), out.row_step});
  }
  const auto* binary = node_.op().as<ir::Binary>();
  return binary != nullptr && (dtype == DType::float32 || dtype == DType::float64) &&
         ((in[0].column_step | in[1].column_step) & ~1) == 0 &&
         kernels_.binary(binary->function, dtype, in[0], in[1], out);
}

void Pipeline::run(const Matrix* in, Plane out) const {
  if (runs_directly(in, out)) return;
  alignas(64) std::array<std::byte, pipeline_buffer_bytes> buffer;
  const int64_t chunk = std::min(longest_chunk, pipeline_buffer_bytes / slot_bytes_ / chunk_unit * chunk_unit);
  const auto array_of = [&](size_t slot) { return buffer.data() + slots_[slot].offset * chunk; };
  std::array<const void*, most_pipeline_slots> at;
  // What each operand's array holds, so that a broadcast one is spread out only once.
  std::array<std::pair<const void*, int64_t>, Formula::max_operands> gathered{};

  // A chunk is a part of a long row, or several short ones.
  const int64_t chunk_rows = std::max<int64_t>(chunk / out.columns, 1);
  for (int64_t row = 0; row < out.rows; row += chunk_rows) {
    for (int64_t column = 0; column < out.columns; column += chunk) {
      const int64_t rows = std::min(chunk_rows, out.rows - row);
      const int64_t columns = std::min(chunk, out.columns - column);
      for (size_t i = 0; i < node_.operands().size(); ++i) {
        const auto [data, row_step, column_step] = in[i];
        const int64_t size = bytes_of(slots_[i].dtype);
        at[i] = static_cast<const std::byte*>(data) + (row * row_step + column * column_step) * size;
        if ((column_step == 1 || columns == 1) && (rows == 1 || row_step == columns)) continue;
        if (gathered[i].first != at[i] || gathered[i].second < rows * columns) {
          kernels_.copy(size, {at[i], row_step, column_step}, {rows, columns, array_of(i), columns});
          gathered[i] = {at[i], rows * columns};
        }
        at[i] = array_of(i);
      }
      const int64_t size = bytes_of(slots_[result_].dtype);
      std::byte* const target = static_cast<std::byte*>(out.data) + (row * out.row_step + column) * size;
      const bool is_dense = rows == 1 || out.row_step == columns;
      for (const Stage& stage : stages_) {
        Elements elements{{}, stage.output == result_ && is_dense ? target : array_of(stage.output), rows * columns};
        std::ranges::transform(stage.inputs, elements.in, [&](size_t slot) { return at[slot]; });
        if (!stage.pass || !stage.pass(elements)) run_scalar(stage, elements);
        at[stage.output] = elements.out;
      }
      if (at[result_] != target) kernels_.copy(size, {at[result_], columns, 1}, {rows, columns, target, out.row_step});
    }
  }
}

}  // namespace sampan::cpu
