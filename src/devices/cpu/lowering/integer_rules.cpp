#include "devices/cpu/lowering/integer_rules.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "devices/cpu/lowering/epilogue_rules.h"
#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/lowering/integer_ops.h"
#include "ops/binary.h"
#include "ops/concat.h"
#include "ops/reshape.h"
#include "ops/transpose.h"

namespace sampan::cpu::integer {
namespace {

using namespace ir;
using namespace ir::patterns;

/// How many ops one table may stand for. It bounds the search, which visits a shared value once for each reader.
constexpr int most_tabulated_ops = 64;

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

bool is_move(Value value) { return value.producer<Reshape>() != nullptr || value.producer<Transpose>() != nullptr; }

/// Whether quantizing the value would cost no pass of its own.
bool is_near_integers(Value value) {
  while (value.readers().size() == 1 && (is_move(value) || is_plain_max_pool(value))) value = value.node().operand(0);
  return (has_integer_epilogue(value) && value.readers().size() == 1) || has_stored_grid<Dequantize>(value);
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
  add_epilogue_rules(rules, Pattern::node(has_integer_epilogue, {}));
  add_epilogue_rules(rules, Pattern::node(has_stored_grid<Dequantize>, {op<Fused>()}));
  rules.push_back({"add_bytes", x + y, [=](const Match& m) { return sum_of_bytes(m[x], m[y]); }});
  const Pattern computed = Pattern::node([](Value value) { return !value.node().is_leaf(); }, {});
  rules.push_back({"quantize_early", Pattern::node(has_stored_grid<Quantize>, {computed}), quantized_before});
  return rules;
}

}  // namespace

const Rules& lowering_rules() {
  static const Rules rules = make_integer_rules();
  return rules;
}

void lower(Graph& graph, const RuleFilter& is_allowed) {
  const auto uses_bytes = [](const Node& node) { return is_byte_integer(node.result().dtype()); };
  if (std::ranges::none_of(graph.nodes(), uses_bytes)) return;
  // One table can stand for many steps, so they get their turn before epilogues take those one by one.
  rewrite(graph, lowering_rules(),
          [&](std::string_view name) { return (name == "look_up" || name == "pool_bytes") && is_allowed(name); });
  rewrite(graph, lowering_rules(), is_allowed);
}

}  // namespace sampan::cpu::integer
