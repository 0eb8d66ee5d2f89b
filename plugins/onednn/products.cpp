// Matrix products and convolutions, with the elementwise ops that follow them as post-ops.
#include <cstdlib>
#include <functional>

#include "operators.h"

namespace sampan::onednn {
namespace {

/// oneDNN takes up to 32.
constexpr int max_post_ops = 8;

bool has_isa(dnnl::cpu_isa wanted) {
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

/// Without VNNI, pairs of products are summed in 16 bits and saturate, unless the weights leave a bit to spare.
bool sums_bytes_exactly(const Value& y) {
  if (has_isa(dnnl::cpu_isa::avx512_core_vnni) || has_isa(dnnl::cpu_isa::avx2_vnni)) return true;
  if (y.data == nullptr || dnnl::get_effective_cpu_isa() != dnnl::cpu_isa::avx2) return false;
  const auto* weights = static_cast<const std::int8_t*>(y.data);
  return std::all_of(weights, weights + kit::count(y), [](std::int8_t weight) { return std::abs(weight) <= 63; });
}

bool is_slow(const dnnl::primitive_desc_base& description) {
  return description.get(true) == nullptr || std::string_view(description.impl_info_str()).starts_with("ref");
}

/// What a product takes in of the nodes after it.
class Ending {
 public:
  /// `arrange` turns an operand of the result's rank into what the primitive reads, or refuses its shape.
  using Arrange = std::function<std::optional<View>(const View&)>;

  explicit Ending(const Node& head) : last_(head.results[0]) {}

  void extend(Planner& planner, const Arrange& arrange, bool takes_bias) {
    while (last_->type == SAMPAN_ELEMENT_FLOAT32 && post_ops_.len() < max_post_ops) {
      const Node* next = kit::sole_reader(*last_);
      if (next == nullptr || kit::shape(*next->results[0]) != kit::shape(*last_)) return;
      kit::Attributes attributes(*next);
      if (const auto f = unary_function(*next, attributes)) {
        post_ops_.append_eltwise(f->algorithm, f->alpha, f->beta);
      } else if (!append_binary(planner, *next, arrange, takes_bias && nodes_.empty())) {
        return;
      }
      nodes_.push_back(next);
      last_ = next->results[0];
    }
  }

  const Value& result() const { return *last_; }
  const dnnl::post_ops& post_ops() const { return post_ops_; }
  const std::optional<View>& bias() const { return bias_; }

  /// Adds the primitive, whose own arguments these are.
  void add(Planner& planner, const Node& head, const dnnl::primitive_desc_base& description,
           std::vector<Argument> arguments, double flops) const {
    std::string kernel = head.op;
    for (const Node* node : nodes_) {
      planner.take_in(*node);
      kernel.append(" + ").append(node->op);
    }
    arguments.insert(arguments.end(), arguments_.begin(), arguments_.end());
    planner.add(description, std::move(arguments), kernel, flops);
  }

 private:
  bool append_binary(Planner& planner, const Node& node, const Arrange& arrange, bool may_be_bias) {
    const auto algorithm = binary_function(node);
    if (!algorithm) return false;
    const bool is_sum = algorithm == dnnl::algorithm::binary_add;
    const bool commutes = is_sum || algorithm == dnnl::algorithm::binary_mul;
    const Value& other = *node.operands[node.operands[0] == last_ ? 1 : 0];
    if (!planner.has_view(other) || (node.operands[0] != last_ && !commutes)) return false;
    if (commutes && other.data != nullptr && kit::count(other) == 1) {
      const float number = *static_cast<const float*>(other.data);
      post_ops_.append_eltwise(dnnl::algorithm::eltwise_linear, is_sum ? 1 : number, is_sum ? number : 0);
      return true;
    }
    const std::optional<View> view = arrange(with_rank(planner.view(other), last_->rank));
    if (!view) return false;
    if (may_be_bias && is_sum && view->shape[0] == 1) {
      bias_ = view;
      arguments_.push_back(argument(DNNL_ARG_BIAS, *view));
    } else {
      arguments_.push_back(argument(DNNL_ARG_ATTR_MULTIPLE_POST_OP(post_ops_.len()) | DNNL_ARG_SRC_1, *view));
      post_ops_.append_binary(*algorithm, view->layout());
    }
    return true;
  }

  const Value* last_;
  std::vector<const Node*> nodes_;
  dnnl::post_ops post_ops_;
  std::optional<View> bias_;
  std::vector<Argument> arguments_;
};

/// Whether the sizes are all of `whole`'s, or only those along `axis`: the two broadcasts that post-ops do fast.
bool is_whole_or_along(const Integers& sizes, const Integers& whole, std::size_t axis) {
  Integers along(whole.size(), 1);
  along[axis] = whole[axis];
  return sizes == whole || sizes == along;
}

/// An operand as a stack of matrices. It keeps its strides if the rows or the columns are contiguous.
View matrices(Planner& planner, const Value& value, bool is_transposed, std::size_t rank) {
  Axes swapped = row_major(rank);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  View view = with_rank(planner.view(value), rank);
  if (is_transposed) view = view.permuted(swapped);
  Axes order = view.is_dense(row_major(rank)) ? row_major(rank) : view.order(swapped);
  const bool has_thin_side = view.shape[rank - 2] == 1 || view.shape[rank - 1] == 1;
  if (order.back() < static_cast<int>(rank) - 2 || (has_thin_side && order != swapped)) order = row_major(rank);
  return planner.arranged(view, order);
}

Layout any_layout(const View& view) { return {view.shape, view.type, dnnl::memory::format_tag::any}; }

/// The weights as oneDNN names their axes: [groups,] outputs, inputs, space.
View conv_weights(Planner& planner, const Value& value, std::int64_t groups, bool is_transposed) {
  Integers sizes = kit::shape(value);
  if (groups > 1) {
    sizes[0] /= groups;
    sizes.insert(sizes.begin(), groups);
  }
  Axes order = row_major(sizes.size());
  if (is_transposed) std::swap(order[groups > 1 ? 1 : 0], order[groups > 1 ? 2 : 1]);
  return planner.reshaped(planner.view(value), sizes).permuted(order);
}

}  // namespace

bool supports_matmul(const Node& node, kit::Attributes& attributes) {
  attributes.accept({"transpose_x", "transpose_y", "alpha", "result"});
  kit::decline_unless(attributes.real("alpha", 1) != 0, "with a factor of 0, oneDNN may skip the product and its NaN");
  const Value& y = *node.operands[1];
  if (y.type == SAMPAN_ELEMENT_BFLOAT16)
    kit::decline_unless(has_isa(dnnl::cpu_isa::avx512_core), "oneDNN has no bfloat16 on this CPU");
  if (y.type == SAMPAN_ELEMENT_INT8)
    kit::decline_unless(sums_bytes_exactly(y), "oneDNN would saturate int8 sums on this CPU");
  // Its weights must be signed, and it may pass an int32 result through float32.
  return y.type != SAMPAN_ELEMENT_UINT8 && node.results[0]->type != SAMPAN_ELEMENT_INT32;
}

void plan_matmul(Planner& planner, const Node& node) {
  kit::Attributes attributes(node);
  const Value& right = *node.operands[1];
  const Integers whole = kit::shape(*node.results[0]);
  const std::size_t rank = whole.size();
  // If all the matrices meet the same one, their rows form one matrix.
  const bool is_flat = right.rank == 2;
  const auto flattened = [&](const View& view) {
    std::int64_t rows = 1;
    for (std::size_t axis = 0; axis + 1 < rank; ++axis) rows *= view.shape[axis];
    return is_flat && rank > 2 ? planner.reshaped(view, {rows, view.shape.back()}) : view;
  };
  View x = flattened(matrices(planner, *node.operands[0], attributes.flag("transpose_x"), rank));
  View y = matrices(planner, right, attributes.flag("transpose_y"), is_flat ? 2 : rank);
  const bool packs = is_flat && right.kind == SAMPAN_VALUE_CONSTANT && right.type != SAMPAN_ELEMENT_INT8;
  const auto alpha = static_cast<float>(attributes.real("alpha", 1));

  const auto describe = [&](const Ending& ending) {
    dnnl::primitive_attr settings = planner.attributes();
    settings.set_post_ops(ending.post_ops());
    if (alpha != 1) settings.set_scales_mask(DNNL_ARG_WEIGHTS, 0);
    const Integers sizes = is_flat ? Integers{x.shape[0], whole.back()} : whole;
    const Layout out = dense({}, type_of(ending.result()), sizes, row_major(sizes.size())).layout();
    return dnnl::matmul::primitive_desc(planner.engine(), x.layout(), packs ? any_layout(y) : y.layout(),
                                        ending.bias() ? ending.bias()->layout() : Layout(), out, settings, true);
  };
  Ending ending(node);
  const auto arrange = [&](const View& other) -> std::optional<View> {
    if (!is_flat || !is_whole_or_along(other.shape, whole, rank - 1)) return std::nullopt;
    return flattened(planner.arranged(other, row_major(rank)));
  };
  ending.extend(planner, arrange, true);
  auto description = describe(ending);
  if (is_slow(description)) {
    ending = Ending(node);
    x = planner.arranged(x, row_major(x.rank()));
    if (right.kind != SAMPAN_VALUE_CONSTANT) y = planner.arranged(y, row_major(y.rank()));
    description = describe(ending);
  }
  kit::decline_unless(description.get(true) != nullptr, "oneDNN has no product for these shapes");

  std::vector<Argument> arguments{
      argument(DNNL_ARG_SRC, x),
      packs ? planner.packed(DNNL_ARG_WEIGHTS, right, y, description.weights_desc()) : argument(DNNL_ARG_WEIGHTS, y),
      argument(DNNL_ARG_DST, flattened(planner.place(ending.result(), row_major(rank))))};
  if (alpha != 1) arguments.push_back(planner.scalar(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, alpha));
  ending.add(planner, node, description, std::move(arguments),
             2.0 * static_cast<double>(kit::count(ending.result()) * x.shape.back()));
}

bool supports_conv(const Node& /*node*/, kit::Attributes& attributes) {
  attributes.accept({"strides", "dilations", "pads_before", "groups"});
  const Integers after = attributes.integers("pads_after");
  const bool has_room =
      !attributes.has("extra") || std::ranges::equal(attributes.integers("extra"), after, std::less_equal());
  return attributes.text("padding") != "ceil" && has_room && !after.empty() && after.size() <= 3;
}

void plan_conv(Planner& planner, const Node& node) {
  kit::Attributes attributes(node);
  const bool is_transposed = kit::op(node) == "conv_transpose";
  const Integers whole = kit::shape(*node.results[0]);
  const Axes order = channels_last(whole.size());
  const Integers strides = attributes.integers("strides");
  const Integers before = kit::Attributes::derived(node).integers("pads_before");
  Integers after = kit::Attributes::derived(node).integers("pads_after");
  Integers gaps = attributes.integers("dilations");
  for (std::size_t axis = 0; axis < gaps.size(); ++axis) {
    --gaps[axis];
    if (is_transposed) after[axis] -= attributes.integers("extra")[axis];
  }
  const View x = planner.arranged(planner.view(*node.operands[0]), order);
  const Value& weights = *node.operands[1];
  const View w = conv_weights(planner, weights, attributes.integer("groups"), is_transposed);
  std::vector<Argument> arguments{argument(DNNL_ARG_SRC, x)};
  Layout bias;
  if (node.operand_count > 2)
    bias =
        arguments.emplace_back(argument(DNNL_ARG_BIAS, planner.arranged(planner.view(*node.operands[2]), {0}))).layout;

  const auto describe = [&](const Ending& ending) -> dnnl::primitive_desc {
    dnnl::primitive_attr settings = planner.attributes();
    settings.set_post_ops(ending.post_ops());
    const Layout out = dense({}, Type::f32, whole, order).layout();
    constexpr auto kind = dnnl::prop_kind::forward_inference;
    if (is_transposed) {
      return dnnl::deconvolution_forward::primitive_desc(planner.engine(), kind, dnnl::algorithm::deconvolution_direct,
                                                         x.layout(), any_layout(w), bias, out, strides, gaps, before,
                                                         after, settings, true);
    }
    return dnnl::convolution_forward::primitive_desc(planner.engine(), kind, dnnl::algorithm::convolution_direct,
                                                     x.layout(), any_layout(w), bias, out, strides, gaps, before, after,
                                                     settings, true);
  };
  Ending ending(node);
  const auto arrange = [&](const View& other) -> std::optional<View> {
    return is_whole_or_along(other.shape, whole, 1) ? std::optional(planner.arranged(other, order)) : std::nullopt;
  };
  if (!is_transposed) ending.extend(planner, arrange, false);
  dnnl::primitive_desc description = describe(ending);
  // Its matrix-based fallback applies post-ops one element at a time.
  if (is_slow(description) || std::string_view(description.impl_info_str()).starts_with("x64:gemm")) {
    ending = Ending(node);
    description = describe(ending);
  }
  kit::decline_unless(description.get(true) != nullptr, "oneDNN has no convolution for these shapes");

  arguments.push_back(planner.packed(DNNL_ARG_WEIGHTS, weights, w, description.weights_desc(0)));
  arguments.push_back(argument(DNNL_ARG_DST, planner.place(ending.result(), order)));
  const std::int64_t outputs = kit::count(is_transposed ? *node.operands[0] : ending.result());
  const std::int64_t taps = kit::count(weights) / weights.shape[0];
  ending.add(planner, node, description, std::move(arguments), 2.0 * static_cast<double>(outputs * taps));
}

}  // namespace sampan::onednn
