// Attention and rotary embeddings, spelled out in primitives.
#include <cmath>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/reduce.h"
#include "ops/select.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;
using B = BinaryFunction;

/// [batch, heads, positions, size] from itself or from [batch, positions, heads * size].
Value split_heads(const Call& op, Value x, std::string_view heads_name) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3, "needs inputs of rank 3 or 4, not shape ", x.shape());
  const int64_t heads = op.integer(heads_name);
  require(heads > 0, quote(heads_name), " must be positive, but is ", heads);
  return swap_axes(reshape_by(x, [&](const Dims& d) { return Dims{d[0], d[1], heads, floor_div(d[2], Size(heads))}; }),
                   1, 2);
}

Value join_heads_like(Value x, Value like) { return like.rank() == 4 ? x : flatten(swap_axes(x, 1, 2), 2, 4); }

/// Repeats each head of `x` for the group of heads of `queries` that share it.
Value for_each_query_head(Value x, Value queries) {
  if (x.dim(1) == queries.dim(1) || x.dim(1) == 1) return x;
  Measure measure(x.graph());
  const Size group = floor_div(measure(queries)[1], measure(x)[1]);
  return flatten(expand(unsqueeze(x, 2), measure.list({group, 1, 1})), 1, 3);
}

/// The scores [batch, heads, queries, keys], with minus infinity for the keys that a query must not see. Sizes come
/// from the queries and values, so that nothing else reads the scores.
Value masked_scores(const Call& op, Value scores, Value q, Value v) {
  Graph& graph = op.graph();
  const Value hidden = scalar_like(scores, -HUGE_VAL);
  const auto show_only = [&](Value seen) { scores = select(seen, scores, hidden); };
  if (Value mask = op.optional_input("attn_mask")) {
    const bool is_added = mask.dtype() != DType::boolean;
    if (is_added) mask = cast(mask, scores.dtype());
    if (op.opset() >= 24 && mask.dim(-1) != scores.dim(-1)) {
      const Value missing = unsqueeze(length_of(v, 2) - length_of(mask, -1), 0);
      mask = pad(mask, integers(graph, Shape(mask.rank(), 0)), spread(missing, integers(graph, {-1}), mask.rank(), 0),
                 Border::constant, is_added ? hidden : scalar_like(mask, 0));
    }
    scores = is_added ? scores + mask : select(mask, scores, hidden);
  }

  const Value key = arange(length_of(v, 2));
  Value query = positions_along(q, 2);
  if (const Value past = op.optional_input("past_key")) query = query + length_of(past, 2);
  if (op.has("nonpad_kv_seqlen")) {
    require(!op.optional_input("past_key"), "takes either past keys or the lengths of the keys");
    const Value lengths = reshape(op.list("nonpad_kv_seqlen"), Shape{-1, 1, 1, 1});
    show_only(less(key, lengths));
    query = query + lengths - length_of(q, 2);
  }
  const auto window = [&](std::string_view name) {
    const int64_t reach = op.integer(name, -1);
    require(reach >= -1, quote(name), " must be -1 or more, but is ", reach);
    return reach >= 0 ? integers(graph, {std::min(reach, max_elements)}) : Value();
  };
  if (const Value reach = window("left_window_size")) show_only(binary(B::less_equal, query - reach, key));
  if (const Value reach = window("right_window_size")) show_only(binary(B::less_equal, key, query + reach));
  if (op.flag("is_causal")) show_only(binary(B::less_equal, key, query));
  return scores;
}

/// A factor that is known folds into the product, and any other is cheaper on the queries than on the scores.
Value scaled_scores(Value q, Value k, std::optional<double> given) {
  const Value scale = given ? scalar_like(q, *given) : unary(UnaryFunction::rsqrt, cast(length_of(q, 3), q.dtype()));
  return scale.is_constant() ? matmul(q, k, {.transpose_y = true}) * scale
                             : matmul(q * scale, k, {.transpose_y = true});
}

