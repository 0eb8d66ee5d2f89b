#include "ops/sizes.h"

#include <algorithm>

#include "base/elements.h"

namespace sampan::ir {
namespace {

template <class SizeOf>
Dims evaluate(const Sizes& op, SizeOf size_of_axis) {
  const auto value_of = [&](const Size& symbol) {
    for (const Sizes::Source& source : op.sources) {
      if (source.symbol == symbol) return size_of_axis(source.operand, source.axis);
    }
    fail("a size formula is too long to evaluate");
  };
  Dims values;
  values.reserve(op.formulas.size());
  for (const Size& formula : op.formulas) values.push_back(formula.substitute(value_of));
  return values;
}

}  // namespace

Attributes Sizes::attributes() const {
  const Dims named =
      evaluate(*this, [&](size_t operand, size_t axis) { return Size::symbol(text("#", operand, ".", axis)); });
  return {{"formulas", named}, {"dtype", dtype}, {"scalar", is_scalar}};
}

Type Sizes::infer(Types operands) const {
  Type type(dtype, is_scalar ? Dims{} : Dims{std::ssize(formulas)});
  type.elements = evaluate(*this, [&](size_t operand, size_t axis) { return operands[operand].shape[axis]; });
  return type;
}

void Sizes::reference(Tensors operands, Tensor& out) const {
  store(to_shape(evaluate(*this, [&](size_t operand, size_t axis) { return Size(operands[operand].shape()[axis]); })),
        out);
}

Dims Measure::operator()(Value x) {
  Dims dims = x.shape();
  if (x.type().is_static()) return dims;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis].is_number()) continue;
    dims[axis] = Size::symbol();
    sources_.push_back({dims[axis], operands_.size(), axis});
  }
  operands_.push_back(x);
  return dims;
}

Value Measure::list(Dims formulas, DType dtype) const {
  return graph_.add(Sizes{std::move(formulas), sources_, dtype}, operands_)[0];
}

Value shape_of(Value x, DType dtype) {
  Measure measure(x.graph());
  Dims dims = measure(x);
  return measure.list(std::move(dims), dtype);
}

}  // namespace sampan::ir
