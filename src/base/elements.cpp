#include "base/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sampan {
namespace {

/// A bool as files and callers store it: any byte but 0 is true.
struct Truth {
  std::uint8_t byte;
};

template <class T>
constexpr bool is_half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

int64_t truncated(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

template <class To, class From>
To as(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return value.byte != 0 ? 1 : 0;
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {static_cast<std::uint8_t>(value != 0 ? 1 : 0)};
  } else if constexpr (is_half<From>) {
    return as<To>(static_cast<float>(value));
  } else if constexpr (is_half<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return static_cast<To>(truncated(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class Visit>
void visit_dtype(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::boolean: return visit(Truth{});
    case DType::int8: return visit(std::int8_t{});
    case DType::uint8: return visit(std::uint8_t{});
    case DType::int16: return visit(std::int16_t{});
    case DType::int32: return visit(std::int32_t{});
    case DType::int64: return visit(std::int64_t{});
    case DType::float16: return visit(Float16{});
    case DType::bfloat16: return visit(BFloat16{});
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
  }
}

}  // namespace

template <class Number>
void load(DType dtype, const std::byte* from, int64_t step, std::span<Number> out) {
  visit_dtype(dtype, [&]<class T>(T) {
    const T* source = reinterpret_cast<const T*>(from);
    for (int64_t i = 0; i < std::ssize(out); ++i) out[i] = as<Number>(source[i * step]);
  });
}

template <class Number>
void store(std::span<const Number> values, DType dtype, std::byte* to) {
  visit_dtype(dtype, [&]<class T>(T) {
    T* target = reinterpret_cast<T*>(to);
    for (size_t i = 0; i < values.size(); ++i) target[i] = as<T>(values[i]);
  });
}

template void load(DType, const std::byte*, int64_t, std::span<double>);
template void load(DType, const std::byte*, int64_t, std::span<int64_t>);
template void store(std::span<const double>, DType, std::byte*);
template void store(std::span<const int64_t>, DType, std::byte*);

void convert(const Tensor& from, Tensor& to) {
  map_elements(from, to, [](auto) {});
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  convert(tensor, result);
  return result;
}

}  // namespace sampan
