#include "lowering/ops.h"

namespace sampan::cuda {
namespace {

/// Interleaved groups leave this many bits to neighbouring packs, which then fill a line of the cache.
constexpr int max_interleaved_bits = block_bits - 3;
constexpr int64_t terms_per_thread = 16;
/// With this many blocks, a reduction gains nothing from being cut into chunks.
constexpr int enough_blocks = 256;

/// The axes of `x` that are not in `reduced` and count, from outermost to innermost.
Axes kept_axes(const View& x, const Axes& reduced) {
  Axes kept = x.memory_order();
  std::erase_if(kept, [&](int axis) { return x.shape[axis] == 1 || std::ranges::count(reduced, axis) > 0; });
  return kept;
}

/// A buffer for the node's result, in which `inner` are the innermost axes.
View add_result_ending_in(Builder& builder, const kit::Node& node, const Axes& inner) {
  Axes order = row_major(node.results[0]->rank);
  std::erase_if(order, [&](int axis) { return std::ranges::count(inner, axis) > 0; });
  order.insert(order.end(), inner.begin(), inner.end());
  return builder.add_scratch(element_of(*node.results[0]), kit::shape(*node.results[0]), order);
}

/// Neighbouring threads go along whichever of the results and the terms are neighbours in memory.
Groups groups_for(const View& results, int64_t terms) {
  const bool is_interleaved = results.rank() > 0 && results.strides.back() == 1;
  return {group_bits(blocks_for(terms, 4), is_interleaved ? max_interleaved_bits : block_bits), is_interleaved};
}

template <class Number>
Step reduce_step(const View& results, const View& terms, int64_t chunk, Reduction reduction, int64_t divisor) {
  const Reduce<Number> reduce{{},        space_of(terms.shape),    steps_of(terms), static_cast<int>(chunk),
                              reduction, static_cast<int>(divisor)};
  return {"reduce", Grouped<Reduce<Number>>{reduce, groups_for(results, chunk > 0 ? chunk : terms.count())}, {results}};
}

template <Reduction reduction, bool is_mean = false>
Tensor lower_reduce(Builder& builder, const kit::Node& node) {
  const Axes axes = kit::Attributes(node).axes("axes");
  const View x = builder.read(*node.operands[0]);
  const Axes kept = kept_axes(x, axes);
  View results = x.permuted(kept);
  View terms = x.permuted(axes);
  simplify({&terms});
  const int64_t divisor = is_mean ? terms.count() : 1;
  const bool as_reals = takes_reals(node);
  const auto step = as_reals ? reduce_step<float> : reduce_step<int64_t>;

  const Groups groups = groups_for(results, terms.count());
  const int64_t chunk = terms_per_thread << groups.bits;
  if (terms.count() > 2 * chunk && groups.blocks(blocks_for(results.count(), lanes)) < enough_blocks) {
    while (results.rank() < last_axis) results = results.widened(0);
    results = results.widened(0, blocks_for(terms.count(), static_cast<int>(chunk)));
    const View partial =
        builder.add_scratch(as_reals ? Element::float32 : Element::int64, results.shape, row_major(max_axes));
    builder.settle(builder.promise(step(results, terms, chunk, reduction, 1), partial, as_reals));
    results = *partial.sliced(0, 0, 1).reshaped(permuted(x.shape, kept));
    terms = partial.permuted({0});
  }
  const View out = add_result_ending_in(builder, node, kept);
  Tensor result = builder.promise(step(results, terms, 0, reduction, divisor), out.permuted(kept), as_reals);
  result.view = out;
  return result;
}

template <int sign>
Tensor lower_find(Builder& builder, const kit::Node& node) {
  const auto axis = static_cast<int>(kit::Attributes(node).integer("axis"));
  const View x = builder.read(*node.operands[0]);
  const Axes kept = kept_axes(x, {axis});
  const View results = x.permuted(kept);
  const FindExtreme find{{}, static_cast<int>(x.shape[axis]), static_cast<int>(x.strides[axis]), sign};
  const View out = add_result_ending_in(builder, node, kept);
  const Step step{"find", Grouped<FindExtreme>{find, groups_for(results, find.length)}, {results}};
  Tensor result = builder.promise(step, out.permuted(kept), false);
  result.view = out;
  return result;
}

/// `x` and `out` have the normalised axis last.
Tensor normalized(Builder& builder, const View& x, const View& out, std::optional<double> epsilon) {
  Sizes rows = x.shape;
  rows.back() = 1;
  const bool is_interleaved = x.strides.back() != 1 && product(rows) > 1;
  const Groups groups{group_bits(blocks_for(x.shape.back(), lanes), is_interleaved ? 3 : block_bits), is_interleaved};
  const Normalize kernel{{}, space_of(rows), groups, !epsilon, static_cast<float>(epsilon.value_or(0))};
  return builder.promise({epsilon ? "layer_norm" : "softmax", kernel, {x}}, out);
}

Tensor lower_softmax(Builder& builder, const kit::Node& node) {
  const auto axis = static_cast<int>(kit::Attributes(node).integer("axis"));
  const View x = builder.read(*node.operands[0]);
  const View out = add_result_ending_in(builder, node, x.memory_order());
  Axes order = kept_axes(x, {axis});
  order.push_back(axis);
  Tensor result = normalized(builder, x.permuted(order), out.permuted(order), std::nullopt);
  result.view = out;
  return result;
}

Tensor lower_layer_norm(Builder& builder, const kit::Node& node) {
  kit::Attributes attributes(node);
  Sizes shape(node.operands[0]->shape, node.operands[0]->shape + attributes.integer("axis"));
  shape.push_back(kit::count(*node.operands[0]) / product(shape));
  const View x = builder.settle(builder.reshape(builder.take(*node.operands[0]), shape));
  const View out = builder.add_scratch(element_of(*node.results[0]), shape, row_major(shape.size()));
  Tensor result = normalized(builder, x, out, attributes.real("epsilon"));
  builder.include(result, Function::multiply, builder.read(*node.operands[1]));
  builder.include(result, Function::add, builder.read(*node.operands[2]));
  return builder.reshape(std::move(result), kit::shape(*node.results[0]));
}

}  // namespace

void add_reduction_ops(Ops& ops) {
  ops["reduce_sum"] = {lower_reduce<Reduction::sum>, {"axes"}};
  ops["reduce_mean"] = {lower_reduce<Reduction::sum, true>, {"axes"}};
  ops["reduce_max"] = {lower_reduce<Reduction::max>, {"axes"}};
  ops["reduce_min"] = {lower_reduce<Reduction::min>, {"axes"}};
  ops["reduce_product"] = {lower_reduce<Reduction::product>, {"axes"}};
  ops["arg_max"] = {lower_find<1>, {"axis"}, takes_reals};
  ops["arg_min"] = {lower_find<-1>, {"axis"}, takes_reals};
  ops["softmax"] = {lower_softmax, {"axis"}, takes_reals};
  ops["layer_norm"] = {lower_layer_norm, {"axis", "epsilon"}, takes_reals};
}

}  // namespace sampan::cuda