Results lower_attention(const Call& op) {
  const auto with_past = [&](std::string_view name, std::string_view past_name) {
    const Value fresh = split_heads(op, op.input(name), "kv_num_heads");
    const Value past = op.optional_input(past_name);
    return past ? concat({past, fresh}, 2) : fresh;
  };
  const Value q = split_heads(op, op.x(), "q_num_heads");
  const Value k = with_past("K", "past_key");
  const Value v = with_past("V", "past_value");
  require_float(q.type());
  const Value raw =
      scaled_scores(q, for_each_query_head(k, q), op.has("scale") ? std::optional(op.real("scale")) : std::nullopt);
  const double cap = op.real("softcap", 0);
  const Value capped = cap > 0 ? tanh(raw / cap) * cap : raw;
  const Value biased = masked_scores(op, capped, q, v);
  Value weights = cast(softmax(cast(biased, op.dtype("softmax_precision", q.dtype()))), q.dtype());
  if (biased != capped) {
    const Value sees_nothing = equal(reduce(Reduction::max, biased, {-1}), scalar_like(biased, -HUGE_VAL));
    weights = select(sees_nothing, scalar_like(weights, 0), weights);
  }
  const std::array stages{raw, capped, biased, weights};
  const int64_t stage = op.integer("qk_matmul_output_mode", 0);
  require<UnsupportedError>(stage >= 0 && stage < std::ssize(stages), "qk_matmul_output_mode ", stage,
                            " is not supported");
  return {join_heads_like(matmul(weights, cast(for_each_query_head(v, q), q.dtype())), op.x()), k, v, stages.at(stage)};
}

/// Adds the op's filler to the scores of hidden keys. `mask` holds each sequence's length, or a flag for each key, or
/// for each query and key.
Value with_key_mask(const Call& op, Value scores, Value v, Value mask) {
  if (!mask) return scores;
  require<UnsupportedError>(mask.rank() >= 1 && mask.rank() <= 3, "the mask must have rank 1 to 3, not shape ",
                            mask.shape());
  Value seen;
  if (mask.rank() == 1) {
    require<UnsupportedError>(!differ(mask.dim(0), scores.dim(0)), "the mask must have one length for each sequence");
    const Value lengths = reshape(mask, concat({as_vector(length_of(v, 0)), integers(op.graph(), {1, 1, 1})}, 0));
    seen = less(arange(length_of(v, 2)), cast(lengths, DType::int64));
  } else {
    seen = less(scalar_like(mask, 0), unsqueeze(mask.rank() == 2 ? unsqueeze(mask, 1) : mask, 1));
  }
  return scores + select(seen, scalar_like(scores, 0), scalar_like(scores, op.real("mask_filter_value", -10000)));
}

/// ONNX Runtime's own attention, from queries, keys and values in heads to [batch, queries, heads * size].
Value attend(const Call& op, Value q, Value k, Value v) {
  const double given = op.real("scale", 0);
  Value scores = scaled_scores(q, k, given != 0 ? std::optional(given) : std::nullopt);
  scores = with_key_mask(op, scores, v, op.optional_input("mask"));
  if (const Value bias = op.optional_input("attention_bias")) scores = scores + bias;
  if (op.flag("unidirectional")) {
    const Value last_seen = positions_along(q, 2) + length_of(k, 2) - length_of(q, 2);
    scores = select(binary(B::less_equal, arange(length_of(v, 2)), last_seen), scores, scalar_like(q, -HUGE_VAL));
  }
  return flatten(swap_axes(matmul(softmax(scores), v), 1, 2), 2, 4);
}

/// Projects its input itself. The past and the present are the keys and the values, stacked.
Results lower_packed_attention(const Call& op) {
  require<UnsupportedError>(!op.flag("do_rotary") && !op.flag("past_present_share_buffer"),
                            "rotary embeddings and shared buffers are not supported");
  const Value weights = op.input("weights");
  require(weights.rank() == 2 && op.x().rank() == 3, "input ", op.x().shape(), " does not fit weights ",
          weights.shape());
  const Value sizes = integers(op.graph(), op.integers("qkv_hidden_sizes", 3, weights.dim(1).number() / 3));
  const std::vector<Value> matrices = split_by_sizes(weights, 1, sizes);
  const Value bias = op.optional_input("bias");
  const Value past = op.optional_input("past");
  std::array<Value, 3> heads;
  for (size_t i = 0; i < heads.size(); ++i) {
    const Value projected = matmul(op.x(), matrices[i]);
    heads[i] = split_heads(op, bias ? projected + split_by_sizes(bias, 0, sizes)[i] : projected, "num_heads");
    if (past && i > 0)
      heads[i] = concat({gather(past, scalar_like(sizes, static_cast<double>(i - 1)), 0), heads[i]}, 2);
  }
  return {attend(op, heads[0], heads[1], heads[2]), op.has_output(1) ? stack({heads[1], heads[2]}, 0) : Value()};
}

