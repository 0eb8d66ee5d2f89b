#include "devices/cpu/lowering/integer_rules.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "devices/cpu/lowering/integer_ops.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"
#include "ops/binary.h"
#include "ops/concat.h"
#include "ops/reshape.h"
#include "ops/transpose.h"
#include "passes/channels.h"
#include "passes/precision/qdq.h"

namespace sampan::cpu::integer {
namespace {

using namespace ir;
using namespace ir::patterns;

/// How many ops one table may stand for. It bounds the search, which visits a shared value once for each reader.
constexpr int most_tabulated_ops = 64;
/// Of one epilogue. Each new step copies those before it.
constexpr size_t most_stages = 64;

/// Whether the value comes from a T, which is Quantize or Dequantize, on one constant grid.
template <class T>
bool has_stored_grid(Value value) {
  const Node& node = value.node();
  return value.producer<T>() != nullptr && has_one_byte_grid(node) && node.operand(1).is_constant() &&
         node.operand(2).is_constant();
}

float stored_scale(const Node& node) { return node.operand(1).tensor().values<float>()[0]; }
Coding stored_coding(const Node& node) { return coding_at(node.operand(2).dtype(), node.operand(2).tensor().bytes()); }

/// The same op on another first operand.
Value redone_on(const Node& node, Value operand) {
  std::vector<Value> operands = node.operands();
  operands[0] = operand;
  return emit(node.op(), std::move(operands));
}

/// Evaluates elementwise ops on all 256 values of the one array of bytes that they depend on.
class Tabulator {
 public:
  Value source() const { return source_; }

  /// An entry for each value of the source, or one for a constant.
  std::optional<Tensor> operator()(Value value) {
    if (value.is_constant()) {
      return value.type().count() == 1 ? std::optional(value.tensor().reshaped({})) : std::nullopt;
    }
    const Op& op = value.node().op();
    if (is_byte_integer(value.dtype()) && ops_ > 0 && op.as<LookUp>() == nullptr) return of_source(value);
    const bool is_elementwise = op.as<Unary>() != nullptr || op.as<Binary>() != nullptr || op.as<LookUp>() != nullptr ||
                                has_stored_grid<Quantize>(value) || has_stored_grid<Dequantize>(value);
    if (!is_elementwise || (!is_float(value.dtype()) && !is_byte_integer(value.dtype())) || ++ops_ > most_tabulated_ops)
      return std::nullopt;
    std::vector<Tensor> operands;
    for (const Value operand : value.node().operands()) {
      std::optional<Tensor> entries = (*this)(operand);
      if (!entries) return std::nullopt;
      operands.push_back(std::move(*entries));
    }
    return op.evaluate(operands)[0];
  }

  static Tensor every_byte(DType dtype) {
    std::vector<int64_t> all(256);
    std::iota(all.begin(), all.end(), 0);
    return make_tensor(dtype, {256}, all);
  }

 private:
  std::optional<Tensor> of_source(Value value) {
    if (source_ && source_ != value) return std::nullopt;
    source_ = value;
    return every_byte(value.dtype());
  }

