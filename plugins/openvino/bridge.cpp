#include "bridge.h"

#include <cmath>
#include <map>
#include <openvino/opsets/opset13.hpp>

namespace sampan::openvino {
namespace {

namespace ops = ov::opset13;
using kit::Attributes;
using kit::Integers;
using Output = ov::Output<ov::Node>;

template <class Op, class... Arguments>
Output make(Arguments&&... arguments) {
  return std::make_shared<Op>(std::forward<Arguments>(arguments)...)->output(0);
}

Output number(double value) { return ops::Constant::create(ov::element::f32, {}, {static_cast<float>(value)}); }
Output integer(std::int64_t value) { return ops::Constant::create(ov::element::i64, {}, {value}); }
Output list(const Integers& values) { return ops::Constant::create(ov::element::i64, {values.size()}, values); }
Output reshape(const Output& x, const Integers& sizes) { return make<ops::Reshape>(x, list(sizes), false); }

// OpenVINO's maximum, minimum and exponential drop a NaN, and so does all that it builds on them. Comparisons do not.

/// `y`, except where `x` is NaN.
Output keeping_nan(const Output& x, const Output& y) { return make<ops::Select>(make<ops::Equal>(x, x), y, x); }

Output where_less(const Output& x, const Output& y, const Output& then, const Output& otherwise) {
  return make<ops::Select>(make<ops::Less>(x, y), then, otherwise);
}

Output clamped(const Output& x, double low, double high) { return keeping_nan(x, make<ops::Clamp>(x, low, high)); }

/// Unmarked, it would become a product with the reciprocal, which rounds twice and overflows for a tiny divisor.
Output quotient(const Output& x, const Output& y) {
  const Output result = make<ops::Divide>(x, y);
  result.get_node()->get_rt_info()["nonconvertable_divide_0"] = true;
  return result;
}

template <class To>
To as(const Integers& values) {
  return To(values.begin(), values.end());
}

/// None unless it is a constant or folded float32 value.
std::span<const float> known_floats(const kit::Value& value) {
  if (value.data == nullptr || value.type != SAMPAN_ELEMENT_FLOAT32) return {};
  return {static_cast<const float*>(value.data), static_cast<std::size_t>(kit::count(value))};
}

/// A node, with OpenVINO's values for its operands.
struct Call {
  const kit::Node& node;
  ov::OutputVector in;
  ov::element::Type weight_type;
  Attributes attributes{node};
  Attributes derived = Attributes::derived(node);

  Integers shape() const { return kit::shape(*node.results[0]); }
  Integers shape(std::size_t operand) const { return kit::shape(*node.operands[operand]); }
  double a() { return attributes.real("a", 0); }
  double b() { return attributes.real("b", 0); }

