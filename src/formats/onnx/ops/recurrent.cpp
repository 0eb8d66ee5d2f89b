// RNN, GRU and LSTM.
#include <cmath>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/composites.h"
#include "ops/recurrence.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

/// The primitive has one set of activations for both directions.
std::vector<Unary> activations(const Call& op, std::vector<Unary> defaults, size_t directions) {
  const std::vector<std::string> names = op.strings("activations");
  if (names.empty()) return defaults;
  const size_t count = defaults.size();
  require(names.size() == count * directions, "needs ", count * directions, " activations, but has ", names.size());
  require<UnsupportedError>(std::equal(names.begin() + std::ssize(defaults), names.end(), names.begin()),
                            "both directions must have the same activations");
  for (size_t i = 0; i < count; ++i) {
    if (names[i] == "Relu") {
      defaults[i] = {UnaryFunction::relu};
    } else if (names[i] == "Tanh") {
      defaults[i] = {UnaryFunction::tanh};
    } else if (names[i] == "Sigmoid") {
      defaults[i] = {UnaryFunction::sigmoid};
    } else {
      fail<UnsupportedError>("the activation ", quote(names[i]), " is not supported");
    }
  }
  return defaults;
}

Recurrence settings(const Call& op, Cell cell) {
  Recurrence recurrence{cell};
  recurrence.direction = op.choose<Traversal>("direction", {"forward", "reverse", "bidirectional"});
  recurrence.limit = op.real("clip", HUGE_VAL);
  require(recurrence.limit > 0, "clip must be positive, but is ", recurrence.limit);
  std::vector<Unary> defaults{recurrence.gate, recurrence.candidate, recurrence.output};
  if (cell != Cell::lstm) defaults.pop_back();
  if (cell == Cell::simple) defaults.erase(defaults.begin());
  const std::vector<Unary> chosen = activations(op, defaults, recurrence.directions());
  recurrence.gate = chosen.front();
  recurrence.candidate = chosen[cell == Cell::simple ? 0 : 1];
  recurrence.output = chosen.back();
  return recurrence;
}

/// Cuts axis 1 of `stored` into `count` equal parts, and joins those in `order`.
Value picked_parts(Value stored, int64_t count, const Shape& order) {
  if (!stored) return {};
  require(stored.rank() >= 2, "a weight or bias needs an axis for the directions, but has shape ", stored.shape());
  return flatten(gather(in_groups(stored, 1, count), integers(stored.graph(), order), 1), 1, 3);
}

/// `order` says where ONNX keeps each of the primitive's gates.
Results lower_layer(const Call& op, Cell cell, const Shape& order) {
  require<UnsupportedError>(!op.flag("input_forget"), "coupled input and forget gates are not supported");
  const Recurrence recurrence = settings(op, cell);
  const bool is_batch_first = op.flag("layout");
  const auto swapped = [&](Value x) { return x && is_batch_first ? swap_axes(x, 0, 1) : x; };
  const int64_t gates = recurrence.gates();
  Shape second_half = order;
  for (int64_t& part : second_half) part += gates;
  const Value hidden_weights = op.input("R");
  const Size& units = hidden_weights.dim(-1);
  require(!op.has("hidden_size") || !differ(units, op.integer("hidden_size")), "hidden_size does not fit R ",
          hidden_weights.shape());

  std::vector<Value> results =
      recurrent_layer(recurrence, {
                                      .x = swapped(op.x()),
                                      .input_weights = picked_parts(op.input("W"), gates, order),
                                      .hidden_weights = picked_parts(hidden_weights, gates, order),
                                      .input_bias = picked_parts(op.optional_input("B"), 2 * gates, order),
                                      .hidden_bias = picked_parts(op.optional_input("B"), 2 * gates, second_half),
                                      .lengths = op.optional_input("sequence_lens"),
                                      .first_hidden = swapped(op.optional_input("initial_h")),
                                      .first_cell = swapped(op.optional_input("initial_c")),
                                      .peepholes = picked_parts(op.optional_input("P"), 3, {0, 2, 1}),
                                  });
  const Value by_direction = reshape_by(results[0], [&](const Dims& d) {
    return Dims{d[0], d[1], recurrence.directions(), floor_div(d[2], Size(recurrence.directions()))};
  });
  results[0] = transpose(by_direction, is_batch_first ? Axes{1, 0, 2, 3} : Axes{0, 2, 1, 3});
  for (size_t i = 1; i < results.size(); ++i) results[i] = swapped(results[i]);
  return results;
}

}  // namespace

OpMappings recurrent_ops() {
  return {
      {"GRU", "X W R B sequence_lens initial_h : activations clip direction hidden_size layout linear_before_reset",
       [](const Call& op) {
         return lower_layer(op, op.flag("linear_before_reset") ? Cell::gru : Cell::gru_reset_first, {1, 0, 2});
       }},
      {"LSTM",
       "X W R B sequence_lens initial_h initial_c P : activations clip direction hidden_size input_forget layout",
       [](const Call& op) { return lower_layer(op, Cell::lstm, {0, 2, 3, 1}); }},
      {"RNN", "X W R B sequence_lens initial_h : activations clip direction hidden_size layout",
       [](const Call& op) { return lower_layer(op, Cell::simple, {0}); }},
  };
}

}  // namespace sampan::formats::onnx
