#pragma once

#include <limits>

#include "ops/folding_cost.h"
#include "ops/unary.h"

namespace sampan::ir {

/// The gates of each kind lie along one axis, in the order given here.
enum class Cell : std::uint8_t {
  simple,           ///< one candidate
  lstm,             ///< input, forget, candidate, output
  gru,              ///< reset, update, candidate; the reset gate scales the candidate's recurrent product
  gru_reset_first,  ///< the same gates; the reset gate scales the state ahead of that product
};

enum class Traversal : std::uint8_t { forward, backward, both };

/// The sequential part of a recurrent layer with H units and G gates, over T steps of B sequences in D directions.
///
/// Operands: the inputs' share of the gates [T, B, D G H], the recurrent weights [D, G H, H], the first hidden state
/// [D, B, H] and the integer lengths [B]. An LSTM goes on with its first cell state [D, B, H] and optional peepholes
/// [D, 3 H] for the input, forget and output gates; a GRU with the bias of the candidate's recurrent product [D, H].
///
/// Results: every hidden state [T, B, D H], zero beyond a sequence's length; the last one; an LSTM's last cell state.
struct Recurrence {
  Cell cell;
  Traversal direction = Traversal::forward;
  Unary gate = {UnaryFunction::sigmoid};
  Unary candidate = {UnaryFunction::tanh};
  Unary output = {UnaryFunction::tanh};                    ///< of an LSTM's cell state
  double limit = std::numeric_limits<double>::infinity();  ///< clips what the gates and the candidate take

  int64_t gates() const { return cell == Cell::simple ? 1 : cell == Cell::lstm ? 4 : 3; }
  int64_t directions() const { return direction == Traversal::both ? 2 : 1; }
  bool runs_backward(int64_t d) const { return direction == Traversal::backward || d == 1; }

  std::string_view name() const { return cell == Cell::simple ? "rnn" : cell == Cell::lstm ? "lstm" : "gru"; }
  bool is_product() const { return true; }
  Attributes attributes() const;
  std::vector<Type> infer(Types operands) const;
  void reference(Tensors operands, std::span<Tensor> results) const;
  double extra_steps(Types operands, const Type& result) const { return all_for_each(operands[1], result); }
};

/// Throws unless each of these lengths lies in [0, steps].
std::vector<int64_t> sequence_lengths(const Tensor& lengths, int64_t steps);

/// Only `x` and the two weights are required. Biases and states default to zero, and lengths to T.
struct RecurrentOperands {
  Value x;                  ///< [T, B, I]
  Value input_weights;      ///< [D, G H, I]
  Value hidden_weights;     ///< [D, G H, H]
  Value input_bias = {};    ///< [D, G H]
  Value hidden_bias = {};   ///< [D, G H]
  Value lengths = {};       ///< [B]
  Value first_hidden = {};  ///< [D, B, H]
  Value first_cell = {};    ///< [D, B, H]
  Value peepholes = {};     ///< [D, 3 H]
};

/// A whole layer: one product for the inputs of all steps and directions, then the Recurrence, whose results it
/// returns.
std::vector<Value> recurrent_layer(const Recurrence& op, const RecurrentOperands& given);

}  // namespace sampan::ir
