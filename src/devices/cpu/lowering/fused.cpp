#include "devices/cpu/lowering/fused.h"

#include "base/elements.h"
#include "ops/matmul.h"

namespace sampan::cpu {

Fused Fused::of(const ir::Node& node) {
  const auto* fused = node.op().as<Fused>();
  return fused != nullptr ? *fused : Fused{node.op()};
}

int Fused::channel_axis() const { return head.as<ir::MatMul>() != nullptr ? -1 : 1; }

std::string Fused::steps() const {
  return text(bias ? "+bias" : "", residual == Residual::before_activation ? "+residual" : "",
              activation ? text("+", activation->name()) : "", scale ? "+affine" : "",
              residual == Residual::last ? "+residual" : "");
}

ir::Attributes Fused::attributes() const {
  ir::Attributes all = head.attributes();
  all.emplace_back("epilogue", steps());
  return all;
}

ir::Type Fused::infer(ir::Types operands) const {
  const size_t count = head_operands(operands.size());
  ir::Type type = std::move(head.infer(operands.first(count))[0]);
  require(count == operands.size() || std::ranges::equal(operands[count].shape, type.shape, std::not_fn(ir::differ)),
          "the result ", type.shape, " does not fit the residual ", operands[operands.size() - 1].shape);
  return type;
}

void Fused::reference(ir::Tensors operands, Tensor& out) const {
  std::vector<double> values = elements<double>(head.evaluate(operands.first(head_operands(operands.size())))[0]);
  const Around around(out.shape(), normalize_axis(channel_axis(), out.rank()));
  const auto by_channel = [&](const std::optional<Tensor>& tensor, double otherwise) {
    return tensor ? elements<double>(*tensor) : std::vector<double>(around.length, otherwise);
  };
  const std::vector<double> biases = by_channel(bias, 0);
  const std::vector<double> scales = by_channel(scale, 1);
  const std::vector<double> shifts = by_channel(shift, 0);
  const std::vector<double> added =
      residual == Residual::none ? std::vector<double>() : elements<double>(operands.back());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / around.inner % around.length;
    double x = values[i] + biases[channel] + (residual == Residual::before_activation ? added[i] : 0);
    x = (activation ? (*activation)(x) : x) * scales[channel] + shifts[channel];
    values[i] = x + (residual == Residual::last ? added[i] : 0);
  }
  store(values, out);
}

}  // namespace sampan::cpu
