#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace sampan::formats::paddle {

/// A setting of a Paddle op, by value: its width varies between releases and formats, and is not kept. A single value
/// is a list of one, and a bool is 0 or 1.
struct Attribute {
  using Integers = std::vector<std::int64_t>;
  using Reals = std::vector<double>;
  using Strings = std::vector<std::string>;

  Attribute() = default;
  Attribute(Integers integers) : items(std::move(integers)) {}
  Attribute(Reals reals) : items(std::move(reals)) {}
  Attribute(Strings strings) : items(std::move(strings)) {}
  Attribute(std::integral auto integer) : items(Integers{static_cast<std::int64_t>(integer)}) {}
  Attribute(double real) : items(Reals{real}) {}
  Attribute(std::string string) : items(Strings{std::move(string)}) {}
  Attribute(const char* string) : items(Strings{string}) {}

  std::size_t size() const;
  /// Adds items at the end. Integers beside reals become reals; strings beside numbers are a ModelError.
  void extend(const Attribute& more);

  std::variant<Integers, Reals, Strings> items;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace sampan::formats::paddle
