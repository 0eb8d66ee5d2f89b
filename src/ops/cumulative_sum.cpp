#include "ops/cumulative_sum.h"

#include "base/elements.h"

namespace sampan::ir {

Type CumulativeSum::infer(Types operands) const {
  const Type& axis = operands[1];
  require(is_integer(axis.dtype) && axis.rank() == 0, "the axis must be one integer, not ", axis);
  if (axis.value) normalize_axis(elements<int64_t>(*axis.value)[0], operands[0].rank());
  return {operands[0].dtype, operands[0].shape};
}

void CumulativeSum::reference(Tensors operands, Tensor& out) const {
  const Around around(out.shape(), normalize_axis(elements<int64_t>(operands[1])[0], out.rank()));
  with_number_type(out.dtype(), [&]<class Number>(Number) {
    using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
    Working<Number> values = working_copy<Number>(operands[0]);
    for (int64_t line = 0; line < around.outer * around.inner; ++line) {
      Number* first = &values[line / around.inner * around.length * around.inner + line % around.inner];
      Wrapping total = 0;
      for (int64_t i = 0; i < around.length; ++i) {
        checkpoint();
        Number& x = first[(reverse ? around.length - 1 - i : i) * around.inner];
        const Wrapping before = total;
        total += static_cast<Wrapping>(x);
        x = static_cast<Number>(exclusive ? before : total);
      }
    }
    store(values, out);
  });
}

}  // namespace sampan::ir
