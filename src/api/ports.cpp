#include "api/ports.h"

#include <algorithm>
#include <cmath>

#include "graph/insertion.h"
#include "ops/arg_extreme.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "ops/transpose.h"

namespace sampan {
namespace {

/// The position of `name` in `names`; for an empty name, that of the only one that `fits`.
template <class Fits>
size_t find_port(const std::vector<std::string>& names, const std::string& name, std::string_view option,
                 std::string_view kind, Fits fits) {
  std::vector<std::string> fitting;
  std::vector<size_t> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!fits(i)) continue;
    fitting.push_back(quote(names[i]));
    if (name.empty() || name == names[i]) found.push_back(i);
  }
  require<InputError>(!fitting.empty(), option, ": the model has no ", kind);
  require<InputError>(found.size() == 1, option, ": ", name.empty() ? "name one" : quote(name) + " is not one",
                      " of the model's ", kind, ": ", join(fitting, ", "));
  return found[0];
}

ir::Value add_picture(ir::Graph& graph, ir::Value planes, const Picture& picture) {
  const std::string about = text("pictures: input ", quote(ir::input_name(planes)));
  const int64_t channels = planes.dim(1).is_number() ? planes.dim(1).number() : 3;
  const auto by_channel = [&](const std::vector<float>& numbers, std::string_view role) {
    require<InputError>(numbers.size() == 1 || std::ssize(numbers) == channels, about, " has ", channels,
                        " channel(s), but the ", role, " has ", numbers.size(), " numbers");
    require<InputError>(std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); }), about,
                        ": the ", role, " ", numbers, " is not finite");
    return graph.constant(Tensor::from({std::ssize(numbers), 1, 1}, numbers));
  };
  require<InputError>(!picture.swap_red_blue || channels == 3, about, " has ", channels,
                      " channel(s), but swap_red_blue needs 3");

  const ir::Type pixels(DType::uint8, {planes.dim(0), planes.dim(2), planes.dim(3), channels});
  ir::Value x = graph.add_input(ir::input_name(planes), pixels);
  const ir::Insertion insertion(graph, ir::Origin{"picture", ir::input_name(planes)});
  x = transpose(x, {0, 3, 1, 2});
  if (picture.swap_red_blue) x = slice(x, 1, -1, -ir::Slice::beyond, -1);
  x = cast(x, DType::float32) - by_channel(picture.mean, "mean");
  return cast(x * by_channel(picture.scale, "scale"), planes.dtype());
}

ir::Graph with_pictures(const ir::Graph& graph, const std::vector<Picture>& pictures) {
  const std::vector<ir::Value>& inputs = graph.inputs();
  std::vector<std::string> names;
  std::ranges::transform(inputs, std::back_inserter(names), ir::input_name);
  std::vector<const Picture*> picture_of(inputs.size());
  for (const Picture& picture : pictures) {
    const size_t i = find_port(names, picture.input, "pictures", "float inputs of rank 4",
                               [&](size_t i) { return is_float(inputs[i].dtype()) && inputs[i].rank() == 4; });
    require<InputError>(picture_of[i] == nullptr, "pictures: input ", quote(names[i]), " is named twice");
    picture_of[i] = &picture;
  }

  ir::Graph folded;
  ir::ValueMap<ir::Value> twins;
  for (size_t i = 0; i < inputs.size(); ++i) {
    twins[inputs[i]] = picture_of[i] != nullptr ? add_picture(folded, inputs[i], *picture_of[i])
                                                : folded.add_input(names[i], inputs[i].type());
  }
  for (const ir::Node& node : graph.nodes()) {
    if (node.op().as<ir::Input>() == nullptr) folded.copy_with_twins(node, twins);
  }
  for (const ir::Graph::Output& output : graph.outputs()) folded.add_output(output.name, twins.at(output.value));
  return folded;
}

void add_argmax(ir::Graph& graph, const ir::Graph::Output& output, const Argmax& argmax) {
  const auto rank = static_cast<int>(output.value.rank());
  require<InputError>(argmax.axis >= -rank && argmax.axis < rank, "argmax: output ", quote(output.name), " has rank ",
                      rank, ", and so no axis ", argmax.axis);
  const int axis = normalize_axis(argmax.axis, rank);
  const ir::Insertion insertion(graph, ir::Origin{"argmax", output.name});
  const ir::Value scores = argmax.softmax ? softmax(output.value, axis) : output.value;
  graph.add_output(output.name + ".argmax", squeeze(emit(ir::ArgExtreme{ir::Reduction::max, axis}, {scores}), {axis}));
  graph.add_output(output.name + ".max", reduce(ir::Reduction::max, scores, {axis}, ir::ReducedAxes::dropped));
}

void reduce_outputs(ir::Graph& graph, const std::vector<Argmax>& requests) {
  const std::vector<ir::Graph::Output> outputs = graph.take_outputs();
  std::vector<std::string> names;
  std::ranges::transform(outputs, std::back_inserter(names), &ir::Graph::Output::name);
  std::vector<const Argmax*> request_of(outputs.size());
  for (const Argmax& argmax : requests) {
    const size_t i = find_port(names, argmax.output, "argmax", "float outputs",
                               [&](size_t i) { return is_float(outputs[i].value.dtype()); });
    require<InputError>(request_of[i] == nullptr, "argmax: output ", quote(names[i]), " is named twice");
    request_of[i] = &argmax;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    request_of[i] != nullptr ? add_argmax(graph, outputs[i], *request_of[i])
                             : graph.add_output(names[i], outputs[i].value);
  }
}

}  // namespace

ir::Graph with_ports(ir::Graph graph, const LoadOptions& options) {
  if (!options.pictures.empty()) graph = with_pictures(graph, options.pictures);
  if (!options.argmax.empty()) reduce_outputs(graph, options.argmax);
  return graph;
}

}  // namespace sampan
