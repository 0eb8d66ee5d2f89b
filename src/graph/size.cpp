#include "graph/size.h"

#include <algorithm>
#include <atomic>

namespace sampan::ir {
namespace algebra {

enum class Function : std::uint8_t { symbol, signed_symbol, floor_div, min, max, broadcast };

/// A factor that polynomial arithmetic does not look into.
struct Atom {
  Function function;
  std::uint64_t id = 0;  // symbols only
  std::string name;
  std::vector<Size> arguments;
  size_t weight = 1;  // the number of atoms in it, itself included
};

using Factors = std::vector<std::shared_ptr<const Atom>>;

constexpr size_t max_weight = 200;

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

template <class List, class Compare>
int compare_lists(const List& a, const List& b, Compare compare) {
  if (a.size() != b.size()) return order(a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (const int result = compare(a[i], b[i])) return result;
  }
  return 0;
}

}  // namespace algebra

using algebra::Atom, algebra::compare_lists, algebra::Factors, algebra::Function, algebra::max_weight, algebra::order;

struct Size::Term {
  int64_t coefficient;
  Factors factors;  // sorted; empty only for the constant term
};

/// The canonical form: terms sorted by their factors, with no zero coefficient.
struct Algebra {
  using Term = Size::Term;
  using Terms = std::vector<Term>;

  static int compare(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b) {
    if (a == b) return 0;
    if (a->function != b->function) return order(a->function, b->function);
    if (a->id != b->id) return order(a->id, b->id);
    return compare_lists(a->arguments, b->arguments, Size::compare);
  }

  static int compare_factors(const Factors& a, const Factors& b) { return compare_lists(a, b, compare); }

  static const Terms& symbolic_terms(const Size& size) {
    static const Terms none;
    return size.terms_ ? *size.terms_ : none;
  }

  static Terms terms(const Size& size) {
    Terms all = symbolic_terms(size);
    if (size.constant_ != 0) all.push_back({size.constant_, {}});
    return all;
  }

  static size_t weight(const Size& size) {
    size_t total = 0;
    for (const Term& term : symbolic_terms(size)) {
      for (const auto& atom : term.factors) total += atom->weight;
    }
    return total;
  }

