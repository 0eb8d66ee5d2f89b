// Elementwise functions. A result takes the layout of its largest operand, so channels-last flows through them.
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/sweep.h"
#include "devices/cpu/operators/weights.h"
#include "ops/binary.h"
#include "ops/cast.h"

namespace sampan::cpu {
namespace {

bool accepts_unary(const ir::Node& node) {
  return is_float32<ir::Unary>(node) && has_kernel(node.op().as<ir::Unary>()->function);
}

void bind_unary(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Unary>();
  const View given = binder.operand(0);
  const View out = binder.result(given.order());
  const View in = in_step_with(binder, given, out);
  add_sweep(binder, op.name(), std::span(&in, 1), out, 1,
            [unary = binder.kernels().unary, activation = to_activation(op)](const Matrix* x, Plane y) {
              unary(activation, {y.rows, y.columns, static_cast<const float*>(x->data), x->row_step,
                                 static_cast<float*>(y.data), y.row_step});
            });
}

bool accepts_binary(const ir::Node& node) {
  const auto* op = node.op().as<ir::Binary>();
  return op != nullptr && has_kernel(op->function) && is_float(node.result().dtype()) &&
         size_of(node.result().dtype()) >= 4;
}

void bind_binary(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Binary>();
  const Shape shape = to_shape(binder.result_type().shape);
  const std::array given{binder.operand(0), binder.operand(1)};
  const bool second_leads =
      given[1].count() > given[0].count() || (given[1].count() == given[0].count() && given[1].is_image());
  std::array in{given[0].broadcast_to(shape), given[1].broadcast_to(shape)};
  const View out = binder.result(in[second_leads ? 1 : 0].order());
  const int inner = innermost_axis(out);
  for (size_t i = 0; i < in.size() && inner >= 0; ++i) {
    if (in[i].strides[inner] == 0 || in[i].strides[inner] == 1) continue;
    Shape own = given[i].shape;
    own.insert(own.begin(), shape.size() - own.size(), 1);
    in[i] = copied(binder, given[i].broadcast_to(own), out.order()).broadcast_to(shape);
  }
  add_sweep(binder, op.name(), in, out, 0.4,
            [binary = binder.kernels().binary, function = op.function, dtype = out.dtype](const Matrix* x, Plane y) {
              binary(function, dtype, x[0], x[1], y);
            });
}

bool accepts_cast(const ir::Node& node) {
  if (!is_a<ir::Cast>(node)) return false;
  const auto [narrow, wide] = std::minmax({node.operand(0).dtype(), node.result().dtype()});
  return wide == DType::float32 && (narrow == DType::float16 || narrow == DType::bfloat16);
}

void bind_cast(Binder& binder) {
  const View in = binder.operand(0);
  add_conversion(binder, in, binder.result(in.order()));
}

}  // namespace

std::vector<OperatorKind> elementwise_operators() {
  return {{accepts_unary, stateless<bind_unary>},
          {accepts_binary, stateless<bind_binary>},
          {accepts_cast, stateless<bind_cast>}};
}

}  // namespace sampan::cpu
