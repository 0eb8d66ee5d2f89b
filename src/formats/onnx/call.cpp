#include "formats/onnx/call.h"

#include <algorithm>

#include "base/elements.h"
#include "formats/onnx/tensors.h"
#include "ops/cast.h"
#include "ops/reshape.h"

namespace sampan::formats::onnx {
namespace {

using ir::Value;

constexpr std::string_view any_number = "...";

template <class Number>
Number only(const std::vector<Number>& numbers, std::string_view name, std::optional<Number> otherwise) {
  if (numbers.empty() && otherwise) return *otherwise;
  require(!numbers.empty(), quote(name), " is missing");
  require(numbers.size() == 1, quote(name), " must be one number, not ", numbers.size());
  return numbers[0];
}

}  // namespace

Call::Call(Frame& frame, const OpMapping& mapping, const NodeProto& node)
    : frame_(frame), mapping_(mapping), node_(node), opset_(frame.opset()) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::string_view mark = i < mapping.input_marks.size() ? mapping.input_marks[i] : "";
    const Held held = mark.empty() ? Held() : frame.held_by(node.inputs[i]);
    const bool is_special = mark == "[]" ? held.sequence != nullptr : held.levels != nullptr;
    inputs_.push_back(is_special ? held.value : frame.value_of(node.inputs[i]));
  }
  while (!inputs_.empty() && !inputs_.back()) inputs_.pop_back();
  const bool is_variadic = !mapping.inputs.empty() && mapping.inputs.back() == any_number;
  require<UnsupportedError>(is_variadic || inputs_.size() <= mapping.inputs.size(), "takes at most ",
                            mapping.inputs.size(), " inputs, but has ", inputs_.size());
  for (const AttributeProto& given : node.attributes) {
    if (std::ranges::count(mapping.attributes, given.name) == 0) {
      fail<UnsupportedError>("the attribute ", quote(given.name), " is not supported");
    }
  }
}

Call::Call(const Call& other, const OpMapping& mapping, std::vector<Value> inputs)
    : frame_(other.frame_), mapping_(mapping), node_(other.node_), opset_(other.opset_), inputs_(std::move(inputs)) {}

Results Call::as(std::string_view type, std::vector<Value> inputs) const {
  const OpMapping& mapping = *find_mapping(type);
  return mapping.lower(Call(*this, mapping, std::move(inputs)));
}

Value Call::optional_input(std::string_view name) const {
  const auto position = static_cast<size_t>(std::ranges::find(mapping_.inputs, name) - mapping_.inputs.begin());
  return position < std::min(inputs_.size(), mapping_.inputs.size()) ? inputs_[position] : Value();
}

Value Call::input(std::string_view name) const {
  const Value value = optional_input(name);
  if (!value) fail("the input ", quote(name), " is missing");
  return value;
}

Held Call::held(std::string_view name) const {
  const auto position = static_cast<size_t>(std::ranges::find(mapping_.inputs, name) - mapping_.inputs.begin());
  return position < node_.inputs.size() ? frame_.held_by(node_.inputs[position]) : Held();
}

const Sequence& Call::sequence() const {
  const Sequence* given = held("sequence").sequence.get();
  if (given == nullptr) fail("the first input must be a sequence");
  return *given;
}

std::vector<Value> Call::rest() const {
  const auto named = std::min(std::ssize(mapping_.inputs) - 1, std::ssize(inputs_));
  std::vector<Value> values(inputs_.begin() + named, inputs_.end());
  require(std::ranges::count(values, Value()) == 0, "an input is missing");
  return values;
}

const AttributeProto* Call::attribute(std::string_view name) const {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  return found == node_.attributes.end() ? nullptr : frame_.resolve(*found);
}

const AttributeProto* Call::attribute(std::string_view name, std::initializer_list<Kind> kinds) const {
  const AttributeProto* found = attribute(name);
  if (found != nullptr && std::ranges::count(kinds, found->kind) == 0) {
    fail("the attribute ", quote(name), " has the wrong type");
  }
  return found;
}

const AttributeProto& Call::required(std::string_view name, Kind kind) const {
  const AttributeProto* found = attribute(name, {kind});
  if (found == nullptr) fail("the attribute ", quote(name), " is missing");
  return *found;
}