  /// Operand 1. OpenVINO keeps a constant that is followed by a conversion in its narrow type where it can.
  Output weights() const {
    const kit::Value& value = *node.operands[1];
    if (value.kind != SAMPAN_VALUE_CONSTANT || weight_type == ov::element::f32) return in[1];
    const std::vector<float> elements(known_floats(value).begin(), known_floats(value).end());
    return make<ops::Convert>(ops::Constant::create(weight_type, shape_of(value), elements), ov::element::f32);
  }
};

Output matmul(Call& c) {
  const Output product =
      make<ops::MatMul>(c.in[0], c.weights(), c.attributes.flag("transpose_x"), c.attributes.flag("transpose_y"));
  return c.attributes.has("alpha") ? make<ops::Multiply>(product, number(c.attributes.real("alpha"))) : product;
}

/// `Plain` and `Grouped` are the two forms of a convolution or of its transpose.
template <class Plain, class Grouped, class... Rest>
Output convolve(Call& c, const Rest&... rest) {
  const auto with = [&]<class Op>(std::type_identity<Op>, const Output& weights) {
    return make<Op>(c.in[0], weights, as<ov::Strides>(c.attributes.integers("strides")),
                    as<ov::CoordinateDiff>(c.derived.integers("pads_before")),
                    as<ov::CoordinateDiff>(c.derived.integers("pads_after")),
                    as<ov::Strides>(c.attributes.integers("dilations")), ov::op::PadType::EXPLICIT, rest...);
  };
  const std::int64_t groups = c.attributes.integer("groups");
  Integers grouped = c.shape(1);
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  Output y = groups == 1 ? with(std::type_identity<Plain>(), c.weights())
                         : with(std::type_identity<Grouped>(), reshape(c.weights(), grouped));
  if (c.in.size() == 2) return y;
  Integers channels(c.shape().size(), 1);
  channels[1] = c.shape()[1];
  return make<ops::Add>(y, reshape(c.in[2], channels));
}

Output conv(Call& c) { return convolve<ops::Convolution, ops::GroupConvolution>(c); }

Output conv_transpose(Call& c) {
  return convolve<ops::ConvolutionBackpropData, ops::GroupConvolutionBackpropData>(
      c, as<ov::CoordinateDiff>(c.attributes.integers("extra")));
}

Output pool(Call& c) {
  const kit::PlainPool p = kit::plain_pool(c.node);
  const auto strides = as<ov::Strides>(p.strides);
  const auto before = as<ov::Shape>(p.pads_before);
  const auto after = as<ov::Shape>(p.pads_after);
  const auto kernel = as<ov::Shape>(p.kernel);
  const Output& x = c.in[0];
  if (!kit::is_max_pool(c.node)) return make<ops::AvgPool>(x, strides, before, after, kernel, !p.counts_padding);
  // A second pool finds the windows that hold a NaN (2), and those that hold only minus infinity (0).
  const auto largest = [&](const Output& y) { return make<ov::op::v1::MaxPool>(y, strides, before, after, kernel); };
  const Output kind = largest(
      make<ops::Select>(make<ops::Equal>(x, x), where_less(number(-INFINITY), x, number(1), number(0)), number(2)));
  return where_less(kind, number(1), number(-INFINITY), where_less(kind, number(2), largest(x), number(NAN)));
}

/// OpenVINO may leave zeros beside a NaN. Dividing by the sum spreads it, as does a product that sums along the axis.
Output softmax(Call& c) {
  const std::int64_t axis = c.attributes.integer("axis");
  const Output shares = make<ops::Softmax>(c.in[0], axis);
  const kit::Node* reader = kit::sole_reader(*c.node.results[0]);
  const bool is_summed = reader != nullptr && kit::op(*reader) == "matmul" && axis + 1 == std::ssize(c.shape()) &&
                         reader->operands[0] == c.node.results[0] && !Attributes(*reader).flag("transpose_x");
  return is_summed ? shares : make<ops::Divide>(shares, make<ops::ReduceSum>(shares, list({axis}), true));
}

Output layer_norm(Call& c) {
  // The normalised axes become one, which is the form that every target has a kernel for.
  Integers sizes = c.shape();
  sizes.resize(c.attributes.integer("axis"));
  sizes.push_back(kit::count(*c.node.operands[1]));
  const Output normal =
      make<ops::MVN>(reshape(c.in[0], sizes), list({std::ssize(sizes) - 1}), true,
                     static_cast<float>(c.attributes.real("epsilon")), ov::op::MVNEpsMode::INSIDE_SQRT);
  return reshape(make<ops::Add>(make<ops::Multiply>(normal, c.in[1]), c.in[2]), c.shape());
}

Output slice(Call& c) {
  const Integers starts = c.derived.integers("starts");
  const Integers steps = c.derived.integers("steps");
  Integers ends = c.shape();
  if (ends.empty()) return c.in[0];
  for (std::size_t axis = 0; axis < ends.size(); ++axis) {
    const std::int64_t last = starts[axis] + (ends[axis] - 1) * steps[axis];
    // A negative end would count from the other side.
    ends[axis] = steps[axis] > 0 ? last + 1 : last > 0 ? last - 1 : -c.shape(0)[axis] - 1;
  }
  return make<ops::Slice>(c.in[0], list(starts), list(ends), list(steps));
}

Output pad(Call& c) {
  const Integers before = kit::integers(*c.node.operands[1]);
  const Integers after = kit::integers(*c.node.operands[2]);
  const std::string_view border = c.attributes.text("border");
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    kit::decline_unless(std::min(before[axis], after[axis]) >= 0, "a pad is negative");
    kit::decline_unless(border != "reflect" || std::max(before[axis], after[axis]) < c.shape(0)[axis],
                        "a pad reflects more than once");
  }
  if (border == "constant")
    return make<ops::Pad>(c.in[0], list(before), list(after), c.in[3], ov::op::PadMode::CONSTANT);
  return make<ops::Pad>(c.in[0], list(before), list(after),
                        border == "edge" ? ov::op::PadMode::EDGE : ov::op::PadMode::REFLECT);
}

Output gather(Call& c) {
  const std::int64_t axis = c.attributes.integer("axis");
  const std::int64_t length = c.shape(0)[axis];
  Integers indices = kit::integers(*c.node.operands[1]);
  for (std::int64_t& index : indices) {
    if (index < 0 && c.attributes.flag("from_end")) index += length;
    kit::decline_unless(index >= 0 && index < length, "an index is out of range");  // the cpu reports it
  }
  const Output positions = ops::Constant::create(ov::element::i64, shape_of(*c.node.operands[1]), indices);
  return make<ops::Gather>(c.in[0], positions, integer(axis));
}

/// By Sampan's own taps, since frameworks differ in how they round positions.
Output resize(Call& c) {
  Output x = c.in[0];
  for (std::size_t axis = c.shape().size(); axis-- > 2;) {
    const std::string suffix = std::to_string(axis - 2);
    const auto pick = [&](const char* side) {
      return make<ops::Gather>(x, list(c.derived.integers(side + suffix)), integer(static_cast<std::int64_t>(axis)));
    };
    std::vector<double> weights = c.derived.reals("weights" + suffix);
    if (std::ranges::count(weights, 0.0) == std::ssize(weights)) {
      x = pick("below");
      continue;
    }
    std::ranges::replace(weights, 0.0, 0.5);  // both taps are then the same pixel, and an infinite one stays so
    ov::Shape along(c.shape().size(), 1);
    along[axis] = weights.size();
    const Output share = ops::Constant::create(ov::element::f32, along, weights);
    x = make<ops::Add>(make<ops::Multiply>(pick("below"), make<ops::Subtract>(number(1), share)),
                       make<ops::Multiply>(pick("above"), share));
  }
  return x;
}

Output hard_sigmoid(Call& c) {
  return clamped(make<ops::Add>(make<ops::Multiply>(c.in[0], number(c.a())), number(c.b())), 0, 1);
}

Output relu(Call& c) { return where_less(c.in[0], number(0), number(0), c.in[0]); }

/// With no slope, OpenVINO would take it for a relu.
Output leaky_relu(Call& c) {
  if (c.a() != 0) return make<ops::PRelu>(c.in[0], reshape(number(c.a()), {1}));
  return where_less(number(-INFINITY), c.in[0], relu(c), number(NAN));
}

/// OpenVINO's makes NaN of infinity.
Output gelu(Call& c) {
  constexpr double unchanged_from = 8;
  return where_less(c.in[0], number(unchanged_from), make<ops::Gelu>(c.in[0], ov::op::GeluApproximationMode::ERF),
                    c.in[0]);
}

/// OpenVINO takes a power of one half for a root, which differs at minus zero and minus infinity.
Output power(Call& c) {
  const bool is_root = std::ranges::any_of(std::array{0.5F, -0.5F}, [&](float half) {
    const std::span<const float> exponents = known_floats(*c.node.operands[1]);
    return !exponents.empty() && std::ranges::count(exponents, half) == std::ssize(exponents);
  });
  const Output& x = c.in[0];
  if (!is_root) return make<ops::Power>(x, c.in[1]);
  const Output root = make<ops::Power>(make<ops::Abs>(x), c.in[1]);
  return where_less(x, number(0), where_less(number(-INFINITY), x, number(NAN), root), root);
}

Output maximum(Call& c) { return keeping_nan(c.in[1], where_less(c.in[0], c.in[1], c.in[1], c.in[0])); }
Output minimum(Call& c) { return keeping_nan(c.in[1], where_less(c.in[1], c.in[0], c.in[1], c.in[0])); }

Output hard_swish(Call& c) {
  const bool is_standard = static_cast<float>(c.a()) == 1.0F / 6 && c.b() == 0.5;
  return is_standard ? make<ops::HSwish>(c.in[0]) : make<ops::Multiply>(c.in[0], hard_sigmoid(c));
}

template <class Op>
Output unary(Call& c) {
  return make<Op>(c.in[0]);
}

template <class Op>
Output binary(Call& c) {
  return make<Op>(c.in[0], c.in[1]);
}

template <class Op>
Output reduce(Call& c) {
  const Integers axes = c.attributes.integers("axes");
  return axes.empty() ? c.in[0] : make<Op>(c.in[0], list(axes), true);
}

using Check = bool (*)(const kit::Node&, Attributes&);

bool is_image(const kit::Node& node) { return node.operands[0]->rank >= 3 && node.operands[0]->rank <= 5; }

bool is_conv(const kit::Node& node, Attributes& attributes) {
  attributes.accept({"strides", "dilations", "pads_before", "pads_after", "groups"});
  return is_image(node) && attributes.text("padding") != "ceil";
}

bool is_pool(const kit::Node& node, Attributes& attributes) {
  return is_image(node) && kit::is_plain_pool(node, attributes);
}

bool has_ordered_limits(const kit::Node&, Attributes& attributes) {
  return attributes.real("a", 0) <= attributes.real("b", 0);
}

/// OpenVINO gives zeros for an index out of range, which must be an error.
bool has_known_indices(const kit::Node& node, Attributes&) {
  const kit::Value& indices = *node.operands[1];
  return indices.kind == SAMPAN_VALUE_CONSTANT &&
         (indices.type == SAMPAN_ELEMENT_INT32 || indices.type == SAMPAN_ELEMENT_INT64);
}

bool is_plain_pad(const kit::Node& node, Attributes& attributes) {
  const auto may_cut = [](const kit::Value* pads) {
    return pads->data != nullptr && std::ranges::min(kit::integers(*pads)) < 0;
  };
  const std::string_view border = attributes.text("border");
  return (border == "constant" || border == "edge" || border == "reflect") && node.operands[0]->rank > 0 &&
         std::ranges::none_of(kit::operands(node).subspan(1, 2), may_cut);
}

/// OpenVINO computes float64 as float32 and int64 as int32, and gets plain int8 products wrong. So it only has these.
enum class Takes : std::uint8_t { floats, truths, either };

struct Bridge {
  Output (*build)(Call&);
  std::vector<std::string_view> attributes = {};  ///< those that it handles for every value
  Check check = nullptr;
  Takes takes = Takes::floats;
};

const std::map<std::string_view, Bridge>& bridges() {
  using ov::op::GeluApproximationMode;
  // clang-format off
  static const std::map<std::string_view, Bridge> table{
      {"matmul", {matmul, {"transpose_x", "transpose_y", "alpha", "result"}}},
      {"conv", {conv, {}, is_conv}},
      {"conv_transpose", {conv_transpose, {"extra"}, is_conv}},
      {"max_pool", {pool, {}, is_pool}},
      {"average_pool", {pool, {}, is_pool}},
      {"adaptive_max_pool", {pool, {}, is_pool}},
      {"adaptive_average_pool", {pool, {}, is_pool}},
      {"layer_norm", {layer_norm, {"axis", "epsilon"}}},
      {"softmax", {softmax, {"axis"}}},
      {"resize", {resize, {"interpolation", "mapping", "centres_lone_output", "divides_by_scale"}}},
      {"reduce_sum", {reduce<ops::ReduceSum>, {"axes"}}},
      {"reduce_mean", {reduce<ops::ReduceMean>, {"axes"}}},
      // Its largest and smallest elements would stop short of infinity.

      {"reshape", {[](Call& c) { return reshape(c.in[0], c.shape()); }, {"zero_copies"}, nullptr, Takes::either}},
      {"expand", {[](Call& c) { return make<ops::Broadcast>(c.in[0], list(c.shape())); }, {}, nullptr, Takes::either}},
      {"transpose", {[](Call& c) { return make<ops::Transpose>(c.in[0], list(c.attributes.integers("order"))); }, {"order"}, nullptr, Takes::either}},
      {"concat", {[](Call& c) { return make<ops::Concat>(c.in, c.attributes.integer("axis")); }, {"axis"}, nullptr, Takes::either}},
      {"slice", {slice, {"axes"}, nullptr, Takes::either}},
      {"gather", {gather, {"axis", "from_end"}, has_known_indices}},
      {"pad", {pad, {}, is_plain_pad}},
      {"select", {[](Call& c) { return make<ops::Select>(c.in[0], c.in[1], c.in[2]); }, {}, nullptr, Takes::truths}},
      {"cast", {[](Call& c) { return make<ops::Convert>(c.in[0], element_type(*c.node.results[0])); }, {"to"}, nullptr, Takes::truths}},

      {"abs", {unary<ops::Abs>}},
      {"ceil", {unary<ops::Ceiling>}},
      {"cos", {unary<ops::Cos>}},
      {"erf", {unary<ops::Erf>}},
      {"exp", {[](Call& c) { return keeping_nan(c.in[0], unary<ops::Exp>(c)); }}},
      {"floor", {unary<ops::Floor>}},
      {"log", {unary<ops::Log>}},
      {"negative", {unary<ops::Negative>}},
      {"relu", {relu}},
      {"sigmoid", {unary<ops::Sigmoid>}},
      {"silu", {unary<ops::Swish>}},
      {"sin", {unary<ops::Sin>}},
      {"softplus", {unary<ops::SoftPlus>}},
      {"sqrt", {unary<ops::Sqrt>}},
      {"tanh", {unary<ops::Tanh>}},
      {"gelu", {gelu}},
      {"gelu_tanh", {[](Call& c) { return make<ops::Gelu>(c.in[0], GeluApproximationMode::TANH); }}},
      {"reciprocal", {[](Call& c) { return make<ops::Divide>(number(1), c.in[0]); }}},
      {"rsqrt", {[](Call& c) { return make<ops::Divide>(number(1), make<ops::Sqrt>(c.in[0])); }}},
      {"clip", {[](Call& c) { return clamped(c.in[0], c.a(), c.b()); }, {}, has_ordered_limits}},
      {"elu", {[](Call& c) { return make<ops::Elu>(c.in[0], c.a()); }, {"a", "b"}}},
      {"leaky_relu", {leaky_relu, {"a", "b"}}},
      {"hard_sigmoid", {hard_sigmoid, {"a", "b"}}},
      {"hard_swish", {hard_swish, {"a", "b"}}},
      {"logical_not", {unary<ops::LogicalNot>, {}, nullptr, Takes::truths}},

      {"add", {binary<ops::Add>}},
      {"subtract", {binary<ops::Subtract>}},
      {"multiply", {binary<ops::Multiply>}},
      {"divide", {[](Call& c) { return quotient(c.in[0], c.in[1]); }}},
      {"power", {power}},
      {"maximum", {maximum}},
      {"minimum", {minimum}},
      {"equal", {binary<ops::Equal>}},
      {"not_equal", {binary<ops::NotEqual>}},
      {"less", {binary<ops::Less>}},
      {"less_equal", {binary<ops::LessEqual>}},
      {"logical_and", {binary<ops::LogicalAnd>, {}, nullptr, Takes::truths}},
      {"logical_or", {binary<ops::LogicalOr>, {}, nullptr, Takes::truths}},
  };
  // clang-format on
  return table;
}

Output known_value(const kit::Value& value) {
  const ov::element::Type type = element_type(value);
  if (value.data == nullptr || type.is_dynamic()) return {};  // a list of sizes, which bridges read directly
  // A compiled model may outlive the bound graph, but not the program.
  if (value.kind == SAMPAN_VALUE_FOLDED) return make<ops::Constant>(type, shape_of(value), value.data);
  return make<ops::Constant>(ov::Tensor(type, shape_of(value), const_cast<void*>(value.data)));
}

}  // namespace

