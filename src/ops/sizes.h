#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Integers computed from the shapes of the operands. Shape arithmetic of any length folds into one of these, which
/// binding evaluates before anything runs.
struct Sizes {
  static constexpr std::string_view name = "sizes";

  /// Where a symbol of the formulas takes its value from.
  struct Source {
    Size symbol;
    size_t operand;
    size_t axis;
  };

  Dims formulas;
  std::vector<Source> sources;
  DType dtype = DType::int64;
  bool is_scalar = false;

  Attributes attributes() const;
  Use use(size_t) const { return Use::shape; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

/// Builds a size list from formulas over the shapes of values:
///
///   Measure measure(graph);
///   const Dims d = measure(x);
///   reshape(x, measure.list({d[0], d[1] * d[2]}));
class Measure {
 public:
  explicit Measure(Graph& graph) : graph_(graph) {}

  /// The shape of `x`, in symbols that only `list` understands.
  Dims operator()(Value x);
  Value list(Dims formulas, DType dtype = DType::int64) const;

 private:
  Graph& graph_;
  std::vector<Value> operands_;
  std::vector<Sizes::Source> sources_;
};

Value shape_of(Value x, DType dtype = DType::int64);

}  // namespace sampan::ir
