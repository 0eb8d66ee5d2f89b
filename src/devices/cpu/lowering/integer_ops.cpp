#include "devices/cpu/lowering/integer_ops.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"

namespace sampan::cpu::integer {
namespace {

ir::Unary to_unary(const Activation& activation) { return {activation.function, activation.a, activation.b}; }

double level_of(double x, const Levels& levels) {
  const auto steps = static_cast<float>(levels.divides ? x / levels.factor : x * levels.factor);
  const double rounded = levels.rounds_away ? std::round(steps) : std::nearbyint(steps);
  return std::fmin(std::fmax(rounded + levels.zero, levels.low), levels.high);
}

}  // namespace

Levels levels_of(const ir::Quantize& op, float scale, Coding coding) {
  const auto [low, high] = op.limits(coding.is_signed ? DType::int8 : DType::uint8);
  return {.factor = scale,
          .divides = !op.multiplies,
          .rounds_away = op.rounding == ir::Quantize::Rounding::half_away,
          .zero = coding.zero,
          .low = static_cast<int32_t>(low),
          .high = static_cast<int32_t>(high)};
}

Ended Ended::of(const ir::Node& node) {
  const auto* ended = node.op().as<Ended>();
  return ended != nullptr ? *ended : Ended{node.op()};
}

bool Ended::has_residual() const {
  return std::ranges::any_of(stages, [](const Stage& stage) {
    return stage.step.kind == Action::Kind::add_floats || stage.step.kind == Action::Kind::add_bytes;
  });
}

std::string Ended::steps() const {
  std::string all;
  for (const Stage& stage : stages) {
    const Action::Kind kind = stage.step.kind;
    all += text("+", kind == Action::Kind::affine       ? "affine"
                     : kind == Action::Kind::activation ? to_unary(stage.step.activation).name()
                     : kind == Action::Kind::snap       ? "round"
                                                        : "residual");
  }
  return bytes ? all + "+quantize" : all;
}

ir::Attributes Ended::attributes() const {
  ir::Attributes all = head.attributes();
  all.emplace_back("epilogue", steps());
  return all;
}

ir::Type Ended::infer(ir::Types operands) const {
  const size_t count = operands.size() - (has_residual() ? 1 : 0);
  ir::Type type = std::move(head.infer(operands.first(count))[0]);
  require(!has_residual() || std::ranges::equal(operands[count].shape, type.shape, std::not_fn(ir::differ)),
          "the result ", type.shape, " does not fit the residual ", operands[operands.size() - 1].shape);
  return {bytes.value_or(type.dtype), std::move(type.shape)};
}

void Ended::reference(ir::Tensors operands, Tensor& out) const {
  const size_t count = operands.size() - (has_residual() ? 1 : 0);
  std::vector<double> values = elements<double>(head.evaluate(operands.first(count))[0]);
  const std::vector<double> added = has_residual() ? elements<double>(operands.back()) : std::vector<double>();
  for (const auto& [step, gains, shifts] : stages) {
    const int64_t inner = gains.empty() ? 1 : Around(out.shape(), normalize_axis(channel_axis(), out.rank())).inner;
    for (size_t i = 0; i < values.size(); ++i) {
      double& x = values[i];
      switch (step.kind) {
        case Action::Kind::affine: x = x * gains[i / inner % gains.size()] + shifts[i / inner % gains.size()]; break;
        case Action::Kind::activation: x = to_unary(step.activation)(x); break;
        case Action::Kind::snap: x = (level_of(x, step.levels) - step.coding.zero) * step.scale; break;
        case Action::Kind::add_floats: x += added[i]; break;
        case Action::Kind::add_bytes: x += (added[i] - step.coding.zero) * step.scale; break;
      }
    }
  }
  if (bytes) std::ranges::transform(values, values.begin(), [&](double x) { return level_of(x, levels); });
  store(values, out);
}

void LookUp::reference(ir::Tensors operands, Tensor& out) const {
  std::transform(operands[0].bytes(), operands[0].bytes() + out.size(), out.bytes(),
                 [&](std::byte index) { return entries.bytes()[static_cast<size_t>(index)]; });
}

ir::Type BytePool::infer(ir::Types operands) const {
  const ir::Type floats(DType::float32, operands[0].shape);
  const ir::Type* operand = &floats;
  return {operands[0].dtype, pool.infer(ir::Types(std::span(&operand, 1))).shape};
}

void BytePool::reference(ir::Tensors operands, Tensor& out) const {
  convert(ir::Op(pool).evaluate(std::array{converted(operands[0], DType::float32)})[0], out);
}

}  // namespace sampan::cpu::integer
