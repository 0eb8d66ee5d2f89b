#include "runtime/executable.h"

#include <algorithm>

#include "graph/specializer.h"
#include "ops/control_flow.h"
#include "runtime/host_ops.h"

namespace sampan {
namespace {

bool holds(const ir::Node& node, const SharedTensor& condition) {
  return ir::blaming(node, [&] { return ir::holds(*condition); });
}

}  // namespace

Executable::Frame Executable::make_frame() const {
  Frame frame{std::vector<SharedTensor>(slot_count_), std::vector<SharedTensor>(outputs_.size()), {}};
  if (devices_.accelerator != nullptr && devices_.accelerator->has_memory()) frame.mirrors.resize(slot_count_);
  for (const Step& step : steps_) {
    StepState& state = frame.steps.emplace_back();
    state.operands.resize(step.inputs.size());
    state.results.resize(step.outputs.size());
    if (step.node == nullptr) state.arguments.resize(step.inputs.size() + step.outputs.size());
    for (const Executable& region : step.regions) state.regions.push_back(region.make_frame());
  }
  return frame;
}

bool Executable::fits(const Bound& bound, const Step& step, ir::Tensors inputs) {
  if (!bound.binding || !std::ranges::equal(bound.input_shapes, inputs, {}, {}, &Tensor::shape)) return false;
  return std::ranges::equal(bound.contents, step.sizing_inputs, [&](const Tensor& seen, size_t i) {
    return std::equal(seen.bytes(), seen.bytes() + seen.byte_size(), inputs[i].bytes());
  });
}

Executable::Bound Executable::bind(const Step& step, ir::Tensors inputs, const Context& context) {
  Bound bound{.threads = context.threads};
  for (const Tensor& input : inputs) bound.input_shapes.push_back(input.shape());
  for (const size_t i : step.sizing_inputs) bound.contents.push_back(inputs[i].clone());
  if (step.program) {
    bound.binding = step.program->bind(inputs, context.threads);
  } else {
    Offloaded& piece = *step.offloaded;
    try {
      bound.binding = piece.program->bind(inputs, context.offload->context());
      bound.is_offloaded = true;
    } catch (const plugin::DeclinedError&) {
      if (!context.devices.may_fall_back) throw;
      std::call_once(piece.declined, [&] { piece.on_host = context.devices.host.compile(step.piece.extract()); });
      bound.binding = piece.on_host->bind(inputs, context.threads);
    }
  }
  for (const ir::Type& type : bound.binding->output_types()) bound.output_shapes.push_back(ir::to_shape(type.shape));
  bound.plan = plan_memory(bound.binding->scratch());
  bound.buffers.resize(bound.plan.offsets.size());
  return bound;
}

void Executable::prepare(Bound& bound, const Step& step, ir::Tensors inputs, const Context& context) {
  if (bound.threads != context.threads || !fits(bound, step, inputs)) {
    context.pool.drop_spares();
    bound = bind(step, inputs, context);
  }
  std::byte* memory = bound.is_offloaded && context.offload->has_memory()
                          ? context.offload->reserve(bound.plan.bytes, context.arena)
                          : context.arena.reserve(bound.plan.bytes);
  for (size_t i = 0; i < bound.buffers.size(); ++i) bound.buffers[i] = memory + bound.plan.offsets[i];
}

const SharedTensor& Executable::fetch(Frame& frame, size_t slot, Side side, const Context& context) {
  if (frame.mirrors.empty() || side == Side::either || side_of(frame.slots[slot]) == side) return frame.slots[slot];
  if (!frame.mirrors[slot]) frame.mirrors[slot] = context.offload->copy_across(frame.slots[slot], context.pool);
  return frame.mirrors[slot];
}

void Executable::run_piece(const Step& step, StepState& state, const Context& context) {
  // Assigning to a Tensor reuses the memory of its shape.
  static const Tensor nothing;
  const std::span inputs = std::span(state.arguments).first(state.operands.size());
  const std::span outputs = std::span(state.arguments).subspan(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = *state.operands[i];
  Bound& bound = state.bound;
  prepare(bound, step, inputs, context);
  for (size_t i = 0; step.offloaded && !bound.is_offloaded && i < inputs.size(); ++i) {
    context.offload->move_to(Side::host, state.operands[i], context.pool);
    inputs[i] = *state.operands[i];
  }
  const bool is_in_device_memory = bound.is_offloaded && context.offload->has_memory();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = bound.binding->output_types()[i].dtype;
    state.results[i] = is_in_device_memory && step.offloaded->program->writes(i)
                           ? context.offload->acquire(dtype, bound.output_shapes[i])
                           : context.pool.acquire(dtype, bound.output_shapes[i]);
    outputs[i] = *state.results[i];
  }
  bound.binding->run(inputs, outputs, bound.buffers, context.options);
  std::ranges::fill(state.arguments, nothing);
}

void Executable::run_branch(const Step& step, StepState& state, const Context& context) {
  const size_t taken = holds(*step.node, state.operands[0]) ? 0 : 1;
  Frame& frame = state.regions[taken];
  std::move(state.operands.begin() + 1, state.operands.end(), frame.slots.begin());
  step.regions[taken].execute(frame, context);
  std::ranges::move(frame.outputs, state.results.begin());
}

void Executable::run_loop(const Step& step, StepState& state, const Context& context) {
  Frame& frame = state.regions[0];
  const auto carried = state.operands.begin() + 1;
  const auto captured = carried + std::ssize(state.results);
  context.pool.enter_loop();
  while (holds(*step.node, state.operands[0])) {
    check_not_stopped(context.options);
    context.pool.release(state.operands[0]);
    std::copy(captured, state.operands.end(), std::move(carried, captured, frame.slots.begin()));
    step.regions[0].execute(frame, context);
    std::ranges::move(frame.outputs, state.operands.begin());
    if (context.offload != nullptr) context.offload->move_to(Side::host, state.operands[0], context.pool);
  }
  context.pool.leave_loop();
  std::move(carried, captured, state.results.begin());
}

void Executable::execute(Frame& frame, const Context& context) const {
  const auto release = [&](const std::vector<size_t>& slots) {
    for (const size_t slot : slots) {
      context.pool.release(frame.slots[slot]);
      if (!frame.mirrors.empty()) context.pool.release(frame.mirrors[slot]);
    }
  };
  for (const auto& [slot, tensor] : constants_) frame.slots[slot] = borrowed(tensor);
  release(unread_inputs_);
  for (size_t s = 0; s < steps_.size(); ++s) {
    const Step& step = steps_[s];
    StepState& state = frame.steps[s];
    for (size_t i = 0; i < step.inputs.size(); ++i)
      state.operands[i] = fetch(frame, step.inputs[i], step.sides[i], context);
    release(step.last_uses);  // first, so that the step finds those operands exclusive
    if (step.node == nullptr) {
      run_piece(step, state, context);
    } else if (step.regions.empty()) {
      run_on_host(*step.node, state.operands, state.results, context.pool, context.options);
    } else {
      (step.node->op().as<ir::While>() != nullptr ? run_loop : run_branch)(step, state, context);
    }
    for (SharedTensor& operand : state.operands) context.pool.release(operand);
    for (size_t i = 0; i < step.outputs.size(); ++i) frame.slots[step.outputs[i]] = std::move(state.results[i]);
    release(step.unread);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) frame.outputs[i] = frame.slots[outputs_[i]];
  release(outputs_);
}

std::vector<Tensor> Executable::run(ir::Tensors inputs, Workspace& workspace, const RunOptions& options, int threads,
                                    const Residence& residence) const {
  if (devices_.accelerator != nullptr && !workspace.offload_)
    workspace.offload_ = std::make_unique<Offload>(*devices_.accelerator);
  Offload* offload = workspace.offload_.get();
  if (offload != nullptr) offload->begin_run(options.profile);
  Frame& frame = workspace.frame_ ? *workspace.frame_ : workspace.frame_.emplace(make_frame());
  try {
    std::ranges::transform(inputs, frame.slots.begin(), borrowed);
    for (size_t i = 0; i < residence.inputs.size(); ++i) {
      if (residence.inputs[i]) frame.slots[i] = offload->borrow(inputs[i]);
    }
    execute(frame, {workspace.pool_, workspace.arena, options, threads, devices_, offload});
    std::vector<Tensor> outputs;
    outputs.reserve(frame.outputs.size());
    for (SharedTensor& output : frame.outputs) {
      if (offload != nullptr && !residence.outputs) offload->move_to(Side::host, output, workspace.pool_);
      outputs.push_back(residence.outputs ? offload->take(output, workspace.pool_) : workspace.pool_.take(output));
    }
    if (offload != nullptr) offload->end_run();
    return outputs;
  } catch (...) {
    workspace.frame_.reset();  // it still holds tensors, the caller's among them
    workspace.offload_.reset();
    workspace.pool_ = {};
    throw;
  }
}

void Executable::run_into(ir::Tensors inputs, std::span<Tensor> outputs, Workspace& workspace,
                          const RunOptions& options, int threads) const {
  const auto require_type = [&](size_t i, DType dtype, const Shape& shape) {
    require<InputError>(outputs[i].dtype() == dtype && outputs[i].shape() == shape, "output ", i, " must be ", dtype,
                        shape, ", but is ", outputs[i].dtype(), outputs[i].shape());
  };
  if (!is_one_piece_) {
    const std::vector<Tensor> results = run(inputs, workspace, options, threads);
    for (size_t i = 0; i < results.size(); ++i) require_type(i, results[i].dtype(), results[i].shape());
    for (size_t i = 0; i < results.size(); ++i)
      std::copy_n(results[i].bytes(), results[i].byte_size(), outputs[i].bytes());
    return;
  }
  Bound& bound = (workspace.frame_ ? *workspace.frame_ : workspace.frame_.emplace(make_frame())).steps[0].bound;
  prepare(bound, steps_[0], inputs, {workspace.pool_, workspace.arena, options, threads, devices_});
  for (size_t i = 0; i < outputs.size(); ++i)
    require_type(i, bound.binding->output_types()[i].dtype, bound.output_shapes[i]);
  bound.binding->run(inputs, outputs, bound.buffers, options);
}

}  // namespace sampan
