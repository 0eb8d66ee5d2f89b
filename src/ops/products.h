// Products that are built from the one MatMul. A wrong dtype is reported before a wrong shape.
#pragma once

#include "ops/matmul.h"

namespace sampan::ir {

/// Paddle's `mul`. The first `x_row_axes` axes of x count its rows and the rest its columns, and likewise for y. The
/// result has the row axes of x, then the column axes of y.
Value flattened_matmul(Value x, Value y, int64_t x_row_axes = 1, int64_t y_row_axes = 1);

/// x, flattened in the same way, times a weight [K, N], plus an optional bias of N elements.
Value fully_connected(Value x, Value weight, Value bias = {}, int64_t x_row_axes = 1);

/// beta * input + alpha * x * y, for float matrices. `input` has rank 1 or 2 and broadcasts to the product. With a
/// beta of 0 its elements play no part.
Value addmm(Value input, Value x, Value y, float alpha = 1, float beta = 1);

/// [B, M, K] times [B, K, N].
Value bmm(Value x, Value y);

/// Cuts the columns of x into `heads` equal parts, multiplies each by its part of y, and joins the products side by
/// side. If y has as many rows as x has columns, its rows are cut; otherwise its columns are. The flags of `product`
/// apply first. With one head this is `matmul`.
Value multi_head_matmul(Value x, Value y, int64_t heads, MatMul product = {});

}  // namespace sampan::ir
