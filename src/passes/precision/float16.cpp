#include "passes/precision/float16.h"

#include <algorithm>

#include "ops/array.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/control_flow.h"
#include "ops/expand.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::ir {
namespace {

bool is_float16(Value value) { return value.dtype() == DType::float16; }

Type without_float16(Type type) {
  return type.dtype == DType::float16 ? Type(DType::float32, std::move(type.shape)) : std::move(type);
}

template <class... Ops>
bool is_one_of(const Op& op) {
  return ((op.as<Ops>() != nullptr) || ...);
}

bool only_moves_elements(const Op& op) {
  return is_one_of<Reshape, Transpose, Slice, Expand, Concat, Gather, GatherElements, GatherNd>(op);
}

/// Copies a graph. Each float16 value gets a twin in float16 if it exists in that type without any arithmetic, and one
/// in float32 if more of it is known than that. Whichever nothing reads is dropped at the end.
class Widener {
 public:
  /// Values enter and leave a region in float32.
  static Graph convert(const Graph& source, bool is_region) {
    Widener self;
    for (const Value input : source.inputs())
      self.define(input,
                  self.graph_.add_input(input_name(input), is_region ? without_float16(input.type()) : input.type()));
    for (const Node& node : source.nodes()) {
      self.graph_.set_origin(node.origin());
      if (node.op().as<Input>() == nullptr) self.add(node);
    }
    for (const auto& [name, value] : source.outputs()) {
      self.graph_.set_origin(value.node().origin());
      self.graph_.add_output(name, is_region ? self.as_seen(value) : self.in_own_dtype(value));
    }
    self.graph_.set_origin(nullptr);
    self.graph_.remove_unused();
    return std::move(self.graph_);
  }

 private:
  struct Twins {
    Value own;      ///< in the dtype of the value
    Value wide;     ///< in float32, and not rounded
    Value widened;  ///< `own` in float32, once that is needed
  };

  void define(Value value, Value twin) {
    (twin.dtype() == value.dtype() ? twins_[value].own : twins_[value].wide) = twin;
  }

  /// What arithmetic reads.
  Value as_operand(Value value) { return twins_.at(value).wide ? twins_.at(value).wide : as_seen(value); }

  /// What a cast or another graph reads.
  Value as_seen(Value value) {
    Twins& twins = twins_.at(value);
    if (!twins.own) return twins.wide;
    if (!is_float16(value)) return twins.own;
    if (!twins.widened) twins.widened = stated_cast(twins.own, DType::float32);
    return twins.widened;
  }

  Value in_own_dtype(Value value) {
    const Twins& twins = twins_.at(value);
    return twins.own ? twins.own : stated_cast(twins.wide, DType::float16);
  }

  void add(const Node& node) {
    const Op& op = node.op();
    if (const auto* constant = op.as<Constant>()) {
      return define(node.result(),
                    constant->unrounded ? graph_.constant(*constant->unrounded) : graph_.copy(node, {})[0]);
    }
    if (const auto* cast = op.as<Cast>()) return add_cast(*cast, node.operand(0), node.result());
    const auto has = [&](Value Twins::* twin) { return [this, twin](Value x) { return bool(twins_.at(x).*twin); }; };
    if (only_moves_elements(op) && std::ranges::all_of(node.operands(), has(&Twins::own))) {
      add_twin(node, op, &Widener::in_own_dtype);
      if (std::ranges::none_of(node.operands(), has(&Twins::wide))) return;
    }
    const bool hands_over = !regions(op).empty() || op.as<ArrayWrite>() != nullptr;
    add_twin(node, widened_op(op), hands_over ? &Widener::as_seen : &Widener::as_operand);
  }

  void add_cast(const Cast& cast, Value x, Value result) {
    const Value source = cast.is_implied ? as_operand(x) : as_seen(x);
    if (is_float16(result)) define(result, stated_cast(source, DType::float32));
    if (!is_float16(result) || !cast.is_implied) define(result, stated_cast(source, cast.to));
  }

  void add_twin(const Node& node, Op op, Value (Widener::*twin_of)(Value)) {
    std::vector<Value> operands;
    for (const Value operand : node.operands()) {
      const Twins& twins = twins_.at(operand);
      const bool is_measured = op.use(operands.size()) == Use::shape;
      operands.push_back(!is_measured ? (this->*twin_of)(operand) : twins.wide ? twins.wide : twins.own);
    }
    const std::vector<Value> results = graph_.add(std::move(op), std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) define(node.result(i), results[i]);
  }

  /// Most ops take their dtypes from their operands. These hold some.
  static Op widened_op(const Op& op) {
    const auto widened = [](const Region& region) { return std::make_shared<const Graph>(convert(*region, true)); };
    if (const auto* loop = op.as<While>()) return While{widened(loop->body)};
    if (const auto* branch = op.as<If>()) {
      If twin{{widened(branch->regions[0]), widened(branch->regions[1])}, {}};
      std::ranges::transform(branch->results, std::back_inserter(twin.results), without_float16);
      return twin;
    }
    if (const auto* read = op.as<ArrayRead>()) return ArrayRead{without_float16(read->item)};
    if (const auto* part = op.as<ArraySlice>()) return ArraySlice{without_float16(part->item), part->drops};
    if (const auto* join = op.as<ArrayJoin>()) return ArrayJoin{without_float16(join->item), join->axis, join->stacks};
    return op;
  }

  Graph graph_;
  ValueMap<Twins> twins_;
};

}  // namespace

void widen_float16(Graph& graph) {
  bool has_float16 = false;
  for_each_node(graph, [&](const Node& node) {
    for (size_t i = 0; i < node.result_count(); ++i) has_float16 = has_float16 || is_float16(node.result(i));
  });
  if (has_float16) graph = Widener::convert(graph, false);
}

}  // namespace sampan::ir
