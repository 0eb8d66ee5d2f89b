#include "operators.h"

#include <functional>

#include "loops.h"

namespace sampan::onednn {
namespace {

using Algorithm = dnnl::algorithm;
constexpr dnnl::prop_kind inference = dnnl::prop_kind::forward_inference;

const Value& first(const Node& node) { return *node.operands[0]; }
const Value& result(const Node& node) { return *node.results[0]; }

/// The first operand, dense in whatever order it has.
View compacted(Planner& planner, const Node& node, Axes& order) {
  const View& x = planner.view(first(node));
  order = x.order(row_major(x.rank()));
  return planner.arranged(x, order);
}

void plan_unary(Planner& planner, const Node& node) {
  kit::Attributes attributes(node);
  Axes order;
  const View x = compacted(planner, node, order);
  const View out = planner.place(result(node), order);
  const std::int64_t count = kit::count(result(node));
  if (Loop loop = cutting_loop(node, attributes, count)) return planner.add(std::move(loop), x, out, node.op);
  const bool is_gelu = kit::op(node) == "gelu";
  const Function f = is_gelu ? Function{Algorithm::eltwise_gelu_erf} : *unary_function(node, attributes);
  planner.add(dnnl::eltwise_forward::primitive_desc(planner.engine(), inference, f.algorithm, x.layout(), out.layout(),
                                                    f.alpha, f.beta, planner.attributes()),
              {argument(DNNL_ARG_SRC, x), argument(DNNL_ARG_DST, out)}, node.op);
  if (is_gelu) planner.add(gelu_repair(count), x, out, node.op);
}

void plan_binary(Planner& planner, const Node& node) {
  const Algorithm algorithm = *binary_function(node);
  const Integers sizes = kit::shape(result(node));
  View x = with_rank(planner.view(first(node)), sizes.size());
  View y = with_rank(planner.view(*node.operands[1]), sizes.size());
  // The fast kernels broadcast only their second operand.
  if (x.shape != sizes && (algorithm == Algorithm::binary_add || algorithm == Algorithm::binary_mul)) std::swap(x, y);
  const Axes order = (x.shape == sizes ? x : y).order(row_major(sizes.size()));
  x = planner.arranged(x, order);
  y = planner.arranged(y, order);
  const View out = planner.place(result(node), order);
  planner.add(dnnl::binary::primitive_desc(planner.engine(), algorithm, x.layout(), y.layout(), out.layout(),
                                           planner.attributes()),
              {argument(DNNL_ARG_SRC_0, x), argument(DNNL_ARG_SRC_1, y), argument(DNNL_ARG_DST, out)}, node.op);
}

bool has_spatial_axes(const Value& x) { return x.rank >= 3 && x.rank <= 5; }

void add_pool(Planner& planner, const Node& node, Algorithm algorithm, const kit::PlainPool& pool) {
  const Axes order = channels_last(first(node).rank);
  const View x = planner.arranged(planner.view(first(node)), order);
  const View out = planner.place(result(node), order);
  if (algorithm == Algorithm::pooling_max) return planner.add(max_pool_loop(node), x, out, node.op);
  planner.add(dnnl::pooling_forward::primitive_desc(planner.engine(), inference, algorithm, x.layout(), out.layout(),
                                                    pool.strides, pool.kernel, Integers(pool.kernel.size()),
                                                    pool.pads_before, pool.pads_after, planner.attributes()),
              {argument(DNNL_ARG_SRC, x), argument(DNNL_ARG_DST, out)}, node.op);
}

bool supports_pool(const Node& node, kit::Attributes& attributes) {
  return has_spatial_axes(first(node)) && kit::is_plain_pool(node, attributes);
}

void plan_pool(Planner& planner, const Node& node) {
  const kit::PlainPool pool = kit::plain_pool(node);
  add_pool(planner, node,
           kit::is_max_pool(node) ? Algorithm::pooling_max
           : pool.counts_padding  ? Algorithm::pooling_avg_include_padding
                                  : Algorithm::pooling_avg_exclude_padding,
           pool);
}

/// Only the mean of each channel of an image, which is a pool.
bool supports_mean(const Node& node, kit::Attributes& attributes) {
  const Integers axes = attributes.integers("axes");
  return has_spatial_axes(first(node)) && axes.size() + 2 == first(node).rank && axes[0] == 2;
}

void plan_mean(Planner& planner, const Node& node) {
  const Integers kernel(first(node).shape + 2, first(node).shape + first(node).rank);
  const Integers none(kernel.size());
  add_pool(planner, node, Algorithm::pooling_avg_exclude_padding, {kernel, kernel, none, none});
}

void plan_layer_norm(Planner& planner, const Node& node) {
  kit::Attributes attributes(node);
  const std::int64_t width = kit::count(*node.operands[1]);
  const Integers matrix{kit::count(first(node)) / width, width};
  const View x = planner.reshaped(planner.view(first(node)), matrix);
  const View gain = planner.reshaped(planner.view(*node.operands[1]), {width});
  const View bias = planner.reshaped(planner.view(*node.operands[2]), {width});
  const View out = planner.reshaped(planner.place(result(node), row_major(result(node).rank)), matrix);
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  planner.add(dnnl::layer_normalization_forward::primitive_desc(planner.engine(), inference, x.layout(), out.layout(),
                                                                static_cast<float>(attributes.real("epsilon")), flags,
                                                                planner.attributes()),
              {argument(DNNL_ARG_SRC, x), argument(DNNL_ARG_SCALE, gain), argument(DNNL_ARG_SHIFT, bias),
               argument(DNNL_ARG_DST, out)},
              node.op);
}

void plan_softmax(Planner& planner, const Node& node) {
  const auto axis = static_cast<int>(kit::Attributes(node).integer("axis"));
  // With the axis innermost, all the others merge into one.
  Axes order = planner.view(first(node)).order(row_major(first(node).rank));
  std::erase(order, axis);
  order.push_back(axis);
  const Integers matrix{kit::count(first(node)) / first(node).shape[axis], first(node).shape[axis]};
  const View x = planner.reshaped(planner.view(first(node)).permuted(order), matrix);
  const View out = planner.reshaped(planner.place(result(node), order).permuted(order), matrix);
  planner.add(dnnl::softmax_forward::primitive_desc(planner.engine(), inference, Algorithm::softmax_accurate,
                                                    x.layout(), out.layout(), 1, planner.attributes()),
              {argument(DNNL_ARG_SRC, x), argument(DNNL_ARG_DST, out)}, node.op);
  planner.add(softmax_repair(matrix[0], matrix[1]), x, out, node.op);
}

void plan_concat(Planner& planner, const Node& node) {
  const Axes order = planner.view(first(node)).order(row_major(first(node).rank));
  std::vector<Layout> layouts;
  std::vector<Argument> arguments;
  for (const Value* operand : kit::operands(node)) {
    const View part = planner.arranged(planner.view(*operand), order);
    arguments.push_back(argument(DNNL_ARG_MULTIPLE_SRC + static_cast<int>(layouts.size()), part));
    layouts.push_back(part.layout());
  }
  const View out = planner.place(result(node), order);
  arguments.push_back(argument(DNNL_ARG_DST, out));
  const auto axis = static_cast<int>(kit::Attributes(node).integer("axis"));
  planner.add(dnnl::concat::primitive_desc(planner.engine(), out.layout(), axis, layouts, planner.attributes()),
              std::move(arguments), node.op);
}

bool supports_concat(const Node& node, kit::Attributes& attributes) {
  attributes.accept({"axis"});
  return node.operand_count <= DNNL_ARG_MULTIPLE_DST - DNNL_ARG_MULTIPLE_SRC;
}

void plan_reshape(Planner& planner, const Node& node) {
  planner.define(result(node), planner.reshaped(planner.view(first(node)), kit::shape(result(node))));
}

void plan_transpose(Planner& planner, const Node& node) {
  planner.define(result(node), planner.view(first(node)).permuted(kit::Attributes(node).axes("order")));
}

/// oneDNN has no negative strides, and wants each axis to fit within the stride of the next.
bool supports_slice(const Node& node, kit::Attributes& attributes) {
  attributes.accept({"axes"});
  const Value& steps = *node.operands[3];
  return steps.data != nullptr && std::ranges::count(kit::integers(steps), 1) == kit::count(steps);
}

void plan_slice(Planner& planner, const Node& node) {
  const Integers starts = kit::Attributes::derived(node).integers("starts");
  View view = planner.view(first(node));
  for (std::size_t axis = 0; axis < view.rank(); ++axis)
    view = view.sliced(axis, starts[axis], result(node).shape[axis]);
  planner.define(result(node), view);
}

struct Operator {
  std::function<bool(const Node&, kit::Attributes&)> supports;
  void (*plan)(Planner&, const Node&);
};

/// For an op that is supported with every value of these attributes.
template <class... Names>
auto with_any(Names... names) {
  return [=](const Node&, kit::Attributes& attributes) {
    attributes.accept({names...});
    return true;
  };
}

const std::map<std::string_view, Operator>& operators() {
  static const std::map<std::string_view, Operator> table{
      {"matmul", {supports_matmul, plan_matmul}},
      {"conv", {supports_conv, plan_conv}},
      {"conv_transpose", {supports_conv, plan_conv}},
      {"max_pool", {supports_pool, plan_pool}},
      {"average_pool", {supports_pool, plan_pool}},
      {"adaptive_max_pool", {supports_pool, plan_pool}},
      {"adaptive_average_pool", {supports_pool, plan_pool}},
      {"reduce_mean", {supports_mean, plan_mean}},
      {"layer_norm", {with_any("axis", "epsilon"), plan_layer_norm}},
      {"softmax", {with_any("axis"), plan_softmax}},
      {"gelu", {with_any(), plan_unary}},
      {"concat", {supports_concat, plan_concat}},
      {"reshape", {with_any("zero_copies"), plan_reshape}},
      {"transpose", {with_any("order"), plan_transpose}},
      {"slice", {supports_slice, plan_slice}},
  };
  return table;
}

}  // namespace

std::optional<Function> unary_function(const Node& node, kit::Attributes& attributes) {
  static const std::map<std::string_view, Function> plain{{"sigmoid", {Algorithm::eltwise_logistic}},
                                                          {"tanh", {Algorithm::eltwise_tanh}},
                                                          {"gelu_tanh", {Algorithm::eltwise_gelu_tanh}},
                                                          {"silu", {Algorithm::eltwise_swish, 1}},
                                                          {"abs", {Algorithm::eltwise_abs}},
                                                          {"sqrt", {Algorithm::eltwise_sqrt}},
                                                          {"negative", {Algorithm::eltwise_linear, -1}}};
  static const std::map<std::string_view, Algorithm> with_parameters{{"leaky_relu", Algorithm::eltwise_relu},
                                                                     {"elu", Algorithm::eltwise_elu},
                                                                     {"hard_swish", Algorithm::eltwise_hardswish}};
  if (const auto found = plain.find(node.op); found != plain.end()) return found->second;
  const auto found = with_parameters.find(node.op);
  if (found == with_parameters.end() || cutting_loop(node, attributes, 0)) return std::nullopt;
  return Function{found->second, static_cast<float>(attributes.real("a", 0)),
                  static_cast<float>(attributes.real("b", 0))};
}

std::optional<Algorithm> binary_function(const Node& node) {
  static const std::map<std::string_view, Algorithm> table{{"add", Algorithm::binary_add},
                                                           {"subtract", Algorithm::binary_sub},
                                                           {"multiply", Algorithm::binary_mul},
                                                           {"divide", Algorithm::binary_div}};
  const auto found = table.find(node.op);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

View with_rank(View view, std::size_t rank) {
  view.strides.insert(view.strides.begin(), rank - view.rank(), 1);
  view.shape.insert(view.shape.begin(), rank - view.rank(), 1);
  return view;
}

bool supports_node(const Node& node, kit::Attributes& attributes) {
  const auto found = operators().find(node.op);
  if (found == operators().end() && !cutting_loop(node, attributes, 0) && !unary_function(node, attributes) &&
      !binary_function(node))
    return false;
  const SampanElementType type = first(node).type;
  const bool is_narrow = type == SAMPAN_ELEMENT_INT8 || type == SAMPAN_ELEMENT_UINT8 || type == SAMPAN_ELEMENT_BFLOAT16;
  const bool takes_narrow = kit::op(node) == "matmul" || kit::op(node) == "reshape" || kit::op(node) == "transpose";
  kit::decline_unless(type == SAMPAN_ELEMENT_FLOAT32 || (is_narrow && takes_narrow), "oneDNN lacks it for this type");
  return found == operators().end() || found->second.supports(node, attributes);
}

void plan_node(Planner& planner, const Node& node) {
  const auto found = operators().find(node.op);
  (found != operators().end() ? found->second.plan : binary_function(node) ? plan_binary : plan_unary)(planner, node);
}

}  // namespace sampan::onednn
