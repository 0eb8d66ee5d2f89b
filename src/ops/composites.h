// Common ops that are expansions into the primitives.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Repeats `x` along each axis as often as the size list says, which has an entry for each.
Value tile(Value x, Value repeats);

enum class Triangle : std::uint8_t { lower, upper };

/// Zeroes the rest of each matrix. The 0-D integer `diagonal` is the last that is kept; positive ones lie above the
/// main one.
Value triangle(Value x, Triangle kept, Value diagonal);

/// The elements of `x` where `mask` is true, as a vector. The two broadcast.
Value masked_select(Value x, Value mask);

/// log(sum(exp(x))) without overflow; the axes are kept.
Value log_sum_exp(Value x, const Axes& axes);
Value log_softmax(Value x, int64_t axis = -1);

Value celu(Value x, double alpha);
Value selu(Value x, double alpha, double scale);
Value softsign(Value x);
/// x where it is above `threshold`, else `otherwise`.
Value thresholded_relu(Value x, double threshold, Value otherwise);

/// Divides x [N, C, ...] by (bias + alpha * the mean of the squares over `size` neighbouring channels) ^ beta.
Value local_response_norm(Value x, int64_t size, double alpha, double beta, double bias);

/// x where it is positive, else slope * x. The slope broadcasts.
Value prelu(Value x, Value slope);

/// Gives each of `groups` groups of the channels of each item of x [N, C, ...] mean 0 and variance 1. `gain` and `bias`
/// have an entry for each channel, or are none.
Value group_norm(Value x, int64_t groups, Value gain, Value bias, double epsilon);
/// The same with a group for each channel.
Value instance_norm(Value x, Value gain, Value bias, double epsilon);

}  // namespace sampan::ir
