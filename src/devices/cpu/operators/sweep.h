// Tasks that visit each element of some views of one shape: copies, conversions and elementwise functions.
#pragma once

#include "devices/cpu/schedule/binder.h"

namespace sampan::cpu {

/// Works on one plane. There is a Matrix for each input.
using PlaneKernel = std::function<void(const Matrix* in, Plane out)>;

constexpr size_t max_sweep_inputs = 8;

/// The innermost axis of `out` is the planes' columns, and must be contiguous.
void add_sweep(Binder& binder, std::string_view name, std::span<const View> in, const View& out,
               double cycles_per_element, PlaneKernel kernel);

/// The innermost axis of a view that has more than one element.
int innermost_axis(const View& view);

}  // namespace sampan::cpu