ov::element::Type element_type(const kit::Value& value) {
  return value.type == SAMPAN_ELEMENT_FLOAT32 ? ov::element::f32
         : value.type == SAMPAN_ELEMENT_BOOL  ? ov::element::boolean
                                              : ov::element::dynamic;
}

bool supports_node(const kit::Node& node, Attributes& attributes) {
  const auto found = bridges().find(node.op);
  if (found == bridges().end()) return false;
  const Bridge& bridge = found->second;
  const ov::element::Type type = element_type(*node.operands[0]);
  const bool fits = (type == ov::element::f32 && bridge.takes != Takes::truths) ||
                    (type == ov::element::boolean && bridge.takes != Takes::floats);
  kit::decline_unless(fits && element_type(*node.results[0]).is_static(), "OpenVINO is not exact for this type");
  for (const std::string_view name : bridge.attributes) attributes.accept({name});
  return bridge.check == nullptr || bridge.check(node, attributes);
}

std::vector<std::size_t> constants_to_feed(const kit::Graph& graph) {
  std::vector<std::size_t> fed;
  for (const kit::Value& value : kit::values(graph)) {
    // A weight is multiplied by data, so one that small adds nothing to its sum.
    const auto takes_as_weights = [&](const kit::Node* reader) {
      const std::string_view op = kit::op(*reader);
      return (op == "matmul" || op == "conv" || op == "conv_transpose") && reader->operands[1] == &value;
    };
    if (!std::ranges::all_of(kit::readers(value), takes_as_weights) &&
        std::ranges::any_of(known_floats(value), [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; }))
      fed.push_back(value.index);
  }
  return fed;
}

