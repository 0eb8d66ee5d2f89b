// From Sampan's graph to OpenVINO's.
#pragma once

#include <openvino/core/model.hpp>

#include "sampan/plugin_kit.h"

namespace sampan::openvino {

bool supports_node(const kit::Node& node, kit::Attributes& attributes);

/// The constants that must be fed like inputs, since OpenVINO would flush their subnormal numbers to zero. By index.
std::vector<std::size_t> constants_to_feed(const kit::Graph& graph);

/// A model of static shapes for a bound graph. Its inputs are the graph's and then the values in `fed`. It shares the
/// other constants, except that the weights of products and convolutions are rounded to `weight_type`.
std::shared_ptr<ov::Model> build_model(const kit::Graph& graph, std::span<const std::size_t> fed,
                                       ov::element::Type weight_type);

ov::element::Type element_type(const kit::Value& value);
inline ov::Shape shape_of(const kit::Value& value) { return {value.shape, value.shape + value.rank}; }

}  // namespace sampan::openvino
