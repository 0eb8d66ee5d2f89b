// Grids of coordinates, and the ops that are built from them and GridSample.
#pragma once

#include "graph/graph.h"
#include "ops/window.h"

namespace sampan::ir {

enum class AxisOrder : std::uint8_t { first_first, last_first };

/// The coordinates of every position of an array whose n sizes are in the size list `sizes`, as [sizes..., n].
Value coordinate_grid(Value sizes, DType dtype, AxisOrder order);

/// The grid [N, sizes..., n] with which GridSample applies the affine maps `theta` [N, n, n + 1].
Value affine_grid(Value theta, Value sizes, bool align_corners);

struct DeformableConv {
  Window window;
  int64_t groups = 1;
  int64_t offset_groups = 1;
};

/// A convolution of x [N, C, H, W] whose K kernel positions are each moved by `offsets` [N, offset groups * K * 2, ...]
/// as (down, right), and scaled by an optional `mask` [N, offset groups * K, ...].
Value deformable_conv(Value x, Value weight, Value offsets, Value mask, const DeformableConv& op);

}  // namespace sampan::ir
