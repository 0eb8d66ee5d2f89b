// Matrix products.

#include "formats/onnx/call.h"
#include "ops/binary.h"
#include "ops/einsum.h"
#include "ops/inverse.h"
#include "ops/matmul.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

Value lower_gemm(const Call& op) {
  const Value a = op.x();
  const Value b = op.input("B");
  require(b.rank() == 2, "B must be a matrix, not ", b.shape());
  const Value product =
      matmul(a, b, {.transpose_x = op.flag("transA"), .transpose_y = op.flag("transB"), .alpha = op.real("alpha", 1)});
  const Value c = op.optional_input("C");
  const double beta = op.real("beta", 1);
  if (!c || beta == 0) return product;
  require<UnsupportedError>(beta == 1 || is_float(c.dtype()), "integers take no beta");
  const Value out = product + (beta == 1 ? c : c * beta);
  require(std::ranges::equal(out.shape(), product.shape(), std::not_fn(differ)), "C ", c.shape(),
          " does not broadcast to the product ", product.shape());
  return out;
}

}  // namespace

OpMappings product_ops() {
  return {
      {"Einsum", "... : equation", [](const Call& op) { return einsum(op.string("equation"), op.rest()); }},
      {"Gemm", "A B C : alpha beta transA transB", lower_gemm},
      {"com.microsoft.Inverse", "X", [](const Call& op) { return emit(Inverse{}, {op.x()}); }},
      {"MatMul", "A B",
       [](const Call& op) {
         require<DTypeError>(!is_byte_integer(op.x().dtype()), "does not take ", op.x().dtype());
         return matmul(op.x(), op.input("B"));
       }},
  };
}

}  // namespace sampan::formats::onnx