  static Size from_terms(Terms terms) {
    std::sort(terms.begin(), terms.end(),
              [](const Term& a, const Term& b) { return compare_factors(a.factors, b.factors) < 0; });
    Size size;
    Terms merged;
    for (Term& term : terms) {
      if (term.factors.empty()) {
        size.constant_ = checked_add(size.constant_, term.coefficient);
      } else if (!merged.empty() && compare_factors(merged.back().factors, term.factors) == 0) {
        merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (!merged.empty()) size.terms_ = std::make_shared<const Terms>(std::move(merged));
    if (weight(size) <= max_weight) return size;
    return size.is_non_negative() ? Size::symbol() : Size::signed_symbol();
  }

  static Size from_atom(std::shared_ptr<const Atom> atom) { return from_terms({{1, {std::move(atom)}}}); }

  static Size fresh(Function function, std::string name) {
    static std::atomic<std::uint64_t> count{0};
    return from_atom(std::make_shared<const Atom>(Atom{function, ++count, std::move(name), {}}));
  }

  static Size call(Function function, std::vector<Size> arguments) {
    size_t total = 1;
    for (const Size& argument : arguments) total += weight(argument);
    return from_atom(std::make_shared<const Atom>(Atom{function, 0, {}, std::move(arguments), total}));
  }

  /// The atom, if `size` is a call of `function` plus a constant.
  static const Atom* as_call(const Size& size, Function function) {
    const Terms& terms = symbolic_terms(size);
    if (terms.size() != 1 || terms[0].coefficient != 1 || terms[0].factors.size() != 1) return nullptr;
    return terms[0].factors[0]->function == function ? terms[0].factors[0].get() : nullptr;
  }

  /// A function for which order, grouping and repetition of the arguments do not matter.
  static Size call_on_set(Function function, const Size& a, const Size& b) {
    std::vector<Size> set;
    for (const Size* size : {&a, &b}) {
      const Atom* nested = size->constant_ == 0 ? as_call(*size, function) : nullptr;
      if (nested != nullptr) {
        set.insert(set.end(), nested->arguments.begin(), nested->arguments.end());
      } else {
        set.push_back(*size);
      }
    }
    std::sort(set.begin(), set.end(), [](const Size& x, const Size& y) { return Size::compare(x, y) < 0; });
    set.erase(std::unique(set.begin(), set.end()), set.end());
    return set.size() == 1 ? set[0] : call(function, std::move(set));
  }

  static Size divide_by_number(const Size& a, int64_t divisor) {
    Terms whole{{sampan::floor_div(a.constant_, divisor), {}}};
    Terms rest{{(a.constant_ % divisor + divisor) % divisor, {}}};
    for (const Term& term : symbolic_terms(a)) {
      term.coefficient % divisor == 0 ? whole.push_back({term.coefficient / divisor, term.factors})
                                      : rest.push_back(term);
    }
    const Size remainder = from_terms(std::move(rest));
    if (remainder.is_number()) return from_terms(std::move(whole));
    // floor((floor(x / m) + c) / n) is floor((x + c m) / (m n)), so a stack of strided layers stays one division.
    const Atom* inner = as_call(remainder, Function::floor_div);
    if (inner != nullptr && inner->arguments[1].is_number() && inner->arguments[1].constant_ > 0) {
      const Size& m = inner->arguments[1];
      return from_terms(std::move(whole)) + floor_div(inner->arguments[0] + m * remainder.constant_, m * divisor);
    }
    return from_terms(std::move(whole)) + call(Function::floor_div, {remainder, divisor});
  }

  /// The quotient, if `divisor` divides every term of `a`.
  static std::optional<Size> divide_exactly(const Size& a, const Term& divisor) {
    if (divisor.coefficient < 0) return std::nullopt;
    Terms quotient = terms(a);
    for (Term& term : quotient) {
      if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
      term.coefficient /= divisor.coefficient;
      for (const auto& factor : divisor.factors) {
        const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                        [&](const auto& atom) { return compare(atom, factor) == 0; });
        if (found == term.factors.end()) return std::nullopt;
        term.factors.erase(found);
      }
    }
    return from_terms(std::move(quotient));
  }

  static bool is_non_negative(const std::shared_ptr<const Atom>& atom) {
    const auto holds = [](const Size& size) { return size.is_non_negative(); };
    const auto& arguments = atom->arguments;
    switch (atom->function) {
      case Function::signed_symbol: return false;
      case Function::broadcast: return true;
      case Function::max: return std::any_of(arguments.begin(), arguments.end(), holds);
      default: return std::all_of(arguments.begin(), arguments.end(), holds);
    }
  }

  static Size substitute(const std::shared_ptr<const Atom>& atom, const std::function<Size(const Size&)>& value_of) {
    if (atom->arguments.empty()) return value_of(from_atom(atom));
    Size (*combine)(const Size&, const Size&) = broadcast;
    if (atom->function == Function::floor_div) combine = floor_div;
    if (atom->function == Function::min) combine = min;
    if (atom->function == Function::max) combine = max;
    Size result = atom->arguments[0].substitute(value_of);
    for (size_t i = 1; i < atom->arguments.size(); ++i)
      result = combine(result, atom->arguments[i].substitute(value_of));
    return result;
  }

  static std::string describe(const Atom& atom) {
    switch (atom.function) {
      case Function::floor_div: return text("div(", join(atom.arguments, ","), ")");
      case Function::min: return text("min(", join(atom.arguments, ","), ")");
      case Function::max: return text("max(", join(atom.arguments, ","), ")");
      case Function::broadcast: return text("broadcast(", join(atom.arguments, ","), ")");
      default: return atom.name.empty() ? text("?", atom.id) : atom.name;
    }
  }
};

Size Size::symbol(std::string name) { return Algebra::fresh(Function::symbol, std::move(name)); }

Size Size::signed_symbol() { return Algebra::fresh(Function::signed_symbol, {}); }

bool Size::is_non_negative() const {
  const auto& terms = Algebra::symbolic_terms(*this);
  return constant_ >= 0 && std::all_of(terms.begin(), terms.end(), [](const Term& term) {
           return term.coefficient > 0 &&
                  std::all_of(term.factors.begin(), term.factors.end(), Algebra::is_non_negative);
         });
}

std::vector<Size> Size::symbols() const {
  std::vector<Size> found;
  substitute([&](const Size& symbol) {
    if (std::find(found.begin(), found.end(), symbol) == found.end()) found.push_back(symbol);
    return symbol;
  });
  return found;
}

Size Size::substitute(const std::function<Size(const Size&)>& value_of) const {
  Size total = constant_;
  for (const Term& term : Algebra::symbolic_terms(*this)) {
    Size value = term.coefficient;
    for (const auto& atom : term.factors) value = value * Algebra::substitute(atom, value_of);
    total = total + value;
  }
  return total;
}

int Size::compare(const Size& a, const Size& b) {
  if (a.constant_ != b.constant_) return order(a.constant_, b.constant_);
  return compare_lists(Algebra::symbolic_terms(a), Algebra::symbolic_terms(b), [](const Term& x, const Term& y) {
    return x.coefficient != y.coefficient ? order(x.coefficient, y.coefficient)
                                          : Algebra::compare_factors(x.factors, y.factors);
  });
}

Size Size::sum(const Size& a, const Size& b) {
  std::vector<Term> terms = Algebra::terms(a);
  for (Term& term : Algebra::terms(b)) terms.push_back(std::move(term));
  return Algebra::from_terms(std::move(terms));
}

Size Size::product(const Size& a, const Size& b) {
  const std::vector<Term> right = Algebra::terms(b);
  std::vector<Term> terms;
  for (const Term& x : Algebra::terms(a)) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{checked_multiply(x.coefficient, y.coefficient), {}});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors),
                 [](const auto& p, const auto& q) { return Algebra::compare(p, q) < 0; });
    }
  }
  return Algebra::from_terms(std::move(terms));
}

