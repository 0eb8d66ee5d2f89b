#include "ops/recurrence.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "ops/binary.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/matmul.h"
#include "ops/operands.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"

namespace sampan::ir {
namespace {

bool is_gru(Cell cell) { return cell == Cell::gru || cell == Cell::gru_reset_first; }

std::string describe(const Unary& function) { return text(function.name(), "(", function.a, ",", function.b, ")"); }

/// One direction's weights, and the rule that takes a sequence one step on.
struct Stepper {
  const Recurrence& op;
  int64_t units;
  const double* weights;
  const double* extra;  ///< a GRU's bias, or an LSTM's peepholes

  double product(int64_t gate, int64_t unit, const Working<double>& state) const {
    checkpoint(units);
    return std::inner_product(state.begin(), state.end(), weights + (gate * units + unit) * units, 0.0);
  }
  double activate(const Unary& function, double x) const { return function(std::clamp(x, -op.limit, op.limit)); }

  void step(const double* input, double* hidden, double* cell) const {
    const Working<double> before(hidden, hidden + units);
    const auto sum = [&](int64_t gate, int64_t u) { return input[gate * units + u] + product(gate, u, before); };
    Working<double> reset = filled<double>(units);
    Working<double> after_reset = filled<double>(units);
    for (int64_t u = 0; is_gru(op.cell) && u < units; ++u) {
      reset[u] = activate(op.gate, sum(0, u));
      after_reset[u] = reset[u] * before[u];
    }
    for (int64_t u = 0; u < units; ++u) {
      if (op.cell == Cell::simple) {
        hidden[u] = activate(op.candidate, sum(0, u));
      } else if (op.cell == Cell::lstm) {
        const auto gate = [&](int64_t index, int64_t peephole) {
          return activate(op.gate, sum(index, u) + (extra != nullptr ? extra[peephole * units + u] * cell[u] : 0));
        };
        cell[u] = gate(1, 1) * cell[u] + gate(0, 0) * activate(op.candidate, sum(2, u));
        hidden[u] = gate(3, 2) * op.output(cell[u]);
      } else {
        const double recurrent = op.cell == Cell::gru ? reset[u] * (product(2, u, before) + extra[u])
                                                      : product(2, u, after_reset) + extra[u];
        const double update = activate(op.gate, sum(1, u));
        hidden[u] = update * before[u] + (1 - update) * activate(op.candidate, input[2 * units + u] + recurrent);
      }
    }
  }
};

}  // namespace

std::vector<int64_t> sequence_lengths(const Tensor& lengths, int64_t steps) {
  std::vector<int64_t> all = elements<int64_t>(lengths);
  for (const int64_t length : all)
    require(length >= 0 && length <= steps, "the sequence length ", length, " is out of range for ", steps, " steps");
  return all;
}

Attributes Recurrence::attributes() const {
  constexpr std::array names{"forward", "backward", "both"};
  return {{"direction", names[static_cast<size_t>(direction)]},
          {"reset_first", cell == Cell::gru_reset_first},
          {"gate", describe(gate)},
          {"candidate", describe(candidate)},
          {"output", describe(output)},
          {"limit", limit}};
}

std::vector<Type> Recurrence::infer(Types operands) const {
  const Type& x = operands[0];
  require_float(x);
  require(limit >= 0, "the limit of the gates must not be negative, but is ", limit);
  require_rank(x, 3, "the input");
  require_rank(operands[1], 3, "the recurrent weights");
  const Size units = operands[1].dim(2);
  const Dims state{directions(), x.dim(1), units};
  require_shape(operands[1], {directions(), gates() * units, units}, "the recurrent weights");
  require_shape(x, {x.dim(0), x.dim(1), directions() * gates() * units}, "the input's share of the gates");
  require_shape(operands[2], state, "the first hidden state");
  require_integers(operands[3], {x.dim(1)}, "the sequence lengths");
  if (cell == Cell::lstm) require_shape(operands[4], state, "the first cell state");
  if (is_gru(cell)) require_shape(operands[4], {directions(), units}, "the candidate's bias");
  if (operands.size() > 5) require_shape(operands[5], {directions(), 3 * units}, "the peepholes");
  for (size_t i = 1; i < operands.size(); ++i) {
    if (i != 3) require_same_dtype(x, operands[i]);
  }
  std::vector<Type> results(cell == Cell::lstm ? 3 : 2, {x.dtype, state});
  results[0].shape = {x.dim(0), x.dim(1), directions() * units};
  return results;
}

void Recurrence::reference(Tensors operands, std::span<Tensor> results) const {
  const int64_t steps = operands[0].shape()[0];
  const int64_t batch = operands[0].shape()[1];
  const int64_t units = operands[1].shape()[2];
  const std::vector<int64_t> lengths = sequence_lengths(operands[3], steps);
  if (units == 0) return;
  const Working<double> input = working_copy<double>(operands[0]);
  const Working<double> weights = working_copy<double>(operands[1]);
  Working<double> hidden = working_copy<double>(operands[2]);
  Working<double> cells = cell == Cell::lstm ? working_copy<double>(operands[4]) : hidden;
  const bool has_extra = is_gru(cell) || operands.size() > 5;
  const Working<double> extra = has_extra ? working_copy<double>(operands.back()) : Working<double>();
  Working<double> all = filled<double>(results[0].size());
  for (int64_t d = 0; d < directions(); ++d) {
    const Stepper stepper{*this, units, &weights[d * gates() * units * units],
                          has_extra ? &extra[d * std::ssize(extra) / directions()] : nullptr};
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t state = (d * batch + b) * units;
      for (int64_t i = 0; i < lengths[b]; ++i) {
        const int64_t row = ((runs_backward(d) ? lengths[b] - 1 - i : i) * batch + b) * directions() + d;
        stepper.step(&input[row * gates() * units], &hidden[state], &cells[state]);
        std::copy_n(&hidden[state], units, &all[row * units]);
      }
    }
  }
  store(all, results[0]);
  store(hidden, results[1]);
  if (cell == Cell::lstm) store(cells, results[2]);
}

