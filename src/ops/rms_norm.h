#pragma once

#include <cmath>

#include "base/elements.h"
#include "graph/graph.h"

namespace sampan::ir {

/// x / sqrt(mean(x * x) + epsilon) along the last axis, times the vector in operand 1, if there is one.
struct RmsNorm {
  static constexpr std::string_view name = "rms_norm";
  double epsilon;

  Attributes attributes() const { return {{"epsilon", epsilon}}; }

  Type infer(Types operands) const {
    const Type& x = operands[0];
    require_float(x);
    require(operands.size() == 1 || (operands[1].rank() == 1 && !differ(operands[1].dim(0), x.dim(-1))),
            "the gain must have an entry for each column of ", x.shape);
    return {x.dtype, x.shape};
  }

  void reference(Tensors operands, Tensor& out) const {
    const int64_t length = out.shape().back();
    const Working<double> gain = operands.size() > 1 ? working_copy<double>(operands[1]) : filled<double>(length, 1);
    Working<double> row = filled<double>(length);
    for (int64_t first = 0; first < out.size(); first += length) {
      load(operands[0], first, 1, std::span(row));
      double squares = 0;
      for_each_index(length, [&](int64_t i) { squares += row[i] * row[i]; });
      const double root = std::sqrt(squares / static_cast<double>(length) + epsilon);
      for_each_index(length, [&](int64_t i) { row[i] = row[i] / root * gain[i]; });
      store<double>(row, out, first);
    }
  }
};

}  // namespace sampan::ir