  Value source_;
  int ops_ = 0;
};

Value as_look_up(const Match& m) {
  Tabulator tabulate;
  const std::optional<Tensor> entries = tabulate(m.root());
  const Value source = tabulate.source();
  if (!entries || !source) return {};
  const bool changes_nothing = elements<int64_t>(*entries) == elements<int64_t>(Tabulator::every_byte(source.dtype()));
  return changes_nothing ? source : emit(LookUp{*entries}, {source});
}

bool is_plain_max_pool(Value value) {
  const auto* pool = value.producer<Pool>();
  if (pool == nullptr || pool->pooling != Pooling::max || value.rank() != 4 || pool->keeps_short_window) return false;
  // In ceil mode the last window starts up to a stride further on.
  return std::ranges::all_of(Axes{0, 1}, [&](int a) {
    const WindowAxis& axis = pool->window.axes[a];
    const int64_t beyond = pool->window.padding == Padding::given_ceil ? axis.stride - 1 : 0;
    return axis.dilation == 1 && std::max(axis.pad_before, axis.pad_after + beyond) < pool->kernel[a];
  });
}

bool keeps_order(Value converted) { return stored_scale(converted.node()) > 0; }

/// Whether the value is float32 and comes from a kernel that can take more steps.
bool is_open(Value value) {
  return value.dtype() == DType::float32 &&
         (value.producer<Ended>() != nullptr ||
          (value.producer<IntegerProduct>() != nullptr && has_operator(value.node())));
}

bool is_move(Value value) { return value.producer<Reshape>() != nullptr || value.producer<Transpose>() != nullptr; }

/// Whether quantizing the value would cost no pass of its own.
bool is_near_integers(Value value) {
  while (value.readers().size() == 1 && (is_move(value) || is_plain_max_pool(value))) value = value.node().operand(0);
  return (is_open(value) && value.readers().size() == 1) || has_stored_grid<Dequantize>(value);
}

Value quantized_before(const Match& m) {
  const Node& quantizing = m.root().node();
  const Value moved = quantizing.operand(0);
  std::vector<Value> operands = moved.node().operands();
  if (quantizing.operand(1).rank() > 0 || quantizing.operand(2).rank() > 0) return {};
  if (moved.producer<Concat>() != nullptr && std::ranges::any_of(operands, is_near_integers)) {
    for (Value& part : operands) part = redone_on(quantizing, part);
    return emit(moved.node().op(), std::move(operands));
  }
  if (operands.empty() || !is_near_integers(operands[0])) return {};
  if (is_move(moved)) return redone_on(moved.node(), redone_on(quantizing, operands[0]));
  if (!is_plain_max_pool(moved) || !keeps_order(m.root())) return {};
  return emit(BytePool{*moved.producer<Pool>()}, {redone_on(quantizing, operands[0])});
}

/// An op that is getting another step.
struct Draft {
  /// `head` is open, or dequantizes what an Ended has quantized.
  explicit Draft(Value head) : result(head), ended(Ended::of(head.node())), operands(head.node().operands()) {
    if (head.producer<Dequantize>() == nullptr) return;
    const Node& inner = operands[0].node();
    ended = Ended::of(inner);
    add({.kind = Action::Kind::snap,
         .levels = ended.levels,
         .coding = stored_coding(head.node()),
         .scale = stored_scale(head.node())});
    ended.bytes.reset();
    operands = inner.operands();
  }
  void add(const Action& step) { ended.stages.push_back({step}); }
  Value build() { return ended.stages.size() <= most_stages ? emit(std::move(ended), std::move(operands)) : Value(); }

