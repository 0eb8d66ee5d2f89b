#include "api/inputs.h"

#include <algorithm>

namespace sampan {
namespace {

std::string list_names(const ir::Graph& graph) {
  std::vector<std::string> names;
  for (const ir::Value input : graph.inputs()) names.push_back(quote(ir::input_name(input)));
  return names.empty() ? "none" : join(names, ", ");
}

[[noreturn]] void refuse(ir::Value input, const Tensor& given, const std::string& cause) {
  std::vector<std::string> sizes;
  for (const ir::Size& size : input.shape()) sizes.push_back(size.is_number() ? text(size) : "?");
  fail<InputError>("input ", quote(ir::input_name(input)), " must be ", input.dtype(), sizes, ", but is ",
                   given.dtype(), given.shape(), ": ", cause);
}

bool is_aligned(const Tensor& tensor) {
  return (reinterpret_cast<std::uintptr_t>(tensor.bytes()) & (size_of(tensor.dtype()) - 1)) == 0;
}

void check_input(ir::Value input, const Tensor& given) {
  if (given.dtype() != input.dtype()) refuse(input, given, "the dtype differs");
  if (given.rank() != input.rank()) refuse(input, given, text("the rank is ", given.rank(), ", not ", input.rank()));
  for (size_t axis = 0; axis < given.rank(); ++axis) {
    const ir::Size& wanted = input.shape()[axis];
    if (differ(wanted, given.shape()[axis]))
      refuse(input, given, text("axis ", axis, " has size ", given.shape()[axis], ", not ", wanted));
  }
  if (!is_aligned(given)) refuse(input, given, "its address is misaligned");
}

}  // namespace

void check_inputs(const ir::Graph& graph, ir::Tensors inputs) {
  if (inputs.size() != graph.inputs().size()) {
    fail<InputError>("the model takes ", graph.inputs().size(), " input(s) (", list_names(graph), "), but was given ",
                     inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) check_input(graph.inputs()[i], inputs[i]);
}

void check_separate(const ir::Graph& graph, ir::Tensors inputs, ir::Tensors outputs) {
  require<InputError>(outputs.size() == graph.outputs().size(), "the model has ", graph.outputs().size(),
                      " output(s), but was given ", outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const auto overlaps = [&](const Tensor& other) {
      return std::max(output.bytes(), other.bytes(), std::less()) <
             std::min(output.bytes() + output.byte_size(), other.bytes() + other.byte_size(), std::less());
    };
    require<InputError>(is_aligned(output), "output ", i, " is misaligned");
    require<InputError>(std::ranges::none_of(inputs, overlaps) && std::ranges::none_of(outputs.first(i), overlaps),
                        "output ", i, " overlaps an input or another output");
  }
}

std::vector<Tensor> order_inputs(const ir::Graph& graph, const std::map<std::string, Tensor>& named) {
  for (const auto& entry : named) {
    if (std::ranges::find(graph.inputs(), entry.first, ir::input_name) == graph.inputs().end()) {
      fail<InputError>("the model has no input ", quote(entry.first), "; its inputs are ", list_names(graph));
    }
  }
  std::vector<Tensor> ordered;
  for (const ir::Value input : graph.inputs()) {
    const auto found = named.find(ir::input_name(input));
    if (found == named.end())
      fail<InputError>("input ", quote(ir::input_name(input)), " is missing; the model's inputs are ",
                       list_names(graph));
    ordered.push_back(found->second);
  }
  return ordered;
}

}  // namespace sampan