Size floor_div(const Size& a, const Size& b) {
  if (b.is_number()) {
    require(b.constant_ != 0, "a size is divided by zero");
    if (b.constant_ < 0) return floor_div(a * -1, b * -1);
    return a.is_number() ? sampan::floor_div(a.constant_, b.constant_) : Algebra::divide_by_number(a, b.constant_);
  }
  if (a == b) return 1;
  if (const auto divisor = Algebra::terms(b); divisor.size() == 1) {
    if (auto quotient = Algebra::divide_exactly(a, divisor[0])) return *quotient;
  }
  return Algebra::call(Function::floor_div, {a, b});
}

Size min(const Size& a, const Size& b) {
  if (a.is_number() && b.is_number()) return std::min(a.constant_, b.constant_);
  if ((a - b).is_non_negative()) return b;
  return (b - a).is_non_negative() ? a : Algebra::call_on_set(Function::min, a, b);
}

Size max(const Size& a, const Size& b) {
  if (a.is_number() && b.is_number()) return std::max(a.constant_, b.constant_);
  if ((a - b).is_non_negative()) return a;
  return (b - a).is_non_negative() ? b : Algebra::call_on_set(Function::max, a, b);
}

Size broadcast(const Size& a, const Size& b) {
  if (a == 1) return b;
  if (b == 1 || a.is_number()) return a;
  return b.is_number() ? b : Algebra::call_on_set(Function::broadcast, a, b);
}

std::string to_string(const Size& size) {
  std::string out;
  for (const auto& term : Algebra::terms(size)) {
    if (!out.empty() && term.coefficient > 0) out += "+";
    std::vector<std::string> factors;
    if (term.coefficient != 1 || term.factors.empty()) factors.push_back(text(term.coefficient));
    for (const auto& atom : term.factors) factors.push_back(Algebra::describe(*atom));
    out += join(factors, "*");
  }
  return out.empty() ? "0" : out;
}

}  // namespace sampan::ir