std::vector<Value> recurrent_layer(const Recurrence& op, const RecurrentOperands& given) {
  const Value x = given.x;
  require_rank(x.type(), 3, "the input");
  require_rank(given.hidden_weights.type(), 3, "the recurrent weights");
  Measure measure(x.graph());
  const Dims dims = measure(x);
  const Size units = measure(given.hidden_weights)[2];
  const Size directions = op.directions();
  const auto or_zeros = [&](Value value, Dims shape) {
    return value ? value : expand(scalar_like(x, 0), measure.list(std::move(shape)));
  };
  const Size width = op.gates() * given.hidden_weights.dim(2);
  require_shape(given.input_weights.type(), {directions, width, x.dim(2)}, "the input weights");
  const Value input_bias = or_zeros(given.input_bias, {directions, op.gates() * units});
  Value hidden_bias = or_zeros(given.hidden_bias, {directions, op.gates() * units});
  for (const Value bias : {input_bias, hidden_bias}) require_shape(bias.type(), {directions, width}, "a bias");

  const Dims state{directions, dims[1], units};
  std::vector<Value> operands{{},
                              given.hidden_weights,
                              or_zeros(given.first_hidden, state),
                              given.lengths ? given.lengths : expand(measure.list({dims[0]}), measure.list({dims[1]}))};
  if (op.cell == Cell::lstm) {
    operands.push_back(or_zeros(given.first_cell, state));
    if (given.peepholes) operands.push_back(given.peepholes);
  } else if (is_gru(op.cell)) {
    // The candidate's recurrent bias lies under the reset gate, so it cannot join the input's.
    const Value border = measure.list({2 * units});
    operands.push_back(slice(hidden_bias, {1}, border, measure.list({3 * units})));
    hidden_bias = concat({slice(hidden_bias, {1}, measure.list({0}), border), or_zeros({}, {directions, units})}, 1);
  }
  operands[0] =
      matmul(x, flatten(given.input_weights, 0, 2), {.transpose_y = true}) + flatten(input_bias + hidden_bias, 0, 2);
  return x.graph().add(op, std::move(operands));
}

}  // namespace sampan::ir
