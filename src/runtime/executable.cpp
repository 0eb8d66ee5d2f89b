#include "runtime/executable.h"

#include <algorithm>

#include "devices/reference/reference_device.h"
#include "graph/specializer.h"
#include "runtime/partition.h"

namespace sampan {

Executable::Executable(const ir::Graph& graph, const Device& device) {
  ir::ValueMap<size_t> known;
  const auto slots = [&](const std::vector<ir::Value>& values) {
    std::vector<size_t> result;
    for (const ir::Value value : values) {
      const auto [entry, is_new] = known.emplace(value, values_.size());
      if (is_new) values_.push_back(value);
      result.push_back(entry->second);
    }
    return result;
  };
  slots(graph.inputs());
  for (const Piece& piece : partition(graph)) {
    Step& step = steps_.emplace_back();
    if (piece.is_dynamic()) {
      step.node = piece.nodes.front();
      step.inputs = slots(step.node->operands());
      step.outputs = slots(step.node->results());
      continue;
    }
    step.inputs = slots(piece.inputs);
    step.outputs = slots(piece.outputs);
    ir::Graph extracted = piece.extract();
    const auto needed = ir::needed_at_binding(extracted);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (needed.contains(&extracted.inputs()[i].node())) step.sizing_inputs.push_back(i);
    }
    step.program = device.compile(std::move(extracted));
  }
  for (const ir::Graph::Output& output : graph.outputs()) outputs_.push_back(slots({output.value})[0]);

  std::vector<bool> read_later(values_.size());
  for (const size_t slot : outputs_) read_later[slot] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const size_t slot : step->inputs) {
      if (!read_later[slot]) step->last_uses.push_back(slot);
      read_later[slot] = true;
    }
  }
}

bool Executable::fits(const State::Bound& bound, const Step& step, ir::Tensors inputs) {
  if (!bound.binding || !std::ranges::equal(bound.shapes, inputs, {}, {}, &Tensor::shape)) return false;
  return std::ranges::equal(bound.contents, step.sizing_inputs, [&](const Tensor& seen, size_t i) {
    return std::equal(seen.bytes(), seen.bytes() + seen.byte_size(), inputs[i].bytes());
  });
}

Executable::State::Bound Executable::bind(const Step& step, ir::Tensors inputs) {
  State::Bound bound;
  for (const Tensor& input : inputs) bound.shapes.push_back(input.shape());
  for (const size_t i : step.sizing_inputs) bound.contents.push_back(inputs[i].clone());
  bound.binding = step.program->bind(inputs);
  bound.plan = plan_memory(bound.binding->scratch());
  bound.buffers.resize(bound.plan.offsets.size());
  return bound;
}

std::vector<Tensor> Executable::run(const Step& step, ir::Tensors inputs, State::Bound& bound, Arena& arena,
                                    const RunOptions& options) {
  if (!step.program) return run_on_reference(*step.node, inputs, options);
  if (!fits(bound, step, inputs)) bound = bind(step, inputs);
  std::byte* memory = arena.reserve(bound.plan.bytes);
  for (size_t i = 0; i < bound.buffers.size(); ++i) bound.buffers[i] = memory + bound.plan.offsets[i];
  std::vector<Tensor> outputs;
  for (const ir::Type& type : bound.binding->output_types()) outputs.emplace_back(type.dtype, ir::to_shape(type.shape));
  bound.binding->run(inputs, outputs, bound.buffers, options);
  return outputs;
}

std::vector<Tensor> Executable::run(ir::Tensors inputs, State& state, Arena& arena, const RunOptions& options) const {
  state.bound_.resize(steps_.size());
  std::vector<std::optional<Tensor>> tensors(values_.size());
  std::copy(inputs.begin(), inputs.end(), tensors.begin());
  const auto read = [&](size_t slot) { return tensors[slot] ? *tensors[slot] : values_[slot].tensor(); };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    std::vector<Tensor> operands;
    for (const size_t slot : step.inputs) operands.push_back(read(slot));
    std::vector<Tensor> results = run(step, operands, state.bound_[i], arena, options);
    for (size_t r = 0; r < results.size(); ++r) tensors[step.outputs[r]] = std::move(results[r]);
    for (const size_t slot : step.last_uses) tensors[slot].reset();
  }
  std::vector<Tensor> outputs;
  for (auto slot = outputs_.begin(); slot != outputs_.end(); ++slot) {
    // A dynamic op may hand an operand through.
    const ir::Node& producer = values_[*slot].node();
    const bool may_be_shared =
        producer.is_leaf() || producer.op().has_dynamic_results() || std::find(outputs_.begin(), slot, *slot) != slot;
    outputs.push_back(may_be_shared ? read(*slot).clone() : read(*slot));
  }
  return outputs;
}

}  // namespace sampan
