#include "ops/fourier.h"

#include <complex>
#include <numbers>

#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/pad.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::ir {
namespace {

using Complex = std::complex<double>;

/// Cooley and Tukey's algorithm for any length. It takes the length times the sum of its prime factors.
class Transform {
 public:
  Transform(int64_t length, bool is_inverse) : roots_(filled<Complex>(length)), terms_(filled<Complex>(length)) {
    const double turn = (is_inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
    for_each_index(length, [&](int64_t i) { roots_[i] = std::polar(1.0, turn * static_cast<double>(i)); });
  }

  /// Fills `out` from as many numbers that lie `step` apart.
  void operator()(const Complex* in, int64_t step, std::span<Complex> out) {
    const int64_t length = std::ssize(out);
    if (length == 1) {
      out[0] = *in;
      return;
    }
    int64_t parts = 2;
    while (length % parts != 0) parts = parts * parts > length ? length : parts + 1;
    const int64_t each = length / parts;
    for (int64_t part = 0; part < parts; ++part)
      (*this)(in + part * step, step * parts, out.subspan(part * each, each));
    const int64_t unit = std::ssize(roots_) / length;
    for (int64_t k = 0; k < each; ++k) {
      for (int64_t part = 0; part < parts; ++part) terms_[part] = out[part * each + k];
      for (int64_t frequency = k; frequency < length; frequency += each) {
        checkpoint(parts);
        Complex total = terms_[0];
        for (int64_t part = 1, angle = frequency; part < parts; ++part, angle = (angle + frequency) % length)
          total += terms_[part] * roots_[angle * unit];
        out[frequency] = total;
      }
    }
  }

 private:
  Working<Complex> roots_;
  Working<Complex> terms_;
};

Value part_of(Value z, int64_t index) {
  return squeeze(slice(z, static_cast<int>(z.rank()) - 1, index, index + 1), {-1});
}

}  // namespace

Type Fourier::infer(Types operands) const {
  const Type& z = operands[0];
  require_float(z);
  require(axis + 1 < std::ssize(z.shape) && !differ(z.dim(-1), 2), "cannot transform axis ", axis, " of ", z.shape,
          ", whose last axis must hold the two parts of each number");
  return {z.dtype, z.shape};
}

void Fourier::reference(Tensors operands, Tensor& out) const {
  const Around around(out.shape(), axis);
  const int64_t length = around.length;
  const int64_t inner = around.inner / 2;
  Working<Complex> numbers = filled<Complex>(out.size() / 2);
  const std::span parts(reinterpret_cast<double*>(numbers.data()), out.size());
  load(operands[0], 0, 1, parts);
  Transform transform(length, is_inverse);
  Working<Complex> spectrum = filled<Complex>(length);
  for (int64_t line = 0; line < around.outer * inner; ++line) {
    Complex* first = &numbers[line / inner * length * inner + line % inner];
    transform(first, inner, spectrum);
    for_each_index(length, [&](int64_t i) { first[i * inner] = spectrum[i]; });
  }
  store<double>(parts, out);
}

Value as_complex(Value x) { return stack({x, filled_like(x, 0)}, -1); }

Value real_part(Value z) { return part_of(z, 0); }

Value imaginary_part(Value z) { return part_of(z, 1); }

Value conjugate(Value z) { return z * cast(integers(z.graph(), {1, -1}), z.dtype()); }

Value half_spectrum(Value z, int axis) {
  return slice(z, {axis}, integers(z.graph(), {0}), axis_length(z, axis) / 2 + 1);
}

Value whole_spectrum(Value half, int axis, Value length) {
  const Value kept = with_axis_length(half, axis, length / 2 + 1);
  const Value mirrored =
      slice(kept, {axis}, (length - 1) / 2, integers(half.graph(), {0}), integers(half.graph(), {-1}));
  return concat({kept, conjugate(mirrored)}, axis);
}

Value with_axis_length(Value x, int axis, Value length) {
  Shape is_axis(x.rank());
  is_axis[axis] = 1;
  return pad(x, integers(x.graph(), Shape(x.rank())), (length - axis_length(x, axis)) * integers(x.graph(), is_axis));
}

Value frames(Value x, int axis, Value length, Value step) {
  const auto number = [](Value given) { return cast(as_scalar(given), DType::int64); };
  const Value last = number(axis_length(x, axis)) - number(length);
  // One frame is always read, so that a signal that is too short is an error.
  const Value starts = arange(scalar_like(last, 0), maximum(last, scalar_like(last, 0)) + 1, number(step));
  return gather(x, unsqueeze(starts, 1) + arange(length), axis, Negative::refused);
}

}  // namespace sampan::ir
