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
  if (device_->memory()) frame.mirrors.resize(slot_count_);
  for (const Step& step : steps_) {
    StepState& state = frame.steps.emplace_back();
    state.operands.resize(step.inputs.size());
    state.results.resize(step.outputs.size());
    if (!step.piece.is_host_node) state.arguments.resize(step.inputs.size() + step.outputs.size());
    for (const Executable& region : step.regions) state.regions.push_back(region.make_frame());
  }
  return frame;
}

void Executable::prepare(Bound& bound, const Compiled& compiled, ir::Tensors inputs, const Run& run) {
  const auto is_unchanged = [&](const Tensor& seen, size_t i) {
    return std::equal(seen.bytes(), seen.bytes() + seen.byte_size(), inputs[i].bytes());
  };
  if (bound.threads != run.threads || !std::ranges::equal(bound.input_shapes, inputs, {}, {}, &Tensor::shape) ||
      !std::ranges::equal(bound.contents, compiled.sizing_inputs, is_unchanged)) {
    run.pool.drop_spares();
    Bound fresh{.threads = run.threads};
    for (const Tensor& input : inputs) fresh.input_shapes.push_back(input.shape());
    for (const size_t i : compiled.sizing_inputs) fresh.contents.push_back(inputs[i].clone());
    fresh.binding = compiled.program->bind(inputs, run.threads, run.workspace.context_.get());
    for (const ir::Type& type : fresh.binding->output_types()) fresh.output_shapes.push_back(ir::to_shape(type.shape));
    fresh.plan = plan_memory(fresh.binding->scratch());
    fresh.buffers.resize(fresh.plan.offsets.size());
    bound = std::move(fresh);
  }
  Arena& arena = run.workspace.arena;
  std::byte* memory = bound.binding->uses_device_memory() ? run.offload->reserve(bound.plan.bytes, arena)
                                                          : arena.reserve(bound.plan.bytes);
  for (size_t i = 0; i < bound.buffers.size(); ++i) bound.buffers[i] = memory + bound.plan.offsets[i];
}

const SharedTensor& Executable::fetch(Frame& frame, size_t slot, Side side, const Run& run) {
  if (frame.mirrors.empty() || side == Side::either || side_of(frame.slots[slot]) == side) return frame.slots[slot];
  if (!frame.mirrors[slot]) frame.mirrors[slot] = run.offload->copy_across(frame.slots[slot], run.pool);
  return frame.mirrors[slot];
}

void Executable::perform(const Compiled& compiled, const Step& step, StepState& state, const Run& run) {
  // Assigning to a Tensor reuses the memory of its shape.
  static const Tensor nothing;
  const std::span inputs = std::span(state.arguments).first(state.operands.size());
  const std::span outputs = std::span(state.arguments).subspan(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = *state.operands[i];
  Bound& bound = state.bound;
  prepare(bound, compiled, inputs, run);
  const bool is_in_device_memory = bound.binding->uses_device_memory();
  for (size_t i = 0; run.offload != nullptr && !is_in_device_memory && i < inputs.size(); ++i) {
    if (step.sides[i] != Side::device) continue;
    run.offload->move_to(Side::host, state.operands[i], run.pool);  // the device has declined these shapes
    inputs[i] = *state.operands[i];
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = bound.binding->output_types()[i].dtype;
    state.results[i] = is_in_device_memory && compiled.program->writes_in_device_memory(i)
                           ? run.offload->acquire(dtype, bound.output_shapes[i])
                           : run.pool.acquire(dtype, bound.output_shapes[i]);
    outputs[i] = *state.results[i];
  }
  bound.binding->run(inputs, outputs, bound.buffers, run.options);
  std::ranges::fill(state.arguments, nothing);
}

void Executable::perform(HostOp, const Step& step, StepState& state, const Run& run) {
  run_on_host(step.node(), state.operands, state.results, run.pool, run.options);
}

void Executable::perform(Branch, const Step& step, StepState& state, const Run& run) {
  const size_t taken = holds(step.node(), state.operands[0]) ? 0 : 1;
  Frame& frame = state.regions[taken];
  std::move(state.operands.begin() + 1, state.operands.end(), frame.slots.begin());
  step.regions[taken].execute(frame, run);
  std::ranges::move(frame.outputs, state.results.begin());
}

void Executable::perform(Loop, const Step& step, StepState& state, const Run& run) {
  Frame& frame = state.regions[0];
  const auto carried = state.operands.begin() + 1;
  const auto captured = carried + std::ssize(state.results);
  run.pool.enter_loop();
  while (holds(step.node(), state.operands[0])) {
    check_not_stopped(run.options);
    run.pool.release(state.operands[0]);
    std::copy(captured, state.operands.end(), std::move(carried, captured, frame.slots.begin()));
    step.regions[0].execute(frame, run);
    std::ranges::move(frame.outputs, state.operands.begin());
    if (run.offload != nullptr) run.offload->move_to(Side::host, state.operands[0], run.pool);
  }
  run.pool.leave_loop();
  std::move(carried, captured, state.results.begin());
}

void Executable::execute(Frame& frame, const Run& run) const {
  const auto release = [&](const std::vector<size_t>& slots) {
    for (const size_t slot : slots) {
      run.pool.release(frame.slots[slot]);
      if (!frame.mirrors.empty()) run.pool.release(frame.mirrors[slot]);
    }
  };
  for (const auto& [slot, tensor] : constants_) frame.slots[slot] = borrowed(tensor);
  release(unread_inputs_);
  for (size_t s = 0; s < steps_.size(); ++s) {
    const Step& step = steps_[s];
    StepState& state = frame.steps[s];
    for (size_t i = 0; i < step.inputs.size(); ++i)
      state.operands[i] = fetch(frame, step.inputs[i], step.sides[i], run);
    release(step.last_uses);  // first, so that the step finds those operands exclusive
    std::visit([&](const auto& work) { perform(work, step, state, run); }, step.work);
    for (SharedTensor& operand : state.operands) run.pool.release(operand);
    for (size_t i = 0; i < step.outputs.size(); ++i) frame.slots[step.outputs[i]] = std::move(state.results[i]);
    release(step.unread);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) frame.outputs[i] = frame.slots[outputs_[i]];
  release(outputs_);
}

std::vector<Tensor> Executable::run(ir::Tensors inputs, Workspace& workspace, const RunOptions& options, int threads,
                                    const Residence& residence) const {
  if (!workspace.context_) workspace.context_ = device_->make_context();
  if (!workspace.offload_ && device_->memory())
    workspace.offload_ = std::make_unique<Offload>(device_->name(), *workspace.context_);
  Offload* offload = workspace.offload_.get();
  if (offload != nullptr) offload->begin_run(options.profile);
  Frame& frame = workspace.frame_ ? *workspace.frame_ : workspace.frame_.emplace(make_frame());
  try {
    std::ranges::transform(inputs, frame.slots.begin(), borrowed);
    for (size_t i = 0; i < residence.inputs.size(); ++i) {
      if (residence.inputs[i]) frame.slots[i] = offload->borrow(inputs[i]);
    }
    execute(frame, {workspace, workspace.pool_, options, threads, offload});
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
    workspace.context_.reset();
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
  prepare(bound, std::get<Compiled>(steps_[0].work), inputs, {workspace, workspace.pool_, options, threads});
  for (size_t i = 0; i < outputs.size(); ++i)
    require_type(i, bound.binding->output_types()[i].dtype, bound.output_shapes[i]);
  bound.binding->run(inputs, outputs, bound.buffers, options);
}

}  // namespace sampan
