#include "formats/paddle/call.h"

#include <algorithm>
#include <cmath>

#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/constants.h"
#include "ops/control_flow.h"
#include "ops/reshape.h"

namespace sampan::formats::paddle {
namespace {

using ir::Value;

bool contains(const Names& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

template <class Number>
Number only(const std::vector<Number>& numbers, std::string_view name, std::optional<Number> otherwise) {
  if (numbers.empty() && otherwise) return *otherwise;
  require(!numbers.empty(), "the attribute ", name, " is missing");
  require(numbers.size() == 1, name, " must be one number, but has ", numbers.size());
  return numbers[0];
}

}  // namespace

Call::Call(ir::Graph& graph, const OpMapping& mapping, Writer writer, std::vector<Argument> arguments,
           const Attributes& attributes)
    : graph_(graph), mapping_(mapping), writer_(writer), inputs_(mapping.inputs.size()), attributes_(attributes) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.values.empty()) continue;
    if (argument.name.empty()) {
      require<UnsupportedError>(i < inputs_.size(), "operand ", i, " is not supported");
      inputs_[i] = argument.values;
    } else if (std::ranges::none_of(mapping.inputs, [&](const Names& n) { return contains(n, argument.name); })) {
      fail<UnsupportedError>("the input ", quote(argument.name), " is not supported; the op takes ", mapping.inputs);
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    for (const std::string_view name : mapping.inputs[i]) {
      for (Argument& argument : arguments) {
        if (inputs_[i].empty() && argument.name == name) inputs_[i] = std::move(argument.values);
      }
    }
  }
}

const std::vector<Value>& Call::inputs(std::string_view slot) const {
  static const std::vector<Value> none;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (mapping_.inputs[i][0] == slot) return inputs_[i];
  }
  return none;
}

Value Call::optional_input(std::string_view slot) const {
  const std::vector<Value>& values = inputs(slot);
  require(values.size() <= 1, "the input ", slot, " must be one tensor, but has ", values.size());
  return values.empty() ? Value() : values[0];
}

Value Call::input(std::string_view slot) const {
  const Value value = optional_input(slot);
  require(static_cast<bool>(value), "the input ", slot, " is missing");
  return value;
}

const Attribute* Call::attribute(std::string_view name) const {
  std::span<const std::string_view> spellings(&name, 1);
  for (const Names& names : mapping_.attributes) {
    if (names[0] == name) spellings = names;
  }
  for (const std::string_view spelling : spellings) {
    const auto found = attributes_.find(spelling);
    if (found != attributes_.end() && found->second.size() > 0) return &found->second;
  }
  return nullptr;
}

Attribute Call::setting(std::string_view name) const {
  const Attribute* given = attribute(name);
  if (given != nullptr && inputs(name).empty()) return *given;
  Attribute numbers;
  for (const Value value : inputs(name)) {
    require<UnsupportedError>(value.is_constant(), name, " must be known at loading, but is computed from an input");
    numbers.extend(is_float(value.dtype()) ? Attribute(elements<double>(value.tensor()))
                                           : Attribute(elements<int64_t>(value.tensor())));
  }
  return numbers;
}

Shape Call::integers(std::string_view name, Shape otherwise) const {
  Attribute given = setting(name);
  if (given.size() == 0) return otherwise;
  if (auto* exact = std::get_if<Attribute::Integers>(&given.items)) return std::move(*exact);
  Shape whole;
  for (const double number : reals(name)) {
    require(number == std::floor(number) && std::abs(number) < 0x1p63, name, " must be an integer, not ", number);
    whole.push_back(static_cast<int64_t>(number));
  }
  return whole;
}

std::vector<double> Call::reals(std::string_view name) const {
  Attribute given = setting(name);
  if (const auto* whole = std::get_if<Attribute::Integers>(&given.items)) return {whole->begin(), whole->end()};
  require(std::holds_alternative<Attribute::Reals>(given.items), name, " must be a number, not a string");
  return std::get<Attribute::Reals>(std::move(given.items));
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return only(integers(name), name, otherwise);
}

