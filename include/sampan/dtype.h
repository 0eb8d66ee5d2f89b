#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sampan {

enum class DType : std::uint8_t { boolean, int8, uint8, int16, int32, int64, float16, bfloat16, float32, float64 };

/// IEEE half precision, for storage. Conversion rounds to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  std::uint16_t bits;
};

/// The upper half of a float32, for storage. Conversion rounds to nearest, ties to even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
  std::uint16_t bits;
};

/// NumPy's name for the type, such as "float32" or "bool".
std::string_view to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

constexpr std::size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::int64:
    case DType::float64: return 8;
    case DType::int32:
    case DType::float32: return 4;
    case DType::int16:
    case DType::float16:
    case DType::bfloat16: return 2;
    default: return 1;
  }
}

constexpr bool is_float(DType dtype) { return dtype >= DType::float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_float(dtype); }

namespace detail {
constexpr DType dtype_for(const bool*) { return DType::boolean; }
constexpr DType dtype_for(const std::int8_t*) { return DType::int8; }
constexpr DType dtype_for(const std::uint8_t*) { return DType::uint8; }
constexpr DType dtype_for(const std::int16_t*) { return DType::int16; }
constexpr DType dtype_for(const std::int32_t*) { return DType::int32; }
constexpr DType dtype_for(const std::int64_t*) { return DType::int64; }
constexpr DType dtype_for(const Float16*) { return DType::float16; }
constexpr DType dtype_for(const BFloat16*) { return DType::bfloat16; }
constexpr DType dtype_for(const float*) { return DType::float32; }
constexpr DType dtype_for(const double*) { return DType::float64; }
}  // namespace detail

template <class T>
constexpr DType dtype_of = detail::dtype_for(static_cast<const T*>(nullptr));

}  // namespace sampan
