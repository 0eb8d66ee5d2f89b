// Numbers that legacy files keep as text.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace sampan::formats::paddle {

template <class Number>
std::optional<Number> parsed(std::string_view digits) {
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

}  // namespace sampan::formats::paddle
