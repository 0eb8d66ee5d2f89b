// Common ops that are expansions into the primitives.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// The size of an axis, as a size list.
Value axis_length(Value x, int64_t axis);
/// The number of elements along these axes, as a 0-D int64.
Value count_along(Value x, const Axes& axes);
inline Value count_of(Value x) { return count_along(x, axis_range(0, x.rank())); }
Value filled_like(Value x, double number);

/// The axes before `axis` as rows, and the others as columns.
Value as_matrix(Value x, size_t axis);
/// Cuts an axis into two, of which the first has size `count`.
Value in_groups(Value x, int axis, int64_t count);
/// Cuts an axis into parts, each of whose lengths is a size list. They must add up to its own.
std::vector<Value> split(Value x, int axis, const std::vector<Value>& lengths);

/// Which varies faster along the channels: the channel of the larger image, or the place within its block.
enum class Depth : std::uint8_t { channel_fastest, place_fastest };
/// These two move square blocks between the channels and the plane of x [N, C, H, W].
Value depth_to_space(Value x, int64_t block, Depth depth);
Value space_to_depth(Value x, int64_t block, Depth depth);

/// The sizes of `axes` times float32 scales, truncated. Scales such as 2 and 0.5 keep them as formulas.
Value scaled_sizes(Value x, const Axes& axes, Value scales);
/// Whether the scales are constant whole numbers, so that the sizes tell them exactly.
bool are_whole(Value scales);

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

/// 1 / sqrt(mean(x * x) + epsilon) over the axes from `axis` on, which are kept.
Value inverse_rms(Value x, int64_t axis, double epsilon);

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
