// Recurrent layers and decoders.

#include "formats/paddle/call.h"
#include "ops/concat.h"
#include "ops/decoding.h"
#include "ops/operands.h"
#include "ops/recurrence.h"
#include "ops/slice.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Recurrence read_recurrence(const Call& op) {
  const std::string_view mode = op.choice("mode", {"LSTM", "GRU", "RNN_TANH", "RNN_RELU"});
  Recurrence recurrence{mode == "LSTM"  ? Cell::lstm
                        : mode == "GRU" ? Cell::gru
                                        : Cell::simple,
                        op.flag("is_bidirec") ? Traversal::both : Traversal::forward};
  if (mode == "RNN_RELU") recurrence.candidate = {UnaryFunction::relu};
  return recurrence;
}

Results lower_rnn(const Call& op) {
  const Recurrence recurrence = read_recurrence(op);
  const int64_t layers = op.integer("num_layers", 1);
  const int64_t directions = recurrence.directions();
  require<UnsupportedError>(layers == 1 || op.flag("is_test") || op.real("dropout_prob", 0) == 0,
                            "dropout between layers is for training: save the model in eval mode");
  // An input weight and a recurrent one for each layer and direction, and then biases in the same order.
  const std::vector<Value>& weights = op.inputs("WeightList");
  require(layers > 0 && std::ssize(weights) == checked_multiply(layers, 4 * directions), layers, " layers in ",
          directions, " directions do not have ", weights.size(), " weights and biases");
  const std::vector<Value>& first = op.inputs("PreState");
  const size_t state_count = recurrence.cell == Cell::lstm ? 2 : 1;
  require(first.size() == state_count, "takes ", state_count, " states, not ", first.size());
  for (const Value state : first)
    require_shape(state.type(), {layers * directions, state.dim(1), state.dim(2)}, "a state");

  Value x = op.x();
  std::vector<std::vector<Value>> last(state_count);
  for (int64_t layer = 0; layer < layers; ++layer) {
    const auto parameter = [&](size_t start) {
      std::vector<Value> parts;
      for (int64_t d = 0; d < directions; ++d) parts.push_back(weights[start + 2 * (layer * directions + d)]);
      return stack(std::move(parts), 0);
    };
    const auto state = [&](size_t i) {
      return i < state_count ? slice(first[i], 0, layer * directions, (layer + 1) * directions) : Value();
    };
    const size_t biases = weights.size() / 2;
    const std::vector<Value> results =
        recurrent_layer(recurrence, {x, parameter(0), parameter(1), parameter(biases), parameter(biases + 1),
                                     op.optional_input("SequenceLength"), state(0), state(1)});
    x = results[0];
    for (size_t i = 0; i < state_count; ++i) last[i].push_back(results[i + 1]);
  }
  const Value no_dropout_state = op.graph().constant(Tensor(DType::uint8, {0}));
  Results results{x, no_dropout_state};
  std::vector<Value>& states = results.slots.emplace_back();
  for (std::vector<Value>& parts : last) states.push_back(concat(std::move(parts), 0));
  return results;
}

Results lower_viterbi_decode(const Call& op) {
  const std::vector<Value> results = op.graph().add(Viterbi{op.flag("include_bos_eos_tag", true)},
                                                    {op.x(), op.input("Transition"), op.input("Length")});
  return {results[0], results[1]};
}

Value lower_gather_tree(const Call& op) { return emit(GatherTree{}, {op.x(), op.input("Parents")}); }

}  // namespace

OpMappings sequence_ops() {
  return {
      {"rnn", "rnn", "Input PreState WeightList SequenceLength DropoutStateIn -> Out DropoutState State", lower_rnn},
      {"viterbi_decode", "viterbi_decode", "Input Transition Length -> Scores Path", lower_viterbi_decode},
      {"gather_tree", "gather_tree", "Ids Parents -> Out", lower_gather_tree},
  };
}

}  // namespace sampan::formats::paddle
