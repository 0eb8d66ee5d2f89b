// Turning a bound graph into a list of oneDNN primitives and the memory between them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <variant>

#include <oneapi/dnnl/dnnl.hpp>

#include "sampan/plugin_kit.h"

namespace sampan::onednn {

using kit::Integers;
using kit::Node;
using kit::Value;
using Layout = dnnl::memory::desc;
using Type = dnnl::memory::data_type;

Type type_of(const Value& value);

/// Where an array starts.
struct Address {
  enum class Kind : std::uint8_t { input, output, scratch, fixed };
  Kind kind;
  std::size_t index = 0;
  const void* data = nullptr;  ///< if it is fixed
};

struct View : Strided<View> {
  Address address;
  Type type;

  Layout layout() const { return rank() == 0 ? Layout({1}, type, Integers{1}) : Layout(shape, type, strides); }
  /// oneDNN has fast kernels for channels-last images, if their axes of size 1 lie that way too.
  Axes order(const Axes& preferred) const {
    return order_near(is_dense(preferred) || !is_dense(channels_last(rank())) ? preferred : channels_last(rank()));
  }
};

struct Argument {
  int role;  ///< such as DNNL_ARG_SRC
  Layout layout;
  Address address;
  std::int64_t offset = 0;  ///< in bytes
};

/// Code of the plug-in's own, for dense arrays.
using Loop = std::function<void(const float* x, float* out)>;

struct Step {
  std::variant<dnnl::primitive, Loop> work;
  std::vector<Argument> arguments;
  std::size_t node;
  std::string kernel;
  double flops;
};

/// A piece for one set of shapes. It is immutable, and bindings share it.
struct Plan {
  std::vector<Step> steps;
  std::vector<SampanScratch> scratch;
  std::vector<std::shared_ptr<const dnnl::memory>> held;  ///< what fixed addresses point into, constants aside
};

/// Constants in the layouts that primitives have asked for, while a plan holds them. By value index and strides.
using PackedWeights = std::multimap<std::pair<std::size_t, Integers>, std::weak_ptr<const dnnl::memory>>;

class Planner {
 public:
  Planner(const kit::Graph& graph, dnnl::engine engine, bool may_use_bfloat16, PackedWeights& packed);
  Plan plan() &&;

  const dnnl::engine& engine() const { return engine_; }
  /// What every primitive starts from.
  dnnl::primitive_attr attributes() const;

  bool has_view(const Value& value) const { return views_[value.index].has_value(); }
  const View& view(const Value& value) const { return *views_[value.index]; }
  void define(const Value& value, View view) { views_[value.index] = std::move(view); }
  /// Says that the primitive of an earlier node computes this one too.
  void take_in(const Node& node) { is_taken_in_[node.index] = true; }
  /// Gives the value dense memory: the caller's, if it is an output and the order allows.
  View place(const Value& value, const Axes& order);

  /// The same elements, dense in this order; copied only if they are not.
  View arranged(const View& view, const Axes& order);
  View reshaped(const View& view, const Integers& sizes);
  /// `view` of `value` in a layout that a primitive chose. A constant is packed once.
  Argument packed(int role, const Value& value, const View& view, const Layout& layout);
  Argument scalar(int role, float number);

  void add(const dnnl::primitive_desc_base& description, std::vector<Argument> arguments, const std::string& kernel,
           double flops = 0);
  void add(Loop loop, const View& x, const View& out, const std::string& kernel);

 private:
  void add(Step step);
  Address scratch(std::size_t bytes);
  void copy(const View& from, const Layout& layout, const Address& to);

  const kit::Graph& graph_;
  dnnl::engine engine_;
  bool may_use_bfloat16_;
  PackedWeights& packed_;
  std::vector<std::optional<View>> views_;
  std::vector<bool> is_taken_in_;
  std::size_t node_ = 0;
  Plan plan_;
};

inline View dense(const Address& address, Type type, const Integers& shape, const Axes& order) {
  return {{0, shape, dense_strides(shape, order)}, address, type};
}

inline Argument argument(int role, const View& view) {
  return {role, view.layout(), view.address,
          view.offset * static_cast<std::int64_t>(dnnl::memory::data_type_size(view.type))};
}

}  // namespace sampan::onednn