double Call::real(std::string_view name, std::optional<double> otherwise) const {
  return only(reals(name), name, otherwise);
}

Axes Call::axes(std::string_view name, const Shape& otherwise) const {
  Axes all;
  for (const int64_t axis : integers(name, otherwise)) {
    require(axis == static_cast<int>(axis), "axis ", axis, " is out of range");
    all.push_back(static_cast<int>(axis));
  }
  return all;
}

std::string_view Call::string(std::string_view name, std::string_view otherwise) const {
  const Attribute* given = attribute(name);
  if (given == nullptr) return otherwise;
  const auto* strings = std::get_if<Attribute::Strings>(&given->items);
  if (strings == nullptr || strings->size() != 1) fail(name, " must be one string");
  return strings->front();
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> known) const {
  const std::string_view given = string(name, *known.begin());
  if (std::ranges::find(known, given) != known.end()) return given;
  fail<UnsupportedError>(name, "=", quote(given), " is not supported; the choices are ", known);
}

std::optional<DType> Call::dtype(std::string_view name) const {
  const Attribute* given = attribute(name);
  if (given == nullptr) return std::nullopt;
  if (std::holds_alternative<Attribute::Strings>(given->items)) {
    const std::string_view spelled = string(name);
    const std::optional<DType> parsed = parse_dtype(spelled);
    if (parsed || spelled.starts_with("Undefined")) return parsed;
    fail<UnsupportedError>(name, "=", quote(spelled), " is not supported");
  }
  const int64_t code = integer(name);
  require<UnsupportedError>(code == -1 || dtype_of_code(code), "the element type ", name, "=", code,
                            " is not supported");
  return dtype_of_code(code);
}

Value Call::size_list(std::string_view name) const {
  std::vector<Value> parts = inputs(name);
  if (parts.empty()) return ir::integers(graph_, integers(name));
  // In a list of tensors each is one number, even if only running shows that. A legacy attribute has the list's length.
  const Attribute* placeholders = attribute(name);
  const bool is_list = parts.size() > 1 || (placeholders != nullptr && placeholders->size() == 1);
  for (Value& part : parts) {
    const bool is_unsized_entry = is_list && !part.type().is_static();
    part = ir::cast(is_unsized_entry ? ir::reshape(part, Shape{1}) : ir::as_vector(part), DType::int64);
  }
  return ir::concat(std::move(parts), 0);
}

Value Call::scalar(std::string_view name, DType dtype, std::optional<double> otherwise) const {
  if (const Value given = optional_input(name)) {
    require(!differ(given.type().count(), 1), name, " must have one element, but has shape ", given.shape());
    return ir::cast(ir::as_scalar(given), dtype);
  }
  const double number = real(name, otherwise);
  return has(name) && !is_float(dtype) ? graph_.constant(tensor(name, dtype).reshaped({}))
                                       : ir::scalar(graph_, dtype, number);
}

Tensor Call::tensor(std::string_view name, DType dtype) const {
  const Attribute given = setting(name);
  const Shape shape{static_cast<int64_t>(given.size())};
  const auto* whole = std::get_if<Attribute::Integers>(&given.items);
  return whole != nullptr ? make_tensor(dtype, shape, *whole) : make_tensor(dtype, shape, reals(name));
}

Call Call::within(ir::Scope& scope, std::string_view slot, int64_t number) const {
  Call inner(scope.graph(), mapping_, writer_, {}, attributes_);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const bool is_fixed = mapping_.inputs[i][0] == slot;
    for (const Value value : inputs_[i])
      inner.inputs_[i].push_back(is_fixed ? ir::integers(scope.graph(), {number}) : scope.local(value));
  }
  return inner;
}

void Call::refuse(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const Attribute* given = attribute(name);
    if (given == nullptr) continue;
    const bool is_set =
        std::holds_alternative<Attribute::Strings>(given->items) ? !string(name).empty() : real(name) != 0;
    require<UnsupportedError>(!is_set, "the attribute ", name, " is not supported");
  }
}

}  // namespace sampan::formats::paddle
