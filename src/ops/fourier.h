// Fourier transforms. Complex numbers are floats with a last axis of two: the real part, then the imaginary one.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// The discrete Fourier transform of complex numbers along `axis`, which is neither negative nor the last. Neither
/// direction divides by the length.
struct Fourier {
  static constexpr std::string_view name = "fourier";
  int axis;
  bool is_inverse = false;

  Attributes attributes() const { return {{"axis", axis}, {"inverse", is_inverse}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types, const Type& result) const {
    return result.volume() * static_cast<double>(result.dim(axis).number());
  }
};

/// Real numbers as complex ones.
Value as_complex(Value x);
Value real_part(Value z);
Value imaginary_part(Value z);
Value conjugate(Value z);

/// The frequencies along `axis` that are not negative: all that the transform of real numbers needs.
Value half_spectrum(Value z, int axis);
/// The reverse: the spectrum of real numbers whose count is in the size list `length`.
Value whole_spectrum(Value half, int axis, Value length);

/// Cuts or pads with zeros an axis of `x`, to the length in a size list.
Value with_axis_length(Value x, int axis, Value length);

/// Replaces an axis of `x` by [frames, length]: as many as fit, `step` apart. Both are one-element integers.
Value frames(Value x, int axis, Value length, Value step);

}  // namespace sampan::ir
