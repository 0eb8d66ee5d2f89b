// Attention, RMS norm and the logarithm of a softmax, which are spelled out, as the ops that they are.
#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/arange.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/rms_norm.h"
#include "ops/select.h"
#include "ops/softmax.h"
#include "passes/rules/rules.h"

namespace sampan::ir {
namespace {

using namespace patterns;
using F = UnaryFunction;
using MaskKind = Attention::Mask::Kind;

constexpr size_t most_masks = 4;
/// Shorter rows are faster as elementwise ops over many of them.
constexpr int64_t shortest_normalised_row = 32;

bool has_one_reader(Value value) { return value.readers().size() == 1 && !value.is_output(); }

Pattern along_rows(Reduction reduction, Pattern x) {
  return op<Reduce>({std::move(x)}).where([reduction](Value value) {
    const Reduce& reduce = *value.producer<Reduce>();
    return reduce.reduction == reduction && reduce.axes == Axes{static_cast<int>(value.rank()) - 1};
  });
}

/// Stored operands are better packed once, as any product's are.
bool is_product_of_activations(Value value) {
  const auto* product = value.producer<MatMul>();
  const auto fits = [](Value x) { return x.dtype() == DType::float32 && x.rank() >= 2 && !x.is_constant(); };
  return product != nullptr && !product->transpose_x && product->batching == Batching::broadcast &&
         value.dtype() == DType::float32 && std::ranges::all_of(value.node().operands(), fits);
}

/// Whether it is 0, 1, ... along its last axis, and has no other elements.
bool counts_up(Value positions) {
  if (positions.rank() == 0 || positions.dim(-1) != positions.type().count()) return false;
  while (positions.producer<Reshape>() != nullptr) positions = positions.node().operand(0);
  if (positions.producer<Arange>() != nullptr)
    return scalar_value(positions.node().operand(0)) == 0 && scalar_value(positions.node().operand(2)) == 1;
  if (!positions.is_constant()) return false;
  int64_t next = 0;
  return std::ranges::all_of(elements<int64_t>(positions.tensor()), [&](int64_t each) { return each == next++; });
}

/// Of a stored mask whose every row starts with `kept` and ends with the opposite.
Value stored_key_counts(Value mask, bool kept) {
  const Tensor stored = mask.tensor();
  Shape shape = stored.shape();
  const int64_t keys = std::exchange(shape.back(), 1);
  const auto is_kept = [kept](std::byte truth) { return (truth != std::byte{0}) == kept; };
  std::vector<int64_t> counts;
  for (int64_t first = 0; first < stored.size(); first += keys) {
    const std::span row(stored.bytes() + first, keys);
    if (!std::ranges::is_partitioned(row, is_kept)) return {};
    counts.push_back(std::ranges::count_if(row, is_kept));
  }
  return keys > 0 ? mask.graph().constant(make_tensor(DType::int64, shape, counts)) : Value();
}

/// How many keys each query sees, if the mask provably equals `kept` for its first so many. `are_all_keys` tells a size
/// that is the number of keys.
template <class AreAllKeys>
Value key_counts(Value mask, bool kept, AreAllKeys are_all_keys) {
  if (mask.is_constant())
    return mask.rank() > 0 && are_all_keys(mask.dim(-1)) ? stored_key_counts(mask, kept) : Value();
  const auto* comparison = mask.producer<Binary>();
  const bool is_strict = comparison != nullptr && comparison->function == BinaryFunction::less;
  if (!is_strict && (comparison == nullptr || comparison->function != BinaryFunction::less_equal)) return {};
  const Value positions = mask.node().operand(kept ? 0 : 1);
  const Value bound = mask.node().operand(kept ? 1 : 0);
  if (bound.dtype() != DType::int64 || (bound.rank() > 0 && bound.dim(-1) != 1) || !counts_up(positions) ||
      !are_all_keys(positions.dim(-1)) || positions.rank() > std::max<size_t>(bound.rank(), 2))
    return {};
  return is_strict == kept ? bound : minimum(bound, scalar_like(bound, max_elements)) + 1;
}

/// Finds the product under the masks of `scores`, and notes those masks, the innermost first.
Value unmasked(Value scores, Attention& attention, std::vector<Value>& masks, size_t depth = 0) {
  if (is_product_of_activations(scores)) return scores;
  const auto* sum = scores.producer<Binary>();
  const bool adds = sum != nullptr && sum->function == BinaryFunction::add;
  if (depth == most_masks || (!adds && scores.producer<Select>() == nullptr)) return {};
  const auto sides = std::span(scores.node().operands()).last(2);
  for (const size_t side : {0, 1}) {
    const Value other = sides[1 - side];
    const std::optional<double> filler = adds ? std::optional(0.0) : scalar_value(other);
    if (!has_one_reader(sides[side]) || !filler || (!adds && other.rank() > sides[side].rank())) continue;
    if (const Value product = unmasked(sides[side], attention, masks, depth + 1)) {
      const MaskKind keeps = side == 0 ? MaskKind::keeps_where_true : MaskKind::keeps_where_false;
      attention.masks.push_back({adds ? MaskKind::added : keeps, *filler});
      masks.push_back(adds ? other : scores.node().operand(0));
      return product;
    }
  }
  return {};
}

Value as_attention(const Match& m, Value scores, Attention::Cleared cleared) {
  const auto is_matched = [&](const Node* reader) { return std::ranges::count(m.nodes(), reader) > 0; };
  Attention attention{.scoring = {}, .mixing = *m.root().producer<MatMul>(), .cleared = cleared};
  if (attention.mixing.alpha != 1 || scores.is_output() || !std::ranges::all_of(scores.readers(), is_matched))
    return {};
  std::vector<Value> masks;
  const Value product = unmasked(scores, attention, masks);
  if (!product) return {};
  attention.scoring = *product.producer<MatMul>();

  const Value values = m.root().node().operand(1);
  const auto are_all_keys = [&](const Size& size) {
    return size == scores.dim(-1) || size == values.dim(attention.mixing.transpose_y ? -1 : -2);
  };
  // The counts cannot add keys, as a mask that broadcasts can.
  if (!masks.empty() && attention.masks.back().filler == -HUGE_VAL && product.dim(-1) != 1) {
    const bool kept = attention.masks.back().kind == MaskKind::keeps_where_true;
    if (const Value counts = key_counts(masks.back(), kept, are_all_keys)) {
      attention.masks.pop_back();
      attention.has_key_counts = true;
      masks.back() = counts;
    }
  }
  masks.insert(masks.begin(), {product.node().operand(0), product.node().operand(1), values});
  return emit(std::move(attention), std::move(masks));
}

void add_attention_rules(Rules& rules) {
  using Cleared = Attention::Cleared;
  const Pattern scores = any();
  const Pattern zero = patterns::scalar(0);
  const Pattern weights = op<Softmax>({scores}).where(
      [](Value x) { return x.producer<Softmax>()->axis + 1 == static_cast<int>(x.rank()); });
  const Pattern sees_nothing =
      Pattern::binary(BinaryFunction::equal, along_rows(Reduction::max, scores), patterns::scalar(-HUGE_VAL));
  const auto add = [&](const Pattern& guarded, Cleared cleared) {
    rules.push_back({"fuse_attention", op<MatMul>({guarded}).where(is_product_of_activations),
                     [=](const Match& m) { return as_attention(m, m[scores], cleared); }});
  };
  add(weights, Cleared::none);
  add(op<Select>({sees_nothing, zero, weights}), Cleared::hidden);
  add(op<Select>({unary(F::is_nan, weights), zero, weights}), Cleared::undefined);
}

bool has_rows_to_normalise(Value x) {
  return x.dtype() == DType::float32 && x.rank() > 0 && x.dim(-1).is_number() &&
         x.dim(-1).number() >= shortest_normalised_row;
}

void add_rms_norm_rules(Rules& rules) {
  const Pattern x = Pattern::leaf(has_rows_to_normalise);
  const Pattern epsilon = patterns::scalar();
  const Pattern power = along_rows(Reduction::mean, x * x) + epsilon;
  const Pattern root = unary(F::sqrt, power);
  for (const Pattern& spelled :
       {x / root, x * unary(F::rsqrt, power), x * unary(F::reciprocal, root), x * (patterns::scalar(1) / root)}) {
    rules.push_back({"fuse_rms_norm", spelled,
                     [=](const Match& m) { return emit(RmsNorm{scalar_value(m[epsilon]).value_or(0)}, {m[x]}); }});
  }
  const Pattern norm = op<RmsNorm>({x}).where([](Value value) { return value.node().operands().size() == 1; });
  const Pattern gain = constant();
  rules.push_back({"fuse_rms_norm", norm * gain, [=](const Match& m) {
                     const Size& length = m[x].dim(-1);
                     const bool fits = m[gain].type().count() == length && m[gain].dim(-1) == length;
                     return fits ? emit(m.op<RmsNorm>(norm), {m[x], as_vector(m[gain])}) : Value();
                   }});
}

/// As the builder `log_softmax` spells it.
void add_log_softmax_rules(Rules& rules) {
  const Pattern x = Pattern::leaf([](Value value) { return value.dtype() == DType::float32; });
  const Pattern shifted = x - along_rows(Reduction::max, x);
  const Pattern terms = unary(F::exp, shifted);
  const Pattern large = unary(F::hard_sigmoid, terms);
  const Pattern beyond_one = along_rows(Reduction::sum, terms - large) + (along_rows(Reduction::sum, large) + -1);
  rules.push_back({"fuse_log_softmax", shifted - unary(F::log1p, beyond_one),
                   [=](const Match& m) { return emit(LogSoftmax{static_cast<int>(m[x].rank()) - 1}, {m[x]}); }});
}

}  // namespace

const Rules& transformer_rules() {
  static const Rules rules = [] {
    Rules all;
    add_attention_rules(all);
    add_rms_norm_rules(all);
    add_log_softmax_rules(all);
    return all;
  }();
  return rules;
}

}  // namespace sampan::ir
