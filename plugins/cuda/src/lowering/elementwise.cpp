// Elementwise ops join the ending of the step that makes one of their operands, or else start a chain.
#include "lowering/ops.h"

namespace sampan::cuda {
namespace {

const std::map<std::string_view, Function>& functions() {
#define SAMPAN_ROW(name) {#name, Function::name},
  static const std::map<std::string_view, Function> table{SAMPAN_FUNCTIONS(SAMPAN_ROW)};
#undef SAMPAN_ROW
  return table;
}

/// The value as a link's parameter, if it is one known number that a float holds exactly.
std::optional<float> immediate(const kit::Value& value) {
  if (value.data == nullptr || kit::count(value) != 1) return std::nullopt;
  const auto number = load_any<float>(const_cast<void*>(value.data), element_of(value), 0);
  return is_real(element_of(value)) || std::abs(number) < 0x1p24F ? std::optional(number) : std::nullopt;
}

/// Passes `x` through one more stage, in its pending step if that is possible.
Tensor chained(Builder& builder, Tensor x, const Sizes& shape, const Stage& stage, bool as_reals) {
  if (x.pending && x.is_real == as_reals && x.view.count() == product(shape)) {
    x.view = x.view.broadcast_to(shape);
    if (builder.extend(x, stage)) return x;
  }
  Tensor fresh = builder.copy(builder.settle(std::move(x)).broadcast_to(shape), as_reals);
  builder.extend(fresh, stage);
  return fresh;
}

Tensor lower_unary(Builder& builder, const kit::Node& node) {
  kit::Attributes attributes(node);
  const kit::Value& result = *node.results[0];
  Link link{functions().at(kit::op(node)), false, element_of(result), static_cast<float>(attributes.real("a", 0)),
            static_cast<float>(attributes.real("b", 0))};
  if (link.function == Function::bitwise_not && link.result == Element::boolean) link.function = Function::logical_not;
  return chained(builder, builder.take(*node.operands[0]), kit::shape(result), {link}, takes_reals(node));
}

/// Also a select, whose condition comes first.
Tensor lower_binary(Builder& builder, const kit::Node& node) {
  const Sizes shape = kit::shape(*node.results[0]);
  Stage stage{{functions().at(kit::op(node)), false, element_of(*node.results[0])}};
  if (stage.link.function == Function::select) stage.condition = builder.read(*node.operands[0]).broadcast_to(shape);

  const auto values = kit::operands(node).last(2);
  Tensor sides[] = {builder.take(*values[0]), builder.take(*values[1])};
  const auto merit = [&](size_t side) {
    return std::tuple(sides[side].view.count(), sides[side].pending.has_value(), values[side]->data == nullptr);
  };
  const size_t running = merit(1) > merit(0) ? 1 : 0;
  stage.link.is_swapped = running == 1;
  if (const std::optional<float> number = immediate(*values[1 - running])) {
    stage.link.a = *number;
  } else {
    stage.other = builder.settle(std::move(sides[1 - running])).broadcast_to(shape);
  }

  const bool as_reals = is_real(element_of(*values[0]));
  const bool can_fault =
      !as_reals && stage.link.function >= Function::divide && stage.link.function <= Function::remainder;
  // A step has one node to blame.
  if (can_fault) sides[running] = {builder.settle(std::move(sides[running]))};
  Tensor result = chained(builder, std::move(sides[running]), shape, stage, as_reals);
  result.pending->can_fault |= can_fault;
  return result;
}

Tensor lower_cast(Builder& builder, const kit::Node& node) {
  const Sizes shape = kit::shape(*node.results[0]);
  const Element to = element_of(*node.results[0]);
  const bool as_reals = is_real(to) || (to == Element::boolean && takes_reals(node));
  Tensor x = builder.take(*node.operands[0]);
  if (kit::Attributes(node).has("through"))
    x = chained(builder, std::move(x), shape, {{Function::identity, false, Element::bfloat16}}, true);
  return chained(builder, std::move(x), shape, {{Function::identity, false, to}}, as_reals);
}

bool accepts_cast(const kit::Node& node) {
  return !kit::Attributes(node).has("through") || choice(node, "through", {"bfloat16"}) == 0;
}

}  // namespace

void add_elementwise_ops(Ops& ops) {
  for (const auto& [name, function] : functions())
    ops[name] = function < Function::add ? Op{lower_unary, {"a", "b"}} : Op{lower_binary};
  ops["clip"].accepts = takes_reals;
  ops["cast"] = {lower_cast, {"to", "through"}, accepts_cast};
}

}  // namespace sampan::cuda
