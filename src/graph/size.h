// Sizes that may depend on symbols, so that one shape rule serves both loading and binding.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.h"

namespace sampan::ir {

/// An integer polynomial over symbols and a few functions of them, in a canonical form. A plain number allocates
/// nothing. An expression that grows too large collapses to a fresh symbol, which bounds every operation.
class Size {
 public:
  Size(int64_t number = 0) : constant_(number) {}

  /// A new symbol that is never negative, such as the length of an axis.
  static Size symbol(std::string name = {});
  /// A new symbol that may be any integer.
  static Size signed_symbol();

  bool is_number() const { return terms_ == nullptr; }
  /// The value, which must not depend on symbols.
  int64_t number() const {
    if (!is_number()) fail("the size ", *this, " must be known here");
    return constant_;
  }
  /// Whether the value is provably at least 0.
  bool is_non_negative() const;
  /// The distinct symbols that it depends on.
  std::vector<Size> symbols() const;
  /// The same expression with each symbol replaced by `value_of(symbol)`.
  Size substitute(const std::function<Size(const Size&)>& value_of) const;

  /// True if the two are provably equal. False does not prove them different; see `differ`.
  friend bool operator==(const Size& a, const Size& b) {
    return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || compare(a, b) == 0);
  }
  friend Size operator+(const Size& a, const Size& b) {
    return a.is_number() && b.is_number() ? checked_add(a.constant_, b.constant_) : sum(a, b);
  }
  friend Size operator*(const Size& a, const Size& b) {
    return a.is_number() && b.is_number() ? checked_multiply(a.constant_, b.constant_) : product(a, b);
  }
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }

  friend Size floor_div(const Size& a, const Size& b);
  friend Size min(const Size& a, const Size& b);
  friend Size max(const Size& a, const Size& b);
  /// The size to which `a` and `b` broadcast, given that they do.
  friend Size broadcast(const Size& a, const Size& b);
  friend std::string to_string(const Size& size);

 private:
  friend struct Algebra;
  struct Term;

  static int compare(const Size& a, const Size& b);
  static Size sum(const Size& a, const Size& b);
  static Size product(const Size& a, const Size& b);

  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

Size floor_div(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size broadcast(const Size& a, const Size& b);
inline Size ceil_div(const Size& a, const Size& b) { return floor_div(a + b - 1, b); }
using sampan::ceil_div;
using sampan::floor_div;

/// Whether the two are provably different. What cannot be proved at loading is checked again with numbers.
inline bool differ(const Size& a, const Size& b) { return a.is_number() && b.is_number() && a.number() != b.number(); }
inline bool is_negative(const Size& size) { return size.is_number() && size.number() < 0; }

}  // namespace sampan::ir