std::optional<Tensor> Call::fixed_input(std::string_view name) const {
  const Value value = optional_input(name);
  if (!value || value.type().count() == 0) return std::nullopt;
  if (!value.is_constant()) fail<UnsupportedError>("the input ", quote(name), " must be a constant");
  return value.tensor();
}

bool Call::has(std::string_view name) const {
  if (const Value value = optional_input(name)) return value.type().count() != 0;
  const AttributeProto* found = attribute(name);
  return found != nullptr && !(found->kind == Kind::integers && found->integers.empty());
}

bool Call::is_fixed(std::string_view name) const {
  const Value value = optional_input(name);
  return !value || value.is_constant() || value.type().count() == 0;
}

Shape Call::integers(std::string_view name, Shape otherwise) const {
  if (const std::optional<Tensor> given = fixed_input(name)) {
    require(!is_float(given->dtype()), "the input ", quote(name), " must hold integers, not ", given->dtype());
    return elements<int64_t>(*given);
  }
  const AttributeProto* found = attribute(name, {Kind::integer, Kind::integers});
  if (found == nullptr || found->integers.empty()) return otherwise;
  return found->integers;
}

Shape Call::integers(std::string_view name, size_t count, int64_t otherwise) const {
  Shape entries = integers(name, Shape(count, otherwise));
  require(entries.size() == count, quote(name), " needs ", count, " entries, but is ", entries);
  return entries;
}

std::vector<double> Call::reals(std::string_view name) const {
  if (const std::optional<Tensor> given = fixed_input(name)) return elements<double>(*given);
  const AttributeProto* found = attribute(name, {Kind::real, Kind::reals});
  return found == nullptr ? std::vector<double>() : found->reals;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return only(integers(name), name, otherwise);
}

double Call::real(std::string_view name, std::optional<double> otherwise) const {
  return only(reals(name), name, otherwise);
}

bool Call::flag(std::string_view name, bool otherwise) const {
  const int64_t value = integer(name, otherwise ? 1 : 0);
  if (value != 0 && value != 1) fail<UnsupportedError>(quote(name), " must be 0 or 1, not ", value);
  return value == 1;
}

int Call::axis(size_t rank, std::optional<int64_t> otherwise) const {
  return normalize_axis(integer("axis", otherwise), rank);
}

Axes Call::axes(size_t rank) const {
  const Shape given = integers("axes");
  Axes axes;
  for (const int64_t number : given) {
    const int axis = normalize_axis(number, rank);
    require(std::ranges::count(axes, axis) == 0, "axes ", given, " name one axis twice");
    axes.push_back(axis);
  }
  return axes;
}

std::string_view Call::string(std::string_view name) const { return required(name, Kind::string).strings[0]; }

std::vector<std::string> Call::strings(std::string_view name) const {
  return has(name) ? required(name, Kind::strings).strings : std::vector<std::string>();
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> known) const {
  if (!has(name)) return *known.begin();
  const std::string_view given = string(name);
  if (std::ranges::count(known, given) == 0) {
    fail<UnsupportedError>(name, " ", quote(given), " is not supported, only ", join(known, ", "));
  }
  return given;
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return otherwise && !has(name) ? *otherwise : to_dtype(integer(name));
}

Tensor Call::tensor(std::string_view name) const { return frame_.load(*required(name, Kind::tensor).tensor); }

const GraphProto& Call::subgraph(std::string_view name) const { return *required(name, Kind::graph).graph; }

Value Call::list(std::string_view name, DType dtype) const {
  if (const Value given = optional_input(name); given && has(name)) {
    if (given.rank() > 1 || (is_float(given.dtype()) && !is_float(dtype))) {
      fail("the input ", quote(name), " must be a list of ", dtype, ", not ", given.type());
    }
    return ir::cast(given.rank() == 0 ? ir::unsqueeze(given, 0) : given, dtype);
  }
  const auto constant = [&](const auto& numbers) {
    return graph().constant(make_tensor(dtype, {std::ssize(numbers)}, numbers));
  };
  return is_float(dtype) ? constant(reals(name)) : constant(integers(name));
}

}  // namespace sampan::formats::onnx
