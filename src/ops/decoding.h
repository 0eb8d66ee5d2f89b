// Tracing the best sequences back from their ends.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// The best path through a linear-chain CRF. The operands are emissions [B, T, C], transitions [C, C] as (from, to) and
/// integer lengths [B]. The results are the scores [B] and the int64 paths [B, longest length], padded with zeros.
struct Viterbi {
  static constexpr std::string_view name = "viterbi";
  bool has_end_tags = false;  ///< the last row of the transitions scores a path's first tag, the row before it its last

  Attributes attributes() const { return {{"end_tags", has_end_tags}}; }
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The whole sequences of a beam search, from each step's tokens and the beams that they extend, all [T, B, beams].
struct GatherTree {
  static constexpr std::string_view name = "gather_tree";

  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

}  // namespace sampan::ir
