// Paddle lets a tensor name the axis of some ops. The primitives take a fixed one.
#pragma once

#include "formats/paddle/call.h"

namespace sampan::formats::paddle {

/// Makes a lowering with one output slot, which needs the setting `slot` at loading, also serve a single axis that is
/// computed at run time: it branches over the axes of the input X that the lowering accepts, and `added` more.
Lowering along_any_axis(std::string_view slot, Lowering lower, size_t added = 0);

}  // namespace sampan::formats::paddle
