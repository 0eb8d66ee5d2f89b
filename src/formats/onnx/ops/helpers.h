// What several families of lowerings share.
#pragma once

#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/gather.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/sizes.h"

namespace sampan::formats::onnx {

class Call;

/// The settings of a convolution of the first input with "W".
ir::Conv convolution(const Call& op);

/// Cuts an axis into parts whose lengths are in the list `sizes`, and must add up to its own.
std::vector<ir::Value> split_by_sizes(ir::Value x, int axis, ir::Value sizes);

/// Before opset 13, Softmax and its kin work on all the axes from `axis` on as one.
inline ir::Value along_axis_in(int64_t opset, ir::Value (*function)(ir::Value, int64_t), ir::Value x, int axis) {
  return opset < 13 ? ir::reshape_like(function(ir::flatten(x, axis, x.rank()), axis), x) : function(x, axis);
}

/// The size of an axis, as a 0-D int64.
inline ir::Value length_of(ir::Value x, int64_t axis) {
  return ir::gather(ir::shape_of(x), ir::scalar(x.graph(), DType::int64, normalize_axis(axis, x.rank())), 0);
}

/// The number of entries of a list, which decides a rank and so must be known at loading.
inline size_t entry_count(ir::Value list) {
  if (!list.dim(0).is_number() || list.dim(0).number() > static_cast<int64_t>(2 * max_rank)) {
    fail<UnsupportedError>("a list of axes or sizes must have a small fixed length, but is ", list.type());
  }
  return list.dim(0).number();
}

/// A list with an entry for each of `rank` axes: those of `entries` at `axes`, and `otherwise` at the rest.
inline ir::Value spread(ir::Value entries, ir::Value axes, size_t rank, int64_t otherwise) {
  return ir::scatter_elements(ir::integers(axes.graph(), Shape(rank, otherwise)), axes, entries, 0);
}

/// A vector with an entry for each channel of x [N, C, ...], shaped to broadcast against it.
inline ir::Value along_channels(ir::Value entries, ir::Value x) {
  require(x.rank() >= 2, "the input needs batch and channel axes, but has shape ", x.shape());
  require(entries.rank() == 1 && !differ(entries.dim(0), x.dim(1)), "input ", x.shape(), " has ", x.dim(1),
          " channels, but a vector for them has shape ", entries.shape());
  return ir::along_axis(entries, x, 1);
}

}  // namespace sampan::formats::onnx
