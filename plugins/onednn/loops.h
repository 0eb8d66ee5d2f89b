// The plug-in's own loops, for what oneDNN gets wrong: its minimum and maximum drop a NaN, and stop short of infinity.
#pragma once

#include "planner.h"

namespace sampan::onednn {

/// Of `count` elements. Empty unless the node is a function that only cuts off, such as relu or clip.
Loop cutting_loop(const Node& node, kit::Attributes& attributes, std::int64_t count);

/// Over channels-last images.
Loop max_pool_loop(const Node& node);

/// oneDNN's gelu makes NaN of infinity. This follows it, with the same operands.
Loop gelu_repair(std::int64_t count);

/// oneDNN's softmax may leave zeros beside a NaN. This follows it, with the same operands.
Loop softmax_repair(std::int64_t rows, std::int64_t width);

}  // namespace sampan::onednn
