// The table of ops. Each file beside this one fills in a family.
#pragma once

#include <map>
#include <string_view>

#include "lowering/builder.h"

namespace sampan::cuda {

struct Op {
  Tensor (*lower)(Builder&, const kit::Node&);
  std::vector<std::string_view> attributes = {};  ///< all that `lower` takes into account
  bool (*accepts)(const kit::Node&) = nullptr;    ///< null: any operands of the types and ranks that kernels have
};

using Ops = std::map<std::string_view, Op>;

void add_elementwise_ops(Ops& ops);
void add_movement_ops(Ops& ops);
void add_product_ops(Ops& ops);
void add_reduction_ops(Ops& ops);
void add_window_ops(Ops& ops);

/// Marks the attributes that it knows as read.
bool is_supported(const kit::Node& node, kit::Attributes& attributes);
/// Throws kit::Declined for shapes beyond the kernels' limits.
Plan lower(const kit::Graph& graph, Element product_element);

// What the families share.

bool takes_reals(const kit::Node& node);
/// The position of a text attribute's value among `choices`. Throws kit::Declined for any other value.
size_t choice(const kit::Node& node, std::string_view attribute, std::initializer_list<std::string_view> choices);
/// The smallest groups, of at most 2^max_bits threads, in which each of `items` has a thread.
int group_bits(int64_t items, int max_bits = block_bits);
/// One spatial axis of a bound node's window.
Slide slide_of(const kit::Node& node, size_t axis, int64_t taps);

}  // namespace sampan::cuda
