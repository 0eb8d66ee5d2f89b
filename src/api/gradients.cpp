#include "api/gradients.h"

#include <algorithm>

#include "api/inputs.h"
#include "api/model_impl.h"
#include "base/os/fork.h"
#include "passes/gradient.h"
#include "runtime/host_ops.h"
#include "runtime/partition.h"

namespace sampan {
namespace {

/// Each gradient model holds packed weights and scratch memory of its own.
constexpr size_t max_compiled = 8;

std::vector<size_t> choose(const std::vector<TensorInfo>& inputs, const std::optional<std::vector<std::string>>& wrt) {
  for (const std::string& name : wrt.value_or(std::vector<std::string>())) {
    const auto input = std::ranges::find(inputs, name, &TensorInfo::name);
    require<InputError>(input != inputs.end(), "the model has no input ", quote(name));
    require<InputError>(is_float(input->dtype), "input ", quote(name), " is ", input->dtype, " and has no gradient");
  }
  std::vector<size_t> chosen;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (wrt ? std::ranges::count(*wrt, inputs[i].name) > 0 : is_float(inputs[i].dtype)) chosen.push_back(i);
  }
  return chosen;
}

void check_cotangent(const Tensor& given, const TensorInfo& output, const Shape& shape) {
  if (given.dtype() == output.dtype && given.shape() == shape) return;
  fail<InputError>("the cotangent of output ", quote(output.name), " must be ", output.dtype, shape, ", but is ",
                   given.dtype(), given.shape());
}

}  // namespace

std::map<std::string, Tensor> Gradients::vjp(ir::Tensors inputs, ir::Tensors cotangents,
                                             const std::optional<std::vector<std::string>>& wrt,
                                             const RunOptions& options) const {
  const std::vector<size_t> chosen = choose(forward_.inputs(), wrt);
  check_inputs(forward_.graph(), inputs);
  const std::vector<TensorInfo>& outputs = forward_.outputs();
  require<InputError>(cotangents.size() == outputs.size(), "the model has ", outputs.size(),
                      " output(s) and needs a cotangent for each, but was given ", cotangents.size());
  const std::vector<Shape> shapes = output_shapes(inputs, options);
  for (size_t i = 0; i < outputs.size(); ++i) check_cotangent(cotangents[i], outputs[i], shapes[i]);

  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  arguments.insert(arguments.end(), cotangents.begin(), cotangents.end());
  const std::vector<Tensor> gradients = model_for(chosen).run(arguments, options);
  std::map<std::string, Tensor> named;
  for (size_t i = 0; i < chosen.size(); ++i) named[forward_.inputs()[chosen[i]].name] = gradients[i];
  return named;
}

void Gradients::trim() const {
  auto lock = fork_safe_lock(this);
  const std::list<Compiled> all = compiled_;
  lock.unlock();
  for (const Compiled& compiled : all) compiled.model.trim();
}

Model Gradients::model_for(const std::vector<size_t>& chosen) const {
  // It is compiled, and the oldest is freed, outside the lock. Of two threads that compile the same, the first wins.
  std::list<Compiled> fresh;
  std::list<Compiled> dropped;
  for (;; fresh.push_back({chosen, compile(chosen)})) {
    const auto lock = fork_safe_lock(this);
    if (const auto found = std::ranges::find(compiled_, chosen, &Compiled::chosen); found != compiled_.end()) {
      compiled_.splice(compiled_.begin(), compiled_, found);
      return found->model;
    }
    if (fresh.empty()) continue;
    if (compiled_.size() == max_compiled) dropped.splice(dropped.end(), compiled_, std::prev(compiled_.end()));
    compiled_.splice(compiled_.begin(), fresh);
    return compiled_.front().model;
  }
}

Model Gradients::compile(const std::vector<size_t>& chosen) const {
  // The forward graph has its ports and its precision already, and each gradient takes the dtype of its value.
  LoadOptions options = forward_.options();
  options.precision = "fp32";
  options.pictures.clear();
  options.argmax.clear();
  options.calibration.clear();
  options.bfloat16_op_types.clear();
  try {
    return compile_model(ir::gradient_graph(forward_.graph(), chosen), options);
  } catch (const OperandError& error) {
    fail<UnsupportedError>("cannot build the gradients: ", error.what());
  } catch (const std::bad_alloc&) {
    fail<DeviceError>("out of memory while compiling the gradients");
  }
}

std::vector<Shape> Gradients::output_shapes(ir::Tensors inputs, const RunOptions& options) const {
  std::call_once(analysed_, [&] {
    const std::vector<Piece> pieces = partition(forward_.graph(), host_nodes(forward_.graph(), false));
    if (pieces.size() == 1 && !pieces[0].is_host_node) specializer_.emplace(forward_.graph());
  });
  std::vector<Shape> shapes;
  if (specializer_) {
    const ir::Specializer::Facts facts = specializer_->specialize(inputs);
    for (const size_t slot : specializer_->output_slots()) shapes.push_back(ir::to_shape(facts.type(slot).shape));
  } else {
    for (const Tensor& output : forward_.run(inputs, options)) shapes.push_back(output.shape());
  }
  return shapes;
}

}  // namespace sampan
