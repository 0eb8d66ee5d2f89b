// What an op must provide. An op is a plain struct; `Op` holds any of them.
//
//   static constexpr std::string_view name     or   std::string_view name() const
//   Type infer(Types operands) const               the shape rule, for symbols and numbers alike
//   void reference(Tensors operands, Tensor& out) const   plain loops that accumulate in double
//
// With several results, `infer` returns std::vector<Type> and `reference` fills a std::span<Tensor>. If the sizes of
// the results depend on the data, `std::vector<Tensor> compute(Tensors) const` replaces `reference`. Optional:
//
//   Attributes attributes() const                  everything that tells two ops of this struct apart
//   Use use(size_t operand) const                  how an operand is used, if not as data
//   double extra_steps(Types operands, const Type& result) const   if `reference` may take far more than one step for
//                                                  each element of the operands and results
//   bool is_product() const                        it multiplies matrices or convolves, and so outweighs its neighbours
//   static constexpr bool awaits_rules             it is not folded as it is added, since rules look for it first
//   Value grad(const Backward& at) const           builds the gradient of one float operand; none stands for zero
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/type.h"

namespace sampan::ir {

class Value;
struct Backward;

using Tensors = std::span<const Tensor>;

/// A named setting of an op: a flag, a number, a list of numbers, or else words.
struct Attribute {
  using Setting = std::variant<bool, int64_t, float, double, std::vector<int64_t>, std::vector<double>, std::string>;

  template <class T>
  Attribute(std::string_view name, const T& setting) : name(name), value(typed(setting)) {}
  bool operator==(const Attribute&) const = default;
  std::string printed() const;

  std::string name;
  Setting value;

 private:
  template <class T>
  static Setting typed(const T& setting) {
    if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
      return setting;
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<int64_t>(setting);
    } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      return std::string(setting);
    } else if constexpr (requires {
                           requires std::is_arithmetic_v<typename T::value_type>;
                           setting.begin();
                         }) {
      using Number = std::conditional_t<std::is_integral_v<typename T::value_type>, int64_t, double>;
      return std::vector<Number>(setting.begin(), setting.end());
    } else {
      return text(setting);
    }
  }
};
using Attributes = std::vector<Attribute>;

enum class Use : std::uint8_t {
  data,   ///< the elements are read when the op runs
  sizes,  ///< the elements decide sizes, so binding needs them
  shape,  ///< only the shape is read
};

class Op {
 public:
  template <class T>
    requires requires(const T& op, Types operands) { op.infer(operands); } && (!std::is_same_v<T, Op>)
  Op(T op) : self_(std::make_shared<const Holder<T>>(std::move(op))) {}

  std::string_view name() const { return self_->name(); }
  Attributes attributes() const { return self_->attributes(); }
  Use use(size_t operand) const { return self_->use(operand); }
  /// Whether the sizes of its results are only known once it has run.
  bool has_dynamic_results() const { return self_->has_dynamic_results(); }
  bool is_product() const { return self_->is_product(); }
  bool awaits_rules() const { return self_->awaits_rules(); }

  /// The types of the results. Throws OperandError if the operands provably do not fit.
  std::vector<Type> infer(Types operands) const;
  /// Runs the plain reference into results of the inferred types.
  void reference(Tensors operands, std::span<Tensor> results) const { self_->reference(operands, results); }
  /// Checks the operands, allocates the results and runs the plain reference.
  std::vector<Tensor> evaluate(Tensors operands) const;

  /// A bound on the steps of the reference beyond one for each element, given static types and the first result.
  double extra_steps(Types operands, const Type& result) const { return self_->extra_steps(operands, result); }

  bool has_grad() const { return self_->has_grad(); }
  /// Builds the gradient of one operand; none stands for zero. The op must have one.
  Value grad(const Backward& at) const;

  /// The op's own struct, or null if it is not a T.
  template <class T>
  const T* as() const {
    return self_->tag == &tag_of<T> ? &static_cast<const Holder<T>&>(*self_).op : nullptr;
  }

 private:
  template <class T>
  static inline char tag_of = 0;

  struct Interface {
    explicit Interface(const char* tag) : tag(tag) {}
    virtual ~Interface() = default;
    virtual std::string_view name() const = 0;
    virtual Attributes attributes() const = 0;
    virtual Use use(size_t operand) const = 0;
    virtual bool has_dynamic_results() const = 0;
    virtual bool is_product() const = 0;
    virtual bool awaits_rules() const = 0;
    virtual std::vector<Type> infer(Types operands) const = 0;
    virtual void reference(Tensors operands, std::span<Tensor> results) const = 0;
    virtual double extra_steps(Types operands, const Type& result) const = 0;
    virtual bool has_grad() const = 0;
    virtual void grad(const Backward& at, Value& gradient) const = 0;
    const char* tag;
  };

  template <class T>
  struct Holder final : Interface {
    static constexpr bool is_dynamic = requires(const T& t, Tensors operands) { t.compute(operands); };
    static constexpr bool is_differentiable = requires { &T::grad; };
    static constexpr bool has_one_result =
        std::is_same_v<decltype(std::declval<T>().infer(std::declval<Types>())), Type>;

    explicit Holder(T op) : Interface(&tag_of<T>), op(std::move(op)) {}

    std::string_view name() const override {
      if constexpr (requires { op.name(); }) {
        return op.name();
      } else {
        return T::name;
      }
    }
    Attributes attributes() const override {
      if constexpr (requires { op.attributes(); }) return op.attributes();
      return {};
    }
    Use use([[maybe_unused]] size_t operand) const override {
      if constexpr (requires { op.use(operand); }) return op.use(operand);
      return Use::data;
    }
    bool has_dynamic_results() const override { return is_dynamic; }
    bool is_product() const override {
      if constexpr (requires { op.is_product(); }) return op.is_product();
      return false;
    }
    bool awaits_rules() const override {
      return requires { T::awaits_rules; };
    }
    std::vector<Type> infer(Types operands) const override {
      if constexpr (has_one_result) {
        std::vector<Type> results;
        results.push_back(op.infer(operands));
        return results;
      } else {
        return op.infer(operands);
      }
    }
    void reference(Tensors operands, std::span<Tensor> results) const override {
      if constexpr (is_dynamic) {
        std::vector<Tensor> computed = op.compute(operands);
        std::move(computed.begin(), computed.end(), results.begin());
      } else if constexpr (has_one_result) {
        if (results[0].size() > 0) op.reference(operands, results[0]);
      } else {
        op.reference(operands, results);
      }
    }
    double extra_steps([[maybe_unused]] Types operands, [[maybe_unused]] const Type& result) const override {
      if constexpr (requires { op.extra_steps(operands, result); }) return op.extra_steps(operands, result);
      return 0;
    }
    bool has_grad() const override { return is_differentiable; }
    void grad([[maybe_unused]] const Backward& at, [[maybe_unused]] Value& gradient) const override {
      if constexpr (is_differentiable) gradient = op.grad(at);
    }

    T op;
  };

  std::shared_ptr<const Interface> self_;
};

}  // namespace sampan::ir
