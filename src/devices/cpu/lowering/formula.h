#pragma once

#include "passes/rewriter.h"

namespace sampan::cpu {

/// Elementwise ops of one shape as a single op, so that what lies between them never reaches memory.
struct Formula {
  static constexpr std::string_view name = "formula";
  static constexpr size_t max_operands = 8;
  static constexpr size_t max_terms = 16;

  /// A Unary, Binary, Cast or Select.
  struct Term {
    ir::Op op;
    std::vector<size_t> operands;  ///< counting the formula's operands first, and then its terms
    DType dtype;                   ///< of its result
  };
  std::vector<Term> terms;  ///< the last gives the result

  /// The node's op if it is a Formula, else a formula of that one term.
  static Formula of(const ir::Node& node);

  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
};

/// Whether `Formula::of` takes the node.
bool is_elementwise(const ir::Node& node);

const ir::Rules& formula_rules();

}  // namespace sampan::cpu
