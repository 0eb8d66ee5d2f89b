// Paddle's data layouts. The IR always has the channels on axis 1.
#pragma once

#include "formats/paddle/call.h"
#include "ops/transpose.h"

namespace sampan::formats::paddle {

/// Reads `data_format`. Paddle uses the names of any rank for all ranks.
inline bool has_channels_last(const Call& op) {
  return op.choice("data_format", {"NCHW", "NCDHW", "NCW", "NCL", "NC", "AnyLayout", "NHWC", "NDHWC", "NWC", "NLC"})
      .ends_with('C');
}

/// Makes a lowering for [N, C, ...] serve both layouts of the first input.
inline Lowering in_any_layout(std::function<ir::Value(const Call&, ir::Value)> lower) {
  return [lower = std::move(lower)](const Call& op) {
    const ir::Value x = op.x();
    require(x.rank() >= 3, "the input needs batch, channel and spatial axes, but has shape ", x.shape());
    if (!has_channels_last(op)) return lower(op, x);
    Axes order = axis_range(0, x.rank() - 1);
    order.insert(order.begin() + 1, static_cast<int>(x.rank()) - 1);
    return ir::transpose(lower(op, ir::transpose(x, order)), inverse(order));
  };
}

}  // namespace sampan::formats::paddle
