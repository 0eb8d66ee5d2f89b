// Pooling and resizing one axis at a time, for any rank and layout. The kernels are those for a row of an image, with
// all that lies inside the axis as its channels.
#pragma once

#include "devices/cpu/schedule/binder.h"

namespace sampan::cpu {

/// Output i is the weighted sum of the samples from `ends[i - 1]`, or the first, to `ends[i]`. An offset is a position.
struct WeightedSums {
  std::vector<Sample> samples;
  std::vector<int64_t> ends;
};

// Each adds a task, and returns float32 `in` with another length along the axis.
View pooled_along(Binder& binder, const View& in, int axis, std::vector<Span> spans, bool is_max);
View blended_along(Binder& binder, const View& in, int axis, std::vector<Blend> blends);
View mixed_along(Binder& binder, const View& in, int axis, WeightedSums sums);

/// The order in which to take `axes`. The innermost is the costly one, so it comes when the tensor is smallest.
Axes in_cheapest_order(Axes axes, const Shape& from, const Shape& to);

}  // namespace sampan::cpu