std::shared_ptr<ov::Model> build_model(const kit::Graph& graph, std::span<const std::size_t> fed,
                                       ov::element::Type weight_type) {
  ov::OutputVector built;
  for (const kit::Value& value : kit::values(graph)) built.push_back(known_value(value));
  ov::ParameterVector parameters;
  const auto add_parameter = [&](const kit::Value& value) {
    built[value.index] =
        parameters.emplace_back(std::make_shared<ops::Parameter>(element_type(value), shape_of(value)));
  };
  for (const kit::Value* input : kit::inputs(graph)) add_parameter(*input);
  for (const std::size_t index : fed) add_parameter(graph.values[index]);
  for (const kit::Node& node : kit::nodes(graph)) {
    Call call{node, {}, weight_type};
    for (const kit::Value* operand : kit::operands(node)) call.in.push_back(built[operand->index]);
    const Output result = built[node.results[0]->index] = bridges().at(node.op).build(call);
    if (result.get_shape() != shape_of(*node.results[0]))
      throw kit::Declined(std::string(node.label) + ": OpenVINO finds another shape");
  }
  ov::ResultVector results;
  for (const kit::Value* output : kit::outputs(graph))
    results.push_back(std::make_shared<ops::Result>(built[output->index]));
  return std::make_shared<ov::Model>(results, parameters);
}

}  // namespace sampan::openvino
