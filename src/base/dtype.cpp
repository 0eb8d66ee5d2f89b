#include "sampan/dtype.h"

#include <array>
#include <bit>
#include <cmath>

namespace sampan {
namespace {

struct Description {
  std::string_view name;
  std::size_t bytes;
};

constexpr std::array<Description, 10> descriptions{{{"bool", 1},
                                                    {"int8", 1},
                                                    {"uint8", 1},
                                                    {"int16", 2},
                                                    {"int32", 4},
                                                    {"int64", 8},
                                                    {"float16", 2},
                                                    {"bfloat16", 2},
                                                    {"float32", 4},
                                                    {"float64", 8}}};

/// `value` without its lowest `count` bits, rounded to nearest with ties to even.
std::uint32_t drop_bits(std::uint32_t value, int count) {
  return (value + (1U << (count - 1)) - 1 + (value >> count & 1)) >> count;
}

std::uint32_t half_magnitude(float magnitude) {
  constexpr std::uint32_t exponent_gap = (127U - 15U) << 23;
  if (std::isnan(magnitude)) return 0x7E00;
  if (magnitude >= 65520.0F) return 0x7C00;
  if (magnitude < 0x1p-14F) return static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return drop_bits(std::bit_cast<std::uint32_t>(magnitude) - exponent_gap, 13);
}

}  // namespace

std::string_view to_string(DType dtype) { return descriptions.at(static_cast<std::size_t>(dtype)).name; }

std::size_t size_of(DType dtype) { return descriptions.at(static_cast<std::size_t>(dtype)).bytes; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < descriptions.size(); ++i) {
    if (descriptions[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Float16::Float16(float value)
    : bits(static_cast<std::uint16_t>((std::signbit(value) ? 0x8000U : 0U) | half_magnitude(std::abs(value)))) {}

Float16::operator float() const {
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = exponent == 0 ? fraction * 0x1p-24F : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value)
    : bits(static_cast<std::uint16_t>(std::isnan(value) ? 0x7FC0
                                                        : drop_bits(std::bit_cast<std::uint32_t>(value), 16))) {}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

}  // namespace sampan
