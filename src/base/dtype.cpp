#include "sampan/dtype.h"

#include <array>
#include <bit>
#include <cmath>

namespace sampan {
namespace {

constexpr std::array<std::string_view, 10> dtype_names{"bool",  "int8",    "uint8",    "int16",   "int32",
                                                       "int64", "float16", "bfloat16", "float32", "float64"};

/// Between the exponent biases of float32 and float16.
constexpr std::uint32_t exponent_gap = (127U - 15U) << 23;

/// `value` without its lowest `count` bits, rounded to nearest with ties to even.
std::uint32_t drop_bits(std::uint32_t value, int count) {
  return (value + (1U << (count - 1)) - 1 + (value >> count & 1)) >> count;
}

std::uint32_t half_magnitude(float magnitude) {
  if (std::isnan(magnitude)) return 0x7E00;
  if (magnitude >= 65520.0F) return 0x7C00;
  if (magnitude < 0x1p-14F) return static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return drop_bits(std::bit_cast<std::uint32_t>(magnitude) - exponent_gap, 13);
}

}  // namespace

std::string_view to_string(DType dtype) { return dtype_names.at(static_cast<std::size_t>(dtype)); }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < dtype_names.size(); ++i) {
    if (dtype_names[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Float16::Float16(float value)
    : bits(static_cast<std::uint16_t>((std::signbit(value) ? 0x8000U : 0U) | half_magnitude(std::abs(value)))) {}

Float16::operator float() const {
  const std::uint32_t rest = bits & 0x7FFFU;
  float magnitude = std::bit_cast<float>((rest << 13) + exponent_gap);
  if (rest < 0x400) magnitude = static_cast<float>(rest) * 0x1p-24F;
  if (rest >= 0x7C00) magnitude = rest == 0x7C00 ? INFINITY : NAN;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) | (bits & 0x8000U) << 16);
}

BFloat16::BFloat16(float value)
    : bits(static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0
                                                        : drop_bits(std::bit_cast<std::uint32_t>(value), 16))) {}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

}  // namespace sampan
