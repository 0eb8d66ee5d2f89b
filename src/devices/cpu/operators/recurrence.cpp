// Recurrent layers with stored weights. Each direction and each sequence is a piece of work of its own.
#include "ops/recurrence.h"

#include <algorithm>
#include <cmath>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"

namespace sampan::cpu {
namespace {

using ir::Cell;
using ir::UnaryFunction;

bool has_cell_kernel(const ir::Node& node) {
  if (!is_float32<ir::Recurrence>(node) || !node.operand(1).is_constant() || node.operand(1).dim(2) == 0) return false;
  const auto& op = *node.op().as<ir::Recurrence>();
  if (op.limit < HUGE_VAL || op.cell == Cell::gru_reset_first || node.operands().size() > 5) return false;
  if (op.cell == Cell::simple) return has_kernel(op.candidate.function);
  return op.gate.function == UnaryFunction::sigmoid && op.candidate.function == UnaryFunction::tanh &&
         op.output.function == UnaryFunction::tanh;
}

/// The arrays of a task are the node's operands without the weights, and its results; all are dense.
class Layer {
 public:
  Layer(const ir::Node& node, const Kernels& kernels)
      : op_(*node.op().as<ir::Recurrence>()), kernels_(kernels), units_(node.operand(1).dim(2).number()) {
    const Tensor weights = node.operand(1).tensor();
    for (int64_t d = 0; d < op_.directions(); ++d) {
      const Matrix turned{weights.values<float>().data() + d * width() * units_, 1, units_};
      weights_.emplace_back(kernels, turned, DType::float32, units_, width());
    }
    hand_over(node.operand(1), [packed = weights_, shape = weights.shape()] {
      Tensor all(DType::float32, shape);
      std::byte* next = all.bytes();
      for (const PackedMatrix& matrix : packed) {
        const Tensor plain = transposed(matrix.unpack(), {1, 0});
        next = std::copy_n(plain.bytes(), plain.byte_size(), next);
      }
      return all;
    });
  }

  void bind(Binder& binder) const {
    const ir::Node& node = binder.node();
    const View input = binder.operand(0);
    const int64_t steps = input.shape[0];
    const int64_t batch = input.shape[1];
    const double flops = 2 * static_cast<double>(input.count()) * static_cast<double>(units_);
    Task task{.kernel = op_.name(),
              .rows = batch,
              .slices = op_.directions(),
              .granule = weights_[0].panels().tile->rows,
              .prefers_slices = op_.directions() > 1,
              .scratch_bytes = batch * width() * int64_t{sizeof(float)},
              .weight_bytes = weights_[0].bytes() * op_.directions(),
              .flops = flops,
              .cycles = flops / (2 * kernels_.lanes) + static_cast<double>(input.count())};
    for (size_t i = 0; i < node.operands().size(); ++i) {
      if (i != 1) task.reads.push_back(Binder::whole(dense(binder, binder.operand(i))));
    }
    for (size_t i = 0; i < node.result_count(); ++i)
      task.writes.push_back(Binder::whole(binder.dense_result(row_major(3), i)));
    task.run = [this, &node, steps, batch](const Part& part) {
      const Tensor given = Tensor::borrow(node.operand(3).dtype(), {batch}, part.reads[2].data);
      const Shape lengths = ir::blaming(node, [&] { return ir::sequence_lengths(given, steps); });
      for (int64_t d = part.slices.begin; d < part.slices.end; ++d) run(part, d, steps, lengths);
    };
    binder.add(std::move(task));
  }

 private:
  int64_t width() const { return op_.gates() * units_; }

  void run(const Part& part, int64_t d, int64_t steps, const Shape& lengths) const {
    static constexpr Epilogue plain;
    const int64_t batch = std::ssize(lengths);
    const int64_t rows = part.rows.size();
    const int64_t first_state = (d * batch + part.rows.begin) * units_;
    const auto start_state = [&](size_t from, size_t to) {
      std::copy_n(part.reads[from].as() + first_state, rows * units_, part.writes[to].as() + first_state);
      return part.writes[to].as() + first_state;
    };
    float* hidden = start_state(1, 1);
    float* cells = op_.cell == Cell::lstm ? start_state(3, 2) : nullptr;
    const float* bias = op_.cell == Cell::gru ? part.reads[3].as() + d * units_ : nullptr;
    auto* products = reinterpret_cast<float*>(part.scratch);
    const Gemm gemm{
        .rows = rows, .depth = units_, .a = hidden, .a_step = units_, .c = {products, width()}, .epilogue = &plain};
    const int64_t longest = std::ranges::max(std::span(lengths).subspan(part.rows.begin, rows));
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t t = op_.runs_backward(d) ? steps - 1 - i : i;
      if (t < longest) weights_[d].multiply(gemm, {0, weights_[d].panel_count()});
      for (int64_t r = 0; r < rows; ++r) {
        const int64_t index = (t * batch + part.rows.begin + r) * op_.directions() + d;
        float* out = part.writes[0].as() + index * units_;
        if (t >= lengths[part.rows.begin + r]) {
          std::fill_n(out, units_, 0.0F);
          continue;
        }
        advance({units_, part.reads[0].as() + index * width(), products + r * width(), bias, hidden + r * units_,
                 cells != nullptr ? cells + r * units_ : nullptr},
                out);
      }
    }
  }

  void advance(const CellStep& step, float* out) const {
    if (op_.cell == Cell::simple) {
      kernels_.binary(ir::BinaryFunction::add, DType::float32, {step.input, 0, 1}, {step.recurrent, 0, 1},
                      {1, units_, out, 0});
      kernels_.unary(to_activation(op_.candidate), {1, units_, out, 0, step.hidden, 0});
    } else {
      (op_.cell == Cell::lstm ? kernels_.lstm_step : kernels_.gru_step)(step);
    }
    std::copy_n(step.hidden, units_, out);
  }

  ir::Recurrence op_;
  const Kernels& kernels_;
  int64_t units_;
  std::vector<PackedMatrix> weights_;  ///< for each direction
};

Operator make_layer(const ir::Node& node, const Target& target) {
  return [layer = std::make_shared<const Layer>(node, target.kernels)](Binder& binder) { layer->bind(binder); };
}

}  // namespace

std::vector<OperatorKind> recurrence_operators() { return {{has_cell_kernel, make_layer}}; }

}  // namespace sampan::cpu