  Value result;
  Ended ended;
  std::vector<Value> operands;
};

Value with_channel_step(Draft draft, Value constant, BinaryFunction function) {
  if (draft.ended.head.as<IntegerProduct>() == nullptr) return {};
  Value vector = per_channel(constant, draft.result, draft.ended.channel_axis());
  if (vector && function == BinaryFunction::divide) vector = per_channel(1 / vector, vector, 0);
  if (!vector) return {};
  const std::vector<double> numbers = elements<double>(vector.tensor());
  std::vector<Ended::Stage>& stages = draft.ended.stages;
  if (stages.empty() || stages.back().step.kind != Action::Kind::affine)
    stages.push_back({{Action::Kind::affine}, std::vector(numbers.size(), 1.0), std::vector(numbers.size(), 0.0)});
  Ended::Stage& affine = stages.back();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double factor = function == BinaryFunction::add ? 1 : numbers[i];
    affine.gains[i] *= factor;
    affine.shifts[i] = affine.shifts[i] * factor + (function == BinaryFunction::add ? numbers[i] : 0);
  }
  return draft.build();
}

Action adding(Value& other) {
  if (!has_stored_grid<Dequantize>(other)) return {Action::Kind::add_floats};
  const Node& node = other.node();
  other = node.operand(0);
  return {.kind = Action::Kind::add_bytes, .coding = stored_coding(node), .scale = stored_scale(node)};
}

Value with_added(Draft draft, Value other) {
  if (draft.ended.has_residual() || other.shape() != draft.result.shape()) return {};
  draft.add(adding(other));
  draft.operands.push_back(other);
  return draft.build();
}

Value sum_of_bytes(Value x, Value y) {
  if (x.shape() != y.shape()) return {};
  Ended ended{x.node().op(), {{adding(y)}}};
  std::vector<Value> operands = x.node().operands();
  operands.push_back(y);
  return emit(std::move(ended), std::move(operands));
}

Value with_unary(Draft draft, const Unary& function) {
  if (!has_kernel(function.function)) return {};
  draft.add({.kind = Action::Kind::activation, .activation = to_activation(function)});
  return draft.build();
}

Value with_quantize(Draft draft, const Node& node) {
  Levels& levels = draft.ended.levels = levels_of(*node.op().as<Quantize>(), stored_scale(node), stored_coding(node));
  // What is rounded here has a rounding error of its own, so the reciprocal costs no accuracy.
  if (levels.divides && std::isnormal(1 / levels.factor)) {
    levels.factor = 1 / levels.factor;
    levels.divides = false;
  }
  draft.ended.bytes = node.result().dtype();
  return draft.build();
}

void add_epilogue_rules(Rules& rules, const Pattern& head) {
  const Pattern c = constant();
  const Pattern other = any();
  for (const auto function : {BinaryFunction::add, BinaryFunction::multiply, BinaryFunction::divide}) {
    rules.push_back({"integer_ending", Pattern::binary(function, head, c),
                     [=](const Match& m) { return with_channel_step(Draft(m[head]), m[c], function); }});
  }
  rules.push_back(
      {"integer_ending", head + other, [=](const Match& m) { return with_added(Draft(m[head]), m[other]); }});
  rules.push_back({"integer_ending", op<Unary>({head}),
                   [=](const Match& m) { return with_unary(Draft(m[head]), *m.root().producer<Unary>()); }});
  rules.push_back({"integer_ending", Pattern::node(has_stored_grid<Quantize>, {head}),
                   [=](const Match& m) { return with_quantize(Draft(m[head]), m.root().node()); }});
}

Rules make_integer_rules() {
  const Pattern x = any().where(has_stored_grid<Dequantize>);
  const Pattern y = any().where(has_stored_grid<Dequantize>);
  const Pattern ordered = x.where(keeps_order);
  Rules rules{
      {"look_up", Pattern::node(has_stored_grid<Quantize>, {}), as_look_up},
      {"pool_bytes", Pattern::node(is_plain_max_pool, {ordered}),
       [=](const Match& m) {
         const Node& dequantizing = m[ordered].node();
         return redone_on(dequantizing, emit(BytePool{*m.root().producer<Pool>()}, {dequantizing.operand(0)}));
       }},
  };
  add_epilogue_rules(rules, Pattern::node(is_open, {}));
  add_epilogue_rules(rules, Pattern::node(has_stored_grid<Dequantize>, {op<Ended>()}));
  rules.push_back({"add_bytes", x + y, [=](const Match& m) { return sum_of_bytes(m[x], m[y]); }});
  const Pattern computed = Pattern::node([](Value value) { return !value.node().is_leaf(); }, {});
  rules.push_back({"quantize_early", Pattern::node(has_stored_grid<Quantize>, {computed}), quantized_before});
  return rules;
}

bool is_conv_along_one_axis(Value value) {
  return value.rank() == 3 && Ended::of(value.node()).product<Conv>() != nullptr && has_operator(value.node());
}

/// It is one over images of a single row.
Value on_one_row(const Match& m) {
  std::vector<Value> operands = m.root().node().operands();
  for (Value& operand : operands) {
    if (operand.rank() >= 2) operand = unsqueeze(operand, -2);
  }
  Conv conv = *m.root().producer<IntegerProduct>()->head.as<Conv>();
  conv.window.axes.insert(conv.window.axes.begin(), WindowAxis{});
  return squeeze(emit(IntegerProduct{std::move(conv)}, std::move(operands)), {2});
}

}  // namespace

const Rules& lowering_rules() {
  static const Rules rules = make_integer_rules();
  return rules;
}

void lower(Graph& graph, const RuleFilter& is_allowed) {
  const auto uses_bytes = [](const Node& node) { return is_byte_integer(node.result().dtype()); };
  if (std::ranges::none_of(graph.nodes(), uses_bytes)) return;
  static const Rules expansions{{"conv_1d_as_2d", op<IntegerProduct>().where(is_conv_along_one_axis), on_one_row}};
  rewrite(graph, expansions, [](std::string_view) { return true; });
  // One table can stand for many steps, so they get their turn before epilogues take those one by one.
  rewrite(graph, lowering_rules(),
          [&](std::string_view name) { return (name == "look_up" || name == "pool_bytes") && is_allowed(name); });
  rewrite(graph, lowering_rules(), is_allowed);
}

}  // namespace sampan::cpu::integer
