#include "devices/cpu/lowering/fused.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"

namespace sampan::cpu {
namespace {

double level_of(double x, const integer::Levels& levels) {
  const auto steps = static_cast<float>(levels.divides ? x / levels.factor : x * levels.factor);
  const double rounded = levels.rounds_away ? std::round(steps) : std::nearbyint(steps);
  return std::fmin(std::fmax(rounded + levels.zero, levels.low), levels.high);
}

}  // namespace

Fused Fused::of(const ir::Node& node) {
  const auto* fused = node.op().as<Fused>();
  return fused != nullptr ? *fused : Fused{node.op()};
}

bool Fused::has_residual() const { return std::ranges::any_of(steps, &Step::is_residual); }

std::string Fused::suffix() const {
  std::string all;
  for (const Step& step : steps) {
    all += text("+", step.is_bias()         ? "bias"
                     : step.is_affine()     ? "affine"
                     : step.is_activation() ? step.activation().name()
                     : step.is_residual()   ? "residual"
                                            : "round");
  }
  return bytes ? all + "+quantize" : all;
}

ir::Attributes Fused::attributes() const {
  ir::Attributes all = head.attributes();
  all.emplace_back("epilogue", suffix());
  return all;
}

ir::Type Fused::infer(ir::Types operands) const {
  const size_t count = head_operands(operands.size());
  ir::Type type = std::move(head.infer(operands.first(count))[0]);
  require(!has_residual() || std::ranges::equal(operands[count].shape, type.shape, std::not_fn(ir::differ)),
          "the result ", type.shape, " does not fit the residual ", operands[operands.size() - 1].shape);
  return {bytes.value_or(type.dtype), std::move(type.shape)};
}

void Fused::reference(ir::Tensors operands, Tensor& out) const {
  std::vector<double> values = elements<double>(head.evaluate(operands.first(head_operands(operands.size())))[0]);
  const std::vector<double> added = has_residual() ? elements<double>(operands.back()) : std::vector<double>();
  for (const Step& step : steps) {
    const Action& action = step.action;
    const int64_t inner = step.is_affine() ? Around(out.shape(), normalize_axis(channel_axis(), out.rank())).inner : 1;
    for (size_t i = 0; i < values.size(); ++i) {
      double& x = values[i];
      const size_t channel = step.is_affine() ? i / inner % step.shifts.size() : 0;
      switch (action.kind) {
        case Action::Kind::affine: x = x * (step.is_bias() ? 1 : step.gains[channel]) + step.shifts[channel]; break;
        case Action::Kind::activation: x = step.activation()(x); break;
        case Action::Kind::snap: x = (level_of(x, action.levels) - action.coding.zero) * action.scale; break;
        case Action::Kind::add_floats:
        case Action::Kind::add_bytes: x += (added[i] - action.coding.zero) * action.scale; break;
      }
    }
  }
  if (bytes) std::ranges::transform(values, values.begin(), [&](double x) { return level_of(x, levels); });
  store(values, out);
}

}  // namespace sampan::cpu
