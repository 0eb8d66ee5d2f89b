#pragma once

#include "ops/matmul.h"

namespace sampan::ir {

/// mixing(softmax(masks(scoring(queries, keys))), values). The operands are those three, one for each mask, and then
/// the key counts, if there are any. Masks and counts broadcast against the scores.
struct Attention {
  static constexpr std::string_view name = "attention";
  static constexpr size_t first_mask = 3;

  struct Mask {
    enum class Kind : std::uint8_t { added, keeps_where_true, keeps_where_false };
    Kind kind;
    double filler = 0;  ///< takes the place of a score that is not kept
  };

  /// The queries whose weights are zeros, where the softmax would give NaN.
  enum class Cleared : std::uint8_t {
    none,
    hidden,     ///< those whose scores are all minus infinity
    undefined,  ///< all of them
  };

  MatMul scoring;
  MatMul mixing;
  std::vector<Mask> masks = {};
  /// After the masks, each query sees only its first so many keys, as in causal attention. The counts are int64.
  bool has_key_counts = false;
  Cleared cleared = Cleared::none;

  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const;
};

}  // namespace sampan::ir
