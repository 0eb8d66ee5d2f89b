// Building messages from strings, numbers, lists and anything that has a to_string.
#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <type_traits>

namespace sampan {

template <class T>
void append(std::string& out, const T& part);

template <class List>
std::string join(const List& items, std::string_view separator) {
  std::string out;
  std::string_view before;
  for (const auto& item : items) {
    out += before;
    append(out, item);
    before = separator;
  }
  return out;
}

template <class T>
void append(std::string& out, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    out += std::string_view(part);
  } else if constexpr (std::is_same_v<T, bool>) {
    out += part ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits{};
    out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
  } else if constexpr (requires { part.begin(); }) {
    out.append("[").append(join(part, ",")).append("]");
  } else {
    out += to_string(part);
  }
}

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

/// A name from a file or a caller in double quotes, with control characters and invalid UTF-8 escaped.
std::string quote(std::string_view name);

}  // namespace sampan