Results lower_multi_head_attention(const Call& op) {
  require<UnsupportedError>(op.x().rank() == 3 && op.optional_input("value"),
                            "packed queries, keys and values are not supported");
  std::array heads{op.x(), op.input("key"), op.input("value")};
  const std::array pasts{Value(), op.optional_input("past_key"), op.optional_input("past_value")};
  Value start = integers(op.graph(), {0});
  for (size_t i = 0; i < heads.size(); ++i) {
    // Keys and values that come in heads have their bias already.
    if (const Value bias = op.optional_input("bias"); bias && heads[i].rank() == 3) {
      const Value end = start + length_of(heads[i], 2);
      heads[i] = heads[i] + slice(bias, {0}, std::exchange(start, end), end);
    }
    heads[i] = split_heads(op, heads[i], "num_heads");
    if (pasts[i]) heads[i] = concat({pasts[i], heads[i]}, 2);
  }
  return {attend(op, heads[0], heads[1], heads[2]), heads[1], heads[2]};
}

Value lower_rotary_embedding(const Call& op) {
  const Value x = split_heads(op, op.x(), "num_heads");
  const int64_t given = op.integer("rotary_embedding_dim", 0);
  require<UnsupportedError>(given != 0 || x.dim(3).is_number(), "the size of a head must be fixed");
  const int64_t size = given != 0 ? given : x.dim(3).number();
  require(size > 0 && size % 2 == 0 && !is_negative(x.dim(3) - size), "cannot rotate ", size, " elements of ",
          x.shape());
  const auto table = [&](std::string_view name) {
    const Value positions = op.optional_input("position_ids");
    const Value rows = positions ? gather(op.input(name), positions, 0) : op.input(name);
    require(rows.rank() == 3 && !differ(rows.dim(2), size / 2), quote(name), " does not fit the rotation of ", size,
            " elements");
    return unsqueeze(rows, 1);
  };
  const Value cos = table("cos_cache");
  const Value sin = table("sin_cache");
  const bool is_interleaved = op.flag("interleaved");
  const Value a = is_interleaved ? slice(x, 3, 0, size, 2) : slice(x, 3, 0, size / 2);
  const Value b = is_interleaved ? slice(x, 3, 1, size, 2) : slice(x, 3, size / 2, size);
  const Value rotated = flatten(stack({cos * a - sin * b, sin * a + cos * b}, is_interleaved ? 4 : 3), 3, 5);
  return join_heads_like(x.dim(3) == size ? rotated : concat({rotated, slice(x, 3, size, Slice::beyond)}, 3), op.x());
}

}  // namespace

OpMappings attention_ops() {
  return {
      {"Attention",
       "Q K V attn_mask past_key past_value nonpad_kv_seqlen : is_causal kv_num_heads left_window_size q_num_heads "
       "qk_matmul_output_mode right_window_size scale softcap softmax_precision",
       lower_attention},
      {"RotaryEmbedding", "X cos_cache sin_cache position_ids : interleaved num_heads rotary_embedding_dim",
       lower_rotary_embedding},
      {"com.microsoft.Attention",
       "input weights bias mask past attention_bias : do_rotary mask_filter_value num_heads past_present_share_buffer "
       "qkv_hidden_sizes scale unidirectional",
       lower_packed_attention},
      {"com.microsoft.MultiHeadAttention",
       "query key value bias mask attention_bias past_key past_value : mask_filter_value num_heads scale "
       "unidirectional",
       lower_multi_head_attention},
  };
}

}  // namespace sampan::formats::onnx
